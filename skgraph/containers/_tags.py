"""Tags by which a component declares the containers it takes and gives."""

from dataclasses import dataclass, fields
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags

TABLE = "table"
NUMBERS = "numbers"
PATIENT_GRAPH = "patient graph"
KNOWLEDGE_GRAPH = "knowledge graph"
HISTORIES = "set of histories"
GRAPH_SET = "set of graphs"


@dataclass(slots=True)
class FlowTags(Tags):
    """scikit-learn's tags, and what flows in and out of a step."""

    takes: tuple[str, ...] = (NUMBERS,)
    gives: str | None = None


def with_flow(tags: Tags, *, takes: tuple[str, ...], gives: str | None = None) -> FlowTags:
    """Extend `tags` with the containers of a step."""
    if TABLE in takes:
        tags.input_tags.allow_nan = True
        tags.input_tags.categorical = True
    stock = {field.name: getattr(tags, field.name) for field in fields(Tags)}
    return FlowTags(**stock, takes=takes, gives=gives)


def is_search(estimator: Any) -> bool:
    """Tell whether `estimator` is a search over another's parameters, such as GridSearchCV."""
    return hasattr(estimator, "estimator") and hasattr(estimator, "refit")


def takes(estimator: Any) -> tuple[str, ...]:
    """Return the containers that `estimator` accepts. A pipeline prepares its own input."""
    if isinstance(estimator, Pipeline):
        return (TABLE,)
    if is_search(estimator):
        return takes(estimator.estimator)
    return getattr(get_tags(estimator), "takes", (NUMBERS,))


def gives(estimator: Any) -> str:
    """Return the container that a transformer returns."""
    return getattr(get_tags(estimator), "gives", None) or NUMBERS
