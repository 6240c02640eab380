"""Equations 2 to 9: clustering, and the kernel feature maps on its landmarks."""

from typing import Any

import torch
from torch import Tensor

# Both distances have an infinite slope where a node sits on a landmark, so they stop short of it.
_NEAREST = 1e-6


def sparsemax(scores: Tensor) -> Tensor:
    """Project each row onto the probability simplex."""
    shifted = scores.detach() - scores.detach().amax(1, keepdim=True)
    support = (_support_by_iteration if scores.is_cpu else _support_by_sorting)(shifted)
    kept = scores * support
    return kept - support * ((kept.sum(1, keepdim=True) - 1) / support.sum(1, keepdim=True))


def _support_by_iteration(shifted: Tensor) -> Tensor:
    """Shrink the support as Michelot does, which on a processor is many times faster."""
    threshold = shifted.new_full((len(shifted), 1), -1.0)
    size = None
    while True:
        excess = (shifted - threshold).clamp_(min=0)
        total = excess.sum(1, keepdim=True)
        support = excess.sign_()
        before, size = size, support.sum(1, keepdim=True)
        if before is not None and torch.equal(before, size):
            return support
        threshold += ((total - 1) / size).clamp_(min=0)


def _support_by_sorting(shifted: Tensor) -> Tensor:
    """Take a fixed number of steps, so that the host need not wait for a GPU."""
    sizes = torch.arange(1, shifted.shape[1] + 1, device=shifted.device)
    thresholds = (shifted.sort(descending=True).values.cumsum(1) - 1) / sizes
    return (shifted > thresholds.amax(1, keepdim=True)).to(shifted.dtype)


def clustering_errors(rows: Tensor, landmarks: Tensor) -> Tensor:
    """Equations 2 and 3: each row's squared distance from its mix of landmarks."""
    return (rows - sparsemax(rows @ landmarks.T) @ landmarks).square().sum(1)


class _Kernels(torch.autograd.Function):
    """Equations 6, 7 and 9, with the gradient by hand: autograd takes twice the passes."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, landmarks: Tensor, gamma: float) -> tuple[Tensor, Tensor]:
        row_norms, norms = (x.norm(dim=1, keepdim=True).clamp_(_NEAREST) for x in (rows, landmarks))
        products = rows @ landmarks.T
        squared = torch.add(row_norms.square(), products, alpha=-2).add_(norms.square().T)
        distances = squared.clamp_(min=_NEAREST).sqrt_()
        cosines = products.mul_(1 / row_norms).mul_(1 / norms.T)
        angles = cosines.clamp(_NEAREST - 1, 1 - _NEAREST).acos_()
        maps = (distances * -gamma).exp_(), angles.mul_(-gamma).exp_()
        ctx.save_for_backward(rows, landmarks, row_norms, norms, distances, cosines, *maps)
        ctx.gamma = gamma
        return maps

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        rows, landmarks, row_norms, norms, distances, cosines, *maps = ctx.saved_tensors
        # Each is the slope along a product, or a cosine, over gamma.
        flat = (gradients[0] * maps[0]).div_(distances)
        sines = torch.addcmul(cosines.new_ones(()), cosines, cosines, value=-1)
        sines.clamp_(min=2 * _NEAREST).sqrt_()
        curved = (gradients[1] * maps[1]).div_(sines)
        along = torch.mul(curved, cosines, out=sines)
        row_pull = flat.sum(1, keepdim=True) + along.sum(1, keepdim=True) / row_norms.square()
        pull = flat.sum(0)[:, None] + along.sum(0)[:, None] / norms.square()
        slopes = flat.addcmul_(curved.mul_(1 / row_norms), 1 / norms.T)
        scale = {"alpha": ctx.gamma, "beta": -ctx.gamma}
        return (
            (rows * row_pull).addmm_(slopes, landmarks, **scale),
            (landmarks * pull).addmm_(slopes.T, rows, **scale),
            None,
        )


def kernels(rows: Tensor, landmarks: Tensor, gamma: float) -> list[Tensor]:
    """Return exp(-gamma d), for the Euclidean distance and for that on the unit sphere."""
    return list(_Kernels.apply(rows, landmarks, gamma))


def feature_maps(
    rows: Tensor, landmarks: Tensor, gamma: float, pseudo_inverse: bool
) -> list[Tensor]:
    """Equation 4, for both kernels."""
    maps = kernels(rows, landmarks, gamma)
    if not pseudo_inverse:
        return maps
    grams = kernels(landmarks, landmarks, gamma)
    # A fixed cut-off, as the default one differs between training and double precision.
    inverses = [torch.linalg.pinv(gram, rtol=1e-5, hermitian=True) for gram in grams]
    return [values @ inverse for values, inverse in zip(maps, inverses, strict=True)]
