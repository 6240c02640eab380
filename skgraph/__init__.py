"""Survival prediction on patient graphs under privacy, as scikit-learn estimators.

The public API is what this module exports. Names load on first use, from the list in
``__init__.pyi``, so that importing the package does not import torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
