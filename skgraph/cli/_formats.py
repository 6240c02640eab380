"""Reading through the registered reader that ``--format`` names."""

import inspect
from pathlib import Path
from typing import Any

from .._notation import Spec
from ..registry import _factory, _made


def read_with(reader: Spec, path: Path, flags: dict[str, tuple[str, Any]]) -> Any:
    """Call a reader with its parameters, and those that `flags` maps each given flag to."""
    parameters = inspect.signature(_factory(reader.name, "reader")).parameters
    is_open = any(item.kind is item.VAR_KEYWORD for item in parameters.values())
    for flag, (name, _) in flags.items():
        if name not in parameters and not is_open:
            raise ValueError(f"{flag} does not apply to --format {reader.name}.")
        if name in reader.params:
            raise ValueError(f"{flag} and --format both set {name}. Give it once.")
    return _made(Spec(reader.name, reader.params | dict(flags.values())), "reader", path)
