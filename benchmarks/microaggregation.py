"""The MDAV plugin beside the built-in k-anonymity, and beside MDAV's own groups."""

import numpy as np
import pandas as pd
from cohorts import EVALUATION, load
from common import markdown, run_study
from skgraph_microaggregation import mdav

import skgraph as sg

LEVELS = [3, 9, 30]


def classes(X, k):
    """Return the mean size of a class and the share of variance lost, for each way to group."""
    points = sg.TableEncoder().fit_transform(X)
    groups = np.empty(len(X), int)
    for number, rows in enumerate(mdav(points, k)):
        groups[rows] = number
    labels = {"MDAV's groups": groups}
    for name in ("mdav", "k-anonymity"):
        released = sg.create(name, k=k).fit_transform(X).map(str)
        labels[name] = released.groupby(list(released)).ngroup().to_numpy()
    row = {}
    for name, label in labels.items():
        means = pd.DataFrame(points).groupby(label).transform("mean").to_numpy()
        lost = np.square(points - means).mean(axis=0).sum() / points.var(axis=0).sum()
        row[name] = f"{len(X) / len(set(label)):.1f}, {lost:.1%}"
    return row


def main():
    """Print logistic regression's AUC under each method, and then the classes at k=9."""
    privacy = {name: {"k": LEVELS} for name in ("mdav", "k-anonymity")}
    auc = {}
    for name in EVALUATION:
        study = run_study(f"mdav-{name}", name, load(name), models=["logistic"], privacy=privacy)
        auc[name] = study.summary().iloc[0]
    print(markdown(pd.DataFrame(auc)), flush=True)
    print(markdown(pd.DataFrame({name: classes(load(name)[0], 9) for name in EVALUATION})))


if __name__ == "__main__":
    main()
