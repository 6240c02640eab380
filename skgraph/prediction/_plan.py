"""The unfitted model that a user asks `fit` for, and the choice of its penalty."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from ..cohort import NO_HORIZON, THREE_YEARS, Cohort, component
from ..containers import HISTORIES, is_private, level_names, takes, traits
from ..registry import inner_model, name_of, plan_models, registered_grid, seeded
from ..survival import SurvivalKFold, horizon_brier_scorer
from ..utils import argument, worded
from ._ratios import Ratios

# Rules of thumb for choosing a penalty. With fewer events, or fewer patients who are spared, the
# folds cannot tell penalties apart.
_PENALTY_FOLDS = 3
_PENALTY_LEAST_PATIENTS = 30


class Fitted(NamedTuple):
    """A fitted model, whom it learnt from, and what to say of it."""

    model: Pipeline
    cohort: Cohort
    # None if even that is to stay private.
    n_patients: int | None
    lines: list[str]
    ratios: Ratios = Ratios(None, [])


class Plan(NamedTuple):
    """What a user asked for; its unfitted steps, which end in HorizonRisk; and their name."""

    model: Any
    privacy: Any
    horizon: Any
    seed: int
    level_chosen: str
    name: str
    pipeline: Pipeline

    @classmethod
    def of(cls, model: Any, privacy: Any, horizon: Any, seed: int, level_chosen: str) -> "Plan":
        """Check what a user gave."""
        if hasattr(model, "fit") and takes(model) == (HISTORIES,):
            raise ValueError(f"{argument('model')} must not include the steps that take histories.")
        name, pipeline = plan_models([model], THREE_YEARS if horizon is None else horizon).popitem()
        if any(traits(part).privacy_step for part in pipeline.get_params().values()):
            raise ValueError("Give the privacy step as privacy, so that its safeguards apply.")
        # A seed would void a private model's guarantee.
        if not is_private(inner_model(pipeline)):
            pipeline = seeded(pipeline, seed, override=False)
        elif privacy is not None:
            raise ValueError(f"{name} is private in itself, so it takes no {argument('privacy')}.")
        if privacy is not None:
            step = component(privacy, "privatizer")
            for level in level_names(step):
                if isinstance(step.get_params()[level], list):
                    raise ValueError(f"A fit takes one {level}. To compare several, run a study.")
            pipeline = Pipeline([("privacy", step), *pipeline.steps])
        return cls(model, privacy, horizon, seed, level_chosen, name, pipeline)

    def at(self, horizon: Any) -> "Plan":
        """Return the same for another horizon."""
        return self.of(self.model, self.privacy, horizon, self.seed, self.level_chosen)

    @property
    def protector(self) -> Any:
        """The privacy step or the private model, if there is one."""
        if self.privacy is not None:
            return self.pipeline[0]
        last = inner_model(self.pipeline)
        return last if is_private(last) else None

    @property
    def method(self) -> str:
        """The name of what protects the patients."""
        return self.name if self.privacy is None else name_of(self.privacy)

    def for_yes_or_no(self) -> "Plan":
        """Return the same for a yes-or-no outcome, if the model can learn one."""
        is_timed = not isinstance(self.model, str) and not is_classifier(self.model)
        if is_timed or not is_classifier(inner_model(self.pipeline)):
            raise ValueError(
                f"{self.name} learns from times, which a yes-or-no outcome lacks. Choose a "
                + worded("classifier as {model}, or give {time}, {event} and {horizon}.")
            )
        return self.at(NO_HORIZON)._replace(horizon=None)

    def to_fit(self, cohort: Cohort, y: Any) -> tuple[Pipeline, Any]:
        """Return the steps to fit, and their `y`. A yes-or-no outcome needs no HorizonRisk."""
        if not cohort.is_yes_or_no:
            return self.pipeline, y
        *steps, (_, last) = self.pipeline.steps
        return Pipeline([*steps, ("model", last.estimator)]), cohort.outcome.event.astype(int)

    def choose_penalty(self, cohort: Cohort, X: Any, wider: Sequence[float] = ()) -> list[str]:
        """Set C by the cross-validated Brier score, if the model's grid has it, and say so.

        With a column for each code, or with vectors, the usual penalty is far from the best.
        """
        model = inner_model(self.pipeline)
        penalties = registered_grid(type(model)).get("C")
        horizon = max(cohort.horizons)
        n_events = cohort.outcome.event_by(min(cohort.horizons)).sum()
        n_spared = cohort.outcome.followed_past(horizon).sum()
        is_open = isinstance(self.model, str) and ":" not in self.model and self.protector is None
        if not (is_open and penalties):
            return []
        if min(n_events, n_spared) < _PENALTY_LEAST_PATIENTS:
            too_few = f"There are too few events to choose a penalty, so it keeps C={model.C:g}."
            return [too_few] if wider else []
        path = next(name for name, part in self.pipeline.get_params().items() if part is model)
        grid = {f"{path}__C": wider or penalties}
        scorer = horizon_brier_scorer(horizon)
        search = GridSearchCV(self.pipeline, grid, scoring=scorer, refit=False)
        y = cohort.outcome.y
        splitter = SurvivalKFold(_PENALTY_FOLDS, random_state=self.seed)
        try:
            # By the table too, whose index may name a patient in several rows.
            folds = list(splitter.split(cohort.X, y, cohort.groups))
            search.set_params(cv=folds, error_score="raise").fit(X, y)
        except ValueError as error:  # With late entry, a fold's curve can break off.
            fault = "not suit the vectors" if wider else "overfit the codes"
            return [f"It keeps the usual penalty, which may {fault}. In a fold: {error}"]
        self.pipeline.set_params(**search.best_params_)
        why = "For these vectors" if wider else "With a column for each code"
        return [f"{why}, cross-validation chose its penalty: C={model.C:g}."]
