"""Equations 14 to 17: the contrastive losses, and their sum with the clustering loss."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..bags import Bags
from ._batch import Batch
from ._future import Future, forecast_loss
from ._network import Projections

# Keeps a length or a root away from zero, as torch's normalize does.
_TINY = 1e-12


def _log_shares(nodes: Tensor, graphs: Tensor, node: Tensor, graph: Tensor) -> Tensor:
    """Equation 14, for some pairs of a `node` and a `graph`."""
    # torch's normalize, and indexing by pairs, have slower gradients.
    scale = (nodes * nodes).sum(1, keepdim=True).clamp(min=_TINY**2).rsqrt()
    log_shares = ((nodes * scale) @ graphs.T).log_softmax(1)
    return log_shares.ravel().index_select(0, node * len(graphs) + graph)


def node_graph_loss(nodes: Tensor, graphs: Tensor, counts: Bags, temperature: float) -> Tensor:
    """Half of equation 15, for each graph: its nodes must pick it out in the other view."""
    graph = counts.rows()
    candidates = functional.normalize(graphs) / temperature
    losses = -counts.values * _log_shares(nodes, candidates, counts.columns, graph)
    return losses.new_zeros(len(graphs)).index_add(0, graph, losses)


def graph_graph_loss(pair: list[Tensor], temperature: float) -> Tensor:
    """Equation 16, for each graph: a view must pick out its other among all views but itself."""
    views = functional.normalize(torch.cat(pair))
    own = torch.arange(len(views), device=views.device)
    logits = (views @ views.T / temperature).masked_fill(own == own[:, None], -torch.inf)
    losses = functional.cross_entropy(logits, own.roll(len(pair[0])), reduction="none")
    return losses.view(2, -1).sum(0)


class InfomaxLoss(nn.Module):
    """Equation 17, by term, as a mean over the graphs."""

    def __init__(
        self,
        temperature: float,
        balance: bool,
        clustering_weight: float,
        forecast_weight: float = 0,
    ) -> None:
        super().__init__()
        self.temperature = temperature
        self.balance = balance
        self.clustering_weight = clustering_weight
        self.forecast_weight = forecast_weight

    def forward(
        self, output: Projections, batch: Batch, future: Future | None = None
    ) -> dict[str, Tensor]:
        n_nodes = batch.n_nodes if self.balance else 1
        node_graph = [
            node_graph_loss(nodes, graphs, level.scored_counts, self.temperature) / n_nodes
            for views, level in output.nodes
            for nodes, graphs in zip(views, reversed(output.graphs), strict=True)
        ]
        clustering = [
            ((level.scored_counts @ errors[:, None])[:, 0] / n_nodes).clamp(min=_TINY).sqrt()
            for errors, level in output.clustering_errors
        ]
        terms = {
            "node_graph": torch.stack(node_graph).sum(0).mean() / len(output.nodes),
            "graph_graph": graph_graph_loss(output.graphs, self.temperature).mean(),
            "clustering": self.clustering_weight * torch.stack(clustering).sum(0).mean(),
        }
        if future is not None and output.log_hazards is not None and self.forecast_weight:
            terms["forecast"] = self.forecast_weight * forecast_loss(output.log_hazards, future)
        return terms
