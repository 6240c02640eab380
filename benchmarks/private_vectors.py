"""A private model from histories: PhysioNet 2012, with set a public and set b private.

Each tenth of set b is tested in turn. The private patients are the other 3,600, or 1,000 of them.
Give the file of a default embedder that was trained on set a, to spare that fit.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from common import markdown
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold
from values import read_physionet
from vectors import gki

import skgraph as sg
from skgraph.embedding.evaluation._contenders import logistic

EPSILON, SIZES, N_FOLDS, N_DRAWS = 1.0, [3600, 1000], 10, 3
YEAR = 365
# A patient without a recorded death counts as alive at this day, after all that the model reads.
FOLLOWED = 1000
# Each private model's vectors, and whether it gets set a's as public.
PRIVATE = [("GKI", False), ("GKI", True), ("untrained", False), ("counts", True)]


def outcomes(patients):
    """Return each outcome as the private model takes it, and the label that is tested."""
    days = patients["survival_days"].to_numpy(float)
    # Every stay lasted two days, whatever its record says.
    survival = sg.make_outcome(~np.isnan(days), np.nan_to_num(days, nan=FOLLOWED).clip(2))
    died = patients["died"].to_numpy(int)
    return {
        "death in hospital": (died, died),
        "time to death, at a year": (survival, (days <= YEAR).astype(int)),
    }


def scores(truth, risk):
    """Return the AUROC, the Brier score, and how far the risks are from being calibrated."""
    slope = LogisticRegression(C=np.inf).fit(logit(risk)[:, None], truth).coef_.item()
    return {
        "AUROC": roc_auc_score(truth, risk),
        "Brier": brier_score_loss(truth, risk),
        "mean risk": risk.mean(),
        "slope": slope,
    }


def trials(vectors, y, label):
    """Yield the scores of every model, at each size, in each fold."""
    folds = StratifiedKFold(N_FOLDS, shuffle=True, random_state=0).split(label, label)
    for fold, (rest, test) in enumerate(folds):
        for size in SIZES:
            train = np.random.default_rng(fold).permutation(rest)[:size]
            place = {"patients": size, "fold": fold}
            for name, (_, X) in vectors.items():
                risk = logistic(X[train], label[train], train, X[test])
                yield place | {"model": f"no privacy, {name}"} | scores(label[test], risk)
            for name, has_public in PRIVATE:
                public, X = vectors[name]
                model = sg.PrivateVectorModel(
                    EPSILON, public=public if has_public else None, horizon=YEAR
                )
                name = f"private, {name}, with public=" if has_public else f"private, {name}"
                for draw in range(N_DRAWS):
                    model.set_params(random_state=N_DRAWS * fold + draw).fit(X[train], y[train])
                    risk = model.predict_proba(X[test])[:, 1]
                    yield place | {"model": name} | scores(label[test], risk)


def summary(found):
    """Return the means, with each AUROC's gap to the best model without privacy."""
    by_model = found.groupby(["patients", "model"], sort=False)
    means = by_model.mean()
    by_fold = found.groupby(["patients", "model", "fold"])["AUROC"].mean().unstack()
    gaps = by_fold.loc[means["AUROC"].idxmax()] - by_fold
    spreads = by_model.std()

    def beside(first, second, digits):
        return first.combine(second, lambda a, b: f"{a:.{digits}f} ({b:.{digits}f})")

    table = means[["AUROC"]].assign(gap=beside(gaps.mean(axis=1), gaps.sem(axis=1), 3))
    table["Brier"] = means["Brier"]
    table["mean risk"] = beside(means["mean risk"], spreads["mean risk"], 3)
    table["slope"] = beside(means["slope"], spreads["slope"], 2)
    return table.reset_index("model")


def main(saved=None):
    """Print a table for each outcome."""
    histories = read_physionet()
    public, private = (histories[(histories.patients["set"] == own).to_numpy()] for own in "ab")
    embedders = {
        "GKI": sg.load(saved) if saved else gki().fit(public),
        "untrained": gki(max_epochs=0).fit(public),
        "counts": sg.HistoryCounts().fit(public),
    }
    vectors = {
        name: (embedder.transform(public), embedder.transform(private))
        for name, embedder in embedders.items()
    }
    for name, (y, label) in outcomes(private.patients).items():
        table = summary(pd.DataFrame(trials(vectors, y, label)))
        print(f"{name}: {label.mean():.3f} had it.", markdown(table), sep="\n", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    main(*sys.argv[1:])
