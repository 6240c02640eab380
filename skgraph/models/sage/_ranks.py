"""A measurement by its rank among the training patients, so that no skew or outlier rules a fit."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ...containers import PATIENT, CohortGraph

# Rules of thumb. Ranks are read between these quantiles, and are level beyond them.
_SHARES = np.linspace(0.005, 0.995, 34)
_MOST_GRADES = 5
# Cosines of the rank let an effect bend once, and twice. Their scales, which set their penalties,
# were chosen on the development cohorts.
_BENDS = {2: 0.4, 3: 0.2}


class Ranks(NamedTuple):
    """The columns that hold measurements, each with some values and the share of rows below."""

    scales: dict[int, tuple[np.ndarray, np.ndarray]]

    @classmethod
    def of(cls, features: np.ndarray) -> "Ranks":
        """Find the measurements. A column within 0 and 1 marks a category, or a share of one."""
        scales = {}
        for column in np.flatnonzero((features.min(axis=0) < 0) | (features.max(axis=0) > 1)):
            quantiles = np.quantile(features[:, column], _SHARES, method="inverted_cdf")
            values, place, counts = np.unique(quantiles, return_inverse=True, return_counts=True)
            if len(values) > _MOST_GRADES:
                scales[int(column)] = values, np.bincount(place, _SHARES) / counts
        return cls(scales)

    @property
    def n_added(self) -> int:
        """The number of columns that a patient gains."""
        return len(self.scales) * len(_BENDS)

    def features(self, raw: np.ndarray) -> np.ndarray:
        """Replace each measurement with its normal score, and add its bends."""
        features, bends = raw.copy(), []
        for column, (values, shares) in self.scales.items():
            rank = np.interp(raw[:, column], values, shares)
            features[:, column] = ndtri(rank)
            bends += [scale * np.cos(n * np.pi * rank) for n, scale in _BENDS.items()]
        return np.hstack([features, *(bend[:, None] for bend in bends)], dtype=raw.dtype)

    def graph(self, graph: CohortGraph) -> CohortGraph:
        """Return the graph with these features, for its own patients and the reference's."""
        nodes = dict(graph.reference.features)
        if PATIENT in nodes:
            nodes[PATIENT] = self.features(nodes[PATIENT])
        reference = replace(graph.reference, features=nodes)
        return replace(graph, features=self.features(graph.features), reference=reference)
