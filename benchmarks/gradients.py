"""The share of a fit that each hand-written gradient saves, against a version left to autograd.

One that saves under a tenth of every fit here does not earn its lines.
"""

import contextlib
import itertools
import time
from collections import Counter
from unittest import mock

import numpy as np
import pandas as pd
import torch
from cohorts import data, load
from common import markdown
from tu import LANDMARKS, SETTING
from values import read_physionet
from vectors import read_eicu

import skgraph as sg
from skgraph.models.gki import _kernels, _loss, _scaling
from skgraph.models.sage import _layers
from skgraph.models.training import Net

OWN = "as it is"
# GKI repeats one step in so many. GraphSAGE and HinSAGE repeat the whole fit.
STRIDE, N_FITS = 10, 5


def standardized(rows, shares, divisor):
    """Scale columns by their weighted moments, which torch's batch normalisation cannot take."""
    mean = shares @ rows
    centred = rows + -mean
    variance = shares @ (centred * centred)
    scale = ((variance + _scaling._LEAST_VARIANCE) * divisor).rsqrt()
    return centred * scale, mean.detach(), variance.detach()


def leaky(rows, slope):
    """Return PReLU's values, in half the time that torch's own takes with its gradient."""
    return rows.relu().lerp(rows, slope)


def errors(rows, landmarks, products):
    """Return the clustering errors. Only sparsemax's support is found without a gradient."""
    support = _kernels.sparsemax(products.detach()).sign_()
    shift = (1 - (products * support).sum(1, keepdim=True)) / support.sum(1, keepdim=True)
    misses = torch.addmm(rows, (products + shift).relu_(), -landmarks)
    return (misses * misses).sum(1)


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
    return (squared.sqrt_() * -gamma).exp_(), cosines.acos().mul_(-gamma).exp_(), products


def log_shares(nodes, graphs, node, graph):
    """Return equation 14 for some pairs of a node and a graph."""
    scale = (nodes * nodes).sum(1, keepdim=True).clamp(min=_loss._TINY**2).rsqrt()
    return ((nodes * scale) @ graphs.T).log_softmax(1)[node, graph]


def shared_map(x, maps, bias):
    """Map the rows. Sparse ones get embedding_bag's gradient, which beats a dense product's."""
    out = x @ maps.flatten(1)
    if bias is not None:
        out.add_(bias.ravel()).relu_()
    return out.unflatten(1, maps.shape[1:]).transpose(0, 1)


def narrow_map(x, maps):
    """Return each member's outputs, with the nodes last."""
    return maps.permute(1, 2, 0).contiguous().bmm(x.mT)


GKI = {
    "standardising": {_scaling._Standardized: standardized},
    "PReLU": {_scaling._Leaky: leaky},
    "clustering errors": {_kernels._Errors: errors},
    "kernels": {_kernels._Kernels: kernels},
    "log shares": {_loss._LogShares: log_shares},
}
SAGE = {
    "shared map": {_layers._SharedMap: shared_map},
    "narrow map": {_layers._NarrowMap: narrow_map},
}


@contextlib.contextmanager
def replaced(functions):
    """Put plain functions in the place of some that have their own gradient."""
    with contextlib.ExitStack() as stack:
        for function, plain in functions.items():
            stack.enter_context(mock.patch.object(function, "apply", plain))
        yield


def race(work, rivals, rng):
    """Time `work` as it is and with each rival, in a random order. Its results must agree."""
    seconds, results = {}, {}
    for name in rng.permutation([OWN, *rivals]).tolist():
        with replaced(rivals.get(name, {})):
            start = time.process_time()
            results[name] = work()
            seconds[name] = time.process_time() - start
    for name in rivals:
        error = np.linalg.norm(results[name] - results[OWN]) / np.linalg.norm(results[OWN])
        if error > 0.01:
            raise RuntimeError(f"The plain version of {name!r} is off by {error:.1%}.")
    return seconds


def gki(graphs, **params):
    """Return a fit's seconds, as it is and with each rival.

    The machine's speed drifts too much between fits, so the rivals race on steps of one fit.
    """
    train_step, steps, rng = Net.train_step, itertools.count(), np.random.default_rng(0)
    races, spent = [], Counter()

    def racing_step(net, batch, **fit_params):
        def gradient():
            with torch.random.fork_rng():
                loss = sum(net.criterion_(net.infer(batch[0]), *batch[1]).values())
            parts = torch.autograd.grad(loss, list(net.module_.parameters()), allow_unused=True)
            return torch.cat([part.ravel() for part in parts if part is not None]).numpy()

        if next(steps) % STRIDE == 1:
            start = time.process_time()
            races.append(race(gradient, GKI, rng))
            spent["racing"] += time.process_time() - start
        return train_step(net, batch, **fit_params)

    with mock.patch.object(Net, "train_step", racing_step):
        start = time.process_time()
        sg.GKIEmbedder(**{"device": "cpu", "random_state": 0} | params).fit(graphs)
        whole = time.process_time() - start - spent["racing"]
    step = pd.DataFrame(races).mean()
    return whole + (step - step[OWN]) * next(steps)


def sage(classifier, builder, cohort):
    """Return a fit's median seconds, as it is and with each rival."""
    X, y, _ = load(cohort)
    graph, rng = builder.fit_transform(X), np.random.default_rng(0)

    def losses():
        model = classifier(device="cpu", random_state=0).fit(graph, sg.check_outcome(y)[0])
        return np.array([epoch["valid_loss"] for epoch in model.history_])

    return pd.DataFrame([race(losses, SAGE, rng) for _ in range(N_FITS)]).median()


def report(seconds):
    """Print each fit's seconds, and the share of the plain version's that each gradient saves."""
    seconds = pd.DataFrame(seconds).T
    own = seconds.pop(OWN)
    table = (1 - seconds.rdiv(own, axis=0)).map("{:.1%}".format).sort_index(axis=1)
    table.insert(0, "seconds", own.map("{:.3g}".format))
    print(markdown(table), flush=True)


def main():
    """Print a table for GKI, and one for the classifiers."""
    torch.set_num_threads(1)
    eicu, stays = sg.EHRGraphBuilder().fit_transform(read_eicu()), read_physionet()
    stays = stays[(stays.patients["set"] == "a").to_numpy()]
    nci1, proteins = (sg.read_tu(data("tu", f"{name}.zip"))[0] for name in ("NCI1", "PROTEINS"))
    report(
        {
            "eICU's codes": gki(eicu),
            "the same, `loss_nodes=None`": gki(eicu, loss_nodes=None),
            "NCI1": gki(nci1),
            "PROTEINS, as in `tu.py`": gki(proteins, **SETTING, n_landmarks=max(LANDMARKS)),
            "PhysioNet's values": gki(sg.EHRGraphBuilder().fit_transform(stays)),
        }
    )
    models = {
        "HinSAGE": (sg.HinSAGEClassifier, sg.KnowledgeGraphBuilder()),
        "GraphSAGE": (sg.GraphSAGEClassifier, sg.create("cosine")),
    }
    cases = itertools.product(models, ["BRCA", "CDR"])
    report({f"{name}, {cohort}": sage(*models[name], cohort) for name, cohort in cases})


if __name__ == "__main__":
    main()
