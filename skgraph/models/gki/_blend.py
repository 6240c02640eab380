"""From a graph's pooled kernel values, and its other descriptions, to one vector of length one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from ...containers import GraphSet, owners
from ._coding import NodeCoding

# These numbers are rules of thumb.
# This many directions of a layer get about equal variance. Weaker ones fade, as they hold noise.
_EQUAL_DIRECTIONS = 20
# The directions of the codes' TF-IDF that are kept.
_TOPICS = 256
# Codes tell patients apart by half when their weighted counts are this long.
_HALF_LENGTH = 10.0
# Added to a column's correlation with illness, so that the blend loses no column.
_LEAST_RELEVANCE = 0.05
# A spread below this, or below this share of the values, is rounding.
_CONSTANT = 1e-6


@dataclass(frozen=True)
class Whitening:
    """A linear map for each layer, and the moments of the sums of continuous features.

    The values of nearby landmarks, and of large graphs, rise and fall together. Left so, a few
    directions hold nearly all the variance, and a penalised model or a search sees little else.
    """

    centers: np.ndarray
    maps: np.ndarray
    sum_center: np.ndarray
    sum_scale: np.ndarray

    @classmethod
    def learn(cls, pooled: np.ndarray, sums: np.ndarray, layer_decay: float) -> Self:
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


@dataclass(frozen=True)
class Topics:
    """TF-IDF of a graph's codes, along its main directions. Landmarks blur the rare codes."""

    rarity: np.ndarray
    directions: np.ndarray
    # From 0, if all patients have the same codes, towards 1.
    worth: float

    @classmethod
    def learn(cls, graphs: GraphSet, coding: NodeCoding) -> Self:
        """Fit to the training graphs."""
        counts = _counts(graphs, coding)
        n_graphs = (counts > 0).sum(axis=0)
        rarity = np.log(len(graphs) / n_graphs.clip(1)) * (n_graphs > 0)
        weighted = counts @ sparse.diags_array(rarity)
        length = float(np.mean(sparse.linalg.norm(weighted, axis=1)))
        rank = min(_TOPICS, *counts.shape)
        directions = randomized_svd(normalize(weighted), rank, random_state=0)[2]
        return cls(rarity, directions.T.astype(np.float32), length / (length + _HALF_LENGTH))

    def __call__(self, graphs: GraphSet, coding: NodeCoding) -> np.ndarray:
        """Return a row of length one for each graph that has a known code."""
        return normalize(
            _counts(graphs, coding) @ sparse.diags_array(self.rarity) @ self.directions
        )


def _counts(graphs: GraphSet, coding: NodeCoding) -> sparse.csr_array:
    places = owners(graphs.n_nodes), coding.rows(graphs)
    shape = len(graphs), len(coding.codes) + 1
    counts = sparse.csr_array((np.ones(len(places[0])), places), shape) @ coding.lineage()
    counts.data = 1 + np.log(counts.data)
    return counts


def relevance(values: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Return a factor for each column of `values`, from how it goes with the `signs` of illness.

    A patient's height varies as much as their lactate, and a few labels cannot tell which matters.
    """
    illness = _standard(_standard(signs).sum(axis=1, keepdims=True))[:, 0]
    correlations = illness @ _standard(values) / len(values)
    return np.sqrt(abs(correlations) + _LEAST_RELEVANCE)


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) * _inverse_spread(values)


@dataclass(frozen=True)
class Blend:
    """Centre and scale each description, and keep the main directions of them all."""

    names: tuple[str, ...]
    center: np.ndarray
    directions: np.ndarray

    @classmethod
    def learn(
        cls,
        found: Mapping[str, np.ndarray],
        weights: Mapping[str, float],
        factors: Mapping[str, np.ndarray],
        width: int,
    ) -> Self:
        """Give each description a root mean squared length of its weight.

        The columns of a description that has `factors` are first multiplied by them.
        """
        names = tuple(name for name in found if weights[name])
        scales = []
        for name in names:
            factor = factors.get(name, np.ones(found[name].shape[1]))
            spread = np.sqrt(found[name].var(axis=0) @ factor**2)
            scales.append(factor * (weights[name] / spread if spread > _CONSTANT else 0))
        scale = np.concatenate(scales)
        joined = np.hstack([found[name] for name in names])
        standard = (joined - joined.mean(axis=0)) * scale
        variances, directions = np.linalg.eigh(standard.T @ standard / len(joined))
        # With few graphs most directions are empty, and rounding would choose among them.
        directions = (directions * (variances > _CONSTANT**2))[:, ::-1][:, :width]
        largest = directions[abs(directions).argmax(axis=0), np.arange(directions.shape[1])]
        directions = np.pad(directions * np.sign(largest), [(0, 0), (0, width - len(largest))])
        return cls(names, joined.mean(axis=0), (scale[:, None] * directions).astype(np.float32))

    def __call__(self, found: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return vectors of length one."""
        joined = np.hstack([found[name] for name in self.names])
        return normalize((joined - self.center) @ self.directions)
