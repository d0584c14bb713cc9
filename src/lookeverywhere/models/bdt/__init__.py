"""Histogram-boosted decision trees, one stage a file. docs/bdt.md gives the order to read them."""
