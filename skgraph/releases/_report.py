"""The steward's report: what protection changed. It derives from raw rows."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import pandas as pd

from ..containers import category_counts, factorize, is_numeric, label, shares_of
from ..privacy import measure
from ..utils import Note, listing, tell
from ._compare import comparison
from ._config import Config
from ._handover import coarsened, outcome_of
from ._protect import Protected
from ._source import Source

HEADING = "FOR THE STEWARD ONLY. This report derives from raw rows. Do not publish it."
_MOST_GROUPS = 5
_FAR = 0.05


def steward_report(
    source: Source, protected: Protected, config: Config, notes: list[str], exposure: str
) -> str:
    """Return the report's text. `exposure` is what `unprotected_exposure` said."""
    raw, names = source.table, config.columns("protected")
    if protected.kind == "synthetic":
        names = [name for name in names if name not in config.ends]
        rows = f"Patients: {len(raw)} read, and {len(protected.cells)} made-up rows released."
    else:
        gone = raw.index.difference(protected.cells.index).tolist()
        rows = (
            f"Patients: {len(raw)} read, {len(gone)} suppressed, {len(raw) - len(gone)} released."
        )
        rows += f" Suppressed lines: {', '.join(map(str, gone))}." * bool(gone)
    sections = {
        "Rows": [
            f"Cohort {config.cohort!r}, from the input with SHA-256 {source.sha256}.",
            rows,
            *notes,
        ],
        "Exposure": [
            f"Before protection, {measure(raw, names).n_unique} rows were unique on the "
            "protected columns.",
            *filter(None, [exposure]),
        ],
        "Marginals, as read_release gives them": [
            _text(
                pd.DataFrame(
                    {name: _marginal(raw[name], protected.values[name]) for name in names}
                ).T
            )
        ],
        **_conclusions(source, protected, config),
    }
    parts = ["\n".join([title, "-" * len(title), *lines]) for title, lines in sections.items()]
    return "\n\n".join([HEADING, *parts]) + "\n"


def _text(table: pd.DataFrame) -> str:
    return table.to_string(float_format="%.3f", na_rep="-")


def unprotected_exposure(protected: Protected, config: Config) -> str:
    """Say how many rows stand alone to someone who also knows the columns released as they are."""
    if not (known := config.columns("sensitive", "unprotected")):
        return ""
    # Noise makes every row unique, and identifies none.
    classes = config.columns("protected") if protected.guarantee.k else []
    rounded = ", but for the limits on times" * bool(
        config.outcome.keys() & {"time_step", "max_time"}
    )
    found = measure(protected.cells, [*classes, *known])
    return (
        f"Released as they are{rounded}: {listing(known, len(known))}. "
        f"Someone who {'also ' * bool(classes)}"
        f"knows those can single out {found.n_unique} of the {found.n_rows} rows."
    )


def _marginal(before: pd.Series, after: pd.Series) -> dict[str, Any]:
    if is_numeric(before):
        after = after.astype(float)
        shift = (after.mean() - before.mean()) / (before.std() or np.nan)
        texts = [
            f"mean {x.mean():.4g}, sd {x.std():.3g}, {x.isna().mean():.0%} missing"
            for x in (before, after)
        ]
        return {"before": texts[0], "after": texts[1], "change": f"mean moved by {shift:+.2f} sd"}
    old, new = (
        {label(key): n / len(x) for key, n in category_counts(x).items()} for x in (before, after)
    )
    gaps = pd.Series(new).sub(pd.Series(old), fill_value=0).abs()
    most = gaps.idxmax()
    return {
        "before": f"{most} {old.get(most, 0):.1%}",
        "after": f"{most} {new.get(most, 0):.1%}",
        "change": f"{gaps.sum() / 2:.1%} of the mass moved",
    }


def _shares(column: pd.Series, *choices: Any) -> list[np.ndarray]:
    """Return the weight that each cell puts on each choice of categories."""
    codes, values = factorize(column)
    cells = [shares_of(value) for value in values]
    return [
        np.array([sum(cell.get(key, 0) for key in own) for cell in cells])[codes] for own in choices
    ]


def _groups(before: pd.Series, after: pd.Series) -> Iterator[tuple[str, Any, Any]]:
    """Yield groups of patients, each with its weights on the raw and on the released rows."""
    if is_numeric(before):
        middle, after = before.median(), after.astype(float)
        # Half or more may have the greatest value, as with a flag.
        middle = middle if middle < before.max() else before[before < middle].max()
        if pd.isna(middle):
            return
        yield f"{before.name} <= {middle:g}", before <= middle, after <= middle
        yield f"{before.name} > {middle:g}", before > middle, after > middle
        return
    values = before.value_counts().index[:_MOST_GROUPS]
    for value, shares in zip(values, _shares(after, *([value] for value in values)), strict=True):
        yield f"{before.name} = {value}", before == value, shares


def _released_outcome(source: Source, protected: Protected, config: Config) -> pd.DataFrame:
    """Return each released row's time and its chances of each status, as a reader has them."""
    raw: pd.DataFrame = source.outcome
    time, event = config.outcome["time"], config.outcome["event"]
    found, guesses = _with_chances(protected.outcome), protected.values
    if protected.kind == "synthetic":
        return found
    if config.roles[time] == "protected":
        found["time"] = pd.to_numeric(guesses[time].astype(object), errors="coerce").clip(lower=0)
    if config.roles[event] == "protected" and is_numeric(guesses[event]):
        found["event"] = guesses[event].clip(0, 1)
    elif config.roles[event] == "protected":
        for status, name in ((1, "event"), (2, "competing")):
            own = (
                {str(status)}
                if protected.has_own_outcome
                else {*source.table[event][raw["status"] == status]}
            )
            found[name] = _shares(guesses[event], own)[0]
    return found


def _with_chances(outcome: Any) -> pd.DataFrame:
    status = outcome["status"]
    return outcome.assign(event=(status == 1) * 1.0, competing=(status == 2) * 1.0)


def _curve(outcome: pd.DataFrame, weight: Any, times: np.ndarray) -> np.ndarray:
    # Each row has each status with its chance.
    chances = outcome[["event", "competing"]].to_numpy(float).T
    weights = (np.vstack([1 - chances.sum(axis=0), chances]) * np.asarray(weight, float)).ravel()
    rows = pd.concat([outcome.assign(status=status) for status in range(3)])
    if not (kept := (weights > 1e-12) & rows["time"].notna().to_numpy()).any():
        return np.full(len(times), np.nan)
    return outcome_of(rows[kept], True).risk_table(weights[kept]).spared().at(times)


def _conclusions(source: Source, protected: Protected, config: Config) -> dict[str, list[str]]:
    """Return the sections on what a researcher would conclude from each table."""
    if source.outcome is None or source.outcome["time"].isna().all():
        return {"Survival curves": ["None, since [outcome] names no usable time and event."]}
    if dropped := [name for name in config.ends if name not in source.table]:
        return {"Survival curves": [f"None, since {listing(dropped)} is not released."]}
    released = _released_outcome(source, protected, config)
    # A synthesizer's own end of follow-up is no fault of its rows.
    end = config.outcome.get("max_time") or getattr(protected.privatizer, "max_time", None)
    tables = []
    for table, outcome in (
        (source.table, _with_chances(source.outcome)),
        (protected.values, released),
    ):
        outcome = outcome.astype(float).dropna()
        luck = np.random.default_rng(0).random(len(outcome)) - outcome["event"]
        status = np.select([luck < 0, luck < outcome["competing"]], [1, 2])
        y = coarsened(outcome_of(outcome.assign(status=status), config.has_competing), None, end)
        tables.append((table.loc[outcome.index].drop(columns=config.ends), y))
    curves = _survival(source, protected, config, released, end)
    return {"Survival curves": [curves], **comparison(*tables)}


def _survival(
    source: Source, protected: Protected, config: Config, released: pd.DataFrame, end: float | None
) -> str:
    follow_up = cast(pd.DataFrame, source.outcome)["time"].clip(upper=end)
    times = np.r_[follow_up.median(), np.linspace(0, follow_up.quantile(0.9), 200)]
    if step := config.outcome.get("time_step"):
        times = (times // step * step).round(9)
    groups = [("everyone", np.ones(len(source.table)), np.ones(len(released)))]
    for name in config.columns("protected"):
        if name not in config.ends:
            groups += _groups(source.table[name], protected.values[name])
    rows, real = {}, _with_chances(source.outcome)
    for name, *weights in groups:
        old, new = _curve(real, weights[0], times), _curve(released, weights[1], times)
        rows[name] = int(weights[0].sum()), old[0], new[0], np.abs(new - old).max()
    table = pd.DataFrame.from_dict(
        rows, "index", columns=["patients", "before", "after", "largest gap"]
    )
    what = "One less the cumulative incidence" if config.has_competing else "Kaplan-Meier survival"
    is_large = table["patients"] >= len(source.table) / 10
    if far := list(table.index[is_large & (table["largest gap"] > _FAR)]):
        fact = f"The survival curve is over {_FAR} from the real one for {listing(far, 5)}."
        tell(Note("curves differ", fact, "See the steward's report."))
    return (
        f"{what} at {times[0]:g}, and the largest gap between "
        f"the curves up to {times[-1]:g}.\n{_text(table)}"
    )
