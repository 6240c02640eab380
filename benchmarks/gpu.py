"""A GKI epoch on 100,000 histories beside plain PyG on the same card, and HinSAGE on both devices.

Give a device and a number of histories to try it elsewhere, as in ``gpu.py cpu 2000``.
"""

import sys
import time

import gki_epoch
import pandas as pd
import torch
from common import markdown
from sklearn.pipeline import make_pipeline

import skgraph as sg
from skgraph.models.training import resolve_device


def hinsage(n_patients, device):
    """Return the seconds of a fit, and its AUC on other patients."""
    X, y = sg.make_cohort(n_patients + 5000, random_state=0)
    risk = sg.HorizonRisk(sg.HinSAGEClassifier(device=device, random_state=0), horizon=1096)
    start = time.perf_counter()
    model = make_pipeline(sg.KnowledgeGraphBuilder(), risk).fit(X[:n_patients], y[:n_patients])
    return time.perf_counter() - start, model.score(X[n_patients:], y[n_patients:])


def main(device="cuda", n_patients="100000"):
    """Print two epochs of each version. The first includes the upload and the warming up."""
    is_gpu, n_patients = resolve_device(device).type == "cuda", int(n_patients)
    print(torch.cuda.get_device_name(device) if is_gpu else "CPU", "with torch", torch.__version__)
    histories, _ = sg.make_histories(n_patients, n_events=100, random_state=0)
    graphs = sg.EHRGraphBuilder().fit_transform(histories)
    versions = {
        "plain PyG": lambda: gki_epoch.plain(graphs, device),
        "skgraph": lambda: gki_epoch.ours(graphs, device),
        "mixed precision": lambda: gki_epoch.ours(graphs, device, mixed_precision=True),
        "16 nodes in the loss, the default": lambda: gki_epoch.ours(graphs, device, loss_nodes=16),
    }
    rows = {}
    for name, run in versions.items():
        if is_gpu:
            torch.cuda.reset_peak_memory_stats(device)
        seconds, loss = run()
        peak = torch.cuda.max_memory_allocated(device) / 1e6 if is_gpu else float("nan")
        rows[name] = {
            "first, s": seconds[0],
            "second, s": seconds[1],
            "loss": loss,
            "peak on the device, MB": peak,
        }
    table = pd.DataFrame(rows).T
    for epoch in ("first", "second"):
        table[f"{epoch}, ratio"] = table[f"{epoch}, s"].iloc[0] / table[f"{epoch}, s"]
    print(markdown(table), flush=True)
    for where in dict.fromkeys(["cpu", device]):
        print("HinSAGE on {}: {:.1f} s, AUC {:.3f}".format(where, *hinsage(n_patients, where)))


if __name__ == "__main__":
    main(*sys.argv[1:])
