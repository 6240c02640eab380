"""The ``audit`` subcommand."""

from json import dumps
from pathlib import Path
from typing import Any

from ..releases import audit_file, why_no_audit
from ..utils import check_count


def run(file: Path, require_k: int, json: bool, **options: Any) -> int:
    """Print a table's audit. The status is 1 unless a required k is shown to hold."""
    check_count("--require-k", require_k)
    reason = why_no_audit(file, options["quasi_identifiers"])
    if reason:
        print(dumps({"applies": False, "reason": reason}, indent=2) if json else reason)
        return int(require_k > 1)
    found, k = audit_file(file, **options)
    print(dumps(found.as_dict(), indent=2) if json else found)
    return int(k < require_k)
