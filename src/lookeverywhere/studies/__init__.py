"""Pseudo-experiments, which calibrate a search and measure its reach."""
