"""Layers that run every member of an ensemble in one product.

Activations have the shape (members, nodes, width).
"""

import functools
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import spmm

from ..bags import Bags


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


@functools.cache
def weighted_sum() -> WeightedSum:
    """Return the one such layer. It has no weights, and PyG is slow to make one."""
    return WeightedSum()


class SparseRows(NamedTuple):
    """A fixed matrix that is mostly zeros, with its transpose if a gradient will need it."""

    rows: Bags
    T: Bags | None

    def __matmul__(self, dense: Tensor) -> Tensor:
        return self.rows @ dense


class _SharedMap(torch.autograd.Function):
    """Multiply a fixed matrix with every member's. With a bias, add it and rectify.

    The gradient is written by hand, because autograd would transpose a sparse matrix at every step.
    benchmarks/gradients.py measures that.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor | SparseRows, maps: Tensor, bias: Tensor | None) -> Tensor:
        out = x @ maps.flatten(1).contiguous()
        if bias is not None:
            out.add_(bias.ravel()).relu_()
        ctx.x, ctx.shape = x, maps.shape
        out = out.unflatten(1, maps.shape[1:]).transpose(0, 1)
        ctx.save_for_backward(None if bias is None else out)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor | None]:
        (out,) = ctx.saved_tensors
        if out is not None:
            gradient = out.sign().mul_(gradient)
        flat = gradient.transpose(0, 1).flatten(1).contiguous()
        bias = None if out is None else flat.sum(0).view(len(out), 1, -1)
        return None, (ctx.x.T @ flat).view(ctx.shape), bias


def shared_map(x: Tensor | SparseRows, maps: Tensor, bias: Tensor | None = None) -> Tensor:
    """Apply `maps`, of shape (inputs, members, width), to rows that all the members share."""
    if isinstance(x, SparseRows) or x.layout == torch.strided:
        return _SharedMap.apply(x, maps, bias)
    return weighted_sum()(maps.flatten(1), x).unflatten(1, maps.shape[1:]).transpose(0, 1)


class MemberLinear(nn.Module):
    """An independent linear map for each member. Given a `member`, it applies that one's alone."""

    def __init__(self, n_members: int, n_in: int, n_out: int, *, bias: bool = True) -> None:
        super().__init__()
        bound = max(n_in, 1) ** -0.5
        self.weight = nn.Parameter(torch.empty(n_in, n_members, n_out).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(n_members, 1, n_out)) if bias else None

    def of(self, member: int | None) -> tuple[Tensor, Any]:
        """Return the weight and the bias."""
        return of_member(self.weight, 1, member), of_member(self.bias, 0, member)

    def forward(self, x: Tensor, member: int | None) -> Tensor:
        """Map each member's activations."""
        weight, bias = self.of(member)
        maps = weight.transpose(0, 1)
        return x.bmm(maps) if bias is None else bias.baddbmm(x, maps)

    def narrowly(self, x: Tensor, member: int | None) -> Tensor:
        """Map them to the shape (members, outputs, nodes), the quicker one for few outputs."""
        weight, bias = self.of(member)
        return weight.permute(1, 2, 0).contiguous().bmm(x.mT) + bias.mT


def of_member(weights: Any, axis: int, member: int | None) -> Any:
    """Return one member's part of some weights, or all for None."""
    return weights if member is None or weights is None else weights.narrow(axis, member, 1)


class RelationalSage(nn.Module):
    """Update one type of node: ``W_own h + sum over relations of W_relation mean(h_source)``."""

    def __init__(self, n_members: int, width: int, n_relations: int) -> None:
        super().__init__()
        self.own = MemberLinear(n_members, width, width)
        self.relations = nn.ModuleList(
            MemberLinear(n_members, width, width, bias=False) for _ in range(n_relations)
        )

    def forward(
        self,
        own: Tensor,
        sources: list[Tensor],
        weights: Tensor | SparseRows | None,
        member: int | None,
    ) -> Tensor:
        """Combine the nodes' `own` state with the `sources` of each relation."""
        out = self.own(own, member)
        if weights is None:
            return out
        # Mapping before the mean lets all relations share one sparse product.
        pairs = zip(self.relations, sources, strict=True)
        messages = torch.cat([linear(h, member) for linear, h in pairs], dim=1)
        return out.add_(shared_map(weights, messages.transpose(0, 1)))
