"""All that a study will fit, checked before any of it is."""

import re
from typing import NamedTuple

import pandas as pd
from sklearn.pipeline import Pipeline

from ...cohort import Cohort, Split
from ...containers import TableEncoder, is_private, list_columns
from ...dictionary import RuleReader, recorded_entries, tell_broken
from ...registry import BASELINE, inner_model, plan_baseline, plan_models, suited
from ...survival import final_step
from ...utils import Note, collect_notes, tell, worded
from ._grids import Grid, plan_grids, tuning_note
from ._levels import Entries, Setting, fix_epsilon, plan_privacy, private_settings
from ._presets import Preset, Request
from ._suitable import suitable
from ._trials import Method, try_settings

_VECTOR = re.compile(r"(.*[._])?(gkiembedder|embedding)\d+")
_VECTORS_ARE_RAW = (
    "The features include vectors from histories. They give back a patient's age almost exactly, "
    "and much of their record, so they are raw data here. No guarantee covers the model that made "
    "them. They must hold nothing from after the start of follow-up."
)


class Plan(NamedTuple):
    """The folds, and what is fitted on each. `added` is the baseline, if nobody asked for it."""

    request: Request
    cohort: Cohort
    folds: list[Split]
    seed: int
    pipelines: dict[str, Pipeline]
    baseline: str
    added: list[str]
    grids: dict[str, Grid]
    settings: list[Setting]
    methods: dict[str, Method]
    # The dictionary's rows for the columns.
    entries: Entries
    # Why levels were left out, what puts the figures in doubt, and what was tuned.
    skipped: list[str]
    cautions: list[str]
    notes: list[str]

    @property
    def preset(self) -> Preset:
        """The defaults that the study started from."""
        return self.request.preset


def plan_study(cohort: Cohort, folds: list[Split], seed: int, request: Request) -> Plan:
    """Resolve every name, and try each privacy level once."""
    entries = recorded_entries(cohort.X)
    # How the file was read is nothing to a simulation, which promises no privacy.
    X = cohort.X.copy(deep=False)
    X.attrs = {}
    cohort = cohort._replace(X=X)
    parents = {name: ontology for name, ontology in request.ontologies.items() if name in X}
    # A cell that no model can take is the user's to fix, not hundreds of failed fits.
    TableEncoder(parents=parents).fit(X)

    pipelines, settings = _models_and_settings(request, cohort, entries)
    baseline, added = plan_baseline(pipelines, cohort.horizons)
    pipelines = {name: suited(model, X, parents) for name, model in (pipelines | added).items()}
    for name, pipeline in pipelines.items():
        cohort.outcome.require_handled_by(final_step(pipeline), f"The model {name}")
    grids = plan_grids(request.tune, pipelines)
    if list_columns(X):
        # With a column for each code the usual penalty overfits, and privacy would look free.
        grids = plan_grids(True, {baseline: pipelines[baseline]}) | grids

    smallest = min((train for train, _ in folds), key=len)
    settings, skipped = suitable(settings, cohort, cohort.outcome[smallest], request)
    methods = try_settings(settings[1:], X.iloc[smallest], cohort.outcome.y[smallest])
    cautions, notes = _broken_rules(X, entries), []
    if any(_VECTOR.fullmatch(str(name)) for name in X):
        tell(Note("vectors", _VECTORS_ARE_RAW, grave=True))
        cautions.append(_VECTORS_ARE_RAW)
    if request.meant:
        pairs = "; ".join(f"{name} is {meant}" for name, meant in request.meant.items())
        notes.append(f"The models have the {request.preset.name} preset's settings: {pairs}.")
    if request.tune or grids:
        private = [setting.model[0] for setting in settings if setting.model]
        notes.append(tuning_note(grids, list(dict.fromkeys([*pipelines, *private]))))
    return Plan(
        request=request,
        cohort=cohort,
        folds=folds,
        seed=seed,
        pipelines=pipelines,
        baseline=baseline,
        added=list(added),
        grids=grids,
        settings=settings,
        methods=methods,
        entries=entries,
        skipped=skipped,
        cautions=cautions,
        notes=notes,
    )


def _broken_rules(X: pd.DataFrame, entries: Entries) -> list[str]:
    """Return a caution for each of the dictionary's rules that real rows break."""
    rules = RuleReader({name: entries[name] for name in X if name in entries}).held()
    with collect_notes() as broken:
        tell_broken(X, rules, "")
    advice = "Correct the rows, or the rule. A release's dry run names their lines."
    return [f"{note.sentence} {advice}" for note in broken]


def _models_and_settings(
    request: Request, cohort: Cohort, entries: Entries
) -> tuple[dict[str, Pipeline], list[Setting]]:
    """Return the models that are fitted at every level, and the levels. A private one is both."""
    pipelines = _models(request, cohort.horizons)
    settings = plan_privacy(request, cohort.X, cohort.horizons, entries)
    if request.privacy is None:
        # A private model that the user lists takes the place of the preset's.
        listed = {name.partition(":")[0] for name in pipelines}
        settings = [own for own in settings if not (own.model and own.privacy in listed)]
    for name in [name for name in pipelines if is_private(inner_model(pipelines[name]))]:
        if name.partition(":")[0] in {setting.privacy for setting in settings if not setting.model}:
            raise ValueError(f"A private model cannot be called {name!r}, as a privacy method is.")
        if any(setting.model and setting.model[0] == name for setting in settings):
            raise ValueError(f"{name} is in both models and privacy. List it once.")
        pipeline = pipelines.pop(name)
        if request.epsilon is not None:
            fix_epsilon(name, inner_model(pipeline), request)
        settings += private_settings(name, pipeline, cohort.X, entries)
    if not pipelines:
        # A private model's cost shows only beside a model that is not.
        pipelines = plan_models(BASELINE, cohort.horizons)
    return pipelines, settings


def _models(request: Request, horizons: list[float]) -> dict[str, Pipeline]:
    """Return the models. Each step that takes views gets the study's, unless it has its own."""
    models, fused = request.models, request.preset.for_views
    if models is None:
        names = [*request.preset.models, fused] if request.views else request.preset.models
        models = {name: request.meant.get(name, name) for name in names}
    pipelines = plan_models(models, horizons)
    if request.views:
        steps = [step for pipeline in pipelines.values() for _, step in pipeline.steps]
        takers = [step for step in steps if step.get_params().get("views", ...) is None]
        if not takers:
            raise ValueError(worded(f"{{views}} is for the SNF graph. Add {fused} to {{models}}."))
        for step in takers:
            step.set_params(views=request.views)
    return pipelines
