"""The names under which events and patients become node codes, the same in every format."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...containers import DIAGNOSES, Ontology, placed
from ...files import plain

OTHER = "(other)"
PATIENT = "patient: "
GROUP = "ontology "
NO_KIND = ""

_SEXES = {"f": "female", "woman": "female", "m": "male", "man": "male"}
# A code that names its system, as in "ICD10:E78.5" or "DIAGNOSIS//ICD//10//E785".
_LABELLED = re.compile(r"(.*ICD\W*(9|10)(?:\W*(CM|PCS|PROC))?\W+)([A-Z0-9.]+)", re.IGNORECASE)
# Bare, an ICD-9 external cause differs from ICD-10's chapter E only by where its dot is.
_BARE = re.compile(r"(E\d{3})\.\d|([A-Z]\d[0-9A-Z])\.?[0-9A-Z]{0,4}|(\d{3})\.?\d{0,2}", re.I)
# Other standards' names for the kinds of event.
_KINDS = {
    "condition": "diagnosis",
    "medication": "drug",
    "measurement": "lab",
    "observation": "lab",
}
# Kinds that add nothing to what a code of a named system says. A family history does.
_PLAIN_KINDS = ("", "diagnosis", "drug", "lab", "procedure")
_ICD = re.compile(r"(?:\w+//)?ICD\W*(9|10)\W*?(CM|PCS|PROC)?[:/]+([A-Z0-9.]+)", re.IGNORECASE)
_SYSTEMS = {name.casefold(): name for name in ("SNOMED", "RxNorm", "LOINC", "ATC", "NDC", "CPT4")}
_NAMED = re.compile(rf"(?:\w+//)?({'|'.join(_SYSTEMS)})[:/]+([^/]+)", re.IGNORECASE)
# How MIMIC-IV's tables are written in MEDS.
_ITEM = re.compile(r"LAB//(\d+)//(.*)")
_PRESCRIPTION = "MEDICATION//START//"
# One patient's code "lab: x" of no kind must not stand for the others' "x" of the kind "lab".
_DISTINCT = ["name", "rare"]


def common_spelling(kind: str, code: str) -> tuple[str, str]:
    """Return a kind in lower case, and a code, as every format's spelling of them gives them."""
    # In MEDS, the kind is only how the code begins.
    if kind.startswith(("icd", *_SYSTEMS)):
        kind = NO_KIND
    kind = _KINDS.get(kind, kind)
    icd = _ICD.fullmatch(code)
    if icd:
        version, variant, digits = icd.groups(default="")
        if kind == NO_KIND:
            kind = "procedure" if variant.upper() in ("PCS", "PROC") else "diagnosis"
        return kind, f"ICD{version}:{digits.replace('.', '').upper()}"
    named = _NAMED.fullmatch(code)
    if named:
        if kind in _PLAIN_KINDS:
            kind = NO_KIND
        return kind, f"{_SYSTEMS[named[1].casefold()]}:{named[2]}"
    item = _ITEM.fullmatch(code)
    if item:
        return kind, item[1]
    if code.startswith(_PRESCRIPTION):
        return kind, plain(code.removeprefix(_PRESCRIPTION))
    return kind, code


def icd_category(kind: str, code: str) -> str:
    """Return the category of an ICD code, and any other code as it is."""
    labelled = _LABELLED.fullmatch(code)
    if labelled:
        label, version, variant, digits = labelled.groups()
        length = 3
        if version == "9" and (variant or kind).casefold().startswith(("proc", "pcs")):
            length = 2
        elif version == "9" and digits[0] in "Ee":
            length = 4
        return label + digits.replace(".", "")[:length]
    bare = _BARE.fullmatch(code)
    if bare and (kind == NO_KIND or kind.startswith(DIAGNOSES)):
        return "".join(bare.groups(default=""))
    return code


class _Name(NamedTuple):
    """A row of the table that `event_names` gives."""

    name: str
    rare: str  # the name that it takes when few patients have it
    rolled: bool
    written_kind: str
    # These are the same in every format.
    key: str
    rare_key: str
    kind: str
    code: str
    unit: str  # any that is written into the code


def event_names(events: pd.DataFrame, roll_up: bool) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each event's row in a table of distinct names, and that table."""
    code_names = list(events["code"].cat.categories)
    kind_names = [NO_KIND]
    kind: Any = 0
    if "kind" in events:
        kind_names.extend(events["kind"].cat.categories)
        kind = events["kind"].cat.codes.to_numpy(np.int64) + 1
    code = events["code"].cat.codes.to_numpy(np.int64)
    position, pairs = pd.factorize(code * len(kind_names) + kind)
    rows = [
        _name(kind_names[j].strip().casefold(), code_names[i].strip(), roll_up)
        for i, j in zip(*np.divmod(pairs, len(kind_names)), strict=True)
    ]
    table = pd.DataFrame(rows, columns=list(_Name._fields), dtype=object)
    table["rolled"] = table["rolled"].astype(bool).groupby(table["name"]).transform("any")
    # Sorted, since pandas would take the least text of each group in a Python loop.
    names = table.sort_values(_DISTINCT).drop_duplicates(_DISTINCT, ignore_index=True)
    return table.groupby(_DISTINCT).ngroup().to_numpy(np.int32)[position], names


def _name(kind: str, code: str, roll_up: bool) -> _Name:
    short = icd_category(kind, code) if roll_up else code
    prefix = f"{kind}: " if kind else ""
    common_kind, common_code = common_spelling(kind, short)
    item = _ITEM.fullmatch(code)
    return _Name(
        name=prefix + short,
        rare=prefix + OTHER,
        rolled=short != code,
        written_kind=kind,
        key=_key(common_kind, common_code),
        rare_key=_key(*common_spelling(kind, OTHER)),
        kind=common_kind,
        code=common_code,
        unit=item[2] if item and item[2] != "UNK" else "",
    )


def _key(kind: str, code: str) -> str:
    return ": ".join(part for part in (kind, code) if part)


def learnt_names(vocabulary: Sequence[str]) -> list[str]:
    """Return the names that stand for one code of an event."""
    return [
        name
        for name in vocabulary
        if not name.startswith((PATIENT, GROUP)) and not name.endswith(OTHER)
    ]


def groups_of(names: pd.DataFrame, ontologies: Sequence[Ontology]) -> list[list[str]]:
    """Return, for each name, the groups of an ontology that hold it, from its own code upward."""
    lineages = []
    for kind, code in zip(names["kind"], names["code"], strict=True):
        found = placed(ontologies, kind, code)
        lineages.append(_lineage(ontologies.index(found[0]), found[1], ontologies) if found else [])
    return lineages


def above_group(group: str, ontologies: Sequence[Ontology]) -> list[str]:
    """Return the groups that hold a group."""
    number, _, code = group.removeprefix(GROUP).partition(": ")
    return _lineage(int(number) - 1, code, ontologies)[1:]


def _lineage(place: int, code: str, ontologies: Sequence[Ontology]) -> list[str]:
    # Two ontologies may use one code for different things, so a group bears its ontology's number.
    return [f"{GROUP}{place + 1}: {name}" for name in (code, *ontologies[place].ancestors(code))]


def patient_name(sex: Any) -> str:
    """Return the name of a patient's demographic node."""
    text = "" if pd.isna(sex) else str(sex).strip().casefold().removesuffix(".0")
    return PATIENT + (_SEXES.get(text, text) or OTHER)
