"""The import of diffprivlib, which fails by itself on this scikit-learn."""

import functools
import importlib
from types import ModuleType

import numpy as np


@functools.cache
def import_diffprivlib() -> ModuleType:
    """Import diffprivlib, lending it two names that scikit-learn 1.9 no longer has."""
    tree = importlib.import_module("sklearn.tree._tree")
    wanted = {"DOUBLE": np.float64, "DTYPE": np.float32}
    lent = {name: dtype for name, dtype in wanted.items() if not hasattr(tree, name)}
    vars(tree).update(lent)
    try:
        return importlib.import_module("diffprivlib")
    finally:
        for name in lent:
            delattr(tree, name)
