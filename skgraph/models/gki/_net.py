"""The skorch net that a user's callbacks see."""

from typing import Any

import torch

from ...containers import as_graph_set
from ..training import Net, Step
from ._fitted import Fitted
from ._network import Projections


class InfomaxNet(Net):
    """A net whose prediction for a graph is its vector as it stands, before whitening."""

    def __init__(self, *args: Any, start: Fitted, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.start = start

    def prediction(self, step: Step, output: Projections) -> torch.Tensor:
        """Return the pooled kernel values."""
        return torch.cat(output.pooled, dim=2).flatten(1).detach()

    def steps_of(self, X: Any) -> list[Step]:
        """Return the steps for graphs that a callback asks about."""
        graphs, collate = self.start.accepted(as_graph_set(X)), self.start.collator(self.device)
        return [(collate(graphs[rows]), ()) for rows in self.start.blocks(graphs, self.device)]
