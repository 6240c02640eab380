"""A user's PyG layer in place of the built-in mean: its batches, and its network.

A layer runs on the graph of one relation. Both ends of its links are rows of one ``x``, so a layer
need not know of node types. A batch holds all that is within the layer's reach of its patients, so
they get what they would in the whole graph.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn

from ...containers import PATIENT, CohortGraph, Relation, owners
from ..convs import Conv, layer_maker
from ._batches import BaseBatcher, Hop, Sample, row_means
from ._layers import MemberLinear
from ._network import SageNetwork


class Links(NamedTuple):
    """One relation's graph. Its nodes are those that are updated, and then the `others`."""

    others: Any  # their positions among the layer's inputs
    edge_index: Tensor
    edge_weight: Tensor


class ConvBatcher(BaseBatcher):
    """Batches for a layer that hears `reach` links away."""

    def __init__(
        self,
        graph: CohortGraph,
        n_layers: int,
        dtype: torch.dtype,
        device: torch.device,
        sample: Sample | None,
        reach: int,
    ) -> None:
        super().__init__(graph, n_layers, dtype, device)
        self.reach = reach
        if sample is not None:
            self.weights = {r: _sampled(weights, sample) for r, weights in self.weights.items()}

    def _for_layers(self, rows: np.ndarray, learn: bool) -> tuple[Any, Any]:
        targets = {PATIENT: rows + self.first}
        hops: list[dict[str, Hop]] = []
        for _ in range(self.n_layers):
            wanted = defaultdict(list, {kind: [nodes] for kind, nodes in targets.items()})
            links = {}
            for relation in self.schema.relations:
                if relation.target in targets:
                    links[relation] = self._links(relation, targets[relation.target])
                    wanted[relation.source].append(links[relation].others)
            sources = {kind: np.unique(np.concatenate(parts)) for kind, parts in wanted.items()}
            for relation, own in links.items():
                others = np.searchsorted(sources[relation.source], own.others)
                links[relation] = own._replace(others=torch.as_tensor(others, device=self.device))
            hop = {
                kind: Hop(
                    self._positions(sources[kind], nodes),
                    [links[relation] for relation in self.schema.into(kind)],
                )
                for kind, nodes in targets.items()
            }
            hops.insert(0, hop)
            targets = sources
        inputs = {
            kind: (self.features[kind], torch.as_tensor(nodes, device=self.device))
            for kind, nodes in targets.items()
        }
        return inputs, hops

    def _links(self, relation: Relation, targets: np.ndarray) -> Links:
        """Return the links within reach of `targets`, in the order of the nodes that hear them."""
        weights = self.weights[relation]
        if relation.source == relation.target:
            nodes = targets
            for _ in range(self.reach):
                heard = weights[nodes]
                nodes = np.concatenate([nodes, np.setdiff1d(heard.indices, nodes)])
            others, source = nodes[len(targets) :], pd.Index(nodes).get_indexer(heard.indices)
        else:
            heard = weights[targets]
            others, source = np.unique(heard.indices, return_inverse=True)
            source += len(targets)
        ends = np.array([source, owners(np.diff(heard.indptr))], dtype=np.int64)
        return Links(others, torch.as_tensor(ends, device=self.device), self._tensor(heard.data))


def _sampled(weights: sparse.csr_array, sample: Sample) -> sparse.csr_array:
    """Return the drawn links. The draw goes by weight, so each then has its row's mean weight."""
    degrees = np.diff(weights.indptr)
    kept = np.minimum(degrees, sample.size) / degrees.clip(1)
    totals = weights.sum(axis=1, dtype=float)
    drawn = sample.of(row_means(weights))
    drawn.data *= np.repeat(totals * kept, np.diff(drawn.indptr))
    return drawn


class _Update(nn.Module):
    """Update one type of node: a map of its own state, plus a layer for each relation."""

    def __init__(self, n_members: int, size: int, n_relations: int, make: Any) -> None:
        super().__init__()
        self.own = MemberLinear(n_members, size, size)
        self.relations = nn.ModuleList(
            nn.ModuleList(Conv(make, size) for _ in range(n_members)) for _ in range(n_relations)
        )

    def forward(
        self, own: Tensor, sources: list[Tensor], links: list[Links], member: int | None
    ) -> Tensor:
        out = self.own(own, member)
        for convs, h, edges in zip(self.relations, sources, links, strict=True):
            used = list(convs.children())
            if member is not None:
                used = [used[member]]
            nodes = torch.cat([own, h.index_select(1, edges.others)], dim=1)
            heard = [
                conv(x, edges.edge_index, edges.edge_weight)[: own.shape[1]]
                for conv, x in zip(used, nodes, strict=True)
            ]
            out = out + torch.stack(heard)
        return out


class ConvNetwork(SageNetwork):
    """A linear map of each type's features to one width, and then the user's layers."""

    def add_layers(self, hidden_size: int, n_layers: int, **options: Any) -> None:
        """Make the graph layers."""
        schema, n_members = self.schema, self.n_members
        make = layer_maker("conv", options["conv"], options["conv_params"])
        self.kinds = [schema.within(hops) for hops in reversed(range(n_layers + 1))]
        self.first = nn.ModuleList(
            MemberLinear(n_members, schema.widths[kind], hidden_size, bias=False)
            for kind in self.kinds[0]
        )
        self.later = nn.ModuleList(
            nn.ModuleList(
                _Update(n_members, hidden_size, len(schema.into(kind)), make) for kind in kinds
            )
            for kinds in self.kinds[1:]
        )
