"""Equations 2 to 9: clustering, and the kernel feature maps on its landmarks."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

# Both distances have an infinite slope where a node sits on a landmark, so they stop short of it.
_NEAREST = 1e-6
# Fixed, as the default cut-off of a pseudo-inverse differs between single and double precision.
_CUT_OFF = 1e-5


def sparsemax(scores: Tensor) -> Tensor:
    """Project each row onto the probability simplex."""
    shifted = scores - scores.detach().amax(1, keepdim=True)
    support = _support(shifted.detach())
    kept = shifted * support
    rise = (1 - kept.sum(1, keepdim=True)) / support.sum(1, keepdim=True)
    return kept + support * rise


def _support(scores: Tensor) -> Tensor:
    """Mark with ones the scores that sparsemax keeps, as in Martins and Astudillo's Algorithm 1."""
    costs = -scores
    # On a processor, NumPy sorts many times faster.
    ordered = torch.from_numpy(np.sort(costs.numpy())) if costs.is_cpu else costs.sort().values
    sizes = torch.arange(1, costs.shape[1] + 1, dtype=costs.dtype, device=costs.device)
    threshold = ordered.cumsum_(1).add_(1).div_(sizes).amin(1, keepdim=True)
    return costs.lt_(threshold)


def clustering_errors(rows: Tensor, landmarks: Tensor, products: Tensor) -> Tensor:
    """Equations 2 and 3: each row's squared distance from its mix of landmarks.

    `products` are the rows' inner products with the landmarks.
    """
    misses = torch.addmm(rows, sparsemax(products), -landmarks)
    return (misses * misses).sum(1)


class _Kernels(torch.autograd.Function):
    """Equations 6, 7 and 9, and the inner products, which clustering needs too.

    The gradient is written by hand, because autograd's makes a fit with many landmarks a sixth
    longer. benchmarks/gradients.py measures that.
    """

    @staticmethod
    def forward(ctx: Any, rows: Tensor, landmarks: Tensor, gamma: float) -> tuple[Tensor, ...]:
        row_norms, norms = (x.norm(dim=1, keepdim=True).clamp_(_NEAREST) for x in (rows, landmarks))
        products = rows @ landmarks.T
        squared = torch.add(row_norms.square(), products, alpha=-2).add_(norms.square().T)
        distances = squared.clamp_(min=_NEAREST).sqrt_()
        cosines = (products * (1 / row_norms)).mul_(1 / norms.T)
        angles = cosines.clamp(_NEAREST - 1, 1 - _NEAREST).acos_()
        rate = -gamma / math.log(2)  # Powers of two can take half the time of exp.
        maps = (distances * rate).exp2_(), angles.mul_(rate).exp2_()
        ctx.save_for_backward(rows, landmarks, row_norms, norms, distances, cosines, *maps)
        ctx.gamma = gamma
        return *maps, products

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
        slopes.add_(gradients[2], alpha=1 / ctx.gamma)
        scale = {"alpha": ctx.gamma, "beta": -ctx.gamma}
        return (
            (rows * row_pull).addmm_(slopes, landmarks, **scale),
            (landmarks * pull).addmm_(slopes.T, rows, **scale),
            None,
        )


def feature_maps(
    rows: Tensor, landmarks: Tensor, gamma: float, pseudo_inverse: bool
) -> tuple[list[Tensor], Tensor]:
    """Return equation 4 for both kernels, and the rows' inner products with the landmarks.

    The kernels are exp(-gamma d), for the Euclidean distance and for that on the unit sphere.
    """
    *maps, products = _Kernels.apply(rows, landmarks, gamma)
    if not pseudo_inverse:
        return maps, products
    grams = _Kernels.apply(landmarks, landmarks, gamma)[:2]
    inverses = [torch.linalg.pinv(gram, rtol=_CUT_OFF, hermitian=True) for gram in grams]
    return [values @ inverse for values, inverse in zip(maps, inverses, strict=True)], products
