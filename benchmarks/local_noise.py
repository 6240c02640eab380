"""Each way to spend a local budget, against an even Laplace split at the same epsilon."""

import warnings

import numpy as np
import pandas as pd
from cohorts import EVALUATION, load
from common import OUT, markdown
from denoise import denoise
from sklearn.pipeline import make_pipeline
from sklearn.utils.parallel import Parallel, delayed

import skgraph as sg

EPSILONS = (1, 4, 8)
VARIANTS = [
    (),
    ("weights",),
    ("sampling",),
    ("piecewise",),
    ("denoise",),
    ("sampling", "piecewise"),
    ("sampling", "piecewise", "denoise"),
    ("weights", "sampling", "piecewise"),
]


def logistic(horizon):
    """Return the model that every variant is judged by."""
    return make_pipeline(sg.TableEncoder(), sg.HorizonRisk(sg.create("logistic"), horizon=horizon))


def pilot_weights(X, y, horizon):
    """Weigh each column by the square of its own AUC's lead over chance."""
    scores = {name: logistic(horizon).fit(X[[name]], y).score(X[[name]], y) for name in X}
    return {name: max(score - 0.5, 0.01) ** 2 for name, score in scores.items()}


def fold(name, cohort, number, train, test, weights):
    """Score every variant on noised test rows, and on true ones."""
    X, y, horizon = cohort
    options = {
        "weights": {"weights": weights},
        "sampling": {"n_sampled": "auto"},
        "piecewise": {"mechanism": "piecewise"},
        "denoise": {},
    }
    auc, brier, rows = sg.horizon_auc_scorer(horizon), sg.horizon_brier_scorer(horizon), []
    rng = np.random.RandomState([number, len(y)])
    for epsilon in EPSILONS:
        for variant in VARIANTS:
            params = {key: value for part in variant for key, value in options[part].items()}
            noise = sg.LaplacePrivatizer(epsilon, domains="from_data", random_state=rng, **params)
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                noise.fit(X.iloc[train])
                if "denoise" in variant:
                    denoise(noise)
                model = logistic(horizon).fit(noise.transform(X.iloc[train]), y[train])
                tests = {"both": noise.transform(X.iloc[test]), "fit": X.iloc[test]}
            label = " + ".join(variant) or "even Laplace"
            rows += [
                (
                    name,
                    number,
                    label,
                    f"{mode}, {epsilon}",
                    auc(model, T, y[test]),
                    -brier(model, T, y[test]),
                )
                for mode, T in tests.items()
            ]
    return rows


def main():
    """Print the mean AUC, the standard error of its lead, and the Brier score."""
    tasks = []
    for name in EVALUATION:
        X, y, horizon = load(name)
        # A fifth stands in for an earlier, published study. It is neither trained nor scored on.
        rest, pilot = next(sg.SurvivalKFold(5, random_state=1).split(X, y))
        weights, cohort = (
            pilot_weights(X.iloc[pilot], y[pilot], horizon),
            (X.iloc[rest], y[rest], horizon),
        )
        splits = sg.SurvivalKFold(5, n_repeats=4, random_state=0).split(*cohort[:2])
        tasks += [delayed(fold)(name, cohort, i, *split, weights) for i, split in enumerate(splits)]
    columns = ["cohort", "fold", "variant", "setting", "auc", "brier"]
    results = pd.DataFrame([row for rows in Parallel(-1)(tasks) for row in rows], columns=columns)
    OUT.mkdir(exist_ok=True)
    results.to_csv(OUT / "local_noise.csv", index=False)
    by_fold = results.pivot(index=["setting", "cohort", "fold"], columns="variant", values="auc")
    lead = by_fold.sub(by_fold["even Laplace"], axis=0).groupby("setting").sem()
    for metric in ("auc", "brier"):
        means = results.pivot_table(metric, "variant", "setting", sort=False).sort_index(axis=1)
        print(f"{metric}\n\n{markdown(means)}\n")
    print(f"Standard error of a lead over the even split: at most {np.max(lead):.3f}")


if __name__ == "__main__":
    main()
