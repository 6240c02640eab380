"""The models, a package each. Every torch module trains through ``training``.

Names load on first use, from ``__init__.pyi``, because some of them import torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
