"""Estimators in scikit-learn's style. They know nothing of p-values."""
