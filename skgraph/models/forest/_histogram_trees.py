"""Survival trees for large cohorts, grown a level at a time from histograms.

A cut is rated by the score test between its sides' ratios of observed to expected events. That is
the log-rank test with the whole cohort's baseline hazard, and needs only sums over bins.
"""

import math
from collections.abc import Iterable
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
_MOST_SINGLE = 1_000_000  # rows whose sums single precision can hold
# Rows that have reached a leaf are carried along, until they are this share of all.
_MOST_IDLE = 0.2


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
        # As one complex number, a row's observed and expected events are added up in one pass.
        events = event + 1j * (event - scores)
        data = self._codes(X), events.astype(np.complex64 if len(X) < _MOST_SINGLE else complex)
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
    events: np.ndarray,
    least: int,
    n_tried: int,
    max_depth: int,
    rng: np.random.Generator,
) -> tuple[Tree, Leaves]:
    drawn = np.sort(rng.permutation(len(codes))[: math.ceil(_SAMPLE_SHARE * len(codes))])
    shift, n_features = int(rng.integers(_MERGED)), codes.shape[1]
    bins = ((codes.take(drawn, axis=0) + shift) // _MERGED).astype(np.uint8).ravel()
    feature, highest, child, depth, tries, size = np.zeros((6, 2 * len(drawn) // least + 2), int)
    leaf, n_nodes, size[0] = np.zeros(len(drawn), np.int32), 1, len(drawn)
    # The nodes that may still be cut; and for each row its node, its start in bins and its events.
    active, node = np.zeros(1, int), np.zeros(len(drawn), int)
    starts, events = np.arange(len(drawn)) * n_features, events.take(drawn)
    while n_active := len(active):
        if size[active].sum() < (1 - _MOST_IDLE) * len(node):
            leaf[starts // n_features] = node
            stays = np.flatnonzero(_table(n_nodes, active, True, False).take(node))
            node, starts, events = node.take(stays), starts.take(stays), events.take(stays)
        tried = rng.random((n_active, n_features)).argsort(axis=1)[:, :n_tried].T
        # Idle rows share a place after the last.
        place = _table(n_nodes, active, np.arange(n_active), n_active).take(node)
        seen = (bins.take(starts + np.append(column, 0).take(place)) for column in tried)
        way, cut, n_left = _best_cuts(*_histograms(seen, place, n_active, events), least)
        cuts = np.flatnonzero(way >= 0)
        parents, lefts = active[cuts], n_nodes + 2 * np.arange(len(cuts))
        feature[parents], child[parents] = tried[way[cuts], cuts], lefts
        highest[parents] = _MERGED * (cut[cuts] + 1) - shift - 1
        depth[lefts] = depth[lefts + 1] = depth[parents] + 1
        size[lefts], size[lefts + 1] = n_left[cuts], size[parents] - n_left[cuts]
        tries[active] += 1
        last_left = _table(n_nodes, parents, cut[cuts], np.uint8(_BINS))
        is_right = bins.take(starts + feature.take(node)) > last_left.take(node)
        node = np.where(child[:n_nodes], child[:n_nodes], np.arange(n_nodes)).take(node)
        node += is_right
        active = np.concatenate([active[way < 0], np.arange(n_nodes, n_nodes + 2 * len(cuts))])
        n_nodes += 2 * len(cuts)
        is_open = (size[active] >= 2 * least) & (depth[active] < max_depth)
        active = active[is_open & (tries[active] < _TRIES)]
    leaf[starts // n_features] = node
    tree = Tree(*(values[:n_nodes].astype(np.int32) for values in (feature, highest, child)))
    return tree, Leaves(drawn.astype(np.int32), leaf, n_nodes)


def _table(n_nodes: int, nodes: np.ndarray, values: Any, otherwise: Any) -> np.ndarray:
    table = np.full(n_nodes, otherwise)
    table[nodes] = values
    return table


def _histograms(
    seen: Iterable[np.ndarray], place: np.ndarray, n_nodes: int, events: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and events in each bin, `seen` column and node."""
    sizes, sums, width = [], [], n_nodes + 1
    for bins in seen:
        keys = bins.astype(np.intp)
        keys *= width
        keys += place
        sizes.append(np.bincount(keys, minlength=_BINS * width).reshape(_BINS, 1, -1))
        np.add.at(total := np.zeros(_BINS * width, events.dtype), keys, events)
        sums.append(total.reshape(_BINS, 1, -1))
    return np.hstack(sizes)[..., :-1], np.hstack(sums)[..., :-1]


def _best_cuts(sizes: np.ndarray, events: np.ndarray, least: int) -> tuple[np.ndarray, ...]:
    """Return each node's column to cut, -1 for none, and the last bin and rows on its left."""
    _, n_ways, n_nodes = sizes.shape
    parts = np.stack([sizes, events.real, events.imag], dtype=events.real.dtype)
    # Several times faster than cumsum.
    running = np.tri(_BINS, dtype=parts.dtype) @ parts.reshape(3, _BINS, -1)
    size, observed, left = running
    left *= observed[-1] / np.maximum(left[-1], 1e-30)
    merit = (observed - left) ** 2 / (left * (left[-1] - left) + 1e-3)
    merit *= (size >= least) & (size <= size[-1] - least)
    merit, nodes = merit.reshape(-1, n_nodes), np.arange(n_nodes)
    best = merit.argmax(axis=0)
    cut, way = np.divmod(best, n_ways)
    return np.where(merit[best, nodes] > 0, way, -1), cut, size.reshape(-1, n_nodes)[best, nodes]
