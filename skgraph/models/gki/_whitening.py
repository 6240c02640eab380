"""From pooled kernel values to vectors that suit a linear model and an inner product.

The values of nearby landmarks, and of large graphs, rise and fall together. Left so, a few
directions hold nearly all the variance, and a penalised model or a search sees little else.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.preprocessing import normalize

# This many directions of a layer get about equal variance. Weaker ones fade, as they hold noise.
_EQUAL_DIRECTIONS = 20
# A spread below this share of the values is rounding.
_CONSTANT = 1e-6


@dataclass(frozen=True)
class Whitening:
    """A linear map for each layer, and the moments of the sums of continuous features."""

    centers: np.ndarray
    maps: np.ndarray
    sum_center: np.ndarray
    sum_scale: np.ndarray

    @classmethod
    def learn(cls, pooled: np.ndarray, sums: np.ndarray, layer_decay: float) -> "Whitening":
        """Fit to `pooled`, of shape (graphs, layers, values), and the features' `sums`."""
        maps = [_layer_map(pooled[:, i]) * layer_decay**i for i in range(pooled.shape[1])]
        return cls(pooled.mean(axis=0), np.array(maps), sums.mean(axis=0), _inverse_spread(sums))

    def __call__(self, pooled: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """Return vectors of length one."""
        layers = (pooled - self.centers).swapaxes(0, 1) @ self.maps
        return normalize(np.hstack([*layers, (sums - self.sum_center) * self.sum_scale]))


def _inverse_spread(values: np.ndarray) -> np.ndarray:
    spread = values.std(axis=0)
    varies = spread > _CONSTANT * np.abs(values).max(axis=0)
    return np.divide(1, spread, out=np.zeros_like(spread), where=varies)


def _layer_map(values: np.ndarray) -> np.ndarray:
    scale = _inverse_spread(values)
    standard = (values - values.mean(axis=0)) * scale
    variances, directions = np.linalg.eigh(standard.T @ standard / len(values))
    # With few graphs or few kinds of node, most directions are empty and must not be blown up.
    rank = int(np.sum(variances > _CONSTANT * variances[-1]))
    floor = variances[-min(_EQUAL_DIRECTIONS + 1, (rank + 1) // 2)] if rank else 1
    # Rotating back keeps each column nearest to its landmark, and free of arbitrary signs.
    return scale[:, None] * (directions / np.sqrt(variances.clip(0) + floor)) @ directions.T
