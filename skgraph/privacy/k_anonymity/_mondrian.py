"""Mondrian's partition: cut a node in two while both sides keep k rows.

It works on a matrix in which an ordered column holds its values, NaN for missing, and an
unordered one holds codes, missing among them. All the nodes of a level are cut together.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ._ladder import Coded, Ladder

# Takes rows and a class for each, and tells which classes may stand.
Requirement = Callable[[np.ndarray, np.ndarray], np.ndarray]
# A cut that fails the requirement rules out those within this share of the node's rows.
_NEARBY = 0.1


class Level(NamedTuple):
    """For each node of a level, the rule that sends a row left. A leaf's column is -1."""

    column: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    # For unordered columns, each ``code * n_nodes + node`` that goes left. Unseen codes go right.
    members: list[np.ndarray]


class Partition:
    """A tree of cuts, whose leaves are the classes.

    Without a `score`, a cut is the most even one in the widest column. With one, it is the cut
    that best separates high scores from low. If `column_k` exceeds k, the last column is the score
    itself: the others are cut down to `column_k` rows, and it takes over from there.
    """

    def __init__(
        self,
        table: np.ndarray,
        columns: Sequence[Coded],
        k: int,
        score: np.ndarray | None = None,
        requirement: Requirement | None = None,
        column_k: int = 0,
    ) -> None:
        self.unordered = np.array([column.values is None for column in columns])
        self.levels: list[Level] = []
        cutter = _Cutter(table, columns, k, score, requirement, max(column_k, k))
        rows, nodes, n_nodes = np.arange(len(table)), np.zeros(len(table), dtype=int), 1
        while n_nodes:
            self.levels.append(level := cutter.level(rows, nodes, n_nodes))
            rows, nodes = self._descend(level, table, rows, nodes)
            n_nodes = 2 * int((level.column >= 0).sum())

    def apply(self, table: np.ndarray) -> np.ndarray:
        """Return the class of each row."""
        classes, n_classes = np.empty(len(table), dtype=int), 0
        rows, nodes = np.arange(len(table)), np.zeros(len(table), dtype=int)
        for level in self.levels:
            is_leaf = level.column < 0
            classes[rows] = n_classes + is_leaf.cumsum()[nodes] - 1
            n_classes += is_leaf.sum()
            rows, nodes = self._descend(level, table, rows, nodes)
        return classes

    def _descend(
        self, level: Level, table: np.ndarray, rows: np.ndarray, nodes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that are not in a leaf, and their nodes on the next level."""
        is_cut = level.column >= 0
        rows, nodes = rows[is_cut[nodes]], nodes[is_cut[nodes]]
        columns = level.column[nodes]
        values = table[rows, columns]
        left = np.where(
            np.isnan(values), level.missing_left[nodes], values <= level.threshold[nodes]
        )
        if level.members:
            coded = self.unordered[columns] & ~np.isnan(values)
            keys = values[coded].astype(int) * len(is_cut) + nodes[coded]
            left[coded] = np.isin(keys, np.concatenate(level.members))
        return rows, 2 * (is_cut.cumsum() - 1)[nodes] + ~left


class _Cutter:
    """What choosing cuts needs and the fitted tree must not keep: the rows."""

    def __init__(
        self,
        table: np.ndarray,
        columns: Sequence[Coded],
        k: int,
        score: np.ndarray | None,
        requirement: Requirement | None,
        column_k: int,
    ) -> None:
        self.columns, self.k, self.score, self.requirement = columns, k, score, requirement
        self.column_k, self.last_resort = column_k, len(columns) - 1 if column_k > k else None
        self.medians = np.ma.median(np.ma.masked_invalid(table), axis=0).filled(0)
        everyone = np.arange(len(table))
        self.spans = [Ladder(c, everyone, 0 * everyone, None).widths()[0] or 1 for c in columns]
        # A column's index, and whether its missing values go left. Guided cuts try both sides.
        self.ways = [(i, False) for i in range(len(columns))]
        if score is not None:
            self.ways += [(i, True) for i in np.flatnonzero(np.isnan(table).any(axis=0)).tolist()]

    def level(self, rows: np.ndarray, nodes: np.ndarray, n_nodes: int) -> Level:
        level = Level(np.full(n_nodes, -1), np.full(n_nodes, np.nan), np.zeros(n_nodes, bool), [])
        is_large = np.bincount(nodes) >= 2 * self.k
        if not is_large.any():
            return level
        names, kept = np.flatnonzero(is_large), is_large[nodes]
        rows, nodes = rows[kept], (is_large.cumsum() - 1)[nodes[kept]]
        ladders = [
            Ladder(self.columns[i], rows, nodes, self.score, first) for i, first in self.ways
        ]
        ways, rungs = self._choose(ladders, rows, nodes)
        for way, (ladder, (i, _)) in enumerate(zip(ladders, self.ways, strict=True)):
            chosen = ways == way
            level.column[names[chosen]] = i
            if ladder.column.values is None:
                node = ladder.node
                left = chosen[node] & (np.arange(len(node)) <= rungs[node])
                level.members.append(ladder.codes[left] * n_nodes + names[node[left]])
            else:
                rule = _ordered_rule(ladder, ladder.column.values, rungs[chosen], self.medians[i])
                level.threshold[names[chosen]], level.missing_left[names[chosen]] = rule
        return level

    def _choose(
        self, ladders: list[Ladder], rows: np.ndarray, nodes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return for each node the ladder to cut, -1 for none, and the rung."""
        merits = [
            ladder.merits(self.k if way == self.last_resort else self.column_k)
            for way, ladder in enumerate(ladders)
        ]
        rungs = np.empty((len(ladders), nodes.max() + 1), dtype=int)
        ranks = np.empty(rungs.shape)
        pending, stale = np.ones(rungs.shape[1], dtype=bool), list(range(len(ladders)))
        while True:
            for way in stale:
                rungs[way] = ladders[way].best(merits[way])
                ranks[way] = self._rank(way, ladders[way], rungs[way], merits[way][rungs[way]])
            ways = np.where(np.isfinite(ranks.max(axis=0)), ranks.argmax(axis=0), -1)
            chosen = rungs[ways, np.arange(len(ways))]
            pending &= ways >= 0
            if self.requirement is None or not pending.any():
                return ways, chosen
            tried = np.flatnonzero(pending[nodes])
            sides = 2 * (pending.cumsum() - 1)[nodes[tried]]
            for way in np.unique(ways[pending]):
                own = ways[nodes[tried]] == way
                sides[own] += ladders[way].rung_of_row[tried[own]] > chosen[nodes[tried[own]]]
            pending[pending] = ~self.requirement(rows[tried], sides).reshape(-1, 2).all(axis=1)
            stale = np.unique(ways[pending]).tolist()
            for way in stale:
                ladder = ladders[way]
                gap = np.abs(ladder.left - ladder.left[rungs[way]][ladder.node])
                failed = (pending & (ways == way))[ladder.node]
                merits[way][failed & (gap <= _NEARBY * ladder.size)] = -np.inf

    def _rank(self, way: int, ladder: Ladder, rungs: np.ndarray, merits: np.ndarray) -> np.ndarray:
        """Rate each node's best cut on one ladder against those on the others."""
        if self.score is not None:
            return np.minimum(merits, -1) if way == self.last_resort else merits
        widths = ladder.widths() / self.spans[way]
        if ladder.column.values is not None:
            # Missing is as far from a number as anything can be.
            widths[ladder.parts_missing()[rungs]] = 1
        return np.where(np.isfinite(merits), widths, -np.inf)


def _ordered_rule(
    ladder: Ladder, values: np.ndarray, rungs: np.ndarray, median: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the thresholds of cuts in an ordered column, and whether missing goes left."""
    below, above = values[ladder.codes[rungs]], values[ladder.codes[rungs + 1]]
    # Halfway, so that the tree holds no patient's value.
    threshold = np.minimum(below / 2 + above / 2, np.nextafter(above, -np.inf))
    threshold[np.isnan(above)], threshold[np.isnan(below)] = np.inf, -np.inf
    ends = (ladder.first if ladder.missing_first else ladder.last)[ladder.node[rungs]]
    # If the node has no missing value, a new one follows the median.
    has_missing = np.isnan(values[ladder.codes[ends]])
    return threshold, np.where(has_missing, ladder.missing_first, median <= threshold)
