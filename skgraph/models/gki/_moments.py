"""Batches of histories as chains of moments. A moment is a patient's events of one time step."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ...containers import GraphSet, offsets_of, owners
from ..bags import Bags
from ._batch import Batch, Collator, Sampler
from ._future import TAIL, Future, by_interval, waits

# These numbers are rules of thumb, which stored weights depend on.
# The commonest codes are forecast, and the values of the most often measured.
_TARGETS, _VALUE_TARGETS = 64, 64
# A value enters as itself, its distance from the median, and its excess over each tail.
N_SHAPES = 4
# The mean size of a normal score, the root of 2 / pi, which centres that distance.
_MEAN_DISTANCE = 0.8
# A value's weight in the recent mean halves over this many moments.
_HALF_LIFE = 2.5


@dataclass(frozen=True)
class Targets:
    """The codes that have values, and those whose occurrence and whose values are forecast."""

    measured: np.ndarray
    occurring: np.ndarray
    valued: np.ndarray

    @classmethod
    def learn(cls, graphs: GraphSet, measured: np.ndarray) -> Self:
        """Choose the codes that are in the most of `graphs`."""
        graph = owners(graphs.n_nodes)
        is_event = _is_event(graphs)
        has_value = ~np.isnan(_values(graphs))
        return cls(
            measured,
            _commonest(graph[is_event], graphs.codes[is_event], _TARGETS),
            _commonest(graph[has_value], graphs.codes[has_value], _VALUE_TARGETS),
        )

    @property
    def n_kinds(self) -> int:
        """How many kinds of event are forecast: the codes, the high values, and the low."""
        return len(self.occurring) + 2 * len(self.valued)


def _commonest(graph: np.ndarray, codes: np.ndarray, most: int) -> np.ndarray:
    shape = graph.max(initial=0) + 1, codes.max(initial=0) + 1
    counts = (sparse.csr_array((np.ones(len(codes)), (graph, codes)), shape) > 0).sum(0)
    order = np.argsort(-counts, kind="stable")[:most]
    return order[counts[order] > 0]


def _is_event(graphs: GraphSet) -> np.ndarray:
    is_event = np.ones(len(graphs.codes), bool)
    is_event[offsets_of(graphs.n_nodes)[:-1]] = False
    return is_event


def _values(graphs: GraphSet) -> np.ndarray:
    return np.full(len(graphs.codes), np.nan) if graphs.values is None else graphs.values


def _places(codes: np.ndarray, listed: np.ndarray) -> np.ndarray:
    """Return each code's place in `listed`, or -1. A listed -1 is a code that is gone."""
    table = np.full(max(codes.max(initial=0), listed.max(initial=0)) + 2, -1)
    table[listed] = np.arange(len(listed))
    return table[codes]


class Chains(NamedTuple):
    """Where a batch's events lie. Each graph's moments run to one at the time of prediction."""

    n_moments: np.ndarray
    gaps: np.ndarray  # each moment's steps since the one before
    nodes: np.ndarray  # the events, by moment
    moment: np.ndarray  # of each of those

    @classmethod
    def of(cls, graphs: GraphSet) -> "Chains":
        """Gather the events. The patient's own node opens the last moment, which may stay empty."""
        is_event = _is_event(graphs)
        steps = np.where(is_event, graphs.steps, 0).astype(np.int64)
        # One key orders the moments by graph, and then by time.
        span = steps.max() + 1
        key = owners(graphs.n_nodes) * span + span - 1 - steps
        keys, moment = np.unique(key, return_inverse=True)
        is_first = np.diff(keys // span, prepend=-1) != 0
        gaps = np.where(is_first, 0, np.diff(keys, prepend=0))
        nodes = np.flatnonzero(is_event)
        nodes = nodes[np.argsort(moment[nodes], kind="stable")]
        return cls(np.bincount(keys // span), gaps, nodes, moment[nodes])

    @property
    def remaining(self) -> np.ndarray:
        """How many moments follow each."""
        return np.repeat(np.cumsum(self.n_moments), self.n_moments) - np.arange(len(self.gaps)) - 1


class Told(NamedTuple):
    """What events tell their moments, and each entry's stream: a patient's events of one code."""

    bags: Bags
    streams: Tensor


@dataclass
class MomentBatch(Batch):
    """A batch whose nodes are moments. Each has the code and features of its patient's node."""

    events: Told
    values: Told
    n_streams: int
    order: Tensor  # the moments by their place in their chain, longest chains first
    n_running: Tensor  # the chains that reach each place; on the host


@dataclass(frozen=True, kw_only=True)
class MomentCollator(Collator):
    """Turn graphs into a MomentBatch."""

    targets: Targets

    def __call__(self, graphs: GraphSet, sample: np.ndarray | None = None) -> MomentBatch:
        """Collate `graphs`. Only the moments in `sample`, if given, enter the losses over nodes."""
        return self._moments(graphs, Chains.of(graphs), sample)

    def step(self, graphs: GraphSet, sampled: Sampler) -> tuple[Batch, tuple[Any, ...]]:
        """Return a training batch, and what its loss needs."""
        chains = Chains.of(graphs)
        batch = self._moments(graphs, chains, sampled(chains.n_moments))
        return batch, (batch, self.future(graphs, chains))

    def _moments(self, graphs: GraphSet, chains: Chains, sample: np.ndarray | None) -> MomentBatch:
        rows = self.coding.rows(graphs)
        graph = owners(chains.n_moments)
        first = offsets_of(graphs.n_nodes)[:-1][graph]
        context = np.c_[self.coding.features(graphs)[first], np.log(chains.gaps.clip(1))]
        counts = np.ones(len(rows)) if graphs.counts is None else graphs.counts.clip(1)
        weights = np.c_[np.ones(len(chains.nodes)), np.log(counts[chains.nodes]) / 2]
        row = rows[chains.nodes]
        streams, stream = np.unique(
            graph[chains.moment] * (rows.max() + 1) + row, return_inverse=True
        )
        codes = self._told(chains, row, weights, stream, row > 0)
        value = _values(graphs)[chains.nodes]
        place = _places(graphs.codes[chains.nodes], self.targets.measured)
        shapes = np.c_[
            value, abs(value) - _MEAN_DISTANCE, (value - 1).clip(0), (-value - 1).clip(0)
        ]
        values = self._told(chains, place, shapes, stream, (place >= 0) & ~np.isnan(value))
        place = np.arange(len(graph)) - offsets_of(chains.n_moments)[graph]
        # Each moment hears the one before, which weighs less after a long gap.
        later = np.flatnonzero(place)
        heard = self._adjacency(later - 1, later, 1 / chains.gaps[later], len(graph))
        return MomentBatch(
            self.tensor(rows[first]),
            self.tensor(np.zeros_like(graph)),
            self.tensor(context),
            self.tensor(chains.n_moments.astype(float)),
            self._levels_by_node(chains.n_moments, heard, sample),
            self.lineage,
            codes,
            values,
            len(streams),
            self.tensor(np.lexsort((graph, -chains.n_moments[graph], place))),
            torch.as_tensor(np.bincount(place)),
        )

    def future(self, graphs: GraphSet, chains: Chains) -> Future:
        """Return what the forecasts aim at. It lies within the graphs, so before any prediction."""
        place = _places(graphs.codes[chains.nodes], self.targets.occurring)
        occurs = np.zeros((len(chains.gaps), len(self.targets.occurring)), bool)
        occurs[chains.moment[place >= 0], place[place >= 0]] = True
        values = self._grid(graphs, chains)[0]
        occurs = np.hstack([occurs, values > TAIL, values < -TAIL])
        steps, comes = waits(occurs, chains.gaps, chains.remaining)
        return by_interval(self.tensor(steps.astype(float)), self.tensor(comes.astype(float)))

    def summaries(self, graphs: GraphSet, states: np.ndarray) -> dict[str, np.ndarray]:
        """Pool the moments' `states` and the common measures, the latest above all."""
        chains = Chains.of(graphs)
        values, has_value = self._grid(graphs, chains)
        starts = offsets_of(chains.n_moments)[:-1]
        weight = has_value * 0.5 ** (chains.remaining[:, None] / _HALF_LIFE)
        total = np.add.reduceat(weight, starts)
        recent = np.add.reduceat(values * weight, starts) / np.where(total > 0, total, 1)
        seen = np.maximum.reduceat(np.where(has_value, np.arange(len(values))[:, None], -1), starts)
        last = np.take_along_axis(values, seen, axis=0) * (seen >= 0)
        latest = np.c_[recent, last]
        extremes = [way.reduceat(states, starts) for way in (np.maximum, np.minimum)]
        return {
            "last state": states[chains.remaining == 0],
            "mean state": np.add.reduceat(states, starts) / chains.n_moments[:, None],
            "extreme states": np.hstack(extremes),
            "values": latest,
            "absolute values": abs(latest),
            "abnormality": abs(latest).sum(axis=1, keepdims=True),
        }

    def _grid(self, graphs: GraphSet, chains: Chains) -> tuple[np.ndarray, np.ndarray]:
        """Return moments by common measures: their values, and 1 where there is one."""
        value = _values(graphs)[chains.nodes]
        place = _places(graphs.codes[chains.nodes], self.targets.valued)
        kept = (place >= 0) & ~np.isnan(value)
        cells = chains.moment[kept], place[kept]
        values, has_value = np.zeros((2, len(chains.gaps), len(self.targets.valued)))
        values[cells] = value[kept]
        has_value[cells] = 1
        return values, has_value

    def _told(
        self,
        chains: Chains,
        row: np.ndarray,
        weights: np.ndarray,
        stream: np.ndarray,
        kept: np.ndarray,
    ) -> Told:
        """Return the events' weights on a table with, for each code, a row for each weight."""
        event, column = np.nonzero((weights != 0) & kept[:, None])
        starts = offsets_of(np.bincount(chains.moment[event], minlength=len(chains.gaps)))
        entries = starts, row[event] * weights.shape[1] + column, weights[event, column]
        return Told(Bags(*map(self.tensor, entries)), self.tensor(stream[event]))
