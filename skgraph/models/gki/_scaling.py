"""What is done to each value between two linear maps: standardising, and the activation."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# As in torch's batch normalisation.
_MOMENTUM = 0.1
# Keeps a constant column from being divided by zero.
_LEAST_VARIANCE = 1e-8


def _centered(rows: Tensor, shares: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the rows less their mean, the mean and the variance.

    torch's batch normalisation takes no `shares`.
    """
    mean = shares @ rows
    # The gradients of a subtraction and of square() would each take more passes over the rows.
    centered = rows + -mean
    return centered, mean, shares @ (centered * centered)


def _scaled(centered: Tensor, variance: Tensor, divisor: int = 1) -> Tensor:
    """Bring columns from their `variance` to ``1 / divisor``."""
    return centered * ((variance + _LEAST_VARIANCE) * divisor).rsqrt()


def standardized(rows: Tensor, shares: Tensor) -> Tensor:
    """Scale columns by their moments over rows whose `shares` add up to one."""
    centered, _, variance = _centered(rows, shares)
    return _scaled(centered, variance)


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

    def observe(self, rows: Tensor, shares: Tensor, momentum: float) -> Tensor:
        """Scale the rows by their own moments, and move the stored moments that way."""
        centered, mean, variance = _centered(rows, shares)
        self.mean.lerp_(mean.detach(), momentum)
        self.variance.lerp_(variance.detach(), momentum)
        return _scaled(centered, variance, len(mean))

    def forward(self, rows: Tensor, shares: Tensor) -> Tensor:
        if self.training:
            return self.observe(rows, shares, _MOMENTUM)
        return _scaled(rows - self.mean, self.variance, len(self.mean))


class PReLU(nn.PReLU):
    """torch's PReLU with one slope, in a form whose gradient is quicker on a processor."""

    def forward(self, input: Tensor) -> Tensor:
        if input.requires_grad and input.is_cpu and input.dtype == self.weight.dtype:
            negative = functional.hardtanh(input, -torch.inf, 0)
            return (negative * (self.weight - 1)).add_(input)
        return super().forward(input)
