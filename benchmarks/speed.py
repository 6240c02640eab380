"""Seconds an epoch on NCI1, against a plain per-node PyG version, on one thread."""

import time

import numpy as np
import pandas as pd
import torch
from cohorts import data
from common import markdown
from plain_gki import PlainGKI
from torch_geometric.loader import DataLoader

import skgraph as sg

EPOCHS, ROUNDS = 3, 3


def seconds(work, *arguments):
    """Time a call."""
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def ours(graphs, **params):
    """Time an epoch, batching included, as a fit's time less that of a fit without epochs."""
    params |= {"whiten": False, "dropout": 0, "device": "cpu", "random_state": 0}
    full, empty = (seconds(sg.GKIEmbedder(**params, max_epochs=n).fit, graphs) for n in (EPOCHS, 0))
    return (full - empty) / EPOCHS


def plain(graphs, **params):
    """Time an epoch of the plain version, batching included."""
    model = PlainGKI(sg.GKIEmbedder(**params, max_epochs=0, whiten=False).fit(graphs))
    optimizer = torch.optim.Adam(model.parameters(), model.params.learning_rate, fused=True)
    loader = DataLoader(graphs.to_pyg(), model.params.batch_size, shuffle=True)

    def epoch():
        for batch in loader:
            optimizer.zero_grad()
            sum(model.losses(batch).values()).backward()
            optimizer.step()

    return seconds(epoch)


def main():
    """Print the medians of rounds in which the versions take turns."""
    torch.set_num_threads(1)
    graphs, _ = sg.read_tu(data("tu", "NCI1.zip"))
    rows = {}
    for encoder in ("gcn", "gat", "gin"):
        rounds = [
            (plain(graphs, encoder=encoder), ours(graphs, encoder=encoder, loss_nodes=None))
            for _ in range(ROUNDS)
        ]
        slow, fast = np.median(rounds, axis=0)
        rows[encoder] = {"plain": slow, "skgraph": fast, "ratio": slow / fast}
    print(markdown(pd.DataFrame(rows).T.map("{:.2f}".format)))


if __name__ == "__main__":
    main()
