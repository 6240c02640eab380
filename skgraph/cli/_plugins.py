"""The ``plugins`` subcommand."""

import warnings
from argparse import Namespace

from .._discovery import SWITCH, is_autoload_off
from ..registry import PluginWarning, _clash, components


def run(args: Namespace) -> int:
    """Print each component with its kind and distribution."""
    table = components()
    rows = [table.columns.tolist(), *table.to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    for name, owners in table.groupby("name", sort=False)["distribution"].agg(list).items():
        if len(owners) > 1:
            warnings.warn(_clash(name, owners), PluginWarning, stacklevel=1)
    if is_autoload_off():
        warnings.warn(f"Plugins are turned off by {SWITCH}.", stacklevel=1)
    return 0
