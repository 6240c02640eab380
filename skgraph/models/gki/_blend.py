"""One vector from several descriptions of a history, each with its share of the length."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from ...containers import GraphSet, owners
from ._coding import NodeCoding

_TOPICS = 256
# Codes tell patients apart by half when their weighted counts are this long.
_HALF_LENGTH = 10.0
# A spread below this is rounding.
_CONSTANT = 1e-6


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


@dataclass(frozen=True)
class Blend:
    """Centre and scale each description, and keep the main directions of them all."""

    names: tuple[str, ...]
    center: np.ndarray
    directions: np.ndarray

    @classmethod
    def learn(
        cls, found: Mapping[str, np.ndarray], weights: Mapping[str, float], width: int
    ) -> Self:
        """Give each description a root mean squared length of its weight."""
        names = tuple(name for name in found if weights[name])
        spreads = [np.sqrt(found[name].var(axis=0).sum()) for name in names]
        scale = np.repeat(
            [weights[n] / s if s > _CONSTANT else 0 for n, s in zip(names, spreads, strict=True)],
            [found[name].shape[1] for name in names],
        )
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
