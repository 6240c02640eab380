"""What training leaves behind, as plain arrays, and the embedding of graphs with it."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from ...containers import GraphSet, blocks
from ...utils import Note, tell
from ..training import Weights, restore
from ._batch import Architecture, Collator
from ._blend import Blend, Topics, Whitening, relevance
from ._coding import NodeCoding, feature_sums
from ._future import outlook
from ._moments import MomentCollator, Targets
from ._network import Encoder

# These numbers are rules of thumb.
# A node costs about as much as this many edges. A PyG layer keeps a row for each edge.
_EDGES_PER_NODE, _EDGES_PER_NODE_IN_PYG = 100, 5
# Nodes embedded at once. On a processor, few enough to stay in its cache.
_BLOCK_NODES = {"cpu": 2_000, "cuda": 200_000}
# A moment holds about this many events.
_EVENTS_PER_MOMENT = 10
# Graphs whose descriptions are blended at once.
_BLOCK_GRAPHS = 1_000
# Each description's share of a vector's length, where the nodes are events, and moments.
_OF_EVENTS = {"kernels": 1.0, "topics": 2.0}
_OF_MOMENTS = {
    "last state": 0.7,
    "mean state": 0.5,
    "extreme states": 0.5,
    "outlook": 0.4,
    "values": 0.5,
    "absolute values": 0.5,
    "abnormality": 0.3,
    "features": 0.2,
    "kernels": 0.3,
    "topics": 1.0,
}
# Two signs of illness that need no label, and the descriptions whose columns are weighted by them.
_SIGNS = ("outlook", "abnormality")
_WEIGHTED = ("last state", "mean state", "extreme states", "values", "absolute values")
# A new code starts near zero, and so where its ancestors put it. The jitter tells new codes apart.
_JITTER = 0.01

Found = dict[str, np.ndarray]


@dataclass(frozen=True)
class Fitted:
    """A trained encoder. Only its hazards enter a vector; the other heads serve a warm start."""

    coding: NodeCoding
    spec: Architecture
    weights: Weights
    heads: Weights
    whitening: Whitening | None = None
    # With these, the nodes are moments.
    targets: Targets | None = None
    topics: Topics | None = None
    blend: Blend | None = None

    @property
    def n_outputs(self) -> int:
        """The length of a vector."""
        n_pooled = 2 * self.spec.n_landmarks * len(self.spec.depths)
        return n_pooled + (self.spec.n_features if self.whitening else 0)

    def costs(self, graphs: GraphSet) -> np.ndarray:
        """Return the work in each graph, counted in nodes."""
        # Moments have edges of their own, and few.
        is_light = self.spec.is_built_in or self.targets is not None
        per_node = _EDGES_PER_NODE if is_light else _EDGES_PER_NODE_IN_PYG
        return graphs.n_nodes + graphs.n_edges // per_node

    def blocks(self, graphs: GraphSet, device: torch.device) -> list[slice]:
        """Return the rows that are embedded at once."""
        size = _BLOCK_NODES.get(device.type, _BLOCK_NODES["cpu"])
        return blocks(self.costs(graphs), size * (_EVENTS_PER_MOMENT if self.targets else 1))

    def collator(self, device: torch.device, dtype: torch.dtype = torch.float32) -> Collator:
        """Return what turns graphs into this encoder's batches."""
        if self.targets is None:
            return Collator(self.coding, self.spec, device, dtype)
        return MomentCollator(self.coding, self.spec, device, dtype, targets=self.targets)

    def encoder(self, device: torch.device) -> Encoder:
        """Return the trained network."""
        return restore(functools.partial(Encoder, self.spec, self.targets), self.weights, device)

    def check(self, graphs: GraphSet, may_grow: bool = False) -> None:
        """Require graphs of the kind that the encoder was trained on."""
        self.coding.check(graphs, may_grow)
        if self.targets is None:
            return
        needed = ["steps", "values"] if len(self.targets.measured) else ["steps"]
        for name in needed:
            if getattr(graphs, name) is None:
                raise ValueError(
                    f"The embedder was fitted on graphs with {name}, which these lack. Use the "
                    "fitted builder's transform."
                )

    def accepted(self, graphs: GraphSet) -> GraphSet:
        """Return new graphs, once checked, with the training graphs' columns of features."""
        graphs = graphs.with_node_types(self.coding.node_types)
        self.check(graphs)
        return graphs

    def whitened(
        self, graphs: GraphSet, layer_decay: float, count_weight: float, device: torch.device
    ) -> "Fitted":
        """Return a copy that whitens and blends by the moments of `graphs`."""
        found = _joined([found for _, found in self._described(graphs, device)])
        whitening = Whitening.learn(found["pooled"], feature_sums(graphs), layer_decay)
        has_topics = count_weight > 0 and graphs.steps is not None
        topics = Topics.learn(graphs, self.coding) if has_topics else None
        fitted = replace(self, whitening=whitening, topics=topics, blend=None)
        if graphs.steps is None:
            return fitted
        weights = dict(_OF_EVENTS if self.targets is None else _OF_MOMENTS)
        weights["topics"] *= count_weight * topics.worth if topics else 0
        found = fitted._completed(graphs, found)
        factors = {}
        if self.targets is not None:
            signs = np.hstack([found[name] for name in _SIGNS])
            factors = {name: relevance(found[name], signs) for name in _WEIGHTED}
        return replace(fitted, blend=Blend.learn(found, weights, factors, fitted.n_outputs))

    def embed(self, graphs: GraphSet, device: torch.device) -> np.ndarray:
        """Return a vector for each graph."""
        graphs = self.accepted(graphs)
        vectors = np.empty((len(graphs), self.n_outputs), np.float32)
        start = 0
        waiting = []
        for rows, found in self._described(graphs, device):
            waiting.append(found)
            if rows.stop - start >= _BLOCK_GRAPHS or rows.stop == len(graphs):
                rows = slice(start, rows.stop)
                vectors[rows] = self._vectors(graphs[rows], _joined(waiting))
                start = rows.stop
                waiting = []
        return vectors

    def _vectors(self, graphs: GraphSet, found: Found) -> np.ndarray:
        if self.whitening is None:
            return found["pooled"].reshape(len(graphs), -1)
        found = self._completed(graphs, found)
        return self.blend(found) if self.blend else found["kernels"]

    def _completed(self, graphs: GraphSet, found: Found) -> Found:
        """Whiten the pooled kernel values, and add the descriptions that need no network."""
        assert self.whitening is not None
        found = dict(found)
        sums = feature_sums(graphs)
        found["kernels"] = self.whitening(found.pop("pooled"), sums)
        if self.targets is not None:
            found["features"] = sums
            found["outlook"] = outlook(found["last state"], self.heads, len(self.targets.occurring))
        if self.topics is not None:
            found["topics"] = self.topics(graphs, self.coding)
        return found

    def _described(self, graphs: GraphSet, device: torch.device) -> Iterator[tuple[slice, Found]]:
        """Yield blocks of rows, with pooled values of shape (graphs, layers, 2 * landmarks)."""
        encoder = self.encoder(device).requires_grad_(False)
        collate = self.collator(device, torch.float64)
        for rows in self.blocks(graphs, device):
            part = graphs[rows]
            batch = collate(part)
            inputs = encoder.inputs(batch)
            found = {"pooled": encoder(batch, inputs).numpy(force=True)}
            if isinstance(collate, MomentCollator):
                found |= collate.summaries(part, inputs.numpy(force=True))
            yield rows, found


def _joined(parts: list[Found]) -> Found:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def grown(
    fitted: Fitted,
    graphs: GraphSet,
    codes: np.ndarray,
    measured: np.ndarray,
    rng: np.random.RandomState,
) -> Fitted:
    """Return `fitted` with a row for each of `codes`. What was learnt follows its code's name."""
    before = fitted.coding
    coding = before.met(graphs, codes)
    old = before.renumbered(before.codes, graphs)
    n_lost = int((old < 0).sum())
    if n_lost:
        fact = f"The embedder forgets {n_lost} codes that the new vocabulary lacks."
        tell(Note("codes lost", fact, "Set warm_start in the builder too.", count=n_lost))
    weights = dict(fitted.weights)
    targets = fitted.targets
    table = weights["inputs.codes"]
    weights["inputs.codes"] = np.vstack([table[:1], _moved(table[1:], old, coding.codes, rng)])
    if targets is not None:
        old, occurring, valued = (
            before.renumbered(own, graphs)
            for own in (targets.measured, targets.occurring, targets.valued)
        )
        targets = Targets(np.union1d(old[old >= 0], measured), occurring, valued)
        weights["inputs.values"] = _moved(weights["inputs.values"], old, targets.measured, rng)
    spec = fitted.spec._replace(n_codes=len(coding.codes))
    return Fitted(coding, spec, weights, fitted.heads, targets=targets)


def _moved(
    table: np.ndarray, old: np.ndarray, new: np.ndarray, rng: np.random.RandomState
) -> np.ndarray:
    moved = np.empty((len(new), table.shape[1]), table.dtype)
    is_new = ~np.isin(new, old)
    moved[is_new] = _JITTER * rng.standard_normal((is_new.sum(), table.shape[1]))
    moved[np.searchsorted(new, old[old >= 0])] = table[old >= 0]
    return moved
