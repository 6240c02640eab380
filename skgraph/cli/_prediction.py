"""The commands that fit a model, and use it."""

import sys
from pathlib import Path
from typing import Any

from ..prediction import fit, predict, risk_times, risks_csv, validate
from ..storage import guarantee_text, load, protectors
from ..survival import time_list

_NOT_COVERED = "That protects the training patients. It does not protect the ones in these results."


def run_fit(quiet: bool, file: Path | None = None, **options: Any) -> int:
    """Fit one model to every patient, and save it."""
    print(fit(file, verbose=int(not quiet), **options))
    return 0


def run_predict(
    model: Path, file: Path, trusted: list[str], out: Path | None = None, **options: Any
) -> int:
    """Write or print each row's risk."""
    fitted = load(model, trusted=trusted)
    risks = predict(fitted, file, out=out, **options)
    unit = getattr(fitted, "reading_", {}).get("time_unit", "")
    times = risk_times(fitted)
    when = "" if times == [None] else f" by {time_list(times)} {unit}".rstrip()
    summary = f"each row's risk of the event{when}"
    if out:
        print(f"Wrote {summary} to {out}")
    else:
        print(risks_csv(risks), end="")
        print(f"This is {summary}.", file=sys.stderr)
    print(guarantee_text(fitted), file=sys.stdout if out else sys.stderr)
    if protectors(fitted):
        print(_NOT_COVERED, file=sys.stdout if out else sys.stderr)
    return 0


def run_validate(model: Path, file: Path, trusted: list[str], **options: Any) -> int:
    """Score a saved model on another cohort, and write the report."""
    fitted = load(model, trusted=trusted)
    print(validate(fitted, file, **options))
    if protectors(fitted):
        print(_NOT_COVERED)
    print(f"\nWrote {options['out'] / 'report.html'}")
    return 0
