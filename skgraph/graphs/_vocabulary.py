"""The names under which events and patients become node codes."""

import re
from typing import Any

import numpy as np
import pandas as pd

OTHER = "(other)"
PATIENT = "patient: "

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
    if kind.startswith(("diag", "condition", "dx", "icd", "problem")) or not kind:
        bare = _BARE.fullmatch(code)
        return next(filter(None, bare.groups())) if bare else code
    return code


def event_names(events: pd.DataFrame, roll_up: bool) -> tuple[np.ndarray, pd.DataFrame]:
    """Return each event's row in a table of distinct names, each with its name when rare."""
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
        rows.append((prefix + short, prefix + OTHER, short != code))
    table = pd.DataFrame(rows, columns=["name", "rare", "rolled"], dtype=object)
    # Sorted, since pandas would take the least text of each group in a Python loop.
    table["rolled"] = table["rolled"].astype(bool).groupby(table["name"]).transform("any")
    names = table.sort_values(["name", "rare"]).drop_duplicates("name", ignore_index=True)
    return pd.Index(names["name"]).get_indexer(table["name"]).astype(np.int32)[position], names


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
