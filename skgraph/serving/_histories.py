"""The histories to embed: reading them, cutting them at index_time, and saying what is left."""

from pathlib import Path
from typing import Any

import numpy as np

from ..containers import Histories, offsets_of
from ..datasets import make_histories
from ..files import is_path
from ..graphs import OTHER
from ..registry import parse_spec
from ..utils import Note, argument, listing, tell, worded
from ._named import read_with

_GENERATED_PATIENTS = 500


def generated() -> Histories:
    """Return the histories that stand in when there is no input."""
    tell(Note("source", "Data: generated histories, as no input was given."))
    return make_histories(_GENERATED_PATIENTS, random_state=0)[0]


def read_histories(source: Any, reading: dict[str, Any]) -> Histories:
    """Return the histories that `source` is or holds."""
    if not is_path(source):
        return generated() if source is None else source
    reader, path = parse_spec(reading.pop("format", "events")), Path(source)
    if reader.name == "events" and "index_time" in reading:
        advice = "Give index_time as a column of {patients}."
        raise ValueError(worded("{index_time} does not apply to {format} events. " + advice))
    if reader.name == "events" and path.is_dir():
        raise ValueError(
            f"{path} is a folder. Say what it holds with {argument('format')} mimic, meds, omop or "
            "synthea, or name a table of events."
        )
    if not isinstance(found := read_with(reader, path, reading), Histories):
        raise ValueError(f"The reader {reader.name} does not return Histories. Choose another.")
    return found


def known_part(histories: Histories) -> Histories:
    """Return what was known at each index_time, which a plugin's builder may not know of."""
    n_events, events = len(histories.events), (known := histories.known()).events
    fact = f"{len(histories)} patients and {n_events} events."
    if len(histories) > len(set(histories.groups)) and "source_patient_id" in known.patients:
        raise ValueError(
            "embed writes one vector for each patient, but some have several labels. Give these "
            "rows to a Pipeline of the builder and the embedder."
        )
    if "index_time" in histories.patients:
        fact += (
            f" Left out {n_events - len(events)} events that come after their patient's index_time."
        )
    else:
        fact += (
            " There is no index_time, so the vectors hold whole histories: do not use them to "
            "predict what those histories record."
        )
    if n_empty := len(histories) - events["patient_id"].nunique():
        fact += f" {n_empty} patients have no known event, so only age and sex tell them apart."
    if absent := sorted({"sex", "age", "kind", "end"} - {*histories.patients, *events}):
        fact += f" Found none of the optional columns {listing(absent)}."
    tell(Note("histories", fact, count=len(histories)))
    return known


def training_part(histories: Histories) -> Histories:
    """Return the patients whom the dataset does not hold out."""
    if "split" not in histories.patients:
        return histories
    is_held = histories.patients["split"].isin(["tuning", "held_out"]).to_numpy()
    if is_held.all():
        raise ValueError("Every patient is held out from training. Give a trained model.")
    if count := int(is_held.sum()):
        fact = (
            f"{count} patients of the splits tuning and held_out are embedded, but not trained on."
        )
        tell(Note("held out", fact, count=count))
    return histories[~is_held] if count else histories


def check_coverage(graphs: Any, is_reused: bool) -> None:
    """Say what share of events the vocabulary cannot name. A graph's first node is no event."""
    if OTHER in (names := getattr(graphs, "vocabulary", None) or ()):
        is_rare = np.array([name.endswith(OTHER) for name in names])
        codes = np.delete(graphs.codes, offsets_of(graphs.n_nodes)[:-1])
        if not len(codes):
            raise ValueError("No patient has an event by their index_time: nothing to embed.")
        if (share := is_rare[codes].mean()) >= 0.1:
            cause = "that the model does not know" if is_reused else "too rare to learn"
            tell(Note("rare codes", f"{share:.0%} of the events have a code {cause}."))
        elif is_reused:
            tell(Note("known codes", f"The model knows the code of {1 - share:.1%} of the events."))
