"""Fitting to histories: their rows and outcome, the embedder, and the model on its vectors."""

import copy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import has_fit_parameter

from ..cohort import (
    Cohort,
    component,
    outcome_options,
    read_histories,
    read_privately,
    splits_of,
    tell_few_events,
    to_remember,
    with_given_outcome,
    with_outcome,
)
from ..containers import (
    HISTORIES,
    NUMBERS,
    Histories,
    as_bits,
    gives,
    latest_rows,
    patient_marks,
    require_one_row_each,
    share_seen,
    takes,
    traits,
)
from ..embedding import Embedding, chosen_parts, tally_of, tell_known, untrained
from ..files import is_path
from ..readers import HELD_OUT, TUNING
from ..registry import name_of
from ..reporting import kept
from ..storage import guarantee_text, load
from ..survival import only_to_predict, parts_of, steps_of
from ..utils import Note, argument, listing, tell, worded
from ._fit_table import ForTable, fit_table
from ._histories import (
    in_turn,
    require_histories,
    require_no_table,
    seen_by,
    without_other_columns,
)
from ._plan import Fitted, Plan
from ._protection import is_noised, public_domains, whole_guarantee
from ._risks import flat_steps

# Values of C. A vector of length one has small numbers, so it needs far less penalty than a table.
_PENALTIES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)


def fit_histories(
    plan: Plan,
    embedder: "Embedder | None",
    source: Any,
    y: Any,
    labels: Any,
    asked: ForTable,
    options: dict[str, Any],
    caller: Any,
) -> Fitted:
    """Fit to the vectors of histories, or without an `embedder` to the table of their codes."""
    if asked.dictionary is not None:
        options = options | {"dictionary": asked.dictionary}
        asked = asked._replace(dictionary=None)
    require_no_table(groups=asked.groups)
    if embedder:
        require_no_table(**asked._asdict())
        embedder.check(plan)
    rows, y, remembered = _read(source, y, labels, options, is_noised(plan.protector), caller)
    if embedder:
        fitted = _fit_vectors(plan, embedder, rows, y)
    else:
        table = rows.to_table().reset_index(drop=True)
        _require_every_kind(table, public_domains(plan.protector) or {})
        fitted = fit_table(plan, table, y, asked._replace(groups=rows.groups), {}, None)
        fitted.lines.insert(0, "It takes histories, and makes its own columns from their codes.")
    fitted.model.reading_ |= remembered
    if plan.protector is None:
        fitted.model.reading_["seen"] = [as_bits([patient_marks(rows)])]
    return fitted


def _require_every_kind(table: pd.DataFrame, domains: dict[Any, Any]) -> None:
    """Refuse to go on without a column that one more patient's event would have brought."""
    absent = [name for name in domains if name not in table]
    if absent:
        raise ValueError(
            f"The domains list {listing(absent)}, but the histories give {listing(table)}. Under "
            "differential privacy the data must not choose the columns, so list only those."
        )


def _read(
    source: Any, y: Any, labels: Any, options: dict[str, Any], is_private: bool, caller: Any
) -> tuple[Histories, Any, dict[str, Any]]:
    """Return the rows to learn from, their outcome, and what the model keeps of their reading."""
    of_outcome, of_reader = outcome_options(options)
    remembered: dict[str, Any] = {"histories": None, "outcome": of_outcome}
    if is_path(source):
        remembered["histories"] = to_remember(Path(source), of_reader, labels is not None)
    require_histories(source, labels, of_reader, caller)
    rows = (read_privately if is_private else read_histories)(source, of_reader, labels)
    if y is None:
        rows, y, _ = with_outcome(rows, of_outcome, is_private=is_private)
    else:
        rows, y, _ = with_given_outcome(rows, y, of_outcome)
    # One such row holds back the whole patient, who could not be a test otherwise.
    is_held = splits_of(rows).isin([TUNING, HELD_OUT]).to_numpy()
    is_used = ~pd.Index(rows.groups).isin(rows.groups[is_held])
    if not is_used.any():
        raise ValueError("Every patient is of the split tuning or held_out, so none can train.")
    if not is_used.all():
        count = len(set(rows.groups[~is_used]))
        fact = f"Left out the {count} patients of the splits tuning and held_out."
        advice = "To learn from them too, give the labels a column split that says train."
        tell(Note("held out", fact, advice, count=count))
        rows, y = rows[is_used], y[is_used]
    tally = tally_of(rows)
    tell_known(tally)
    if not tally["known"]:
        raise ValueError("No patient has an event by their index_time to learn from.")
    remembered["time_unit"] = "days" if "end" in of_outcome else ""
    return without_other_columns(rows), y, remembered


class Embedder(NamedTuple):
    """The steps from histories to vectors, and whether they were given fitted."""

    name: str
    steps: Any
    is_frozen: bool

    @classmethod
    def of(cls, given: Any, trusted: Any, epochs: Any, seed: int, verbose: int) -> "Embedder":
        """Open a file, take a fitted model as it is, or set up one to train."""
        name = "the given embedder"
        if _names_file(given):
            name, given = Path(given).name, load(given, trusted=trusted)
        if isinstance(given, Embedding):
            given = given.model
        is_frozen = _is_fitted(given)
        if is_frozen:
            steps = make_pipeline(*flat_steps(copy.deepcopy(given)))
        elif given is not None and HISTORIES in takes(component(given, "model")):
            name, steps = name_of(given), make_pipeline(*steps_of(component(given, "model")))
        else:
            chosen = chosen_parts(None, None, given)
            settings = {"epochs": epochs, "random_state": seed or None}
            return cls(name_of(chosen[1]), untrained(chosen, settings, "auto", verbose), is_frozen)
        gives_vectors = gives(steps[-1]) == NUMBERS and not hasattr(steps, "predict")
        if not (HISTORIES in takes(steps) and gives_vectors):
            raise ValueError(
                f"{argument('embedder')} must go from histories to vectors, as the model that "
                "skgraph embed saves does."
            )
        if epochs is not None:
            raise ValueError(f"{argument('epochs')} does not apply to {name}.")
        return cls(name, steps, is_frozen)

    def check(self, plan: Plan) -> None:
        """Refuse a model that cannot follow it."""
        if plan.protector is None:
            return
        if plan.privacy is not None or traits(plan.protector).needs_domains:
            raise ValueError(
                f"{plan.method} protects the columns of a table, and no vectors. For histories, "
                + worded("give {model} private-vectors, with a public {embedder}.")
            )
        if not self.is_frozen:
            raise ValueError(
                "An embedder that learnt from these patients would give them away, whatever the "
                "noise after it. "
                + worded("Give {embedder} one that skgraph embed saved from public patients.")
            )


def _names_file(given: Any) -> bool:
    """Tell a file from a component's name, which has a point or a slash only in its parameters."""
    if not isinstance(given, str):
        return is_path(given)
    return Path(given).is_file() or bool({".", "/", "\\"} & set(given.partition(":")[0]))


def _is_fitted(given: Any) -> bool:
    """Tell whether any step has learnt something. Some have nothing to learn."""
    return any(name.endswith("_") for step in parts_of(given, frozen=True) for name in vars(step))


def takes_vectors(plan: Plan) -> bool:
    """Tell whether a model can learn from vectors. One that builds a graph gets the codes."""
    if plan.privacy is not None:
        # No method protects lists of codes either, and `Embedder.check` says what to do.
        return True
    return gives(plan.pipeline[0]) == NUMBERS and not traits(plan.protector).needs_domains


def _fit_vectors(plan: Plan, embedder: Embedder, rows: Histories, y: Any) -> Fitted:
    groups = pd.Series(rows.groups, name="patient_id")
    cohort = Cohort.of_either(groups.to_frame(), y, plan.horizon, groups)
    tell_few_events(cohort)
    is_private = plan.protector is not None
    if is_private and share_seen(seen_by(embedder.steps), patient_marks(rows)):
        raise ValueError(
            "The embedder learnt from these patients, or from many of them, so no guarantee would "
            "hold. Give one that learnt from public patients alone."
        )
    if plan.pipeline.steps[0][0] == "encode":
        # Standardising would learn from the patients, and blow up the vectors' idle columns.
        del plan.pipeline.steps[0]
    vectors = _vectors(embedder, rows, traits(plan.pipeline).input_tags.sparse)
    lines = plan.choose_penalty(cohort, vectors, _PENALTIES)
    head, y = plan.to_fit(cohort, y)
    if is_private and len(head) == 1 and has_fit_parameter(plan.protector, "groups"):
        head[-1].fit(vectors, y, groups=rows.groups)
    else:
        if is_private:
            require_one_row_each(cohort.X, groups)
        with only_to_predict():
            head.fit(vectors, y)
    if embedder.is_frozen:
        first = FrozenEstimator(embedder.steps)
        lines.insert(0, f"It takes histories, whose vectors come from {embedder.name}, unchanged.")
    else:
        first = embedder.steps
        lines.insert(0, f"It takes histories, through {embedder.name} as fitted to these patients.")
    if is_private:
        lines.append(
            "The guarantee covers each patient's events, age, sex and outcome. It is void if the "
            "embedder learnt from any of these patients, which skgraph cannot always tell."
        )
    model = Pipeline([("embedder", first), *head.steps])
    model.reading_ = {}
    guarantee = whole_guarantee(model, None, y, plan.level_chosen)
    if guarantee is None and is_private:
        raise ValueError(guarantee_text(model))
    # The guarantee hides whether a patient was among them, and so their number.
    return Fitted(model, cohort, None if is_private else groups.nunique(), lines)


def _vectors(embedder: Embedder, rows: Histories, may_be_sparse: bool) -> Any:
    """Train the embedder unless it is frozen, and return each row's vector."""
    steps = embedder.steps
    if not embedder.is_frozen:
        # Each patient counts once, with all that was known at their last index_time.
        steps.fit(latest_rows(rows).known())
    with kept([]):
        pieces = in_turn(list(steps), rows, lambda X: X, is_reused=embedder.is_frozen)
        if sparse.issparse(pieces[0]) and not may_be_sparse and hasattr(steps[-1], "set_output"):
            steps[-1].set_output(transform="pandas")
            pieces = in_turn(list(steps), rows, lambda X: X, is_reused=embedder.is_frozen)
    if sparse.issparse(pieces[0]):
        return sparse.vstack(pieces, format="csr")
    if isinstance(pieces[0], pd.DataFrame):
        return pd.concat(pieces, ignore_index=True)
    return np.vstack(pieces)
