"""One epoch of GKI, batching included: skgraph's, and a plain per-node PyG version's."""

import time
from unittest import mock

import torch
from plain_gki import PlainGKI
from torch_geometric.loader import DataLoader

import skgraph as sg
from skgraph.models.gki import _training
from skgraph.models.gki._epoch import Epoch
from skgraph.models.gki._resident import ResidentEpoch


def ours(graphs, device="cpu", epochs=2, **params):
    """Return the seconds of each epoch, the first with its upload, and the last loss."""
    params = {"whiten": False, "dropout": 0, "loss_nodes": None, "random_state": 0} | params
    kind, seconds = Epoch if device == "cpu" else ResidentEpoch, []

    class Timed(kind):
        def __init__(self, *args):
            start = now(device)
            super().__init__(*args)
            self.setup = now(device) - start

        def __iter__(self):
            start = now(device)
            yield from super().__iter__()
            seconds.append(now(device) - start + self.setup * (not seconds))

    with mock.patch.object(_training, kind.__name__, Timed):
        embedder = sg.GKIEmbedder(**params, max_epochs=epochs, device=device).fit(graphs)
    return seconds, embedder.history_[-1]["train_loss"]


def plain(graphs, device="cpu", epochs=2):
    """Return the same for the plain version, which starts from the same weights."""
    start = sg.GKIEmbedder(max_epochs=0, whiten=False, random_state=0, device="cpu").fit(graphs)
    model = PlainGKI(start).to(device)
    optimizer = torch.optim.Adam(model.parameters(), start.learning_rate, fused=True)
    loader, seconds = DataLoader(graphs.to_pyg(), start.batch_size, shuffle=True), []
    for _ in range(epochs):
        began, total = now(device), 0
        for batch in loader:
            optimizer.zero_grad()
            loss = sum(model.losses(batch.to(device)).values())
            loss.backward()
            optimizer.step()
            total += loss.detach() * batch.num_graphs
        seconds.append(now(device) - began)
    return seconds, float(total) / len(graphs)


def now(device):
    """Read the clock once the device has finished."""
    if device != "cpu":
        torch.cuda.synchronize(device)
    return time.perf_counter()
