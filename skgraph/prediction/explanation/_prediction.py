"""The features, relations and neighbours behind one prediction."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_random_state

from ...containers import (
    HISTORIES,
    PATIENT,
    CohortGraph,
    Histories,
    as_frame,
    code_matrix,
    is_frame,
    list_columns,
    takes,
)
from ...dictionary import as_declared, entries_for, recorded_entries
from ...utils import Seed, listing
from .._predict import fitted_model
from ._shapley import by_size, fitted_steps, prediction, shapley

# Rules of thumb, which bound the time. Of the background, so many patients are ranked by their
# risk, and so many of those are used.
_MOST_RANKED = 5000
_MOST_BACKGROUND = 100
# The most features, codes or links.
_MOST_PARTS = 2000

Predict = Callable[[pd.DataFrame], np.ndarray]


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """What :func:`explain` found. Each table has the largest ``effect`` first.

    Attributes
    ----------
    prediction : float
        The patient's risk.
    reference : float
        The mean risk of the background patients.
    features : DataFrame
        By column: the patient's ``value``, and its ``effect`` by any path, links included. The
        effects add up to `prediction` less `reference`. With a dictionary, from :func:`fit` or the
        reader, ``label`` has each column's label and unit.
    without_links : float
        The risk with every link cut, or NaN if the model has no graph.
    neighbors : DataFrame
        A row for each of the patient's links: its ``relation``, the ``neighbor`` (a concept, or a
        training patient's position), its ``weight`` and its ``effect``. The effects add up to
        `prediction` less `without_links`.
    relations : DataFrame
        By relation: the number of ``links``, and the sum of their ``effect``.
    codes : DataFrame
        A row for each ``code`` in a ``column`` of lists, with its ``effect``. The effects add up to
        `prediction` less the risk that the patient would have with no codes.

    Examples
    --------
    >>> import skgraph as sg
    >>> from sklearn.pipeline import make_pipeline
    >>> X, y = sg.make_cohort(300, random_state=0)
    >>> risk = sg.HorizonRisk(sg.create("logistic"), horizon=1096)
    >>> model = make_pipeline(sg.TableEncoder(), risk)
    >>> why = sg.explain(model.fit(X, y), X[:1], X, n_samples=2)
    >>> bool(abs(why.reference + why.features["effect"].sum() - why.prediction) < 1e-5)
    True
    """

    prediction: float
    reference: float
    features: pd.DataFrame
    without_links: float
    neighbors: pd.DataFrame
    relations: pd.DataFrame
    codes: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __repr__(self) -> str:
        opening = f"Predicted {self.prediction:.3f}; the background's mean is {self.reference:.3f}."
        parts = {opening: self.features}
        if len(self.codes):
            parts["The codes that matter most, against the same patient with none:"] = self.codes
        if len(self.neighbors):
            parts[f"With no links it would be {self.without_links:.3f}."] = self.relations
            parts["The links that matter most:"] = self.neighbors
        return "\n\n".join(
            f"{title}\n{table.head(10).to_string(formatters={'effect': '{:+.3f}'.format})}"
            for title, table in parts.items()
        )


def explain(
    model: Any, patient: Any, background: Any, *, n_samples: int = 25, random_state: Seed = 0
) -> Explanation:
    """Share one patient's prediction among their features, and among their links in a graph.

    Effects are Shapley values, estimated by sampling. A feature's is the mean change when it takes
    the patient's value in place of a background patient's, through the whole pipeline. A link's is
    the mean change when it is added. They describe the model, not what causes the event.
    It needs the extra ``skgraph[explain]``.

    Parameters
    ----------
    model : estimator or FitResult
        Fitted on a table. It ends in :class:`HorizonRisk`, a classifier of two classes, or anything
        that predicts one number.
    patient : DataFrame
        One row, such as ``X.iloc[[0]]``. It is treated as a new patient.
    background : DataFrame
        Patients to compare with, such as the training rows. Up to 100 are used, spread evenly
        over their risks.
    n_samples : int, default=25
        Random orders in which features or links are added. More give steadier effects.
    random_state : int or RandomState, default=0
        Seeds the draws.

    Returns
    -------
    Explanation

    Examples
    --------
    >>> import skgraph as sg
    >>> from sklearn.pipeline import make_pipeline
    >>> X, y = sg.make_cohort(600, random_state=0)
    >>> risk = sg.HorizonRisk(sg.HinSAGEClassifier(random_state=0), horizon=1096)
    >>> model = make_pipeline(sg.KnowledgeGraphBuilder(["stage"]), risk).fit(X, y)
    >>> why = sg.explain(model, X[:1].assign(age=60, marker=0, stage="IV"), X, n_samples=5)
    >>> why.features.index[0], why.neighbors["neighbor"].tolist()
    ('stage', ['IV'])
    """
    model = fitted_model(model, "explain")
    steps = fitted_steps(model)
    rng = check_random_state(random_state)
    if isinstance(patient, Histories) or takes(model) == (HISTORIES,):
        raise TypeError("explain takes a row of a table. For a history, use explain_events.")
    if np.ndim(patient) != 2 or len(patient) != 1:
        raise ValueError("patient must be a table of one row, such as X.iloc[[0]].")
    dictionary = getattr(model, "reading_", {}).get("dictionary")
    row = as_declared(as_frame(patient), dictionary)
    others = as_declared(as_frame(background), dictionary)
    if list(row) != list(others):
        raise ValueError(
            f"patient has the columns {listing(row)}, and background {listing(others)}."
        )
    codes = _codes_of(row)
    _check_size(row.shape[1], "features")
    _check_size(len(codes), "codes")

    def as_given(table: pd.DataFrame) -> Any:
        return table.reset_index(drop=True) if is_frame(patient) else table.to_numpy()

    def predict(table: pd.DataFrame) -> np.ndarray:
        return prediction(steps, as_given(table))

    others = _representatives(others, predict, rng)
    rows = pd.concat([row, others])

    def mixed(present: np.ndarray, other: np.ndarray) -> np.ndarray:
        source = np.where(present, 0, other[:, None] + 1)
        table = {name: rows[name].array[source[:, i]] for i, name in enumerate(rows)}
        return predict(pd.DataFrame(table))

    risks = predict(rows)
    effects = shapley(mixed, row.shape[1], n_samples, rng, len(others))
    features = pd.DataFrame({"value": row.astype(object).iloc[0], "effect": effects})
    entries = recorded_entries(others) | entries_for(row, dictionary)
    if entries:
        labels = [entries[name].title if name in entries else name for name in row]
        features.insert(0, "label", labels)
    without_links, links = _links(steps, as_given(row), n_samples, rng)
    relations = links.groupby("relation")["effect"].agg(links="size", effect="sum")
    return Explanation(
        prediction=float(risks[0]),
        reference=float(risks[1:].mean()),
        features=by_size(features),
        without_links=without_links,
        neighbors=by_size(links).reset_index(drop=True),
        relations=by_size(relations),
        codes=_code_effects(predict, row, codes, n_samples, rng),
    )


def _representatives(others: pd.DataFrame, predict: Predict, rng: Any) -> pd.DataFrame:
    """Return a few patients who stand for the many, taken evenly through the order of risk."""
    others = others.iloc[rng.permutation(len(others))[:_MOST_RANKED]]
    by_risk = np.argsort(predict(others))
    n_kept = min(len(others), _MOST_BACKGROUND)
    middles = (2 * np.arange(n_kept) + 1) * len(others) // (2 * n_kept)
    return others.iloc[by_risk[middles]]


def _codes_of(patient: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each code in a patient's columns of lists."""
    lists = list_columns(patient)
    pairs = [(name, code) for name in lists for code in sorted(code_matrix(patient[name])[1])]
    return pd.DataFrame(pairs, columns=["column", "code"], dtype=object)


def _code_effects(
    predict: Predict, patient: pd.DataFrame, codes: pd.DataFrame, n_samples: int, seed: Seed
) -> pd.DataFrame:
    """Share among the codes the difference from the same patient with none."""

    def with_some(present: np.ndarray, _: Any) -> np.ndarray:
        rows = patient.iloc[np.zeros(len(present), int)].reset_index(drop=True)
        for name, held in codes.groupby("column", sort=False)["code"]:
            rows[name] = [held.to_numpy()[kept].tolist() for kept in present[:, held.index]]
        return predict(rows)

    effects = shapley(with_some, len(codes), n_samples, seed)
    return by_size(codes.assign(effect=effects)).reset_index(drop=True)


def _links(steps: list[Any], X: Any, n_samples: int, seed: Seed) -> tuple[float, pd.DataFrame]:
    """Return the prediction without links, and each link's effect."""
    columns = ["relation", "neighbor", "weight"]
    builder = None
    while len(steps) > 1 and not isinstance(X, CohortGraph):
        builder = steps[0]
        X = builder.transform(X)
        steps = steps[1:]
    if not isinstance(X, CohortGraph):
        return np.nan, pd.DataFrame(columns=columns).assign(effect=np.zeros(0))
    concepts = {str(name): named for name, named in getattr(builder, "concepts_", {}).items()}
    links = []
    for (_, name, source), row in X.links.items():
        neighbors = row.indices.tolist()
        if name in concepts and source != PATIENT:
            neighbors = pd.Index(concepts[name], tupleize_cols=False, dtype=object)[neighbors]
        pairs = zip(neighbors, row.data.tolist(), strict=True)
        links += [(name, neighbor, weight) for neighbor, weight in pairs]
    _check_size(len(links), "links")

    def linked(present: np.ndarray, _: Any) -> np.ndarray:
        copies = X[np.zeros(len(present), int)]
        kept = {}
        start = 0
        for relation, row in X.links.items():
            copy, link = np.nonzero(present[:, start : start + row.nnz])
            shape = len(present), row.shape[1]
            kept[relation] = sparse.csr_array((row.data[link], (copy, row.indices[link])), shape)
            start += row.nnz
        return prediction(steps, CohortGraph(copies.features, kept, X.reference))

    alone = float(linked(np.zeros((1, len(links)), bool), None)[0])
    effects = shapley(linked, len(links), n_samples, seed)
    return alone, pd.DataFrame(links, columns=columns).assign(effect=effects)


def _check_size(n_parts: int, what: str) -> None:
    if n_parts > _MOST_PARTS:
        raise ValueError(f"explain takes up to {_MOST_PARTS:,} {what}, and this has {n_parts:,}.")
