"""Which rows each member learns from and is validated on, as the steps of an epoch."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from ..training import Step
from ._batches import BaseBatcher

# The rows in a batch that needs no gradient.
SCORED_ROWS = 4096
# Up to this many patients, one batch validates all the members. Both sizes are rules of thumb.
_MOST_TOGETHER = 2048


def chunks(rows: np.ndarray, size: int) -> list[np.ndarray]:
    """Split rows evenly into as few parts as hold `size` at most."""
    return np.array_split(rows, math.ceil(len(rows) / size)) if len(rows) else []


def held_out(
    labels: np.ndarray, n_members: int, fraction: float, rng: np.random.RandomState
) -> np.ndarray:
    """Mark each member's validation rows: consecutive slices of each shuffled class."""
    place = np.empty(len(labels))
    for label in np.unique(labels):
        rows = rng.permutation(np.flatnonzero(labels == label))
        place[rows] = (np.arange(len(rows)) + 0.5) / len(rows)
    return (place - fraction * np.arange(n_members)[:, None]) % 1 < fraction


class Targets(NamedTuple):
    """What is learnt of each row."""

    y: np.ndarray
    kinds: np.ndarray  # the classes, of which each member holds out equal shares
    weight: np.ndarray
    encode: Callable[..., Any]  # from some rows of `y` and a `device` to what the loss takes

    def among(self, rows: np.ndarray) -> "Targets":
        """Return the targets of some rows."""
        return Targets(self.y[rows], self.kinds[rows], self.weight[rows], self.encode)


class Steps(NamedTuple):
    """Batches with their targets and weights. `used` marks rows, for each member."""

    batcher: BaseBatcher
    targets: Targets

    def training(self, used: np.ndarray, batches: list[np.ndarray]) -> list[Step]:
        """Return a step of all the members for each of the `batches` of rows."""
        return self._steps(used, [(rows, None) for rows in batches], learn=True)

    def validation(self, used: np.ndarray) -> list[Step]:
        """Return steps whose mean loss is that of the used rows."""
        # In a small cohort the time goes on the calls, and in a large one on the rows.
        if used.shape[1] <= _MOST_TOGETHER:
            return self._steps(used, [(np.arange(used.shape[1]), None)], learn=False)
        parts = [
            (rows, member)
            for member, own in enumerate(used)
            for rows in chunks(np.flatnonzero(own), SCORED_ROWS)
        ]
        return self._steps(used, parts, learn=False)

    def _steps(
        self, used: np.ndarray, parts: Sequence[tuple[np.ndarray, int | None]], learn: bool
    ) -> list[Step]:
        weight = self.targets.weight
        weights = [
            (used[:, rows] if member is None else used[member, rows][None]) * weight[rows]
            for rows, member in parts
        ]
        mean = np.hstack(weights).mean()
        device = self.batcher.device
        steps: list[Step] = []
        for (rows, member), own in zip(parts, weights, strict=True):
            target = self.targets.encode(self.targets.y[rows], device=device)
            scaled = torch.tensor(own / mean, dtype=torch.float32, device=device)
            steps.append((self.batcher.batch(rows, member, learn), (target, scaled)))
        return steps
