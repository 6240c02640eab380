"""The private HinSAGE beside the plain one, each model's leakage, and the private curve's error."""

from itertools import count

import numpy as np
import pandas as pd
from cohorts import EVALUATION, load
from common import folds, markdown, run_study
from sksurv.nonparametric import kaplan_meier_estimator

import skgraph as sg

# Wide clinical limits, set without the data.
BOUNDS = {
    "age_at_index": (0, 100),
    "age_at_diagnosis": (0, 36525),
    "age_at_initial_pathologic_diagnosis": (0, 100),
    "age": (0, 110),
    "num.co": (0, 10),
    "diabetes": (0, 1),
    "dementia": (0, 1),
    "meanbp": (0, 200),
    "wblc": (0, 100),
    "hrt": (0, 250),
    "resp": (0, 80),
    "temp": (30, 43),
    "crea": (0, 20),
    "sod": (100, 190),
    "scoma": (0, 100),
}


def domains(X):
    """Return the bounds, and the file's lists of categories in place of a data dictionary."""
    return {
        name: BOUNDS[name] if column.dtype.kind == "f" else sorted(column.dropna().unique())
        for name, column in X.items()
    }


def models(X):
    """Return the private model with its controls, and models that are not private."""
    private = {
        "private HinSAGE": {"epsilon": [4, 1, 0.25]},
        "private, no graph layer": {"hidden_size": 0},
        "private, untrained": {"max_epochs": 0},
    }
    return {
        "logistic": "logistic",
        "HinSAGE": "knowledge+hinsage",
        "survival forest": "survival-forest",
        "random forest, leaves of 1": "random-forest:min_samples_leaf=1",
        **{
            name: sg.PrivateHinSAGEClassifier(domains=domains(X), **p)
            for name, p in private.items()
        },
    }


def curve_error(cohort, epsilon):
    """Return the largest gap from Kaplan-Meier over twelve quarters, averaged over 200 draws."""
    _, y, horizon = cohort
    times = np.linspace(0, horizon, 13)[1:]
    steps, survival = kaplan_meier_estimator(y["event"], y["time"])
    true = survival[steps.searchsorted(times, side="right") - 1]
    curves = [
        sg.PrivateKaplanMeier(epsilon, times=times, random_state=i).fit(y) for i in range(200)
    ]
    return np.mean([np.abs(curve.predict(times) - true).max() for curve in curves])


def small_cohort(n_draws=10):
    """Return BRCA's mean AUC at epsilon 1 over many draws of the noise, and its standard error."""
    X, y, horizon = load("BRCA")
    private = (sg.PrivateHinSAGEClassifier(domains=domains(X), random_state=i) for i in count())
    aucs = [
        sg.HorizonRisk(next(private), horizon=horizon)
        .fit(X.iloc[train], y[train])
        .score(X.iloc[test], y[test])
        for train, test in list(folds("BRCA").split(X, y)) * n_draws
    ]
    return f"BRCA at epsilon 1: {np.mean(aucs):.3f} ({np.std(aucs) / len(aucs) ** 0.5:.3f})"


def main():
    """Print AUC, the Brier score and leakage by cohort, then the curve's error."""
    means, errors = {}, {}
    for name in EVALUATION:
        cohort = load(name)
        results = run_study(
            f"central-{name}", name, cohort, models=models(cohort.X), privacy={}
        ).results
        labels = results["model"] + results["level"].map(", epsilon={:g}".format, "ignore").fillna(
            ""
        )
        means[name] = results.groupby(labels, sort=False)[["auc", "brier", "membership_auc"]].mean()
        errors[name] = {f"epsilon={e}": curve_error(cohort, e) for e in (1, 0.1)}
    for metric in ("auc", "brier", "membership_auc"):
        table = pd.DataFrame({name: found[metric] for name, found in means.items()})
        print(f"{metric}\n\n{markdown(table)}\n")
    print(markdown(pd.DataFrame(errors)), small_cohort(), sep="\n\n")


if __name__ == "__main__":
    main()
