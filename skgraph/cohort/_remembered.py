"""How a model's histories were read, so that later ones are read alike."""

from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from ..dictionary import DataDictionary, as_dictionary
from ..registry import parse_spec
from ..utils import Note, argument, tell
from ._histories import LABEL_OPTIONS, history_reader
from ._named import parameters_of

# These hold for one file or one day. A date of prediction would be wrong for later patients.
_PASSING = ("format", "patients", "sheet", "hidden_rows", "index_time")


def to_remember(source: Path, reading: Mapping[str, Any], has_labels: bool) -> dict[str, Any]:
    """Return the reader and those of its options that hold for later histories too.

    All of it comes from the user, and none from the patients.
    """
    reader = history_reader(source, dict(reading))
    given = {**reader.params, **reading}
    if "dictionary" in given:
        given["dictionary"] = as_dictionary(given["dictionary"])
    parameters = parameters_of(reader)
    passing = {*_PASSING, *(name for name in LABEL_OPTIONS if name not in parameters)}
    options = {name: own for name, own in given.items() if name not in passing and _is_plain(own)}
    is_timed = has_labels or given.get("index_time", "last_visit") != "last_visit"
    if is_timed and "index_time" in parameters:
        # The reader's own choice would leave out each new patient's last visit.
        options["index_time"] = None
    return {"reader": reader.name, "is_folder": source.is_dir(), "options": options}


def as_remembered(
    remembered: Mapping[str, Any] | None, source: Path, reading: dict[str, Any]
) -> dict[str, Any]:
    """Add the options of training to the user's own, unless this source has another reader."""
    if not remembered:
        return reading
    name = remembered["reader"]
    if "format" in reading:
        reader = parse_spec(reading["format"])
    elif source.is_dir() == remembered["is_folder"]:
        reader = parse_spec(name)
    else:
        return reading
    if reader.name != name:
        return reading
    given = {*reading, *reader.params}
    options = {key: own for key, own in remembered["options"].items() if key not in given}
    if "patients" not in reading:
        options.pop("dictionary", None)  # It describes their table.
    told = [argument(key) for key in options if key != "index_time"]
    if told:
        fact = f"These histories are read as in training, with its {', '.join(told)}."
        tell(Note("as in training", fact, "If they are written otherwise, say how."))
    return {"format": name} | options | reading


def _is_plain(value: Any) -> bool:
    """Tell whether a model's file can hold an option. A path holds for one dataset."""
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, str | Real | DataDictionary)
