"""Valid global significances for machine-learning anomaly searches."""

from importlib import import_module
from typing import Any

from lookeverywhere.errors import InputError, ToyError
from lookeverywhere.version import __version__

# Imported on first use, so that `lookeverywhere --help` loads no numerical library.
_HOME_OF = {
    "search": "verbs.search",
    "scan": "verbs.scan",
    "calibrate": "verbs.calibrate",
    "inject": "verbs.inject",
    "demo": "verbs.demo",
    "train": "verbs.train",
    "significance": "verbs.significance",
    "read": "files.reader",
    "load": "results.loading",
}
_SUBMODULES = ("datasets", "models", "report")

__all__ = ["InputError", "ToyError", "__version__", *_HOME_OF, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOME_OF:
        return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
