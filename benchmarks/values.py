"""Histories with values: PhysioNet 2012 from set a to set b, its ablations, and eICU.

Name parts to run only those, as in ``values.py physionet cost``.
"""

import sys
import time
import warnings
from unittest import mock

import numpy as np
import pandas as pd
from cohorts import data
from common import alone, markdown
from sklearn.metrics import roc_auc_score
from vectors import gki, read_eicu

import skgraph as sg
from skgraph.models.gki import _fitted
from skgraph.reports.evaluation._contenders import logistic
from skgraph.reports.evaluation._evaluate import _risks

SIZES = [100, 400]
ABLATIONS = {
    "the default": {},
    "untrained": {"max_epochs": 0},
    "no forecasts: the paper's loss alone": {"forecast_weight": 0},
    "no messages along time": {"n_layers": 0},
    "no values: moments of codes": {"builder": {"values": False}, "forecast_weight": 30},
    "the paper's graph and loss": {"builder": {"values": False}},
}
PARTS = {"the default": ("values", "kernels", "state"), "untrained": ("values",)}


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
        rows[name] = aurocs(model := gki(**params).fit(train))
        # The blend is made after training, so its parts can be left out of the same network.
        for part in PARTS.get(name, ()):
            left_out = {key: 0 for key in _fitted._OF_MOMENTS if part in key}
            with mock.patch.dict(_fitted._OF_MOMENTS, left_out):
                model[1].set_params(warm_start=True, max_epochs=0).fit(model[0].transform(train))
            rows[f"{name}, no {part} in the vector"] = aurocs(model)
        print(markdown(pd.DataFrame(rows, index=[*SIZES, len(y)]).T), flush=True)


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
    for name in sys.argv[1:] or ["physionet", "eicu", "ablations", "cost"]:
        globals()[name]()
