"""Builders of patient graphs, on NumPy and SciPy alone.

Names load on first use, from ``__init__.pyi``, because the plot imports Matplotlib.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
