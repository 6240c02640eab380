"""An ensemble's loss, and its predictions as skorch's callbacks see them."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..training import ClassifierNet, Step
from ._batches import Batch


class MemberLoss(nn.Module):
    """Cross-entropy in which each member has its own weight for each patient."""

    def forward(self, logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        """Return the weighted mean over members and patients."""
        losses = functional.cross_entropy(logits, labels.expand(len(logits), -1), reduction="none")
        return (losses * weights).mean()


class MemberNet(ClassifierNet):
    """A net that scores each row by the members that a step uses it for.

    So a held-out row is never scored by a member that learnt from it.
    """

    def __init__(
        self, *args: Any, batches_of: Callable[..., Iterable[Batch]], **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.batches_of = batches_of

    def target(self, step: Step) -> Tensor:
        """Return the labels of the rows that any member uses."""
        labels, weights = step[1]
        return labels[weights.any(0)]

    def prediction(self, step: Step, output: Tensor) -> Tensor:
        """Return the log of those rows' mean probabilities."""
        probabilities = output.detach().softmax(1)
        if step[1]:
            used = step[1][1] > 0
            mean = ((probabilities * used[:, None]).sum(0) / used.sum(0))[:, used.any(0)]
        else:
            mean = probabilities.mean(0)
        return super().prediction(step, mean.T.log())

    def steps_of(self, X: Any) -> list[Step]:
        """Return the steps for a CohortGraph."""
        return [(batch, ()) for batch in self.batches_of(X, torch.float32, self.device)]
