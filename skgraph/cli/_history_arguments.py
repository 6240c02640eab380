"""The arguments of the commands on histories. This module imports nothing heavy."""

import argparse
from pathlib import Path
from typing import Any

from ._flags import (
    DICTIONARY,
    TRUST,
    AddParser,
    comma_list,
    dataset_flags,
    either_outcome_flags,
    file_flags,
    spec,
    times,
)

_FILE: dict[str, Any] = {"type": Path, "metavar": "FILE"}
_LABELS: dict[str, Any] = {"type": Path, "metavar": "PATH"}
_ONTOLOGY: dict[str, Any] = {**_FILE, "action": "append"}


def embed(add_parser: AddParser) -> None:
    """Add ``skgraph embed``."""
    command = add_parser(
        "embed",
        help="turn each patient's history into a vector",
        description="Train Graph Kernel Infomax on unlabelled histories, or reuse a trained model, "
        "and write a vector for each patient. Nothing after a patient's index_time is used.",
    )

    add = command.add_argument
    add(
        "source",
        nargs="?",
        type=Path,
        metavar="SOURCE",
        help="a table of patient_id, time and code, or a dataset's folder (default: generated)",
    )
    add(
        "--out",
        **_FILE,
        default="skgraph-vectors.csv",
        help=".csv or .parquet (default: %(default)s)",
    )
    add("--labels", **_LABELS, help="a vector for each patient_id and index_time in this table")
    add("--model", **_FILE, help="reuse this model in place of training")
    add("--trust", **TRUST)
    add("--save-model", **_FILE, help="keep the trained model, to embed later patients alike")
    add("--scheduler", metavar="ADDRESS", help="embed a dataset's shards on this Dask cluster")
    _reading(command)
    _training(command)


def evaluate(add_parser: AddParser) -> None:
    """Add ``skgraph evaluate``."""
    command = add_parser(
        "evaluate",
        help="measure how well the vectors predict, beside counts and boosting",
        description="Predict a yes-or-no or a censored outcome from histories with Graph Kernel "
        "Infomax, its untrained control, counts and boosting, with all labels and with few. A "
        "split called held_out is scored; without one, each patient is scored in one of several "
        "folds.",
    )
    add = command.add_argument
    add("source", type=Path, metavar="SOURCE", help="a table of events, or a dataset's folder")
    add("--labels", **_LABELS, help="patient_id, index_time and an outcome; or a MEDS task")
    add(
        "--model",
        **_FILE,
        help="an embedder from elsewhere, to compare with those made here; add --epochs 0 to "
        "train none",
    )
    add("--trust", **TRUST)
    add(
        "--out",
        type=Path,
        default=Path("skgraph-evaluation"),
        metavar="DIR",
        help="folder for report.html and the predictions (default: %(default)s)",
    )
    add(
        "--n-labels",
        type=_counts,
        metavar="N,N",
        help="also train with so few labels (default: 100, 400, 1600 and so on)",
    )
    add("--folds", type=int, metavar="N", help="in place of any split (default: the split, or 5)")
    add = command.add_argument_group("the outcome, among the labels or the patients").add_argument
    either_outcome_flags(add)
    add("--horizon", type=times, metavar="T", help="predict the event by then; in days for dates")
    _reading(command)
    _training(command)


def similar(add_parser: AddParser) -> None:
    """Add ``skgraph similar``."""
    command = add_parser(
        "similar",
        help="list the patients nearest to one",
        description="Print, as CSV, the patients whose vectors are nearest to one patient's.",
    )
    add = command.add_argument
    add(
        "vectors",
        nargs="?",
        type=Path,
        metavar="VECTORS",
        help="a file that skgraph embed wrote (default: embed generated histories)",
    )
    add("--patient", metavar="ID", help="whose nearest to list")
    add(
        "-k",
        "--neighbors",
        dest="n_neighbors",
        type=int,
        default=10,
        metavar="N",
        help="default: %(default)s",
    )
    add("--quiet", action="store_true", help="show no progress bar")
    add(
        "--why",
        nargs="?",
        const=True,
        type=Path,
        metavar="SOURCE",
        help="the histories that were embedded; adds the rarest events that both patients have",
    )
    add("--ontology", **_ONTOLOGY, help="describes the codes for --why; may be repeated")
    add = command.add_argument_group("a new patient").add_argument
    add("--query", type=Path, metavar="SOURCE", help="their history, in the same format")
    add("--query-patients", **_FILE, help="for events: their sex, age and index_time")
    add("--model", **_FILE, help="the model that made the vectors")
    add("--trust", **TRUST)
    _reading(command)


def _reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("reading the histories").add_argument
    add(
        "--format",
        type=spec,
        metavar="READER",
        help="events (the default), mimic, meds, omop, synthea or a plugin's",
    )
    add("--patients", **_FILE, help="for events: a table of patient_id, sex, age and index_time")
    add("--dictionary", **DICTIONARY, help="says what the columns of --patients mean")
    dataset_flags(add)
    file_flags(add, dates=True)


def _training(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("training").add_argument
    add(
        "--preset",
        choices=["paper"],
        help="follow Yao and others to the letter: paper-ehr, paper-gki and unscaled vectors",
    )
    add("--builder", type=spec, metavar="NAME", help="with any :PARAM=VALUE (default: ehr)")
    add("--embedder", type=spec, metavar="NAME", help="with any :PARAM=VALUE (default: gki)")
    add("--epochs", type=int, metavar="N", help="0 for the untrained control (default: by size)")
    add("--roll-up", action="store_true", default=None, help="cut ICD codes to their category")
    add("--seed", dest="random_state", type=int, metavar="N", help="default: 0")
    add("--ontology", **_ONTOLOGY, help="of code and parent, for rare codes; may be repeated")
    add(
        "--device",
        default="auto",
        metavar="NAME",
        help="cpu or cuda (default: cuda if there is one)",
    )
    add("--quiet", action="store_true", help="show no progress bar")


def _counts(text: str) -> list[int]:
    if not all(item.isdecimal() for item in comma_list(text)):
        raise argparse.ArgumentTypeError(f"give whole numbers, as in 100,400, not {text!r}")
    return [int(item) for item in comma_list(text)]
