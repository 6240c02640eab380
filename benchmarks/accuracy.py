"""Accuracy with default settings and no privacy, beside the baselines and controls."""

import dataclasses

import numpy as np
import pandas as pd
from cohorts import EVALUATION, load
from common import markdown, run_study
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import make_pipeline

import skgraph as sg

BASELINES = ["logistic", "random-forest"]
TABLE_MODELS = ["mlp", "survival-forest", "xgboost-cox", "xgboost-aft"]
GRAPH_MODELS = ["knowledge+hinsage", "snf+graphsage", "cosine+graphsage"]


class Rewired(TransformerMixin, BaseEstimator):
    """Remove a graph's edges, or give every node the edges of another of its type."""

    def __init__(self, edges="none"):
        self.edges = edges

    def fit(self, graph, y=None):
        """Rewire the reference."""
        self.rng_ = np.random.default_rng(0)
        edges = self._rewire(graph.reference.edges)
        self.reference_ = dataclasses.replace(graph.reference, edges=edges)
        return self

    def transform(self, graph):
        """Rewire the patients' links."""
        return sg.CohortGraph(graph.features, self._rewire(graph.links), self.reference_)

    def _rewire(self, edges):
        if self.edges == "none":
            return {key: type(matrix)(matrix.shape) for key, matrix in edges.items()}
        return {key: rows[self.rng_.permutation(rows.shape[0])] for key, rows in edges.items()}


def models():
    """Return every model and control by name."""
    found = {name: name for name in [*BASELINES, *TABLE_MODELS]}
    for name in GRAPH_MODELS:
        builder, network = map(sg.create, name.split("+"))
        found[name] = name
        found[f"{name}, no edges"] = make_pipeline(builder, Rewired("none"), network)
        found[f"{name}, shuffled edges"] = make_pipeline(builder, Rewired("shuffled"), network)
    return found


def main():
    """Print the AUC of each model on each cohort, and its lead over the better baseline."""
    studies = {
        name: run_study(f"accuracy-{name}", name, load(name), models=models(), privacy={})
        for name in EVALUATION
    }
    auc = pd.DataFrame({name: study.summary()["none"] for name, study in studies.items()})
    lead = (auc - auc.loc[BASELINES].max()).mean(axis=1)
    brier = pd.concat([study.summary("brier") for study in studies.values()], axis=1).mean(axis=1)
    print(markdown(auc.assign(mean=auc.mean(axis=1), lead=lead.map("{:+.3f}".format), Brier=brier)))
    for name, study in studies.items():
        folds = study.results.pivot(index="fold", columns="model", values="auc")
        gain = folds["knowledge+hinsage"] - folds[auc.loc[BASELINES, name].idxmax()]
        print(
            f"{name}: HinSAGE leads in {(gain > 0).sum()} of {len(gain)} folds; the lead's "
            f"standard deviation is {gain.std():.3f}, the AUC's {folds.std().median():.3f}."
        )


if __name__ == "__main__":
    main()
