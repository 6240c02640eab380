"""PyG's layers beside the built-in one: what they gain in AUC, and cost in time."""

import time

import numpy as np
import pandas as pd
from accuracy import Rewired
from cohorts import load
from common import alone, markdown
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from torch_geometric import nn

import skgraph as sg

COHORTS = ["CDR", "SUPPORT2"]
PATIENTS = 2000


def gin(n_in, n_out):
    """Return GIN with a perceptron of two layers."""
    return nn.GINConv(nn.MLP([n_in, n_out, n_out]))


LAYERS = {
    "built in": None,
    "SAGEConv": nn.SAGEConv,
    "GraphConv": nn.GraphConv,
    "GCNConv": nn.GCNConv,
    "GINConv": gin,
    "GATv2Conv": nn.GATv2Conv,
    "TransformerConv": nn.TransformerConv,
}


def models(graph):
    """Yield each row's name, the steps before the model, and the model."""
    yield "logistic regression", [sg.TableEncoder()], sg.create("logistic")
    no_edges = [sg.create(graph), Rewired("none")]
    yield "built in, no edges", no_edges, sg.HinSAGEClassifier(random_state=0)
    for name, conv in LAYERS.items():
        yield name, [sg.create(graph)], sg.HinSAGEClassifier(conv=conv, random_state=0)


def measure(graph):
    """Return each row's AUC on each cohort, and its time over that of the built-in layer."""
    auc, seconds = {}, {}
    for cohort in COHORTS:
        X, y, horizon = load(cohort)
        rows = np.random.default_rng(0).choice(len(y), PATIENTS, replace=False)
        for name, steps, model in models(graph):
            pipeline = make_pipeline(*steps, sg.HorizonRisk(model, horizon=horizon))
            folds = sg.SurvivalKFold(3, random_state=0)
            start = time.process_time()
            scores = cross_val_score(pipeline, X.iloc[rows], y[rows], cv=folds, error_score="raise")
            seconds[name] = seconds.get(name, 0) + time.process_time() - start
            auc.setdefault(cohort, {})[name] = scores.mean()
    ratios = pd.Series(seconds) / seconds["built in"]
    print(f"{graph}: a fold takes the built-in layer {seconds['built in'] / 6:.2f} s.", flush=True)
    return pd.DataFrame(auc).assign(time=ratios.map("{:.1f}".format))


def main():
    """Print one table for both graphs."""
    tables = [
        alone(measure, graph)[0].add_prefix(f"{graph}: ") for graph in ("cosine", "knowledge")
    ]
    print(markdown(pd.concat(tables, axis=1)))


if __name__ == "__main__":
    main()
