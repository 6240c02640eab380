"""A release's configuration, read and checked before the data is touched."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from .._text import decode, plain
from .._validation import check_number, check_option, listing, suggestion
from ..datasets._cells import FilePath

ROLES = ("identifier", "drop", "protected", "sensitive", "unprotected")
RELEASED = ROLES[2:]
_SECTIONS = {
    "roles": ROLES,
    "method": None,
    "outcome": ("time", "event", "event_values"),
    "reading": ("categorical", "na_values", "decimal", "sheet", "encoding"),
}
_KEYS = ("cohort", "ledger", "budget", "max_suppressed", *_SECTIONS)
_REFUSED = {
    "random_state": "seeded noise can be subtracted again by anyone who guesses the seed",
    "noise": "a release is always noised",
    **dict.fromkeys(["columns", "quasi_identifiers", "sensitive"], "[roles] names the columns"),
}


@dataclass(frozen=True, kw_only=True)
class Config:
    """What to release, and how."""

    cohort: str
    ledger: Path
    budget: float | None
    max_suppressed: float
    roles: dict[str, str]
    method: str
    params: dict[str, Any]
    outcome: dict[str, Any]
    reading: dict[str, Any]

    def columns(self, *roles: str) -> list[str]:
        """Return the columns that have one of the roles."""
        return [name for name, role in self.roles.items() if role in roles]


def read_config(source: FilePath | Mapping[str, Any]) -> Config:
    """Read a TOML file, whose paths are relative to itself, or a dict of the same shape."""
    if isinstance(source, Mapping):
        given, folder = dict(source), Path()
    else:
        path = Path(source)
        try:
            given, folder = tomllib.loads(decode(path.read_bytes(), path.name)[0]), path.parent
        except ValueError as error:
            reason = error if isinstance(error, tomllib.TOMLDecodeError) else "it holds no text"
            raise ValueError(f"{path.name} is not a TOML file: {reason}.") from None
    _require_keys(given, _KEYS, "The configuration")
    sections = {name: _section(given, name) for name in _SECTIONS}
    for key, meaning in (("cohort", "names these patients"), ("ledger", "is the ledger's file")):
        if not isinstance(given.get(key), str | Path) or not str(given[key]).strip():
            raise ValueError(
                f'The configuration must start with {key} = "...", which {meaning}. Keep it the '
                "same in every release."
            )
    if "budget" in given:
        check_number("budget", given["budget"])
    check_number("max_suppressed", given.get("max_suppressed", 0), zero=True, below=1)
    roles, params = _roles(sections["roles"]), sections["method"]
    if not isinstance(method := params.pop("name", None), str):
        raise ValueError('[method] needs a name, such as name = "k-anonymity" or "laplace".')
    return Config(
        cohort=str(given["cohort"]).strip(),
        ledger=folder / Path(given["ledger"]).expanduser(),
        budget=given.get("budget"),
        max_suppressed=given.get("max_suppressed", 0),
        roles=roles,
        method=method,
        params=_params(params, roles, folder),
        outcome=_outcome(sections["outcome"], roles),
        reading=_reading(sections["reading"], roles),
    )


def _require_keys(given: Mapping[str, Any], known: tuple[str, ...], where: str) -> None:
    for key in given:
        if key not in known:
            raise ValueError(f"{where} has the unknown key {key!r}. {suggestion(key, known)}")


def _section(given: Mapping[str, Any], name: str) -> dict[str, Any]:
    if not isinstance(section := given.get(name, {}), Mapping):
        raise ValueError(f"{name} must be a section, written [{name}].")
    # In TOML a key belongs to the last heading above it.
    if misplaced := [key for key in section if key in _KEYS[:4]]:
        raise ValueError(f"Move {listing(misplaced)} from [{name}] to the top, above any heading.")
    if known := _SECTIONS[name]:
        _require_keys(section, known, f"[{name}]")
    return dict(section)


def _list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _roles(section: Mapping[str, Any]) -> dict[str, str]:
    roles: dict[str, str] = {}
    for role, names in section.items():
        for name in map(str, _list(names)):
            if roles.setdefault(name, role) != role:
                raise ValueError(f"Column {name!r} has two roles, {roles[name]} and {role}.")
    if roles.get("", "drop") != "drop":
        raise ValueError('A column without a name, "", can only be dropped.')
    if "protected" not in roles.values():
        raise ValueError('[roles] must list at least one column as protected = ["..."].')
    return roles


def _column(name: Any, roles: Mapping[str, str], where: str) -> str:
    """Return a column's name as [roles] spells it."""
    matches = [c for c in roles if c == name] or [c for c in roles if plain(c) == plain(name)]
    if not matches:
        raise ValueError(f"{where} names {name!r}, which has no role. {suggestion(name, roles)}")
    return matches[0]


def _params(params: dict[str, Any], roles: Mapping[str, str], folder: Path) -> dict[str, Any]:
    for name, reason in _REFUSED.items():
        if params.get(name) is not None:
            raise ValueError(f"A release refuses {name} in [method]: {reason}.")
    if not isinstance(params.get("domains", {}), Mapping):
        raise ValueError(
            "A release refuses domains taken from the data, which reveal its extremes and rare "
            "categories. List them under [method.domains], from public knowledge."
        )
    for key in ("domains", "hierarchies", "weights", "l_diversity", "t_closeness"):
        if isinstance(by_column := params.get(key), Mapping):
            params[key] = {_column(name, roles, key): value for name, value in by_column.items()}
    if "nullable" in params:
        params["nullable"] = [_column(n, roles, "nullable") for n in _list(params["nullable"])]
    for key in ("domains", "nullable"):
        if others := [name for name in params.get(key, ()) if roles[name] != "protected"]:
            raise ValueError(f"{key} names {listing(others)}, whose role is not protected.")
    if "domains" in params:
        params["domains"] = {name: _domain(name, d) for name, d in params["domains"].items()}
    if isinstance(trees := params.get("hierarchies"), Mapping):
        params["hierarchies"] = {
            name: folder / tree if isinstance(tree, str | Path) else tree
            for name, tree in trees.items()
        }
    return params


def _domain(name: str, given: Any) -> Any:
    if isinstance(given, Mapping) and set(given) == {"low", "high"}:
        return given["low"], given["high"]
    is_pair = isinstance(given, list) and len(given) == 2
    is_numbers = is_pair and all(isinstance(v, Real) and not isinstance(v, bool) for v in given)
    if is_numbers or not isinstance(given, list | tuple):
        raise ValueError(
            f"The domain of {name!r}, {given!r}, is unclear. Write bounds as "
            '{low = 18, high = 95}, and categories as ["0", "1"].'
        )
    return given


def _outcome(section: dict[str, Any], roles: Mapping[str, str]) -> dict[str, Any]:
    if not section:
        return {}
    if not {"time", "event"} <= set(section):
        raise ValueError("[outcome] needs both time and event.")
    names = {key: _column(section[key], roles, "[outcome]") for key in ("time", "event")}
    if names["time"] == names["event"]:
        raise ValueError("[outcome] needs two columns for time and event.")
    values = section.get("event_values")
    return names | {"event_values": None if values is None else _list(values)}


def _reading(section: dict[str, Any], roles: Mapping[str, str]) -> dict[str, Any]:
    if "decimal" in section:
        check_option("decimal", section["decimal"], (".", ","))
    return {
        **{key: str(section[key]) if key in section else None for key in ("sheet", "encoding")},
        "categorical": [
            _column(n, roles, "categorical") for n in _list(section.get("categorical", []))
        ],
        "na_values": _list(section.get("na_values", [])),
        "decimal": section.get("decimal"),
    }
