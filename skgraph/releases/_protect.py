"""From the raw table to the cells that are published."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..containers import entries_for, factorize, is_categorical, is_numeric, level_names, traits
from ..files import inert
from ..guarantees import (
    AS_GIVEN,
    REPLACE,
    Guarantee,
    Noise,
    public_domains,
    require_fitting,
    warn_if_inferred,
)
from ..privacy import MISSING, category_text, number_text, regions
from ..registry import Spec, make
from ..survival import make_outcome
from ..utils import Note, listing, tell
from ._config import Config
from ._source import Source
from ._times import with_possible_times

_NUMBER = re.compile(r"-\d+(\.\d+)?(e[+-]\d+)?")


class Protected(NamedTuple):
    """The released rows by line: as text, and as the values that an analyst would take them for."""

    cells: pd.DataFrame
    guesses: pd.DataFrame
    privatizer: Any
    guarantee: Guarantee

    def as_csv(self) -> bytes:
        """Return the table, in an order that says nothing of the file's."""
        cells = self.cells.iloc[Noise(None).permutation(len(self.cells))]
        columns = (_each_once(column, _inert_cell).tolist() for _, column in cells.items())
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        writer.writerow(map(inert, cells))
        writer.writerows(zip(*columns, strict=True))
        return text.getvalue().encode()


def _inert_cell(text: str) -> str:
    return text if _NUMBER.fullmatch(text) else inert(text)


def _each_once(column: pd.Series, text_of: Callable[[Any], str]) -> np.ndarray:
    """Return the text of each cell, working out that of each distinct one once."""
    codes, values = factorize(column)
    return np.array(list(map(text_of, values)), object)[codes]


def with_domains(config: Config) -> Config:
    """Add the dictionary's domains to the method's own, if it needs any."""
    if config.dictionary is None:
        return config
    privatizer = make(Spec(config.method, config.params), "privatizer")
    entries = entries_for(config.columns("protected"), config.dictionary)
    drafted = [name for name, entry in entries.items() if entry.is_from_data]
    if drafted and is_noise(privatizer):
        raise ValueError(
            f"The dictionary's rows for {listing(drafted)} come from the data, which would void "
            "the guarantee. Make their ranges and values public ones, then clear their source."
        )
    if not traits(privatizer).needs_domains:
        return config
    own = config.params.get("domains", {})
    if both := [
        name
        for name in own
        if isinstance(own[name], list) and name in entries and entries[name].values
    ]:
        raise ValueError(f"The dictionary has the values of {listing(both)}. Remove their domains.")
    others = [name for name in config.columns("protected") if name not in own]
    params: dict[str, Any] = {"domains": public_domains(others, config.dictionary) | own}
    if "nullable" in privatizer.get_params():
        declared = [name for name, entry in entries.items() if entry.missing]
        params["nullable"] = list(dict.fromkeys([*config.params.get("nullable", ()), *declared]))
    return config._replace(params=config.params | params)


def make_privatizer(config: Config) -> Any:
    """Return the unfitted privatizer, unless it is seeded or does not suit the configuration."""
    privatizer = make(Spec(config.method, config.params), "privatizer")
    params = privatizer.get_params()
    if any(name.endswith("random_state") and value is not None for name, value in params.items()):
        raise ValueError(f"A release refuses {config.method}, since it is seeded.")
    if unset := [name for name in level_names(privatizer) if name not in config.params]:
        raise ValueError(f"[method] must state {unset[0]}: a release takes no default for it.")
    if "k" not in params:
        if config.columns("sensitive"):
            raise ValueError(
                f"The role sensitive is for k-anonymity. Under {config.method}, list "
                f"{listing(config.columns('sensitive'))} as protected or as unprotected."
            )
        if config.max_suppressed:
            raise ValueError("max_suppressed is for k-anonymity: under noise, an absent row leaks.")
    if (declared := traits(privatizer)).target_tags.required and not config.outcome:
        raise ValueError(f"So set, {config.method} needs [outcome], with time and event.")
    if _takes_sensitive(privatizer):
        privatizer.set_params(sensitive=config.columns("sensitive"))
    usual = dict(declared.release_params or {})
    return privatizer.set_params(**{name: usual[name] for name in usual.keys() - config.params})


def _takes_sensitive(privatizer: Any) -> bool:
    return hasattr(privatizer, "assign_classes") and "sensitive" in privatizer.get_params()


def is_noise(privatizer: Any) -> bool:
    """Tell, before it is fitted, whether a privatizer may state an epsilon."""
    params = privatizer.get_params()
    return "epsilon" in params or "k" not in params


def protect(source: Source, config: Config, privatizer: Any) -> Protected:
    """Suppress what may be suppressed, and pass the rest through the privatizer."""
    # In the configuration's order, which settles ties between cuts whatever the file's is.
    names = config.columns("protected")
    _require_domains_to_fit(source.table[names], config)
    table = source.table.drop(index=_suppressed(source.table[names], config, privatizer))
    y, caveats = None, list[str]()
    if source.outcome is not None:
        # Censored at time zero, a patient without an outcome informs nothing.
        known = source.outcome.loc[table.index].fillna(0)
        y = make_outcome(known["event"], known["time"])
    if hasattr(privatizer, "assign_classes"):
        given = table[names + config.columns("sensitive") * _takes_sensitive(privatizer)]
        texts, guesses = regions(privatizer.fit(given, y), given)
    else:
        output = privatizer.fit_transform(table[names].copy(), y)
        if not (isinstance(output, pd.DataFrame) and output.index.equals(table.index)):
            raise ValueError(f"{config.method} did not return a table of the same rows.")
        if getattr(getattr(privatizer, "guarantee_", None), "epsilon", None) is not None:
            output, caveats = with_possible_times(output, config)
        guesses = {name: output[name] for name in names}
        texts = {name: _texts(output[name]) for name in names}
    guarantee = _guarantee(privatizer, names, config)
    if source.frame is None:
        caveats += [caveat for caveat in guarantee.caveats if caveat != AS_GIVEN]
    else:
        caveats += guarantee.caveats
        warn_if_inferred(source.frame, guarantee)
    guarantee = replace(guarantee, caveats=tuple(caveats))
    cells = {
        name: texts[name] if name in names else _texts(source.written[name][table.index])
        for name in table
    }
    return Protected(
        pd.DataFrame(cells, index=table.index),
        pd.DataFrame({name: guesses.get(name, table[name]) for name in table}, index=table.index),
        privatizer,
        guarantee,
    )


def _texts(column: pd.Series) -> np.ndarray:
    if is_numeric(column):
        return _each_once(
            column, lambda x: MISSING if x is None else number_text(float(f"{x:.12g}"))
        )
    return _each_once(column, category_text)


def _guarantee(privatizer: Any, names: list[str], config: Config) -> Guarantee:
    guarantee = getattr(privatizer, "guarantee_", None)
    if not isinstance(guarantee, Guarantee) or (guarantee.k is None and guarantee.epsilon is None):
        raise ValueError(f"{config.method} states neither k nor epsilon, so it cannot release.")
    if guarantee.void:
        raise ValueError(f"The guarantee would be void: {'; '.join(guarantee.void_reasons)}.")
    if bare := [name for name in names if name not in guarantee.protected]:
        raise ValueError(f"{config.method} does not protect {listing(bare)}. Change their role.")
    if guarantee.epsilon is not None and not is_noise(privatizer):
        raise ValueError(
            f"{config.method} states an epsilon, so it needs a parameter of that name."
        )
    return replace(
        guarantee,
        unprotected=tuple(config.columns("sensitive", "unprotected")),
        # A table with a row for each patient cannot hide that one was added.
        relation=None if guarantee.epsilon is None else REPLACE,
    )


def _require_domains_to_fit(table: pd.DataFrame, config: Config) -> None:
    require_fitting(table, domains := config.params.get("domains", {}))
    for name in domains:
        if table[name].isna().mean() > 0.1 and name not in config.params.get("nullable", ()):
            raise ValueError(
                f"Over 10% of column {name!r} is missing. List it in nullable"
                + ", or write NA under missing in the dictionary" * (config.dictionary is not None)
                + "."
            )


def _suppressed(table: pd.DataFrame, config: Config, privatizer: Any) -> list[int]:
    """Return the lines with a category that fewer than k hold, rarest first, within the limit."""
    if not isinstance(k := getattr(privatizer, "k", None), int):
        return []
    rare = sorted(
        (len(lines), name, str(value), list(lines))
        for name, column in table.items()
        if is_categorical(column)
        for value, lines in column.groupby(column).groups.items()
        if len(lines) < k
    )
    dropped: set[int] = set()
    for *_, lines in rare:
        if len(dropped | set(lines)) <= config.max_suppressed * len(table):
            dropped.update(lines)
    grouped = config.params.get("hierarchies") or ()
    if kept := [
        f"{v} in {name}"
        for _, name, v, lines in rare
        if set(lines) - dropped and name not in grouped
    ]:
        fact = "Some categories are held by fewer than k patients"
        advice = (
            "A set that lists such a category shows that someone in its class has it. Give a "
            "hierarchy, or raise max_suppressed."
        )
        tell(Note("rare categories", fact, advice, cells=f": {listing(kept, 5)}."))
    return sorted(dropped)
