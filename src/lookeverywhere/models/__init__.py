"""Estimators in scikit-learn's style. They know nothing of p-values."""

import lazy_loader

# The names in __init__.pyi are imported on first use: scikit-learn and JAX are slow to load.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
