"""Estimators in scikit-learn's style. They know nothing of p-values."""

from importlib import import_module
from typing import Any

# Imported on first use: scikit-learn and JAX each take most of a second.
_HOME_OF = {
    "BDTClassifier": "bdt.estimator",
    "MLPClassifier": "nn.classifiers",
    "DNNClassifier": "nn.classifiers",
    "CNNClassifier": "nn.cnn",
    "VAE": "nn.vae",
    "load": "nn.saving",
}

__all__ = list(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
