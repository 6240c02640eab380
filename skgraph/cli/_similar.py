"""The ``similar`` subcommand."""

from typing import Any

import pandas as pd

from ..files import inert_labels
from ..serving import embed, generated, similar
from ..utils import Note, tell


def run(n_neighbors: int, quiet: bool, vectors: Any = None, patient: str | None = None) -> int:
    """Print a patient's nearest patients, as CSV."""
    if is_demo := vectors is None:
        patients, vectors = generated().patients, embed(verbose=int(not quiet)).vectors
        conditions = dict(zip(vectors.index.astype(str), patients["condition"], strict=True))
        patient = next(iter(conditions)) if patient is None else patient.strip()
    table = similar(vectors, patient, n_neighbors=n_neighbors)
    if is_demo:
        table["condition"] = table["patient_id"].astype(str).map(conditions)
        tell(Note("source", f"Patient {patient}'s condition is {conditions[patient]}."))
    table["patient_id"] = inert_labels(pd.Index(table["patient_id"]))
    print(table.to_csv(float_format="%.4f", lineterminator="\n"), end="")
    return 0
