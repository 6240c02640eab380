"""GKI as its paper has it, on the eICU demo, and how much of its vectors is a graph's size."""

import numpy as np
import pandas as pd
from common import markdown
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from vectors import (
    baseline,
    is_admission_entry,
    papers_gki,
    prediction_scores,
    read_eicu,
    search_scores,
    standardised,
    without,
)

import skgraph as sg


def measure(vectors, n_nodes, patients):
    """Return the share of the vectors' variance that size explains, and their scores."""
    fitted = LinearRegression().fit(n_nodes, vectors).predict(n_nodes)
    row = {"variance from size": r2_score(vectors, fitted, multioutput="variance_weighted")}
    row |= prediction_scores(standardised(vectors), patients["died"], n_repeats=1)
    for metric in ("inner", "cosine"):
        scores = search_scores(vectors, patients["admission_diagnosis"], metric)
        row[f"P@10, {metric}"] = scores["P@10"]
    return row


def main():
    """Print the table."""
    histories = read_eicu()
    histories = without(histories, is_admission_entry(histories.events))
    patients = histories.patients
    n_nodes = papers_gki()[0].fit_transform(histories).n_nodes[:, None].astype(float)
    alone = {"size alone": n_nodes, "age alone": baseline(codes=False).fit_transform(histories)}
    rows = {
        name: prediction_scores(standardised(column), patients["died"], n_repeats=1)
        for name, column in alone.items()
    }
    for name, epochs in (("untrained", {"max_epochs": 0}), ("trained", {})):
        vectors = papers_gki(**epochs).fit_transform(histories).astype(float)
        rows[name] = measure(vectors, n_nodes, patients)
        rows[f"{name}, divided by size"] = measure(vectors / n_nodes, n_nodes, patients)
    table = pd.DataFrame(rows).T
    print(markdown(table.astype(object).where(table.notna(), "")))

    # Those of the trained model, which came last.
    nearest = sg.PatientSearch().fit(vectors).kneighbors()[1]
    print(f"The ten nearest of {len(vectors)} patients are {len(np.unique(nearest))} patients.")


if __name__ == "__main__":
    main()
