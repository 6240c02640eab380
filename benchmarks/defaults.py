"""The defaults beside their nearest alternatives, on the cohorts they were chosen on."""

import pandas as pd
from cohorts import DEVELOPMENT, load
from common import markdown, run_study
from sklearn.pipeline import make_pipeline

import skgraph as sg

ALTERNATIVES = {
    "logistic": [{"C": 1}, {"C": 0.1}],
    "random-forest": [{"min_samples_leaf": 5}],
    "mlp": [{"hidden_layer_sizes": (64, 32)}],
    "survival-forest": [{"linear_index": False}],
    "xgboost-cox": [{"max_depth": 3}, {"min_child_weight": 10}],
    "xgboost-aft": [{"distribution": "logistic"}, {"distribution": "extreme"}],
    "knowledge+hinsage": [{"alpha": 10}, {"n_members": 1}],
    "snf+graphsage": [{"n_layers": 2}],
}


def main():
    """Print each setting's AUC, averaged over the development cohorts."""
    models = {}
    for name, alternatives in ALTERNATIVES.items():
        builder, _, model = name.rpartition("+")
        first = sg.create(builder) if builder else sg.TableEncoder()
        for params in [{}, *alternatives]:
            label = ", ".join([name, *(f"{key}={value}" for key, value in params.items())])
            models[label] = make_pipeline(first, sg.create(model, **params))
    studies = [
        run_study(f"defaults-{name}", name, load(name), models=models, privacy={})
        for name in DEVELOPMENT
    ]
    means = pd.concat(study.results for study in studies).groupby("model", sort=False)
    print(markdown(means[["auc", "brier", "fit_seconds"]].mean()))


if __name__ == "__main__":
    main()
