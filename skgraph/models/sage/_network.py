"""The network of GraphSAGE and HinSAGE: graph layers, then a dense head (the paper's Figure 3)."""

from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...containers import PATIENT
from ._batches import Batch, Schema
from ._layers import MemberLinear, RelationalSage, of_member, shared_map

# Multiples of the L2 penalty, by parameter name; the first match counts. Most of it falls where
# features enter. Spread evenly over a deep path, it would switch the graph off in a small cohort.
PENALTIES = {"*bias": 0.0, "direct*": 1.0, "first*": 3.0, "codes*": 3.0, "*": 0.1}
# Codes are many and mostly rare. At half the scale, their weights bear four times the penalty.
_CODE_SCALE = 0.5


class SageNetwork(nn.Module):
    """An ensemble of networks with weights for each node type and relation.

    GraphSAGE is the case of one type and one relation. On the direct path a patient's own features
    also reach the output, so the network starts at the prior and bends away from a linear model
    only as far as the data support. The sum of a patient's codes reaches the head and that path.
    """

    def __init__(
        self,
        schema: Schema,
        log_prior: list[float],
        *,
        hidden_size: int,
        n_layers: int,
        n_members: int,
        dropout: float,
        direct_path: bool,
        **options: Any,
    ) -> None:
        super().__init__()
        self.schema, self.dropout, self.n_members = schema, dropout, n_members
        self.direct_path = direct_path
        self.add_layers(hidden_size, n_layers, **options)
        self.dense = MemberLinear(n_members, hidden_size, hidden_size)
        self.output = MemberLinear(n_members, hidden_size, len(log_prior))
        if direct_path:
            self.direct = MemberLinear(
                n_members, schema.widths[PATIENT], len(log_prior), bias=False
            )
            nn.init.zeros_(self.direct.weight)
        n_codes = sum(width for _, width in schema.codes)
        if n_codes:
            self.codes = nn.Parameter(torch.zeros(n_codes, n_members * hidden_size))
        if n_codes and direct_path:
            self.direct_codes = nn.Parameter(torch.zeros(n_codes, n_members * len(log_prior)))
        self.register_buffer("log_prior", torch.tensor(log_prior))

    def add_layers(self, hidden_size: int, n_layers: int, **options: Any) -> None:
        """Make the built-in graph layers, which take no `options`."""
        schema, n_members = self.schema, self.n_members
        self.kinds = [schema.within(hops) for hops in reversed(range(n_layers))]
        # On a node's features and its neighbours' means side by side, one map is a SAGE layer.
        self.first = nn.ModuleList(
            MemberLinear(
                n_members,
                schema.widths[kind] + sum(schema.widths[r.source] for r in schema.into(kind)),
                hidden_size,
            )
            for kind in self.kinds[0]
        )
        self.later = nn.ModuleList(
            nn.ModuleList(
                RelationalSage(n_members, hidden_size, len(schema.into(kind))) for kind in kinds
            )
            for kinds in self.kinds[1:]
        )

    def embed(self, batch: Batch) -> Tensor:
        """Return the patients' embeddings, of shape (members, patients, width)."""
        h = {}
        for kind, linear in zip(self.kinds[0], self.first, strict=True):
            table, rows = batch.inputs[kind]
            inputs = table if rows is None else table.index_select(0, rows)
            h[kind] = shared_map(inputs, *cast(MemberLinear, linear).of(batch.member))
        for kinds, layers, hops in zip(self.kinds[1:], self.later, batch.hops, strict=True):
            updated = {}
            for kind, layer in zip(kinds, layers.children(), strict=True):
                hop = hops[kind]
                own = h[kind] if hop.own is None else h[kind].index_select(1, hop.own)
                sources = [h[relation.source] for relation in self.schema.into(kind)]
                updated[kind] = layer(own, sources, hop.heard, batch.member).relu_()
            h = updated
        return h[PATIENT]

    def forward(self, batch: Batch) -> Tensor:
        """Return logits of shape (members, classes, patients)."""
        return self.head(batch, self.embed(batch))

    def head(self, batch: Batch, embedding: Tensor) -> Tensor:
        """Return those logits, given the batch's `embedding`."""
        member = batch.member
        hidden = self.dense(functional.dropout(embedding, self.dropout, self.training), member)
        if batch.codes is not None:
            # A sum, since a mean would let each further diagnosis dilute the others.
            hidden = hidden.add(self._code_sum(batch, self.codes), alpha=_CODE_SCALE)
        logits = self.output.narrowly(hidden.relu_(), member)
        if self.direct_path:
            direct = shared_map(batch.features, self.direct.of(member)[0])
            if batch.codes is not None:
                direct = direct.add(self._code_sum(batch, self.direct_codes), alpha=_CODE_SCALE)
            logits = logits + direct.mT
        return logits + self.get_buffer("log_prior")[:, None]

    def _code_sum(self, batch: Batch, weights: Tensor) -> Tensor:
        maps = of_member(weights.unflatten(1, (self.n_members, -1)), 1, batch.member)
        return shared_map(cast(Tensor, batch.codes), maps)
