"""The ``similar`` subcommand."""

import warnings
from argparse import Namespace

import pandas as pd

from .._validation import check_count, listing
from ..models._search import PatientSearch
from ._vectors import as_text, read_vectors


def run(args: Namespace) -> int:
    """Print a patient's nearest patients, as CSV."""
    check_count("--neighbors", args.neighbors)
    if args.vectors is None:
        vectors, about = _generated(args)
    else:
        vectors, about = read_vectors(args.vectors), None
    ids = vectors.index.astype(str)
    if args.patient is None and args.vectors is not None:
        raise ValueError(f"Say whose nearest to list, as in --patient={ids[0]}")
    patient = ids[0] if args.patient is None else args.patient.strip()
    if patient not in ids:
        raise ValueError(f"There is no patient {patient!r}. The ids look like {listing(ids[:3])}.")
    if len(ids) == 1:
        raise ValueError(f"{patient!r} is the only patient.")
    is_other = ids != patient
    search = PatientSearch(min(args.neighbors, len(ids) - 1)).fit(vectors[is_other])
    (similarities,), (rows,) = search.kneighbors(vectors[~is_other])
    table = pd.DataFrame({"patient_id": as_text(ids[is_other][rows]), "similarity": similarities})
    if about is not None:
        table["condition"] = about[is_other].to_numpy()[rows]
        warnings.warn(f"Patient {patient}'s condition is {about[~is_other].item()}.", stacklevel=1)
    table.index = pd.RangeIndex(1, len(table) + 1, name="rank")
    print(table.to_csv(float_format="%.4f", lineterminator="\n"), end="")
    return 0


def _generated(args: Namespace) -> tuple[pd.DataFrame, pd.Series]:
    # Imported here so that a search in a file does not wait for torch.
    from ._embed import generated
    from ._embedding import as_table, new_model

    histories = generated()
    builder, embedder = new_model(None, None, {}, is_demo=True, quiet=args.quiet)
    graphs = builder.fit_transform(histories)
    embedder.fit(graphs)
    return as_table(embedder, graphs, histories), histories.patients["condition"]
