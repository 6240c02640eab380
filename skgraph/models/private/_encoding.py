"""Features from public domains and noisy counts, so that the encoding is private too."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from ...guarantees import Domain, Interval, Items, Noise

_BINS = 16
_MOST_CONCEPTS = 200
# Each patient's one cell of a histogram, and the number of cells. Or their sparse row of codes, and
# the most codes that a row has.
Cells = tuple[Any, int]


def cells_of(domain: Domain | Items, places: np.ndarray) -> Cells:
    """Return a column's histogram cells: its categories, or even bins and then missing."""
    if isinstance(domain, Interval):
        bins = np.minimum(places * _BINS, _BINS - 1)
        return np.nan_to_num(bins, nan=_BINS).astype(int), _BINS + 1
    return places, domain.most if isinstance(domain, Items) else len(domain.options)


class Census(NamedTuple):
    """Noisy histograms, the standard deviation of their noise, and the cohort's size by them."""

    counts: list[np.ndarray]
    spread: float
    total: float

    @classmethod
    def take(cls, histograms: Sequence[Cells], mu: float, noise: Noise) -> Self:
        """Count with Gaussian noise. A patient moves each histogram by a length of one at most."""
        spread, counts, whole = len(histograms) ** 0.5 / mu, [], []
        for cells, size in histograms:
            if sparse.issparse(cells):
                # `size` codes have that root as their length, so the noise is that much wider.
                counts.append(
                    cells.sum(axis=0) + size**0.5 * spread * noise.gaussian(cells.shape[1])
                )
            else:
                counts.append(np.bincount(cells, minlength=size) + spread * noise.gaussian(size))
                whole.append(counts[-1])
        total = np.average([c.sum() for c in whole], weights=[1 / len(c) for c in whole])
        return cls(counts, spread, max(float(total), spread))


class _Numbers:
    """A number as its rough rank and the square of that, which do not mind a wide domain."""

    def __init__(self, counts: np.ndarray, spread: float, total: float) -> None:
        clear = np.where(counts > 2 * spread, counts, 0)
        mass = clear[:-1] + (spread + 0.1 * total) / _BINS
        self.ranks = np.r_[0, mass.cumsum() / mass.sum()]
        self.missing = min(clear[-1] / total, 1)
        self.variance = 1.25

    def encode(self, places: np.ndarray) -> np.ndarray:
        rank = 2 * np.interp(places, np.linspace(0, 1, _BINS + 1), self.ranks) - 1
        # Legendre's polynomials, with variances of 1 and a quarter.
        shapes = np.nan_to_num(np.c_[3**0.5 * rank, 5**0.5 * (3 * rank**2 - 1) / 4])
        return np.c_[shapes, np.isnan(places) - self.missing] if self.missing else shapes


class _Categories:
    """A category as centred indicators, with rare ones scaled up so that they learn in time."""

    def __init__(self, counts: np.ndarray, spread: float, total: float) -> None:
        self.kept = np.sort(np.argsort(-counts, kind="stable")[:_MOST_CONCEPTS])
        shares = np.clip(counts[self.kept] / total, 0, 1)
        self.scales = (2 * np.minimum(shares + 3 * spread / total, 0.5)) ** -0.25
        self.shares = np.where(counts[self.kept] > 2 * spread, shares, 0)
        unclear = max(1 - self.shares.sum(), 0) / len(shares)
        self.variance = 0.1 + (self.shares * (1 - self.shares) + unclear) @ self.scales**2

    def encode(self, codes: np.ndarray) -> np.ndarray:
        return ((codes[:, None] == self.kept) - self.shares) * self.scales


class _Codes:
    """Centred indicators of the codes that stand clear of the noise, and the number of all."""

    def __init__(self, counts: np.ndarray, spread: float, total: float, most: int) -> None:
        commonest = np.argsort(-counts, kind="stable")[:_MOST_CONCEPTS]
        self.kept = np.sort(commonest[counts[commonest] > 2 * most**0.5 * spread])
        self.shares, self.most = np.clip(counts[self.kept] / total, 0, 1), most
        self.variance = 0.1 + self.shares @ (1 - self.shares)

    def encode(self, held: sparse.csr_array) -> np.ndarray:
        number = (np.diff(held.indptr) - self.shares.sum()) / self.most
        return np.c_[held[:, self.kept].toarray() - self.shares, number]


class Encoding:
    """Every column's features, scaled so that a typical patient's have a length of one."""

    def __init__(
        self,
        domains: Mapping[Hashable, Domain | Items],
        relations: Sequence[Hashable],
        census: Census,
    ) -> None:
        self.coders: dict[Hashable, Any] = {}
        for (name, domain), counts in zip(domains.items(), census.counts, strict=False):
            given = counts, census.spread, census.total
            if isinstance(domain, Items):
                self.coders[name] = _Codes(*given, domain.most)
            else:
                self.coders[name] = (_Numbers if isinstance(domain, Interval) else _Categories)(
                    *given
                )
        self.relations = list(relations)
        self.length = sum(coder.variance for coder in self.coders.values()) ** 0.5

    def encode(self, places: Mapping[Hashable, np.ndarray], rows: slice) -> tuple[np.ndarray, int]:
        """Return some rows' own features and then their links to concepts, and how many links."""
        parts = {name: coder.encode(places[name][rows]) for name, coder in self.coders.items()}
        links = [parts.pop(name) for name in self.relations]
        return np.hstack([*parts.values(), *links]) / self.length, sum(x.shape[1] for x in links)
