"""The GKI paper's Table 1, from MIMIC-IV. On the demo it is only a smoke test."""

import argparse

import pandas as pd
from cohorts import data
from common import markdown
from vectors import (
    papers_gki,
    prediction_scores,
    search_scores,
    standardised,
    with_controls,
    without,
)

import skgraph as sg

PAPER = {
    "diabetes AUROC": 0.687,
    "diabetes macro F1": 0.548,
    "hypertension AUROC": 0.683,
    "hypertension macro F1": 0.535,
    "hyperlipidaemia AUROC": 0.683,
    "hyperlipidaemia macro F1": 0.536,
    "P@1": 0.304,
    "P@10": 0.370,
}
# Ten folds need a death in each, and so do the five inside them.
FEWEST_DEATHS = 10


def measure(model, others, cohorts, blinded):
    """Pre-train on everyone else, and score the frozen vectors of the cohorts."""
    patients, row = cohorts.patients, {}
    vectors = model.fit(others).transform(cohorts)
    # The paper's vectors are plain sums, and it searches them by the inner product.
    is_summed = model[-1].get_params().get("pooling") == "sum"
    by = "inner" if is_summed else "cosine"
    features = standardised(vectors) if is_summed else vectors
    for name, members in patients.groupby("cohort"):
        if min(members["died"].sum(), (~members["died"]).sum()) >= FEWEST_DEATHS:
            scores = prediction_scores(features[members.index], members["died"], n_repeats=5)
            row |= {f"{name} {metric}": score for metric, score in scores.items()}
    row |= search_scores(vectors, patients["cohort"], by)
    blind = search_scores(model.transform(blinded), patients["cohort"], by)
    return row | {f"{metric}, no diagnoses": score for metric, score in blind.items()}


def main(argv=None):
    """Print the cohorts' sizes, and the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", help="MIMIC-IV, or its hosp folder (default: the demo)"
    )
    parser.add_argument("--paper-settings", action="store_true", help="add them: 100 epochs")
    parser.add_argument("--whole-history", action="store_true", help="lets the outcome leak in")
    parser.add_argument("--epochs", type=int, help="in place of each model's own")
    args = parser.parse_args(argv)
    histories = sg.read_mimic(
        args.folder or data("ehr", "mimic-iv-demo"),
        index_time=None if args.whole_history else "last_visit",
    )
    in_cohort = histories.patients["cohort"].notna()
    others, cohorts = histories[~in_cohort], histories[in_cohort]
    blinded = without(cohorts, cohorts.events["kind"] == "diagnosis")
    sizes = histories.patients.fillna({"cohort": "pre-training"}).groupby("cohort")["died"]
    print(markdown(sizes.agg(patients="size", deaths="sum")))

    epochs = {} if args.epochs is None else {"max_epochs": args.epochs}
    models = with_controls(**epochs)
    if args.paper_settings:
        models["GKI, the paper's settings"] = papers_gki(**epochs)
    rows = {name: measure(model, others, cohorts, blinded) for name, model in models.items()}
    table = pd.DataFrame({"paper": PAPER} | rows)
    print(markdown(table.astype(object).where(table.notna(), "")))
    print(f"A cohort with fewer than {FEWEST_DEATHS} deaths or survivors is not scored.")
    return table


if __name__ == "__main__":
    main()
