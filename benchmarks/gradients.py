"""The share of a fit that each hand-written gradient saves, against a version left to autograd.

GKI has one for its kernels, and the classifiers for their shared maps. One that saves under a tenth
of every fit here does not earn its lines.
"""

import itertools
import math
import time
from unittest import mock

import numpy as np
import pandas as pd
import torch
from cohorts import data, load
from common import markdown
from tu import SETTING
from vectors import read_eicu

import skgraph as sg
from skgraph.models.gki import _kernels
from skgraph.models.sage import _layers
from skgraph.models.training import Net

# GKI repeats one step in so many. GraphSAGE and HinSAGE repeat the whole fit.
STRIDE, N_FITS = 10, 5


def kernels(rows, landmarks, gamma):
    """Return both kernels and the inner products. The large clamps cost no backward pass."""
    nearest = _kernels._NEAREST
    of_rows, of_landmarks = (
        (x * x).sum(1, keepdim=True).clamp(min=nearest**2) for x in (rows, landmarks)
    )
    products = rows @ landmarks.T
    squared = torch.add(of_rows, products, alpha=-2).add_(of_landmarks.T)
    cosines = products * (of_rows.rsqrt() @ of_landmarks.rsqrt().T)
    with torch.no_grad():
        squared.clamp_(min=nearest)
        cosines.clamp_(nearest - 1, 1 - nearest)
    rate = -gamma / math.log(2)
    return (squared.sqrt_() * rate).exp2_(), cosines.acos().mul_(rate).exp2_(), products


def shared_map(x, maps, bias):
    """Map the rows. Sparse ones get embedding_bag's gradient, which beats a dense product's."""
    out = x @ maps.flatten(1)
    if bias is not None:
        out.add_(bias.ravel()).relu_()
    return out.unflatten(1, maps.shape[1:]).transpose(0, 1)


def race(work, function, plain, rng):
    """Time `work` with `function` and with `plain` in its place, which must give the same."""
    seconds, results = {}, {}
    rivals = {"own": function.apply, "plain": plain}
    for name in rng.permutation(list(rivals)).tolist():
        with mock.patch.object(function, "apply", rivals[name]):
            start = time.process_time()
            results[name] = work()
            seconds[name] = time.process_time() - start
    error = np.linalg.norm(results["plain"] - results["own"]) / np.linalg.norm(results["own"])
    if error > 0.01:
        raise RuntimeError(f"The plain version of {function.__name__} is off by {error:.1%}.")
    return seconds


def gki(graphs, **params):
    """Return a fit's seconds, with its own gradient and with the plain version.

    The machine's speed drifts too much between fits, so the two race on steps of one fit.
    """
    train_step, steps, rng = Net.train_step, itertools.count(), np.random.default_rng(0)
    races, racing_seconds = [], []

    def racing_step(net, batch, **fit_params):
        def gradient():
            with torch.random.fork_rng():
                loss = sum(net.criterion_(net.infer(batch[0]), *batch[1]).values())
            parts = torch.autograd.grad(loss, list(net.module_.parameters()), allow_unused=True)
            return torch.cat([part.ravel() for part in parts if part is not None]).numpy()

        if next(steps) % STRIDE == 1:
            start = time.process_time()
            races.append(race(gradient, _kernels._Kernels, kernels, rng))
            racing_seconds.append(time.process_time() - start)
        return train_step(net, batch, **fit_params)

    with mock.patch.object(Net, "train_step", racing_step):
        start = time.process_time()
        sg.GKIEmbedder(**{"device": "cpu", "random_state": 0} | params).fit(graphs)
        whole = time.process_time() - start - sum(racing_seconds)
    step = pd.DataFrame(races).mean()
    return whole + (step - step["own"]) * next(steps)


def sage(classifier, builder, cohort):
    """Return a fit's median seconds, with its own gradient and with the plain version."""
    X, y, _ = load(cohort)
    graph, rng = sg.create(builder).fit_transform(X), np.random.default_rng(0)

    def losses():
        model = classifier(device="cpu", random_state=0).fit(graph, sg.check_outcome(y)[0])
        return np.array([epoch["valid_loss"] for epoch in model.history_])

    races = [race(losses, _layers._SharedMap, shared_map, rng) for _ in range(N_FITS)]
    return pd.DataFrame(races).median()


def main():
    """Print each fit's seconds, and the share of the plain version's that is saved."""
    torch.set_num_threads(1)
    eicu = sg.EHRGraphBuilder().fit_transform(read_eicu())
    nci1, proteins = (sg.read_tu(data("tu", f"{name}.zip"))[0] for name in ("NCI1", "PROTEINS"))
    seconds = {
        "GKI, eICU's codes": gki(eicu),
        "GKI, NCI1": gki(nci1),
        "GKI, PROTEINS, 512 landmarks": gki(proteins, **SETTING, n_landmarks=512),
    }
    for cohort in ("BRCA", "CDR"):
        seconds[f"HinSAGE, {cohort}"] = sage(sg.HinSAGEClassifier, "knowledge", cohort)
        seconds[f"GraphSAGE, {cohort}"] = sage(sg.GraphSAGEClassifier, "cosine", cohort)
    table = pd.DataFrame(seconds).T[["own", "plain"]]
    saved = 1 - table["own"] / table["plain"]
    print(markdown(table.map("{:.3g}".format).assign(saved=saved.map("{:.0%}".format))))


if __name__ == "__main__":
    main()
