"""The ``ledger`` subcommand."""

import textwrap
from argparse import Namespace

from ..steward._ledger import Ledger, spent_text


def run(args: Namespace) -> int:
    """Set a budget if asked to, and print the totals and entries."""
    ledger = Ledger(args.file)
    if (args.cohort is None) != (args.budget is None) or (
        args.delta is not None and not args.cohort
    ):
        raise ValueError("To set a budget, give both --cohort and --budget.")
    if args.cohort is not None:
        ledger.set_budget(args.cohort, args.budget, args.delta)
    entries, totals = ledger.entries(), ledger.totals()
    entries = entries.drop(columns=["input_sha256", "protected", "unprotected", "outcome_bare"])
    entries["output_sha256"] = [
        text[:12] if isinstance(text, str) else None for text in entries["output_sha256"]
    ]
    figures = totals.drop(columns=["relation", "bare", "meaning"])
    for title, table in (("Totals", figures), ("Entries", entries)):
        cells = table.reset_index().astype(object)
        cells = cells.where(cells.notna(), "-").map(
            lambda x: f"{x:g}" if isinstance(x, float) else x
        )
        print(title, cells.to_string(index=False) if len(cells) else "none", "", sep="\n")
    for cohort, row in totals[totals["relation"].notna()].iterrows():
        print(textwrap.fill(f"{cohort!r} has spent {spent_text(row)}", 100))
    return 0
