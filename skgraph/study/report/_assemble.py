"""From a study's fits to its result, which is built here and nowhere else."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...cohort import Cohort
from ...containers import Provenance, count_patients, provenance
from ...dictionary import recorded_entries
from ...survival import COMPETING, ENTRY
from ...utils import Note, listing, tell
from ..plan import NO_PRIVACY, Plan
from ..run import PROTECTED, Fit, simulate_answers
from ._answer import fold_aucs, leaders
from ._conclusions import conclusion_tables
from ._controls import control_table
from ._decision import needs_answers
from ._disclosure import disclosure_figures
from ._figures import COLUMNS, LEFT_OUT, PROTECTED_SCORES
from ._labels import horizon_text, level_labels
from ._out_of_fold import OutOfFold
from ._result import StudyResult
from ._wording import FAILED

Members = dict[tuple[str, str], np.ndarray]

_SIMULATION = (
    "This study is a simulation for someone who holds the raw data. Its output is not itself "
    "private, and it releases no protected table."
)


class Origin(NamedTuple):
    """Where a study's patients came from, and what repeats it."""

    # As it was read, before the checks left out any column.
    X: pd.DataFrame
    # The reader's. The first names the source.
    notes: list[Note]
    command: str
    sha256: str | None
    # How a command reads the file, if one can.
    file: dict[str, Any] | None
    from_histories: bool


def result_of(
    plan: Plan,
    fits: list[Fit],
    draws: list[dict[str, Any]],
    n_reused: int,
    checks: pd.DataFrame,
    members: Members,
    origin: Origin,
    max_loss: float,
) -> StudyResult:
    """Return the result of a study, given what its checks found and its subgroups' rows."""
    cohort = plan.cohort
    tests = [test for _, test in plan.folds]
    scored = OutOfFold(cohort.outcome, cohort.horizon, tests, {}, cohort.grouping)
    settings = _settings(plan, origin, max_loss, bool(scored.has_few_events()))
    when = horizon_text(settings)

    models = list(dict.fromkeys(fit.row["model"] for fit in fits))
    fits = sorted(fits, key=lambda fit: models.index(fit.row["model"]))
    columns = COLUMNS if plan.preset.as_released else COLUMNS + PROTECTED_SCORES
    rows = pd.DataFrame([fit.row for fit in fits], columns=[*columns, "chosen"])
    rows["setting"] = level_labels(rows, settings["parameters"])
    is_added = rows["model"].isin(plan.added)
    results = rows.loc[~is_added, columns].reset_index(drop=True)

    levels = pd.DataFrame(draws, columns=["privacy", "level"]).astype({"level": float})
    labels = levels.merge(rows.drop_duplicates("setting"), how="left")["setting"]
    drawn = dict(zip(labels, draws, strict=True))
    tuned = rows[rows["chosen"].notna() & (rows["chosen"] != "")]
    promises = [(name, *own) for name, method in plan.methods.items() for own in method.promises]
    tables = {
        "baseline": rows.loc[is_added, columns].reset_index(drop=True),
        **_from_risks(plan, rows, fits, scored, members),
        "tuning": tuned[["model", "setting", "fold", "chosen"]].reset_index(drop=True),
        **_horizons(rows, fits),
        **conclusion_tables(drawn),
        **disclosure_figures(plan, rows, drawn),
        "checks": checks.assign(column=checks["column"].map(str, na_action="ignore")),
        "flow": _flow(cohort, provenance(origin.X), when),
        "guarantees": pd.DataFrame(
            promises, columns=["privacy", "level", "claim", "scope", "caveats", "void"]
        ),
    }
    notes = [
        _SIMULATION,
        *(note.sentence for note in origin.notes),
        *_cohort_notes(cohort, checks, when),
        *plan.skipped,
        *(note for method in plan.methods.values() for note in method.notes),
        *plan.cautions,
        *plan.notes,
        *_run_notes(results, len(fits), n_reused),
    ]
    study = StudyResult(results, notes, settings, tables)
    if needs_answers(study._candidates()):
        _add_answers(study, plan)
    return study


def _add_answers(study: StudyResult, plan: Plan) -> None:
    """Add what private answers would cost, unless this cohort cannot have them."""
    try:
        answers = simulate_answers(plan)
    except ValueError as error:
        note = Note("no answers", "Private answers could not be simulated", cells=f". {error}")
        tell(note)
        study.notes.append(note.sentence)
    else:
        study.settings["answers"] = answers.settings
        study.tables |= answers.tables


def _settings(plan: Plan, origin: Origin, max_loss: float, few_events: bool) -> dict[str, Any]:
    cohort, methods = plan.cohort, plan.methods
    entries = recorded_entries(origin.X)
    titles = {name: entries[name].title for name in origin.X if name in entries}
    optional = {
        "horizons": list(map(float, cohort.horizons)) if cohort.earlier else None,
        "follow_up": [
            name for name in (COMPETING, ENTRY) if getattr(cohort.outcome, name) is not None
        ],
        "time_unit": provenance(origin.X).time_unit,
        "labels": {name: title for name, title in titles.items() if title != name},
        "source": origin.notes[0].sentence if origin.notes else None,
        "sha256": origin.sha256,
        "from_histories": origin.from_histories,
        "file": origin.file,
        "epsilon": plan.request.epsilon,
        "meant": plan.request.meant,
        "views": [list(map(str, view)) for view in plan.request.views],
    }
    return {
        "horizon": float(cohort.horizon),
        "seed": plan.seed,
        "preset": plan.preset.name,
        "max_loss": max_loss,
        "features": list(map(str, cohort.X)),
        "parameters": {name: method.parameter for name, method in methods.items()},
        "fixed_parameters": {name: method.fixed_parameters for name, method in methods.items()},
        "protected": {
            name: method.protected
            for name, method in methods.items()
            if method.protected is not None
        },
        "methods": {
            name: {
                "kind": method.kind,
                "variants": method.variants,
                "has_public_domains": method.has_public_domains,
                "strengths": method.strengths,
            }
            for name, method in methods.items()
        },
        "baseline": plan.baseline,
        "skipped": plan.skipped,
        "cautions": [note.sentence for note in origin.notes if note.grave] + plan.cautions,
        "few_events": few_events,
        "n_groups": None if cohort.groups is None else int(cohort.units.max()) + 1,
        "command": origin.command,
        **{name: value for name, value in optional.items() if value},
    }


def _run_notes(results: pd.DataFrame, n_fits: int, n_reused: int) -> list[str]:
    notes = []
    if n_reused:
        notes.append(f"{n_reused} of {n_fits} fits were taken from an earlier, equal run.")
    errors = results["error"].dropna()
    if len(errors):
        notes.append(f"{len(errors)} of {len(results)} {FAILED} {errors.iloc[0]}")
        tell(Note("failed fits", notes[-1], count=len(errors)))
    return notes


def _cohort_notes(cohort: Cohort, checks: pd.DataFrame, when: str) -> list[str]:
    X, outcome, horizon = cohort.X, cohort.outcome, cohort.horizon
    name = "Kaplan-Meier risk" if outcome.competing is None else "cumulative incidence"
    n_patients = count_patients(X, cohort.patients)
    size = f"{n_patients} patients"
    if n_patients < len(X):
        size = f"{len(X)} rows of {size}"
    notes = [
        f"{size}, {outcome.event_by(horizon).sum()} with the event by {when} "
        f"({name} {outcome.risk_by(horizon):.1%}) and "
        f"{outcome.censored_before(horizon).sum()} censored before it."
    ]
    if outcome.competing is not None:
        notes.append(
            f"{outcome.competing_by(horizon).sum()} had a competing event by then. They count as "
            "spared the event, so a risk is its cumulative incidence."
        )
    if outcome.entry is not None:
        notes.append(
            f"{(outcome.start > 0).sum()} came under observation late, and count only from then. "
            "The scores assume that when they came does not depend on their risk."
        )
    notes.append(f"Features, which must all be known at baseline: {listing(X, X.shape[1])}.")
    if "censoring" not in set(checks["check"]):
        notes.append("No feature was found to predict censoring.")
    return [*notes, *checks["message"].unique()]


def _flow(cohort: Cohort, read: Provenance, when: str) -> pd.DataFrame:
    """Count the patients from the file's rows, if its reader did, to the horizon."""
    outcome, horizon = cohort.outcome, cohort.horizon
    rows: list[tuple[str, str, Any]] = []
    left_out = read.left_out or {}
    n_later = read.patients - sum(left_out.values()) - len(outcome)
    # A table keeps its provenance when it is sliced, or when rows are added.
    if read.rows and n_later >= 0:
        gone = {
            "merged, as they repeat a patient": read.rows - read.patients,
            **{LEFT_OUT + fault: count for fault, count in left_out.items()},
            "left out after reading": n_later,
        }
        rows.append(("read", "rows in the file", read.rows))
        rows += [("removed", step, count) for step, count in gone.items() if count]
    rows += [
        ("analysed", "analysed", len(outcome)),
        ("outcome", f"had the event by {when}", outcome.event_by(horizon).sum()),
        ("outcome", "were censored before then", outcome.censored_before(horizon).sum()),
        ("outcome", "reached it without the event", outcome.reached(horizon).sum()),
    ]
    rarer = {
        "had a competing event": outcome.competing_by(horizon).sum(),
        "entered after then": outcome.entered_after(horizon).sum(),
    }
    rows += [("outcome", step, count) for step, count in rarer.items() if count]
    return pd.DataFrame(rows, columns=["stage", "step", "patients"])


def _from_risks(
    plan: Plan, rows: pd.DataFrame, fits: list[Fit], scored: OutOfFold, members: Members
) -> dict[str, pd.DataFrame]:
    """Return the tables that are made from the test patients' risks."""
    places = rows.groupby(["model", "setting"]).indices

    def with_risks(kind: str, aucs: pd.DataFrame) -> OutOfFold:
        risks = {key: [getattr(fits[i].risks, kind) for i in places[key]] for key in aucs.index}
        return scored._replace(risks=risks)

    aucs = fold_aucs(rows, "auc")
    real = with_risks("real", aucs)
    controls = {}
    for name, setting in aucs.index:
        own = places[name, setting]
        if setting == NO_PRIVACY and rows["mean_degree"].iloc[own].notna().all():
            controls[name] = [fits[i].risks.control for i in own]
    linked = set(rows["model"][(rows["setting"] == NO_PRIVACY) & (rows["mean_degree"] > 0)])
    tables = {"controls": control_table(real, controls, linked)}

    protocols = {"": (real, aucs)}
    if not plan.preset.as_released:
        aucs = fold_aucs(rows, "auc" + PROTECTED)
        protocols[PROTECTED] = with_risks("protected", aucs), aucs
    for ending, (risks, aucs) in protocols.items():
        best = list(leaders(aucs, plan.baseline).values())
        tables["covariance" + ending] = risks.covariance()
        tables["calibration" + ending] = risks.calibration()
        tables["risk_groups" + ending] = risks.risk_groups()
        tables["subgroups" + ending] = risks.subgroups(members, best)
    return tables


def _horizons(rows: pd.DataFrame, fits: list[Fit]) -> dict[str, pd.DataFrame]:
    """Return the mean scores at each horizon, if there are several."""
    scores = []
    for model, setting, fit in zip(rows["model"], rows["setting"], fits, strict=True):
        scores += [(model, setting, *own) for own in fit.row.get("by_horizon", ())]
    if not scores:
        return {}
    table = pd.DataFrame(scores, columns=["model", "setting", "horizon", "auc", "brier"])
    by_horizon = table.groupby(["model", "setting", "horizon"], sort=False).mean()
    return {"horizons": by_horizon.reset_index()}
