"""The ``audit`` subcommand."""

from json import dumps
from pathlib import Path
from typing import Any

from ..releases import audit_file
from ..utils import check_count


def run(file: Path, require_k: int, json: bool, **options: Any) -> int:
    """Print a table's audit. The status is 1 if k falls short."""
    check_count("--require-k", require_k)
    found, k = audit_file(file, **options)
    print(dumps(found.as_dict(), indent=2) if json else found)
    return int(k < require_k)
