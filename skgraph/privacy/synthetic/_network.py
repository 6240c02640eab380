"""How the columns go together: each is drawn given the few that it depends on most."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from ...guarantees import Allowance
from ._denoise import denoise
from ._margins import Margin

Pair = tuple[int, int]
# The shares of the budget for choosing pairs, for counting a tree of them, and for counting others.
_CHOOSING, _TREE, _OTHERS = 0.05, 0.15, 0.1
_GOLDEN = (5**0.5 - 1) / 2


@dataclass
class ColumnNetwork:
    """The margins, and in the order of drawing each column with its parents.

    A parent has a table of factors: how each of its bands changes the odds of the column's bands.
    """

    margins: list[Margin]
    links: list[tuple[int, dict[int, np.ndarray]]]

    def draw(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        """Return a point for each new patient and column."""
        bands: dict[int, np.ndarray] = {}
        points = np.zeros((n_rows, len(self.margins)), dtype=int)
        for column, factors in self.links:
            margin = self.margins[column]
            bands[column] = own = _draw_bands(margin, factors, bands, n_rows, rng)
            order, ends = np.argsort(margin.bands, kind="stable"), margin.band_shares.cumsum()
            place = ends[own] - margin.band_shares[own] * _evenly([own], n_rows, rng)
            points[:, column] = order[margin.shares[order].cumsum()[:-1].searchsorted(place)]
        return points


def simulated_size(size: float) -> int:
    """Return how many patients to simulate so that their chance errors are lost in the noise."""
    return int(np.clip(3 * size, 3000, 20_000))


def _evenly(keys: list[np.ndarray], n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """Draw uniform numbers that are evenly spread among rows with the same keys.

    Independent draws would add their own sampling error to the noise.
    """
    draws = np.empty(n_rows)
    draws[np.lexsort([rng.random(n_rows), *keys])] = (
        np.arange(n_rows) * _GOLDEN + rng.random()
    ) % 1
    return draws


def _chances(
    margin: Margin, factors: dict[int, np.ndarray], bands: dict[int, np.ndarray], n_rows: int
) -> np.ndarray:
    odds = np.tile(margin.band_shares, (n_rows, 1))
    for parent, table in factors.items():
        odds *= table[bands[parent]]
    return odds / odds.sum(axis=1, keepdims=True)


def _draw_bands(
    margin: Margin,
    factors: dict[int, np.ndarray],
    bands: dict[int, np.ndarray],
    n_rows: int,
    rng: np.random.Generator,
) -> np.ndarray:
    below = _chances(margin, factors, bands, n_rows).cumsum(axis=1)[:, :-1]
    return (below < _evenly([bands[parent] for parent in factors], n_rows, rng)[:, None]).sum(
        axis=1
    )


def _joint(bands: dict[int, np.ndarray], pair: Pair, shape: tuple[int, ...]) -> np.ndarray:
    cells = bands[pair[0]] * shape[1] + bands[pair[1]]
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def learn_network(
    margins: list[Margin],
    points: np.ndarray,
    size: float,
    allowance: Allowance,
    lean: float,
    rng: np.random.Generator,
) -> ColumnNetwork:
    """Count the pairs of a tree, and then those whose dependence the tree does not explain.

    It spends at most `lean` times its usual shares. A pair that is not counted costs nothing.
    """
    if len(margins) == 1:
        return ColumnNetwork(margins, [(0, {})])
    n_rows = simulated_size(size)
    real = {i: margin.bands[points[:, i]] for i, margin in enumerate(margins)}
    apart = {
        (a, b): size * np.outer(margins[a].band_shares, margins[b].band_shares)
        for a, b in itertools.combinations(real, 2)
    }

    def distances(bands: dict[int, np.ndarray], weight: float) -> np.ndarray:
        return np.array(
            [np.abs(weight * _joint(bands, p, e.shape) - e).sum() for p, e in apart.items()]
        )

    def count(chosen: list[Pair], share: float) -> dict[Pair, np.ndarray]:
        tables = {}
        for pair in chosen:
            counts = allowance.measure(_joint(real, pair, apart[pair].shape), share / len(chosen))
            table = denoise(counts, allowance.spread(share / len(chosen)), apart[pair])
            tables[pair] = _raked(table, apart[pair])
        return tables

    # One patient moves each distance from independence by at most one.
    scale, pairs = len(apart) ** 0.5, list(apart)
    found = scale * allowance.measure(distances(real, 1) / scale, lean * _CHOOSING)
    spread = allowance.spread(lean * _TREE / (len(margins) - 1))
    lost = np.array([np.minimum(e, np.sqrt(e + spread**2)).sum() for e in apart.values()])
    # A pair must outweigh the noise in its count, and that in its distance.
    gains = found - 0.4 * lost - 0.6 * scale * allowance.spread(lean * _CHOOSING)

    costs = np.zeros((len(margins), len(margins)))
    costs[tuple(np.transpose(pairs))] = gains.max() + 1 - gains
    tree = minimum_spanning_tree(costs)
    order = breadth_first_order(tree, 0, directed=False)[0].tolist()
    chosen = [pair for pair, gain in zip(pairs, gains, strict=True) if tree[pair] and gain > 0]
    tables = count(chosen, lean * _TREE * (len(chosen) / (len(margins) - 1)) ** 0.7)

    gains -= distances(_fit(margins, order, tables, n_rows, rng)[1], size / n_rows) - 0.2 * lost
    best = [pairs[i] for i in np.argsort(-gains) if gains[i] > 0 and pairs[i] not in tables]
    chosen = best[: len(margins)]
    tables |= count(chosen, lean * _OTHERS * len(chosen) / len(margins))
    return _fit(margins, order, tables, n_rows, rng)[0]


def _fit(
    margins: list[Margin],
    order: list[int],
    tables: dict[Pair, np.ndarray],
    n_rows: int,
    rng: np.random.Generator,
) -> tuple[ColumnNetwork, dict[int, np.ndarray]]:
    """Find the factors that give simulated patients these tables. Return those patients too."""
    tables = tables | {(b, a): table.T for (a, b), table in tables.items()}
    bands: dict[int, np.ndarray] = {}
    links = []
    for column in order:
        margin = margins[column]
        wanted = {parent: tables[parent, column] for parent in bands if (parent, column) in tables}
        factors = {parent: np.ones(table.shape) for parent, table in wanted.items()}
        for parent in [*wanted] * (8 if len(wanted) > 1 else 1):
            # One patient's worth of the margin stands in for a band that none was drawn in.
            found = np.tile(margin.band_shares, (len(wanted[parent]), 1))
            chances = _chances(margin, factors, bands, n_rows)
            found += np.transpose([np.bincount(bands[parent], c, len(found)) for c in chances.T])
            factors[parent] *= wanted[parent] / found
            factors[parent] /= factors[parent].max(axis=1, keepdims=True)
            factors[parent] += 1e-9
        bands[column] = _draw_bands(margin, factors, bands, n_rows, rng)
        links.append((column, factors))
    return ColumnNetwork(margins, links), bands


def _raked(table: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Scale rows and columns to the sums of another table, which has the columns' own counts."""
    table = table + 1e-3 * like
    for _ in range(20):
        table *= like.sum(axis=0) / table.sum(axis=0)
        table *= (like.sum(axis=1) / table.sum(axis=1))[:, None]
    return table
