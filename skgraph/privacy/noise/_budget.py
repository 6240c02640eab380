"""How one patient's epsilon is spread over the columns."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...guarantees import Noise
from ...utils import check_count, check_number, suggestion

# Below this, noise in grid steps nears the limit up to which floats hold every whole number.
LEAST_SHARE = 1e-6
# The share that gives the least variance in a column's mean (Wang et al., 2019).
_BEST_SHARE = 2.5


@dataclass(frozen=True)
class Budget:
    """Each column's epsilon when it is reported, and how many columns a patient reports."""

    shares: dict[Hashable, float]
    weights: np.ndarray
    n_asked: int

    @classmethod
    def of(cls, epsilon: float, columns: list[Hashable], weights: Any, n_sampled: Any) -> Self:
        """Split `epsilon` by the weights, or evenly over a sample that is drawn by them."""
        weight = _weights(weights, columns)
        if isinstance(n_sampled, str) and n_sampled == "auto":
            n_sampled = max(int(epsilon / _BEST_SHARE), 1)
        elif n_sampled is not None:
            check_count("n_sampled", n_sampled)
        n_asked = min(n_sampled or len(columns), len(columns))
        if n_asked < len(columns):
            shares = np.full(len(columns), epsilon / n_asked)
        else:
            shares = epsilon * weight / weight.sum()
        if shares.min() < LEAST_SHARE:
            raise ValueError(f"epsilon must be at least {LEAST_SHARE:g} for each column.")
        return cls(dict(zip(columns, shares.tolist(), strict=True)), weight, n_asked)

    def ask(self, n_rows: int, noise: Noise) -> dict[Hashable, np.ndarray]:
        """Draw the rows that report each column. It must not depend on their values."""
        asked = np.ones((len(self.shares), n_rows), dtype=bool)
        if self.n_asked < len(self.shares):
            waits = noise.exponential(asked.size).reshape(asked.shape) / self.weights[:, None]
            np.put_along_axis(asked, waits.argsort(axis=0)[self.n_asked :], False, axis=0)
        return dict(zip(self.shares, asked, strict=True))


def _weights(given: Any, columns: list[Hashable]) -> np.ndarray:
    given = {} if given is None else given
    if not isinstance(given, Mapping):
        raise ValueError(f"weights must be a dict from column to a number, got {given!r}.")
    for name, weight in given.items():
        if name not in columns:
            raise ValueError(
                f"weights names {name!r}, which is not protected. {suggestion(name, columns)}"
            )
        check_number(f"The weight of {name!r}", weight)
    return np.array([given.get(name, 1) for name in columns], dtype=float)
