"""Histories with values: PhysioNet 2012 from set a to set b, its ablations, and eICU.

Name parts to run only those, as in ``values.py physionet cost``.
"""

import sys
import time
import warnings
from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import torch
from cohorts import data
from common import alone, markdown
from sklearn.metrics import roc_auc_score
from vectors import gki, read_eicu

import skgraph as sg
from skgraph.embedding.evaluation._contenders import logistic
from skgraph.embedding.evaluation._evaluate import _risks
from skgraph.models.gki import _fitted

SIZES = [100, 400]
ABLATIONS = {
    "the default": {},
    "untrained": {"max_epochs": 0},
    "no forecasts: the paper's loss alone": {"forecast_weight": 0},
    "no messages along time": {"n_layers": 0},
    "no values: moments of codes": {"builder": {"values": False}, "forecast_weight": 30},
}
# The descriptions that a part of the vector stands for.
PARTS = {
    "values": ("values", "absolute values", "abnormality"),
    "kernels": ("kernels",),
    "states": ("last state", "mean state", "extreme states", "outlook"),
    "signs of illness": ("outlook", "abnormality"),
}
LEFT_OUT = {"the default": list(PARTS), "untrained": ["values", "signs of illness"]}


def read_physionet():
    """Return both sets, with set b held out."""
    folder = data("ehr", "physionet2012")
    histories = sg.read_events(folder / "events.parquet", folder / "patients.csv")
    histories.patients["split"] = histories.patients["set"].map({"a": "train", "b": "held_out"})
    return histories


def physionet():
    """Print each seed's AUROCs, their means, and the first seed's leads."""
    histories = read_physionet()
    curves = [
        sg.evaluate(histories, outcome="died", n_labels=SIZES, random_state=seed).curve
        for seed in range(3)
    ]
    table = pd.concat(curves).groupby(["model", "labels"], sort=False)["auroc"]
    print(markdown(table.agg(["mean", "min", "max"])), markdown(curves[0]), sep="\n", flush=True)


def eicu():
    """Print the AUROCs for death, from the first day's codes and measurements, in five folds."""
    codes = read_eicu()
    measurements = pd.read_parquet(data("ehr", "eicu-demo", "measurements.parquet"))
    histories = sg.Histories(codes.patients, pd.concat([codes.events, measurements]))
    print(markdown(sg.evaluate(histories, outcome="died", n_labels=SIZES).curve), flush=True)


def ablations():
    """Print the AUROCs with one departure undone at a time."""
    histories = read_physionet()
    train, test = (histories[(histories.patients["set"] == own).to_numpy()] for own in "ab")
    y, truth = (part.patients["died"].to_numpy() for part in (train, test))

    def aurocs(model):
        found = {"": (logistic, model.transform(train), model.transform(test))}
        risks = _risks(found, y, train.groups, SIZES, 0)
        return [np.mean([roc_auc_score(truth, own) for own in draws]) for draws in risks.values()]

    rows = {}
    for name, params in ABLATIONS.items():
        model = gki(**params).fit(train)
        rows[name] = aurocs(model)
        # The blend is made after training, so its parts can be left out of the same network.
        for part in LEFT_OUT.get(name, ()):
            weighted = () if part == "signs of illness" else _fitted._WEIGHTED
            with (
                mock.patch.dict(_fitted._OF_MOMENTS, dict.fromkeys(PARTS[part], 0)),
                mock.patch.object(_fitted, "_WEIGHTED", weighted),
            ):
                model[1].set_params(warm_start=True, max_epochs=0).fit(model[0].transform(train))
            rows[f"{name}, no {part} in the vector"] = aurocs(model)
        print(markdown(pd.DataFrame(rows, index=[*SIZES, len(y)]).T), flush=True)


def fine_tuned(fitted, graphs, y, epochs=4):
    """Return a copy whose network has also learnt the labels, from its last and mean states."""
    torch.manual_seed(0)
    cpu = torch.device("cpu")
    encoder, collate = fitted.encoder(cpu).float(), fitted.collator(cpu)
    head = torch.nn.Linear(2 * fitted.spec.hidden_size, 1)
    groups = [{"params": encoder.train().parameters()}, {"params": head.parameters(), "lr": 3e-3}]
    optimizer = torch.optim.Adam(groups, 5e-4)
    for rows in (own.numpy() for _ in range(epochs) for own in torch.randperm(len(y)).split(32)):
        batch = collate(graphs[rows])
        chains = encoder.inputs(batch).split(batch.n_nodes.int().tolist())
        odds = head(torch.stack([torch.cat([own[-1], own.mean(0)]) for own in chains]))[:, 0]
        optimizer.zero_grad()
        torch.nn.BCEWithLogitsLoss()(odds, torch.tensor(y[rows]).float()).backward()
        optimizer.step()
    return replace(fitted, weights={k: v.numpy() for k, v in encoder.state_dict().items()})


def tuning():
    """Print the AUROC on a quarter of set a, with the network frozen and after it learns labels."""
    histories = read_physionet()
    histories = histories[(histories.patients["set"] == "a").to_numpy()]
    start, model = time.process_time(), gki().fit(histories)
    print(f"The fit took {time.process_time() - start:.0f} processor seconds.", flush=True)
    graphs, y, cpu = (
        model[0].transform(histories),
        histories.patients["died"].to_numpy(),
        torch.device("cpu"),
    )
    frozen = model[1].transform(graphs)
    for n in (400, 3000):
        tuned = fine_tuned(model[1]._fitted, graphs[:n], y[:n])
        tuned = tuned.whitened(graphs, model[1].layer_decay, 1, cpu).embed(graphs, cpu)
        found = {"frozen": frozen, "fine-tuned": tuned}
        given = {name: (logistic, own[:n], own[3000:]) for name, own in found.items()}
        risks = _risks(given, y[:n], np.arange(n), [], 0)
        print(
            {key: f"{roc_auc_score(y[3000:], own[0]):.3f}" for key, own in risks.items()},
            flush=True,
        )


def fit_set_a():
    """Read both sets, and return the processor seconds of a default fit to set a."""
    histories = read_physionet()
    start = time.process_time()
    gki().fit(histories[(histories.patients["set"] == "a").to_numpy()])
    return time.process_time() - start


def cost():
    """Print the time and memory of a default fit, on one thread."""
    print("A fit on 4,000 stays: {:.0f} s; peak {:.0f} MB".format(*alone(fit_set_a)), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for name in sys.argv[1:] or ["physionet", "eicu", "ablations", "tuning", "cost"]:
        globals()[name]()
