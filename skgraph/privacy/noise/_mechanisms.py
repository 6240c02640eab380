"""The bridge to diffprivlib's mechanisms."""

import re
from typing import Any

import numpy as np

from ...guarantees import import_diffprivlib
from ...utils import suggestion

# Name to whether it takes the bounds. Each gives pure epsilon-differential privacy.
_BOUNDED = {
    "Laplace": False,
    "LaplaceTruncated": True,
    "LaplaceFolded": True,
    "LaplaceBoundedDomain": True,
    "Snapping": True,
    "Staircase": False,
    "Geometric": False,
    "GeometricTruncated": True,
    "GeometricFolded": True,
}


def mechanism_name(given: Any, others: tuple[str, ...]) -> str:
    """Return the class name for a spelling such as ``laplace_truncated``."""
    for name in _BOUNDED:
        if name.casefold() == re.sub("[-_]", "", str(given)).casefold():
            return name
    raise ValueError(f"Unknown mechanism {given!r}. {suggestion(given, [*others, *_BOUNDED])}")


def is_floating_point(name: str) -> bool:
    """Tell whether a mechanism's outputs can leak through their lowest bits."""
    return name.startswith(("Laplace", "Staircase"))


def randomise(
    name: str, values: np.ndarray, top: int, epsilon: float, rng: np.random.RandomState | None
) -> np.ndarray:
    """Pass whole numbers from 0 to `top` through a mechanism, one at a time."""
    bounds = {"lower": 0, "upper": top} if _BOUNDED[name] else {}
    mechanism = getattr(import_diffprivlib().mechanisms, name)(
        epsilon=epsilon, sensitivity=top, random_state=rng, **bounds
    )
    return np.array([mechanism.randomise(int(value)) for value in values], dtype=float)
