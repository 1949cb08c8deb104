"""Nonparametric graph estimation: which variables in a table depend on each other directly."""

import lazy_loader

# The public names are in __init__.pyi. Each is loaded on first use, so that the main job never pays
# for scikit-learn or Matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in __all__ if name not in ("viz", "__version__")]
