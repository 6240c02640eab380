"""The commands on patients' histories."""

from pathlib import Path
from typing import Any

import pandas as pd

from ..cohort import generated
from ..embedding import embed, evaluate, similar
from ..files import inert_labels
from ..storage import load
from ..utils import Note, tell


def run_embed(quiet: bool, trusted: list[str], model: Path | None = None, **options: Any) -> int:
    """Write each patient's vector."""
    fitted = None if model is None else load(model, trusted=trusted)
    vectors = embed(model=fitted, keep_vectors=False, verbose=int(not quiet), **options).vectors
    print(f"Wrote {len(vectors)} vectors of {vectors.attrs['width']} numbers to {options['out']}")
    if "save_model" in options:
        print(f"Wrote the model to {options['save_model']}")
    return 0


def run_evaluate(quiet: bool, trusted: list[str], model: Path | None = None, **options: Any) -> int:
    """Compare the vectors with their rivals, and write the report."""
    fitted = None if model is None else load(model, trusted=trusted)
    result = evaluate(model=fitted, verbose=int(not quiet), **options)
    table = result.curve.pivot(index="labels", columns="model", values="auroc")[result.scores.index]
    print(f"AUROC for {result.task}, by the number of labels:")
    table = table.rename_axis(columns=None).reset_index()
    print(table.to_string(index=False, float_format="{:.3f}".format))
    print("", *result.verdicts(), f"\nWrote {options['out'] / 'report.html'}", sep="\n")
    return 0


def run_similar(
    quiet: bool,
    trusted: list[str],
    vectors: Any = None,
    patient: str | None = None,
    model: Path | None = None,
    **options: Any,
) -> int:
    """Print a patient's nearest patients, as CSV."""
    is_demo = vectors is None
    if is_demo:
        if "query" in options or options.get("why", True) is not True:
            raise ValueError("Name the file of vectors to search, as skgraph embed wrote it.")
        histories = generated()
        vectors = embed(verbose=int(not quiet)).vectors
        conditions = histories.patients["condition"].set_axis(vectors.index.astype(str))
        patient = conditions.index[0] if patient is None else patient.strip()
        if "why" in options:
            options["why"] = histories
    elif options.get("why") is True:
        raise ValueError("Give --why the histories that were embedded, as in --why events.csv.")
    fitted = None if model is None else load(model, trusted=trusted)
    table = similar(vectors, patient, model=fitted, **options)
    if is_demo:
        table["condition"] = table["patient_id"].astype(str).map(conditions)
        tell(Note("source", f"Patient {patient}'s condition is {conditions[patient]}."))
    for name in table.columns.intersection(["patient_id", "shared"]):
        table[name] = inert_labels(pd.Index(table[name]))
    print(table.to_csv(float_format="%.4f", lineterminator="\n"), end="")
    return 0
