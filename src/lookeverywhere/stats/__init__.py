"""Tail probabilities and counting tests, as pure functions in log space."""
