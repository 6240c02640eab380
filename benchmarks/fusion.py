"""SNF beside snfpy on generated views of 5 to 5,000 columns. It needs the benchmark extra.

The kernel was chosen on seeds below 300, so the figures are from others.
"""

import itertools
import warnings

import numpy as np
import pandas as pd
from common import markdown
from contests import snfpy
from sklearn.cluster import spectral_clustering
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import StandardScaler

import skgraph as sg

PATIENTS, GROUPS, SEEDS = 200, 4, range(300, 310)
# A view's columns, to the spread of the groups' centres that keeps the task about as hard.
SIGNALS = {5: 0.75, 50: 0.3, 500: 0.155, 5000: 0.085}
KINDS = ["plain", "two groups alike", "a view of noise", "uneven noise", "shared factors"]


def view(kind, number, group, width, rng):
    """Return one of the three views. Each harder kind has a stronger signal."""
    centres = SIGNALS[width] * rng.normal(size=(GROUPS, width))
    noise = rng.normal(size=(len(group), width))
    if kind == "two groups alike":
        centres *= 1.2
        centres[number + 1] = centres[number]
    elif kind == "a view of noise":
        centres *= 0 if number == 2 else 1.3
    elif kind == "uneven noise":
        centres *= 1.3
        noise *= rng.lognormal(0, 0.15, (len(group), 1))
    elif kind == "shared factors":
        centres *= 1.5
        noise += rng.normal(size=(len(group), 5)) @ rng.normal(0, 0.9 * SIGNALS[width], (5, width))
    return centres[group] + noise


def contest(kind, width, seed):
    """Yield each side's agreement with the planted groups, by its clusters and by its links."""
    rng = np.random.default_rng(seed)
    group = rng.integers(GROUPS, size=PATIENTS)
    views = [view(kind, number, group, width, rng) for number in range(3)]
    columns = np.arange(3 * width).reshape(3, width).tolist()
    builder = sg.SNFGraphBuilder(columns, encoder=StandardScaler())
    (links,) = builder.fit_transform(np.hstack(views)).links.values()
    for side, weights in {"skgraph": links.toarray(), "snfpy": snfpy(views)}.items():
        found = spectral_clustering(weights + weights.T, n_clusters=GROUPS, random_state=0)
        nearest = np.argpartition(-weights, 20, axis=1)[:, :20]
        yield {
            "kind": kind,
            "columns": width,
            "side": side,
            "adjusted Rand index": adjusted_rand_score(group, found),
            "links within a group": np.mean(group[:, None] == group[nearest]),
        }


def main():
    """Print each measure by kind and width, as skgraph's and then snfpy's."""
    cases = itertools.product(KINDS, SIGNALS, SEEDS)
    results = pd.DataFrame([row for case in cases for row in contest(*case)])
    results = pd.concat([results, results.assign(kind="mean")])
    for measure in ("adjusted Rand index", "links within a group"):
        means = results.pivot_table(measure, "kind", ["side", "columns"], sort=False)
        cells = means.map("{:.2f}".format)
        print(f"\n{measure}\n\n{markdown(cells['skgraph'] + ', ' + cells['snfpy'])}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
