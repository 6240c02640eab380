"""Survival trees for large cohorts, grown a level at a time from histograms.

A cut is rated by the score test between its sides' ratios of observed to expected events. That is
the log-rank test with the whole cohort's baseline hazard, and needs only sums over bins.
"""

import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed

from ...utils import Seed, check_count, check_number, check_option

# Each tree merges runs of eight of the 256 codes, from a start of its own. Missing comes last.
_TOP_CODE, _MISSING, _MERGED, _BINS = 255, 272, 8, 35
_SAMPLE_SHARE = 0.632
# Draws of features in which a node may find no cut, as among rare indicators, before it is a leaf.
_TRIES = 3
_QUANTILE_ROWS = 20_000


class Tree(NamedTuple):
    """For each node, the cut and its left child, whose sibling is next. A leaf's child is 0."""

    feature: np.ndarray
    highest_left: np.ndarray
    child: np.ndarray


class Leaves(NamedTuple):
    """The rows that a tree drew, the node that each ended in, and the number of nodes."""

    drawn: np.ndarray
    leaf: np.ndarray
    n_nodes: int


class HistogramTrees:
    """The trees of a forest. The parameters are scikit-learn's."""

    def __init__(
        self,
        n_estimators: int,
        min_samples_leaf: float,
        max_features: Any,
        max_depth: int | None,
        n_jobs: int | None,
        random_state: Seed,
    ) -> None:
        check_count("n_estimators", n_estimators)
        if max_depth is not None:
            check_count("max_depth", max_depth)
        self.n_estimators, self.least, self.max_features = (
            n_estimators,
            min_samples_leaf,
            max_features,
        )
        self.max_depth, self.n_jobs, self.random_state = max_depth, n_jobs, random_state

    def grow(self, X: np.ndarray, event: np.ndarray, scores: np.ndarray) -> list[Leaves]:
        """Grow the trees, each on a sample drawn without replacement."""
        rng = check_random_state(self.random_state)
        self.edges = [_edges(column) for column in X[rng.permutation(len(X))[:_QUANTILE_ROWS]].T]
        least = _count("min_samples_leaf", self.least, len(X), math.ceil)
        limits = least, _n_tried(self.max_features, X.shape[1]), self.max_depth or len(X)
        data = self._codes(X), event, event - scores
        grown = Parallel(self.n_jobs, prefer="threads")(
            delayed(_grow)(*data, *limits, np.random.default_rng(seed))
            for seed in rng.randint(2**31, size=self.n_estimators)
        )
        self.trees = [tree for tree, _ in grown]
        return [leaves for _, leaves in grown]

    def apply(self, X: np.ndarray) -> np.ndarray:
        """Return the leaf of each row in each tree."""
        codes, leaves = self._codes(X), np.zeros((len(self.trees), len(X)), dtype=np.int32)
        for tree, leaf in zip(self.trees, leaves, strict=True):
            rows = np.arange(len(X))
            while len(rows := rows[tree.child[leaf[rows]] > 0]):
                node = leaf[rows]
                is_right = codes[rows, tree.feature[node]] > tree.highest_left[node]
                leaf[rows] = tree.child[node] + is_right
        return leaves.T

    def _codes(self, X: np.ndarray) -> np.ndarray:
        """Spread each column's bins over all the codes, so that merging keeps a few apart."""
        codes = np.empty(X.shape, dtype=np.uint16)
        for i, edges in enumerate(self.edges):
            column = np.ascontiguousarray(X[:, i])
            spread = edges.searchsorted(column) * _TOP_CODE // max(len(edges), 1)
            codes[:, i] = np.where(np.isnan(column), _MISSING, spread)
        return codes


def _edges(column: np.ndarray) -> np.ndarray:
    """Return the highest value of each bin but the last."""
    values = np.sort(column[~np.isnan(column)])
    distinct = np.unique(values)
    if len(distinct) <= _TOP_CODE + 1:
        return distinct[:-1]
    return np.unique(values[np.arange(1, _TOP_CODE + 1) * len(values) // (_TOP_CODE + 1)])


def _count(name: str, value: Any, total: int, rounding: Any) -> int:
    if isinstance(value, Integral):
        check_count(name, value)
        return int(value)
    check_number(name, value, below=math.nextafter(1, 2))
    return max(rounding(value * total), 1)


def _n_tried(max_features: Any, n_features: int) -> int:
    if isinstance(max_features, str):
        check_option("max_features", max_features, ["sqrt", "log2"])
        return max(int(getattr(math, max_features)(n_features)), 1)
    given = n_features if max_features is None else max_features
    return min(_count("max_features", given, n_features, int), n_features)


def _grow(
    codes: np.ndarray,
    event: np.ndarray,
    expected: np.ndarray,
    least: int,
    n_tried: int,
    max_depth: int,
    rng: np.random.Generator,
) -> tuple[Tree, Leaves]:
    drawn = np.sort(rng.permutation(len(codes))[: math.ceil(_SAMPLE_SHARE * len(codes))])
    shift, n_features = int(rng.integers(_MERGED)), codes.shape[1]
    bins = ((codes[drawn] + shift) // _MERGED).astype(np.uint8).ravel()
    event, expected = event[drawn], expected[drawn]
    feature, highest, child, depth, tries = np.zeros((5, 2 * len(drawn) // least + 2), np.int32)
    leaf, n_nodes = np.zeros(len(drawn), dtype=int), 1
    # The nodes that may still be cut, their rows, and each row's place among those nodes.
    active, rows, place = np.zeros(1, dtype=int), np.arange(len(drawn)), np.zeros_like(leaf)
    while len(active):
        tried = rng.random((len(active), n_features)).argsort(axis=1)[:, :n_tried].T
        starts = rows * n_features
        seen = [bins.take(starts + column.take(place)) for column in tried]
        way, cut = _best_cuts(seen, place, len(active), event[rows], expected[rows], least)
        is_cut, chosen = way >= 0, tried[way, np.arange(len(active))]
        parents = active[is_cut]
        feature[parents], highest[parents] = chosen[is_cut], _MERGED * (cut[is_cut] + 1) - shift - 1
        child[parents] = n_nodes + 2 * np.arange(len(parents))
        depth[n_nodes : n_nodes + 2 * len(parents)] = np.repeat(depth[parents] + 1, 2)
        n_nodes += 2 * len(parents)
        tries[active] += 1
        is_right = bins.take(starts + chosen.take(place)) > np.where(is_cut, cut, _BINS).take(place)
        leaf[rows] = nodes = np.where(is_cut, child[active], active).take(place) + is_right
        is_open = np.bincount(nodes, minlength=n_nodes) >= 2 * least
        is_open &= (depth[:n_nodes] < max_depth) & (tries[:n_nodes] < _TRIES)
        active, stays = np.flatnonzero(is_open), is_open.take(nodes)
        rows, place = rows[stays], (is_open.cumsum() - 1).take(nodes[stays])
    tree = Tree(*(values[:n_nodes].copy() for values in (feature, highest, child)))
    return tree, Leaves(drawn.astype(np.int32), leaf.astype(np.int32), n_nodes)


def _best_cuts(
    seen: list[np.ndarray],
    place: np.ndarray,
    n_nodes: int,
    event: np.ndarray,
    expected: np.ndarray,
    least: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return for each node which of the `seen` columns to cut, -1 for none, and after which bin."""
    totals = [np.bincount(place, weights, n_nodes) for weights in (None, event, expected)]
    due = expected * (totals[1] / np.maximum(totals[2], 1e-300)).take(place)
    summed = None, event - due, due
    sums = np.empty((_BINS, 3, len(seen), n_nodes), dtype=np.float32)
    for way, bins in enumerate(seen):
        keys = bins.astype(np.intp) * n_nodes + place
        for i, weights in enumerate(summed):
            sums[:, i, way] = np.bincount(keys, weights, _BINS * n_nodes).reshape(_BINS, -1)
    # Faster than cumsum along a first axis.
    for i in range(1, _BINS):
        sums[i] += sums[i - 1]
    size, excess, left = sums.transpose(1, 0, 2, 3)
    merit = excess**2 / (left * (left[-1] - left) + 1e-3)
    merit *= (size >= least) & (size <= size[-1] - least)
    merit = merit.reshape(-1, n_nodes)
    best = merit.argmax(axis=0)
    cut, way = np.divmod(best, len(seen))
    return np.where(merit[best, np.arange(n_nodes)] > 0, way, -1), cut
