"""The ``release`` subcommand."""

from argparse import Namespace

from ..steward._release import PRIVATE, PUBLIC, release


def run(args: Namespace) -> int:
    """Make the release, and say what may be handed over."""
    if args.out is None and not args.dry_run:
        raise ValueError("Name a new folder with --out, or only check with --dry-run.")
    made = release(
        args.file, args.config, args.out or "", dry_run=args.dry_run, new_ledger=args.new_ledger
    )
    if args.dry_run:
        print(f"{made.report}\n{made}\n\nThis was a dry run: nothing was written or spent.")
    else:
        print(f"{made}\n\nRead {args.out / PRIVATE / 'report.txt'}, and keep it to yourself.")
        print(f"Hand over only {args.out / PUBLIC}, which holds table.csv and record.json.")
    return 0
