"""The ``release`` subcommand."""

from pathlib import Path
from typing import Any

from ..releases import PRIVATE, PUBLIC, release


def run(file: Path, config: Path, dry_run: bool, out: Any = None, **options: Any) -> int:
    """Make the release, and say what may be handed over."""
    if out is None and not dry_run:
        raise ValueError("Name a new folder with --out, or only check with --dry-run.")
    made = release(file, config, out or "", dry_run=dry_run, **options)
    if dry_run:
        print(f"{made.report}\n{made}\n\nThis was a dry run: nothing was written or spent.")
    else:
        print(f"{made}\n\nRead {out / PRIVATE / 'report.txt'}, and keep it to yourself.")
        print(f"Hand over only {out / PUBLIC}, whose README.txt tells the recipient what it is.")
    return 0
