"""Mass windows, their sidebands and their checks."""
