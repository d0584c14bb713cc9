"""One reader per format, each of which gives a `Table`."""
