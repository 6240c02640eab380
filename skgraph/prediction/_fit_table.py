"""Fitting to a table of patients, after a study's checks."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..cohort import (
    Cohort,
    by_dictionary,
    features_named,
    is_to_be_read,
    read_cohort,
    screen,
)
from ..containers import (
    as_frame,
    count_patients,
    list_columns,
    ontologies_by_column,
    require_one_row_each,
    traits,
)
from ..dictionary import as_dictionary, flat_values, with_real_values
from ..files import find_columns
from ..registry import suited
from ..utils import listing
from ._clusters import Clusters
from ._plan import Fitted, Plan
from ._protection import (
    dictionary_in,
    is_noised,
    public_domains,
    require_all_kept,
    settle_domains,
    whole_guarantee,
)
from ._ratios import Ratios, hazard_ratios
from ._training_table import how_read

# So many names of columns take a few lines.
_MOST_NAMED = 20


class ForTable(NamedTuple):
    """The arguments of `fit` that only a table has a use for."""

    groups: Any = None
    dictionary: Any = None
    parents: Mapping[str, Any] | None = None
    keep: Any = None
    keep_censoring_predictors: bool = False


def fit_table(
    plan: Plan, X: Any, y: Any, asked: ForTable, reading: dict[str, Any], out: Path | None
) -> Fitted:
    """Fit to a table beside its `y`, or to a file. With neither, fit to the sample cohort."""
    is_read = is_to_be_read(X, y)
    groups, dictionary = asked.groups, asked.dictionary
    if dictionary is None:
        dictionary = dictionary_in(plan.protector)
    real_values = flat_values(reading.get("real_values", []))
    if is_read:
        reading["keep_censoring_predictors"] = asked.keep_censoring_predictors
        reading["domains"] = public_domains(plan.protector)
        file = None if X is None else Path(X)
        found = read_cohort(
            file, horizon=plan.horizon, dictionary=dictionary, groups=groups, **reading
        )
        X, y, groups = found.X, found.y, found.groups
        if plan.horizon is None and found.horizon is not None:
            # Only now is the reader's own horizon known.
            plan = plan.at(found.horizon)
    else:
        X, groups = _without_groups(X, groups)
        X = with_real_values(by_dictionary(X, as_dictionary(dictionary)), real_values)
    if groups is not None:
        groups = pd.Series(np.asarray(groups), name="patient_id")
    given = Cohort.of_either(X, y, plan.horizon, groups)

    pipeline, protector = plan.pipeline, plan.protector
    if protector is not None:
        require_one_row_each(given.X, groups)
    if is_noised(protector):
        settle_domains(protector, given.X, has_dictionary=dictionary is not None)
    ontologies = _ontologies(asked.parents or {}, given.X)
    # A privacy step would take an index that repeats for patients with several rows.
    clusters = Clusters.of(pipeline, given, asked.groups) if protector is None else Clusters()
    kept = features_named(given.X, asked.keep)
    X = screen(clusters.features(given), kept, asked.keep_censoring_predictors, ontologies)[0].X
    screened = given._replace(X=X)
    if is_noised(protector):
        require_all_kept(X, given.X, is_read)
    lists = list_columns(X)
    if lists and protector is not None and not traits(protector).lists:
        raise ValueError(
            f"{plan.method} cannot protect the lists in {listing(lists)}. Leave them out, or fit "
            "the model private-hinsage."
        )

    # The privacy step stays first, before any step that the table turns out to need.
    start = 0 if plan.privacy is None else 1
    ontologies = {column: ontology for column, ontology in ontologies.items() if column in X}
    pipeline.steps[start:] = suited(pipeline[start:], X, ontologies).steps
    penalty = plan.choose_penalty(screened, X) if lists else []
    pipeline, y = plan.to_fit(screened, y)
    guarantee = whole_guarantee(pipeline.fit(clusters.as_index(X), y), X, y, plan.level_chosen)
    if guarantee is not None and not is_noised(protector):
        # A model may state a guarantee of which its parameters gave no sign.
        require_one_row_each(given.X, groups)
        if guarantee.epsilon is not None:
            require_all_kept(X, given.X, is_read)
    is_protected = protector is not None or guarantee is not None
    pipeline.reading_ = how_read(pipeline, X, given.outcome, is_protected)
    pipeline.reading_["na_values"] = flat_values(reading.get("na_values", []))
    if real_values:
        pipeline.reading_["real_values"] = real_values

    n_patients = count_patients(given.X, groups)
    has_repeats = n_patients < len(X) and not clusters.hold_each(given, n_patients)
    ratios = Ratios(None, []) if given.is_yes_or_no else hazard_ratios(pipeline, out, has_repeats)
    columns = listing(X, _MOST_NAMED) if X.shape[1] <= _MOST_NAMED else listing(X)
    lines = [*ratios.lines, textwrap.fill(f"It needs the columns {columns}.", 100), *penalty]
    return Fitted(pipeline, screened, n_patients, lines, ratios)


def _without_groups(X: Any, groups: Any) -> tuple[Any, Any]:
    """Return the features and each row's patient, if `groups` names a column of the table."""
    if not isinstance(groups, str):
        return X, groups
    X = as_frame(X)
    if groups in X.index.names:
        return X, X.index.get_level_values(groups)
    (name,) = find_columns(X, [groups], "The table")
    return X.drop(columns=name), X[name]


def _ontologies(parents: Mapping[str, Any], X: pd.DataFrame) -> dict[Any, Any]:
    names = features_named(X, list(parents)) or ()
    return ontologies_by_column(dict(zip(names, parents.values(), strict=True)), X)
