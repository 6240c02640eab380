"""A study's recommendation in words."""

import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...registry import components
from ._decision import (
    CHANCE,
    COSTLY,
    ERRATIC,
    FEW,
    LUCKY,
    MAX_LOSS,
    MODEL,
    PARTIAL,
    ROWS,
    UNMEASURED,
    WEAK,
    recommend,
)
from ._effects import effects_kept
from ._figures import Figures
from ._labels import leading
from ._steps import CONFIG, Steps

NOT_COVERED = (
    "Epsilon does not cover this study or the choice made from it, which both used the raw rows."
)
# With fewer patients than this over epsilon, a copy can rank well and still mislead.
_ENOUGH = 3000
_KINDS = {
    "model": "a private model",
    "synthetic": "a synthetic cohort",
    "noise": "local noise",
    "classes": "k-anonymity",
}
_BARE = {
    "model": "It hides whether any one patient took part, outcome included. It does not hide what "
    "is true of whole groups.",
    "noise": "It leaves unprotected who is in the table, and each patient's exact time and status.",
    "classes": "It leaves unprotected each patient's exact time and status, and whatever a class "
    "has in common. It has no bound against someone with other records.",
}
_BARE["synthetic"] = _BARE["model"]
_OVERFIT = (
    " A protected model clearly beats every model without privacy. Those must overfit, so the true "
    "cost is higher: study again with tuning, or with other models."
)
_FAULTS = {
    UNMEASURED: "This result was stored without what a recommendation needs. Run the study again.",
    CHANCE: "No model is clearly better than chance even without privacy, so no cost can be told. "
    "More patients with the event, or better features, would help.",
    PARTIAL: "It does not cover every feature. Run the study with the decision preset.",
    WEAK: "That level promises next to nothing. Study stronger ones.",
    COSTLY: "That is over the limit. More patients, fewer features or a weaker level would help.",
    LUCKY: "That is within the limit, but not by the {luck} that picking the best of many can gain "
    "by luck. More patients would settle it, or a limit of {enough}.",
    ERRATIC: "A weaker level of the same method failed, so this one was probably lucky. Repeating "
    "the folds, or more patients, would settle it.",
}


class Advice(NamedTuple):
    """What the report says for one purpose."""

    purpose: str
    qualifies: bool
    verdict: str
    reasons: list[str]
    needs: list[str]
    commands: list[str]
    configuration: str


def percent(share: float) -> str:
    """Return a share as a percentage with one decimal."""
    return f"{round(100 * share, 1) + 0.0:.1f}%"


def limit_text(settings: dict[str, Any]) -> str:
    """Return the loss that the user accepts."""
    return f"{100 * settings.get('max_loss', MAX_LOSS):g}%"


def title_of(row: Any, settings: dict[str, Any]) -> str:
    """Name a candidate. A plugin or a variant also goes by its own name."""
    is_usual = row.privacy in ("private-hinsage", "synthetic", "laplace", "k-anonymity")
    name = _KINDS[row.kind] if is_usual else row.privacy
    parameter = settings["parameters"][row.privacy]
    return f"{name} at {parameter}={row.level:g}" if parameter else name


def advise(study: Figures) -> list[Advice]:
    """Return the advice for each purpose."""
    chosen = recommend(study._candidates())
    steps, rows = Steps(study.settings, chosen), list(chosen.itertuples())
    # There is one file of configuration, and the rows come first.
    released = [row for row in rows[::-1] if row.qualifies and row.kind != "model"][:1]
    return [_advice(study, row, steps, released) for row in rows]


def _advice(study: Figures, row: Any, steps: Steps, released: list[Any]) -> Advice:
    settings = study.settings
    if pd.isna(row.setting):
        skipped = settings.get("skipped") or []
        unable = [note for note in skipped if "which cannot" in note]
        reason = (
            "The cohort is too small for the levels that were asked for. More patients would help."
            if skipped
            else "The study scored no method for that purpose. The decision preset's own levels do."
        )
        reason = " ".join([*unable, *[reason] * (not unable or len(unable) < len(skipped))])
        return Advice(row.purpose, False, "Nothing to recommend.", [reason], [], [], "")
    if row.fault == FEW:
        reason = "There are too few events to tell what privacy costs. More patients would help."
        return Advice(row.purpose, False, "Nothing to recommend.", [reason], [], [], "")
    title = title_of(row, settings)
    word, sign = ("loss", 1) if row.auc_lost >= 0 else ("gain", -1)
    low, high = sorted([sign * row.low, sign * row.high])
    interval = f" ({percent(low)} to {percent(high)})" * (not np.isnan(low))
    using = "" if row.model == row.privacy else f" with {row.model}"
    cost = (
        f"AUC {row.auc:.3f}{using}, against {row.reference:.3f} without privacy: "
        f"a {word} of {percent(abs(row.auc_lost))}{interval}."
    )
    others = study._candidates()
    if (others["high"] < 0).any() and row.fault != CHANCE:
        cost += _OVERFIT
    if not row.qualifies:
        enough = f"{np.ceil(100 * (row.auc_lost + row.luck)):g}%"
        why = _FAULTS[row.fault].format(luck=percent(row.luck), enough=enough)
        reasons = [f"The nearest is {title}. {cost}", why]
        return Advice(row.purpose, False, "Nothing qualifies.", reasons, [], [], "")
    if row.purpose == MODEL and row.kind == "synthetic":
        title = f"a model of {title}"
    if row.high > settings.get("max_loss", MAX_LOSS):
        cost += " This cohort cannot rule out a loss over your limit."
    others = others[(others["privacy"] == row.privacy) & (others["strength"] < row.strength)]
    if (others["auc_lost"] <= settings.get("max_loss", MAX_LOSS)).any() and row.kind != "classes":
        cost += " A stronger level also scored within the limit, but that could be luck."
    reasons = [cost + _calibration(study, row), _BARE[row.kind]]
    kept = effects_kept(study.tables.get("effects"))
    if row.purpose == ROWS and row.setting in kept.index and kept["real"][row.setting] >= 1:
        own = kept.loc[row.setting]
        reasons.append(
            f"Of {own['real']:.0f} significant hazard ratios, it keeps about {own['kept']:.0f}"
            + f", and shows about {own['false']:.0f} that the real rows do not"
            * bool(round(own["false"]))
            + "."
        )
    if _borrows_domains(study, row):
        reasons.append("It had no public dictionary, whose wider ranges can cost more.")
    if row.purpose == ROWS and row.kind == "synthetic":
        flow = study.tables["flow"]
        is_small = flow["patients"][flow["stage"] == "analysed"].sum() * row.strength < _ENOUGH
        reasons.append(
            "With so few patients, expect its curves and hazard ratios to be rough. "
            * bool(is_small)
            + "Check the curves and hazard ratios in a dry run."
        )
    needs, configuration = list(_needs(study, row, steps)), ""
    if row.kind != "model":
        configuration = steps.configuration(row)
        if released[0].setting != row.setting:
            needs.append(f"{CONFIG} is for the rows. Put this configuration in its place.")
    verdict = f"{title[0].upper()}{title[1:]}." if title[:2] != "k-" else f"{title}."
    return Advice(row.purpose, True, verdict, reasons, needs, steps.commands(row), configuration)


def _calibration(study: Figures, row: Any) -> str:
    table = study.tables[leading(study.tables, "calibration")]
    own = table[(table["model"] == row.model) & (table["setting"] == row.setting)]
    predicted, observed = (
        np.average(own[key], weights=own["patients"]) for key in ("predicted", "observed")
    )
    return f" Its mean risk is {predicted:.0%}, and {observed:.0%} had the event." * (
        not np.isnan(observed)
    )


def _borrows_domains(study: Figures, row: Any) -> bool:
    method = study.settings.get("methods", {}).get(row.privacy, {})
    return row.kind != "classes" and not method.get("has_public_domains")


def _needs(study: Figures, row: Any, steps: Steps) -> Iterator[str]:
    if study.settings.get("from_histories"):
        yield (
            "The commands read a table, and not histories. In Python, Histories.to_table gives it: "
            "save it with the outcome, and study that."
        )
    if _borrows_domains(study, row):
        yield (
            f"First write {steps.dictionary}, with public ranges and values for every feature: "
            "skgraph dictionary drafts it. Then study again with it."
        )
    if not steps.is_ready and not (row.kind == "model" and "flags" in steps.file):
        yield (
            "A release reads a plain table with a time and a status. Save one, and put its name "
            "and its columns in what follows."
        )
    known = set(components()["name"])
    if (
        row.purpose == MODEL
        and not {spec.partition(":")[0] for spec in row.model.split("+")} <= known
    ):
        yield f"A command knows no model called {row.model}. Give it to skgraph.fit in Python."
    if row.purpose == MODEL and len(study.tables.get("tuning", ())) and row.kind != "model":
        yield "The study tuned this model. Add the parameters that tuning chose."
    if row.kind == "model" and (unwritten := steps.unwritten(row)):
        yield f"Add what the study was given for: {', '.join(unwritten)}."
    if row.kind == "model":
        yield "If the cohort has a budget already, skip the first command, which would replace it."


def advice_text(study: Figures) -> str:
    """Return the recommendation for a terminal."""
    fill = textwrap.TextWrapper(
        100, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
    ).fill
    lines = [f"The strongest protection that loses at most {limit_text(study.settings)} of the AUC"]
    for advice in advise(study):
        lines += ["", f"For {advice.purpose}: {advice.verdict}", fill(" ".join(advice.reasons))]
    return "\n".join([*lines, "", textwrap.fill(NOT_COVERED, 100)])


def recommended_configuration(study: Figures) -> str:
    """Return the content of the study's file of configuration, if it recommends a release."""
    for advice in advise(study)[::-1]:
        if advice.configuration:
            remarks = [f"For {advice.purpose}: {advice.verdict}", *advice.needs]
            lines = textwrap.wrap(" ".join(" ".join(remarks).split()), 98)
            return "".join(f"# {line}\n" for line in lines) + "\n" + advice.configuration
    return ""
