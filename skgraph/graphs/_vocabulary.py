"""The names under which events and patients become node codes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..containers import DIAGNOSES, Ontology, placed
from ._spelling import common_spelling, unit_in

OTHER = "(other)"
PATIENT = "patient: "
GROUP = "ontology "
NO_KIND = ""

_SEXES = {"f": "female", "woman": "female", "m": "male", "man": "male"}
# A code that names its system, as in "ICD10:E78.5" or "DIAGNOSIS//ICD//10//E785".
_LABELLED = re.compile(r"(.*ICD\W*(9|10)(?:\W*(CM|PCS|PROC))?\W+)([A-Z0-9.]+)", re.IGNORECASE)
# Bare, an ICD-9 external cause differs from ICD-10's chapter E only by where its dot is.
_BARE = re.compile(r"(E\d{3})\.\d|([A-Z]\d[0-9A-Z])\.?[0-9A-Z]{0,4}|(\d{3})\.?\d{0,2}", re.I)


def icd_category(kind: str, code: str) -> str:
    """Return the category of an ICD code, and any other code as it is."""
    if labelled := _LABELLED.fullmatch(code):
        label, version, variant, digits = labelled.groups()
        length = 3
        if version == "9" and (variant or kind).casefold().startswith(("proc", "pcs")):
            length = 2
        elif version == "9" and digits[0] in "Ee":
            length = 4
        return label + digits.replace(".", "")[:length]
    if kind.startswith(DIAGNOSES) or not kind:
        bare = _BARE.fullmatch(code)
        return next(filter(None, bare.groups())) if bare else code
    return code


def event_names(events: pd.DataFrame, roll_up: bool) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each event's row in a table of distinct names.

    A name's ``key`` is the same in every format, as are its ``kind`` and ``code``. ``rare`` is the
    name that it takes when few patients have it.
    """
    codes = events["code"].cat
    kinds = events["kind"].cat if "kind" in events else None
    kind_names = ["", *(() if kinds is None else kinds.categories)]
    pair = codes.codes.to_numpy(np.int64) * len(kind_names)
    if kinds is not None:
        pair += kinds.codes.to_numpy(np.int64) + 1
    position, pairs = pd.factorize(pair)
    code_names, rows = list(codes.categories), []
    for code_number, kind_number in zip(*np.divmod(pairs, len(kind_names)), strict=True):
        kind, code = kind_names[kind_number].strip().casefold(), code_names[code_number].strip()
        short = icd_category(kind, code) if roll_up else code
        prefix = f"{kind}: " if kind else ""
        common, rare = common_spelling(kind, short), common_spelling(kind, OTHER)
        keys = (": ".join(filter(None, pair)) for pair in (common, rare))
        rows.append((prefix + short, prefix + OTHER, short != code, *keys, *common, unit_in(code)))
    columns = ["name", "rare", "rolled", "key", "rare_key", "kind", "code", "unit"]
    table = pd.DataFrame(rows, columns=columns, dtype=object)
    # Sorted, since pandas would take the least text of each group in a Python loop.
    table["rolled"] = table["rolled"].astype(bool).groupby(table["name"]).transform("any")
    names = table.sort_values(["name", "rare"]).drop_duplicates("name", ignore_index=True)
    return pd.Index(names["name"]).get_indexer(table["name"]).astype(np.int32)[position], names


def learnt_names(vocabulary: Sequence[str]) -> list[str]:
    """Return the names that stand for one code of an event."""
    return [
        name
        for name in vocabulary
        if not name.startswith((PATIENT, GROUP)) and not name.endswith(OTHER)
    ]


def groups_of(names: pd.DataFrame, ontologies: Sequence[Ontology]) -> list[list[str]]:
    """Return, for each name, the groups of an ontology that hold it, from its own code upward."""
    pairs = zip(names["kind"], names["code"], strict=True)
    found = (placed(ontologies, kind, code) for kind, code in pairs)
    return [_lineage(ontologies.index(own[0]), own[1], ontologies) if own else [] for own in found]


def above_group(group: str, ontologies: Sequence[Ontology]) -> list[str]:
    """Return the groups that hold a group."""
    number, _, code = group.removeprefix(GROUP).partition(": ")
    return _lineage(int(number) - 1, code, ontologies)[1:]


def _lineage(place: int, code: str, ontologies: Sequence[Ontology]) -> list[str]:
    # Two ontologies may use one code for different things, so a group bears its ontology's number.
    return [f"{GROUP}{place + 1}: {name}" for name in (code, *ontologies[place].ancestors(code))]


def as_snomed(codes: pd.Series, vocabulary: list[str]) -> pd.Series:
    """Respell the codes that a vocabulary knows only under SNOMED's name."""
    known = {name.rpartition(": ")[2] for name in vocabulary}

    def respelt(code: str) -> str:
        old = f"SNOMED:{code.rpartition(':')[2]}"
        return old if ":" in code and code not in known and old in known else code

    return codes.map(respelt).astype("category")


def patient_name(sex: Any) -> str:
    """Return the name of a patient's demographic node."""
    text = "" if pd.isna(sex) else str(sex).strip().casefold().removesuffix(".0")
    return PATIENT + (_SEXES.get(text, text) or OTHER)
