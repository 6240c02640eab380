"""Reading through the registered reader that ``--format`` names."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._notation import Spec
from ..registry import _factory, _made


def read_with(reader: Spec, path: Path, flags: dict[str, tuple[str, Any]]) -> Any:
    """Call a reader with its parameters, and those that `flags` maps each given flag to."""
    parameters = _parameters(reader)
    is_open = any(item.kind is item.VAR_KEYWORD for item in parameters.values())
    for flag, (name, _) in flags.items():
        if name not in parameters and not is_open:
            raise ValueError(f"{flag} does not apply to --format {reader.name}.")
        if name in reader.params:
            raise ValueError(f"{flag} and --format both set {name}. Give it once.")
    try:
        return _made(Spec(reader.name, reader.params | dict(flags.values())), "reader", path)
    except KeyError as error:
        raise ValueError(f"The reader {reader.name} did not find {error} in {path}.") from error


def leaves_open(reader: Spec, parameter: str) -> bool:
    """Tell whether a reader has a parameter that ``--format`` does not set."""
    return parameter in _parameters(reader).keys() - reader.params.keys()


def _parameters(reader: Spec) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(_factory(reader.name, "reader")).parameters
