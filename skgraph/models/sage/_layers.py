"""Layers that run every member of an ensemble in one product.

Activations have the shape (members, nodes, width).
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import spmm


class WeightedSum(MessagePassing):
    """Add up each node's neighbours, by a sparse (targets, sources) matrix of weights."""

    def __init__(self) -> None:
        super().__init__(aggr="sum")

    def forward(self, x: Tensor, weights: Tensor) -> Tensor:
        """Return one row for each target from the (sources, width) matrix `x`."""
        return self.propagate(weights, x=x)

    def message_and_aggregate(self, adj_t: Tensor, x: Tensor) -> Tensor:
        """Pass and add the messages in one sparse product."""
        return spmm(adj_t, x, reduce="sum")


class SparseRows(NamedTuple):
    """A fixed input that is mostly zeros, with its transpose ready for the gradient."""

    rows: Tensor
    transposed: Tensor


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: SparseRows, weight: Tensor) -> Tensor:
        ctx.transposed = x.transposed
        return x.rows @ weight

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, ctx.transposed @ gradient.contiguous()


def product(x: Tensor | SparseRows, weight: Tensor) -> Tensor:
    """Multiply two matrices."""
    return _SparseProduct.apply(x, weight) if isinstance(x, SparseRows) else x @ weight


class MemberLinear(nn.Module):
    """An independent linear map for each member."""

    def __init__(self, n_members: int, n_in: int, n_out: int, *, bias: bool = True) -> None:
        super().__init__()
        bound = max(n_in, 1) ** -0.5
        self.weight = nn.Parameter(torch.empty(n_in, n_members, n_out).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(n_members, 1, n_out)) if bias else None

    def forward(self, x: Tensor | SparseRows) -> Tensor:
        """Map each member's activations, or a (nodes, width) input that they share."""
        weight, bias = self.weight, self.bias
        if isinstance(x, SparseRows) or x.dim() == 2:
            out = product(x, weight.flatten(1)).unflatten(1, weight.shape[1:]).transpose(0, 1)
            return out if bias is None else out + bias
        maps = weight.transpose(0, 1)
        return x.bmm(maps) if bias is None else bias.baddbmm(x, maps)


class RelationalSage(nn.Module):
    """Update one type of node: ``W_own h + sum over relations of W_relation mean(h_source)``."""

    def __init__(self, n_members: int, width: int, n_relations: int) -> None:
        super().__init__()
        self.own = MemberLinear(n_members, width, width)
        self.relations = nn.ModuleList(
            MemberLinear(n_members, width, width, bias=False) for _ in range(n_relations)
        )
        self.aggregate = WeightedSum()

    def forward(
        self, own: Tensor, sources: list[Tensor], weights: Tensor | SparseRows | None
    ) -> Tensor:
        """Combine the nodes' `own` state with the `sources` of each relation."""
        out = self.own(own)
        if weights is None:
            return out
        # Mapping before the mean lets all relations share one sparse product.
        pairs = zip(self.relations, sources, strict=True)
        messages = torch.cat([linear(h).transpose(0, 1) for linear, h in pairs])
        if isinstance(weights, SparseRows):
            heard = product(weights, messages.flatten(1))
        else:
            heard = self.aggregate(messages.flatten(1), weights)
        return out + heard.unflatten(1, messages.shape[1:]).transpose(0, 1)
