"""An ensemble's predictions as skorch's callbacks see them."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..training import ClassifierNet, Net, Step
from ._batches import Batch
from ._hazards import Baseline


class MemberNet(Net):
    """A net that scores each row by the members that a step uses it for.

    So a held-out row is never scored by a member that learnt from it.
    """

    def __init__(
        self, *args: Any, batches_of: Callable[..., Iterable[Batch]], **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.batches_of = batches_of

    def steps_of(self, X: Any) -> list[Step]:
        """Return the steps for a CohortGraph."""
        return [(batch, ()) for batch in self.batches_of(X, torch.float32, self.device)]


class MemberClassifierNet(MemberNet, ClassifierNet):
    """Its targets are classes, and its predictions their log probabilities."""

    def target(self, step: Step) -> Tensor:
        """Return the labels of the rows that any member uses."""
        labels, weights = step[1]
        return labels[weights.any(0)]

    def prediction(self, step: Step, output: Tensor) -> Tensor:
        """Return the log of those rows' mean probabilities."""
        return super().prediction(step, _mean_of_used(step, output.detach().softmax(1)).T.log())


class MemberSurvivalNet(MemberNet):
    """Its targets are a structured ``y``, and its predictions risk scores."""

    def __init__(self, *args: Any, baseline: Baseline, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.baseline = baseline

    def target(self, step: Step) -> np.ndarray:
        """Return the follow-up of the rows that any member uses."""
        seen, weights = step[1]
        return seen.y[weights.any(0).numpy(force=True)]

    def prediction(self, step: Step, output: Tensor) -> Tensor:
        """Return those rows' scores."""
        return torch.from_numpy(self.baseline.scores(_mean_of_used(step, output.detach())))


def _mean_of_used(step: Step, values: Tensor) -> Tensor:
    """Average (members, outputs, rows) over the members that use each row, if any does."""
    if not step[1]:
        return values.mean(0)
    used = step[1][1] > 0
    return ((values * used[:, None]).sum(0) / used.sum(0))[:, used.any(0)]
