"""Valid global significances for machine-learning anomaly searches."""

import lazy_loader

# The public names are listed in __init__.pyi. Each is imported on first use, so that
# `lookeverywhere --help` loads no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
