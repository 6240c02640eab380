"""One spelling for a code, whichever format it came in."""

import re

from ..files import plain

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
_ITEM, _PRESCRIPTION = re.compile(r"LAB//(\d+)//(.*)"), "MEDICATION//START//"


def common_spelling(kind: str, code: str) -> tuple[str, str]:
    """Return a kind in lower case, and a code, as every format's spelling of them gives them."""
    # In MEDS, the kind is only how the code begins.
    if kind.startswith(("icd", *_SYSTEMS)):
        kind = ""
    kind = _KINDS.get(kind, kind)
    if icd := _ICD.fullmatch(code):
        version, variant, digits = icd.groups()
        is_procedure = (variant or "").upper() in ("PCS", "PROC")
        kind = kind or ("procedure" if is_procedure else "diagnosis")
        return kind, f"ICD{version}:{digits.replace('.', '').upper()}"
    if named := _NAMED.fullmatch(code):
        return kind * (kind not in _PLAIN_KINDS), f"{_SYSTEMS[named[1].casefold()]}:{named[2]}"
    if item := _ITEM.fullmatch(code):
        return kind, item[1]
    if code.startswith(_PRESCRIPTION):
        return kind, plain(code.removeprefix(_PRESCRIPTION))
    return kind, code


def unit_in(code: str) -> str:
    """Return the unit that is written into a code, if any."""
    item = _ITEM.fullmatch(code)
    return item[2] if item and item[2] != "UNK" else ""
