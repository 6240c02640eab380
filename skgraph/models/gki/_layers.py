"""Equation 1: the graph layers. Each takes rows that a linear map has already mixed."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ._batch import N_DEGREES, Batch, Level

_MOMENTUM = 0.1
# Small, so that a few steps of training outweigh a rare code's random start.
_INITIAL_SCALE = 0.03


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
        codes = functional.embedding(batch.codes, self.codes, padding_idx=0)
        degrees = functional.embedding(batch.degrees, self.degrees)
        return torch.addmm(codes + degrees, batch.features, self.features)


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
        self.rest = nn.Sequential(nn.PReLU(), nn.Linear(size, size))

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
        heard, target = level.heard, level.heard.rows()
        as_source, as_target = (rows @ self.attention).unbind(1)
        score = as_source.index_select(0, heard.columns) + self.edge_attention * heard.values
        score = functional.leaky_relu(score + as_target.index_select(0, level.own[target]), 0.2)
        empty = score.new_zeros(len(level.own))
        top = empty.scatter_reduce(0, target, score.detach(), "amax", include_self=False)
        odds = (score - top[target]).exp()
        share = odds / empty.index_add(0, target, odds).index_select(0, target)
        return heard._replace(values=share * heard.values) @ rows + self.bias


ENCODERS = {"gcn": GCN, "gat": GAT, "gin": GIN}


class Standardize(nn.Module):
    """Batch normalisation over nodes, from rows that each stand for a share of them.

    Rows come out with a mean squared length of one, which suits the kernels' width.
    """

    mean: Tensor
    variance: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.ones(size))

    def observe(self, rows: Tensor, shares: Tensor, momentum: float) -> tuple[Tensor, Tensor]:
        """Return the centred rows and their variance, and move the stored moments that way."""
        mean = shares @ rows
        centered = rows - mean
        variance = shares @ centered.square()
        self.mean.lerp_(mean.detach(), momentum)
        self.variance.lerp_(variance.detach(), momentum)
        return centered, variance

    def forward(self, rows: Tensor, shares: Tensor) -> Tensor:
        if self.training:
            centered, variance = self.observe(rows, shares, _MOMENTUM)
        else:
            centered, variance = rows - self.mean, self.variance
        return centered * ((variance + 1e-8) * len(variance)).rsqrt()
