"""The GKI paper's Table 2: a linear SVM on frozen vectors."""

import argparse
import functools
import time

import numpy as np
import pandas as pd
from cohorts import data
from common import markdown
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedKFold
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.svm import SVC

import skgraph as sg

PAPER = {
    "REDDIT-BINARY": 86.8,
    "COLLAB": 80.4,
    "NCI1": 79.3,
    "PROTEINS": 76.5,
    "IMDB-MULTI": 51.6,
    "IMDB-BINARY": 74.5,
    "PTC_MR": 64.0,
}
SETTING = {"encoder": "gin", "n_layers": 4, "degree": True, "layer_decay": 1, "random_state": 0}
LANDMARKS, DEPTHS, COSTS = (128, 512), (1, 2, 4), (0.1, 1, 10, 100)
MOST_GRAPHS_TO_REPEAT = 2000


def standardized(values):
    """Scale columns alike, and rows to a mean squared length of one."""
    return StandardScaler().fit_transform(values) / np.sqrt(values.shape[1])


def forms(graphs, n_landmarks, max_epochs):
    """Return the vectors up to each depth, whitened and not, from one training."""
    embedder = sg.GKIEmbedder(**SETTING, n_landmarks=n_landmarks, max_epochs=max_epochs)
    white = embedder.fit_transform(graphs)
    pooled = embedder.set_params(warm_start=True, max_epochs=0, whiten=False).fit_transform(graphs)
    widths = [2 * n_landmarks * (depth + 1) for depth in DEPTHS]
    return [normalize(white[:, :n]) for n in widths] + [standardized(pooled[:, :n]) for n in widths]


def gki(graphs, max_epochs):
    """Return GKI's forms with each number of landmarks."""
    return [form for n in LANDMARKS for form in forms(graphs, n, max_epochs)]


def infograph(graphs, **params):
    """Return InfoGraph's standardised vectors up to each depth, also scaled to length one."""
    embedder = sg.create("infograph", n_layers=max(DEPTHS), random_state=0, **params)
    vectors = embedder.fit_transform(graphs)
    scaled = [standardized(vectors[:, : embedder.hidden_size * depth]) for depth in DEPTHS]
    return scaled + [normalize(form) for form in scaled]


def wl(graphs):
    """Return the counts of every subtree up to each depth, logged and not."""
    whole = functools.partial(sg.create, "wl", max_features=None, sparse_output=True)
    return [
        whole(n_iterations=depth, scaling=scaling).fit_transform(graphs)
        for depth in DEPTHS
        for scaling in ("l2", "log")
    ]


def counts(graphs):
    """Return the simple baseline: the logged counts of each node label and each degree."""
    graph = np.repeat(np.arange(len(graphs)), graphs.n_nodes)
    first = np.repeat(graphs.n_nodes.cumsum() - graphs.n_nodes, graphs.n_edges)
    degree = np.bincount(graphs.edges[:, 1] + first, minlength=len(graph))
    labels = [degree] if graphs.codes is None else [degree, graphs.codes]
    logged = np.log1p(np.hstack([pd.crosstab(graph, label) for label in labels]))
    logged -= logged.mean(axis=0)
    return [logged / np.sqrt(logged.var(axis=0).sum())]


def accuracy(candidates, y, n_repeats):
    """Return the mean accuracy of ten folds, with the candidate and C chosen inside each."""
    grams = [vectors @ vectors.T for vectors in candidates]
    grams = [gram.toarray() if sparse.issparse(gram) else gram for gram in grams]

    def scores(gram, costs, train, test):
        seen, unseen = gram[np.ix_(train, train)].astype(float), gram[np.ix_(test, train)]
        return [
            SVC(C=C, kernel="precomputed").fit(seen, y[train]).score(unseen, y[test]) for C in costs
        ]

    outer = []
    for train, test in RepeatedStratifiedKFold(
        n_splits=10, n_repeats=n_repeats, random_state=0
    ).split(y, y):
        folds = StratifiedKFold(3 if n_repeats == 1 else 5, shuffle=True, random_state=0)
        inner = [
            [scores(gram, COSTS, train[fit], train[held]) for gram in grams]
            for fit, held in folds.split(train, y[train])
        ]
        form, cost = divmod(np.mean(inner, axis=0).argmax(), len(COSTS))
        outer += scores(grams[form], [COSTS[cost]], train, test)
    return 100 * np.mean(outer)


MODELS = {
    "GKI": functools.partial(gki, max_epochs="auto"),
    "GKI, untrained": functools.partial(gki, max_epochs=0),
    "InfoGraph": infograph,
    "InfoGraph, untrained": functools.partial(infograph, max_epochs=0),
    "WL": wl,
    "counts": counts,
}


def measure(name, models):
    """Return one set's row."""
    start = time.perf_counter()
    graphs, y = sg.read_tu(data("tu", f"{name}.zip"))
    n_repeats = 5 if len(y) <= MOST_GRAPHS_TO_REPEAT else 1
    row = {"paper": PAPER.get(name, np.nan)}
    row |= {model: accuracy(MODELS[model](graphs), y, n_repeats) for model in models}
    print(name, row, f"{n_repeats} x 10 folds, {time.perf_counter() - start:.0f} s", flush=True)
    return row


def main():
    """Run the sets, one on each core."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(PAPER))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    args = parser.parse_args()
    rows = Parallel(-1)(delayed(measure)(name, args.models) for name in args.sets)
    table = pd.DataFrame(rows, index=args.sets)
    table.loc["mean"] = table.mean()
    print(markdown(table.map("{:.1f}".format)))


if __name__ == "__main__":
    main()
