"""What a moment forecasts: how long until each common code, and each high or low value, next comes.

As in MOTOR (Steinberg and others, 2024), each wait has a hazard that is constant within intervals,
and is censored where the history ends. None of this is in the paper of GKI.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..training import Weights

# These numbers are rules of thumb, which stored weights depend on.
# Time is counted in doublings, as log2(1 + steps), so that no long gap outweighs the rest. Each
# interval is one doubling, and the last has no end: they part at 1, 3 and 7 steps.
N_INTERVALS = 4
# A normal score beyond this is high or low, as a sixth of all values are on each side.
TAIL = 1.0
# Added to the events and the time at risk, so that what never came has a finite log hazard.
_PRIOR_EVENTS, _PRIOR_TIME = 0.5, 1.0


class Future(NamedTuple):
    """Two arrays of moments by intervals by kinds of event."""

    came: Tensor  # 1 in the interval in which the kind next came
    at_risk: Tensor  # the time that was spent waiting for it


def waits(
    occurs: np.ndarray, gaps: np.ndarray, remaining: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the steps from each moment until each kind next `occurs`, and whether it does.

    If it does not, the wait ends with the chain, of which so many moments are `remaining`.
    """
    own = np.arange(len(occurs))
    later = np.full(occurs.shape, len(occurs))
    later[:-1] = np.where(occurs, own[:, None], len(occurs))[1:]
    following = np.minimum.accumulate(later[::-1])[::-1]
    last = (own + remaining)[:, None]
    clock = np.cumsum(gaps)
    return clock[np.minimum(following, last)] - clock[:, None], following <= last


def by_interval(steps: Tensor, comes: Tensor) -> Future:
    """Share out waits of so many `steps` among the intervals."""
    starts = torch.arange(N_INTERVALS, device=steps.device)[:, None]
    at_risk = (torch.log2(1 + steps)[:, None] - starts).clamp_(min=0)
    at_risk[:, :-1].clamp_(max=1)
    # An event lies in the last interval that its wait reached.
    came = at_risk.sign().mul_(comes[:, None])
    came[:, :-1] -= came[:, 1:].clone()
    return Future(came, at_risk)


class Hazards(nn.Module):
    """From the moments' states to log hazards, of shape (moments, intervals, kinds)."""

    def __init__(self, size: int, n_kinds: int) -> None:
        super().__init__()
        # From zero, so that an untrained embedder's outlook is absent, and not noise.
        self.weight = nn.Parameter(torch.zeros(N_INTERVALS, n_kinds, size))
        self.bias = nn.Parameter(torch.zeros(N_INTERVALS, n_kinds))

    def forward(self, states: Tensor) -> Tensor:
        flat = torch.addmm(self.bias.ravel(), states, self.weight.flatten(0, 1).T)
        return flat.view(len(states), *self.bias.shape)


def mean_log_hazards(future: Future) -> Tensor:
    """Return the hazards over all moments, which the states would otherwise have to learn."""
    return ((future.came.sum(0) + _PRIOR_EVENTS) / (future.at_risk.sum(0) + _PRIOR_TIME)).log()


def forecast_loss(log_hazards: Tensor, future: Future) -> Tensor:
    """Return the negative log likelihood of a moment's waits, as a mean over the moments."""
    return (log_hazards.exp() * future.at_risk - log_hazards * future.came).sum() / len(log_hazards)


def outlook(states: np.ndarray, heads: Weights, n_codes: int) -> np.ndarray:
    """Return one column: the sum of the log hazards of all high and low values, less a constant.

    It says how soon a patient's results are expected to be abnormal. The states hold that too, but
    among much else, and a few labels do not find it there.
    """
    return states @ heads["hazards.weight"][:, n_codes:].sum(axis=(0, 1))[:, None]
