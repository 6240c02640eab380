"""GraphSAGE and HinSAGE as PyG's examples write them: one network, trained on the whole graph."""

import copy
import warnings

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch_geometric.nn import HeteroConv, SAGEConv

WIDTH, MOST_EPOCHS, PATIENCE = 32, 200, 10
warnings.filterwarnings("ignore", "There exist node types")  # The last layer needs no concept.


class PlainSage(nn.Module):
    """As many layers as skgraph's default, then a dense head."""

    def __init__(self, data):
        super().__init__()
        last = [kind for kind in data.edge_types if kind[2] == "patient"]
        self.layers = nn.ModuleList(
            HeteroConv({kind: SAGEConv((-1, -1), WIDTH) for kind in kinds})
            for kinds in ([last] if len(data.node_types) == 1 else [data.edge_types, last])
        )
        self.head = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))

    def forward(self, data):
        """Return the log odds of every patient node."""
        x = data.x_dict
        for layer in self.layers:
            x = {kind: h.relu() for kind, h in layer(x, data.edge_index_dict).items()}
        return self.head(x["patient"])[:, 0]


def fit(reference, case, weight, seed):
    """Train on a graph of the training patients, and stop early on a fifth of them."""
    torch.manual_seed(seed)
    model, held_out = PlainSage(reference), torch.rand(len(case)) < 0.2
    case, weight = (torch.tensor(np.asarray(x), dtype=torch.float32) for x in (case, weight))
    model(reference)
    optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4)
    best = np.inf, 0, None
    for epoch in range(MOST_EPOCHS):
        losses = weight * functional.binary_cross_entropy_with_logits(
            model(reference), case, reduction="none"
        )
        if (score := losses[held_out].mean().item()) < best[0]:
            best = score, epoch, copy.deepcopy(model.state_dict())
        if epoch - best[1] >= PATIENCE:
            break
        optimizer.zero_grad()
        losses[~held_out].mean().backward()
        optimizer.step()
    model.load_state_dict(best[2])
    return model
