"""From the fits to tables, intervals, plots, the page and the stored folder.

Names load on first use, from ``__init__.pyi``, because the plots import Matplotlib.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
