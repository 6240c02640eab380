"""Components and readers that a user names, as in ``"meds:kinds=[DRUG]"``."""

import inspect
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sklearn.base import clone

from ..registry import Spec, factory_of, make, parse_spec
from ..utils import argument


def component(given: Any, kind: str) -> Any:
    """Return an unfitted estimator, from its name or from another."""
    return make(parse_spec(given), kind) if isinstance(given, str) else clone(given)


def read_with(reader: Spec, path: Path, options: Mapping[str, Any]) -> Any:
    """Call a reader with its own parameters, and with `options`."""
    parameters, chosen = _parameters(reader), argument("format")
    is_open = any(item.kind is item.VAR_KEYWORD for item in parameters.values())
    for name in options:
        if name not in parameters and not is_open:
            raise ValueError(f"{argument(name)} does not apply to {chosen} {reader.name}.")
        if name in reader.params:
            raise ValueError(f"{argument(name)} and {chosen} both set {name}. Give it once.")
    try:
        return make(Spec(reader.name, {**reader.params, **options}), "reader", path)
    except KeyError as error:
        raise ValueError(f"The reader {reader.name} did not find {error} in {path}.") from error


def leaves_open(reader: Spec, parameter: str) -> bool:
    """Tell whether a reader has a parameter that its name does not set."""
    return parameter in _parameters(reader).keys() - reader.params.keys()


def require_file(options: Iterable[str]) -> None:
    """Refuse options of reading where there is nothing to read."""
    for name in options:
        raise ValueError(f"{argument(name)} describes a file, but none was given.")


def _parameters(reader: Spec) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(factory_of(reader.name, "reader")).parameters
