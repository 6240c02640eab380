"""Equation 1: the graph layers. The built-in ones take rows that a linear map has mixed."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence

from ..convs import Conv, LayerMaker
from ._batch import N_DEGREES, Architecture, Batch, Level
from ._moments import N_SHAPES, MomentBatch
from ._scaling import PReLU

# Small, so that a few steps of training outweigh a rare code's random start: rules of thumb.
_INITIAL_SCALE = 0.03
_EVENT_SCALE = 0.1
# That of the attention's activation, as in PyG's GATConv.
_NEGATIVE_SLOPE = 0.2


class Inputs(nn.Module):
    """The first linear map, of one-hot codes, one-hot degrees and continuous features."""

    def __init__(self, n_codes: int, n_features: int, size: int) -> None:
        super().__init__()
        self.codes = nn.Parameter(_INITIAL_SCALE * torch.randn(n_codes + 1, size))
        self.degrees = nn.Parameter(_INITIAL_SCALE * torch.randn(N_DEGREES, size))
        self.features = nn.Parameter(_INITIAL_SCALE * torch.randn(n_features, size))
        # Training never meets the unknown code, so it must add nothing.
        self.codes.data[0] = 0

    def forward(self, batch: Batch) -> Tensor:
        table = self.codes if batch.lineage is None else batch.lineage @ self.codes
        codes = functional.embedding(batch.codes, table, padding_idx=0)
        degrees = functional.embedding(batch.degrees, self.degrees)
        return torch.addmm(codes + degrees, batch.features, self.features)


class MomentInputs(nn.Module):
    """Events tell their moment their code, number and value. Moments pass a state on in time."""

    def __init__(self, spec: Architecture, n_measured: int, dropout: float) -> None:
        super().__init__()
        size = spec.hidden_size
        self.codes = nn.Parameter(_EVENT_SCALE * torch.randn(spec.n_codes + 1, 2 * size))
        self.values = nn.Parameter(_EVENT_SCALE * torch.randn(n_measured, N_SHAPES * size))
        self.context = nn.Linear(spec.n_features + 1, size)
        self.dropout = nn.Dropout(dropout)
        self.recurrence = nn.GRU(size, size) if spec.n_layers else None
        self.codes.data[0] = 0

    def forward(self, batch: MomentBatch) -> Tensor:
        table = self.codes if batch.lineage is None else batch.lineage @ self.codes
        size = self.context.out_features
        rows = functional.embedding(batch.codes, table, padding_idx=0)[:, :size]
        rows = rows + self.context(batch.features)
        # With a whole stream hidden, its forecast has to come from the patient's state.
        kept = self.dropout(self.dropout(rows.new_ones(batch.n_streams)))
        for (bags, streams), weights in ((batch.events, table), (batch.values, self.values)):
            if len(bags.columns):
                shown = bags._replace(values=bags.values * kept[streams])
                rows = rows + shown @ weights.view(-1, size)
        if self.recurrence is None:
            return rows.tanh()
        states = self.recurrence(PackedSequence(rows[batch.order], batch.n_running))[0].data
        return torch.empty_like(states).index_copy(0, batch.order, states)


class GCN(nn.Module):
    """A weighted sum, whose weights the batch has normalised."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(size))

    def forward(self, rows: Tensor, level: Level) -> Tensor:
        return level.heard @ rows + self.bias


class GIN(GCN):
    """GIN-0: a two-layer perceptron of the weighted sum."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.rest = nn.Sequential(PReLU(), nn.Linear(size, size))

    def forward(self, rows: Tensor, level: Level) -> Tensor:
        return self.rest(super().forward(rows, level))


class GAT(GCN):
    """One head of attention. An edge's weight enters its score, and scales its message.

    The score alone would not do: a softmax cancels whatever a node's edges have in common, and
    the edges from one visit to the next all have one weight.
    """

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.attention = nn.Parameter(torch.randn(size, 2) / size**0.5)
        self.edge_attention = nn.Parameter(torch.zeros(()))

    def forward(self, rows: Tensor, level: Level) -> Tensor:
        heard = level.heard
        target = heard.rows()
        as_source, as_target = (rows @ self.attention).unbind(1)
        score = as_source.index_select(0, heard.columns) + self.edge_attention * heard.values
        score = score + as_target.index_select(0, level.own[target])
        score = functional.leaky_relu(score, _NEGATIVE_SLOPE)
        empty = score.new_zeros(len(level.own))
        top = empty.scatter_reduce(0, target, score.detach(), "amax", include_self=False)
        odds = (score - top[target]).exp()
        share = odds / empty.index_add(0, target, odds).index_select(0, target)
        return heard._replace(values=share * heard.values) @ rows + self.bias


class UserLayer(nn.Module):
    """A PyG layer, on the graphs' own nodes and edges."""

    def __init__(self, make: LayerMaker, size: int) -> None:
        super().__init__()
        self.conv = Conv(make, size)

    def forward(self, rows: Tensor, level: Level) -> Tensor:
        heard = level.heard
        return self.conv(rows, torch.stack([heard.columns, heard.rows()]), heard.values)


ENCODERS = {"gcn": GCN, "gat": GAT, "gin": GIN}


def graph_layer(encoder: str | LayerMaker, size: int) -> nn.Module:
    """Return a new layer of the kind that `encoder` names or makes."""
    return ENCODERS[encoder](size) if isinstance(encoder, str) else UserLayer(encoder, size)
