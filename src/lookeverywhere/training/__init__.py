"""The inputs, the fit and the scores of `train`."""
