"""Tags by which a component declares the containers it takes and gives."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags

from .._validation import check_option

TABLE = "table"
NUMBERS = "numbers"
PATIENT_GRAPH = "patient graph"
KNOWLEDGE_GRAPH = "knowledge graph"
HISTORIES = "histories"
GRAPH_SET = "graph set"
CONTAINERS = (TABLE, NUMBERS, PATIENT_GRAPH, KNOWLEDGE_GRAPH, HISTORIES, GRAPH_SET)


@dataclass(slots=True)
class FlowTags(Tags):
    """scikit-learn's tags, and what flows in and out of a step."""

    takes: tuple[str, ...] = (NUMBERS,)
    gives: str | None = None
    private: bool = False


def with_flow(
    tags: Tags, *, takes: str | Iterable[str], gives: str | None = None, private: bool = False
) -> FlowTags:
    """Add to an estimator's tags the containers that it takes and gives.

    A study reads them to put an encoder where one is needed, and to refuse steps that do not
    fit together. An estimator without them takes numbers.

    Parameters
    ----------
    tags : sklearn.utils.Tags
        What ``super().__sklearn_tags__()`` returned.
    takes : str or list of str
        Of "table" (a mixed DataFrame), "numbers", "patient graph" and "knowledge graph" (a
        :class:`CohortGraph` without and with other types of node), "histories" and "graph set".
    gives : str, optional
        For a transformer, one of the same; by default "numbers".
    private : bool, default=False
        For a classifier that is differentially private in itself. It has the parameters
        ``epsilon`` and ``horizon``. :class:`HorizonRisk` sets the latter and passes (event, time)
        in place of weighted labels, and a study gives it no privatizer.

    Returns
    -------
    Tags
        With the attributes ``takes``, ``gives`` and ``private``.

    Examples
    --------
    >>> import skgraph as sg
    >>> from sklearn.base import BaseEstimator
    >>> from sklearn.utils import get_tags
    >>> class Model(BaseEstimator):
    ...     def __sklearn_tags__(self):
    ...         return sg.with_flow(super().__sklearn_tags__(), takes="patient graph")
    >>> get_tags(Model()).takes
    ('patient graph',)
    """
    takes = (takes,) if isinstance(takes, str) else tuple(takes)
    for container in takes or [None]:
        check_option("takes", container, CONTAINERS)
    if gives is not None:
        check_option("gives", gives, CONTAINERS)
    is_array = bool({TABLE, NUMBERS} & {*takes})
    if not is_array:
        tags.input_tags.two_d_array = False
    if tags.transformer_tags and not (is_array and gives in (None, NUMBERS)):
        tags.transformer_tags.preserves_dtype = []
    if TABLE in takes:
        tags.input_tags.allow_nan = True
        tags.input_tags.categorical = True
    stock = {field.name: getattr(tags, field.name) for field in fields(Tags)}
    return FlowTags(**stock, takes=takes, gives=gives, private=private)


def is_search(estimator: Any) -> bool:
    """Tell whether `estimator` is a search over another's parameters, such as GridSearchCV."""
    return hasattr(estimator, "estimator") and hasattr(estimator, "refit")


def takes(estimator: Any) -> tuple[str, ...]:
    """Return the containers that `estimator` accepts. A pipeline prepares its own input."""
    if isinstance(estimator, Pipeline):
        first = estimator[0]
        declared = takes(first) if hasattr(first, "__sklearn_tags__") else (NUMBERS,)
        return (TABLE,) if declared == (NUMBERS,) else declared
    if is_search(estimator):
        return takes(estimator.estimator)
    return getattr(get_tags(estimator), "takes", (NUMBERS,))


def is_private(estimator: Any) -> bool:
    """Tell whether a model is differentially private in itself."""
    return hasattr(estimator, "__sklearn_tags__") and getattr(get_tags(estimator), "private", False)


def is_declared(estimator: Any) -> bool:
    """Tell whether `estimator` names its containers in its tags."""
    return isinstance(get_tags(estimator), FlowTags)


def gives(estimator: Any) -> str:
    """Return the container that a transformer returns."""
    return getattr(get_tags(estimator), "gives", None) or NUMBERS
