"""Tags by which a component declares its containers, its grid and its privacy."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags

from ..utils import as_list, check_option, suggestion

TABLE = "table"
NUMBERS = "numbers"
PATIENT_GRAPH = "patient graph"
KNOWLEDGE_GRAPH = "knowledge graph"
HISTORIES = "histories"
GRAPH_SET = "graph set"
CONTAINERS = (TABLE, NUMBERS, PATIENT_GRAPH, KNOWLEDGE_GRAPH, HISTORIES, GRAPH_SET)


@dataclass(slots=True)
class ComponentTags(Tags):
    """scikit-learn's tags, with those of `with_flow` and `with_traits`."""

    takes: tuple[str, ...] | None = None
    gives: str | None = None
    private: bool = False
    grid: Mapping[str, Sequence[Any]] | None = None
    level: str | None = None
    needs_domains: bool = False
    release_params: Mapping[str, Any] | None = None
    follow_up: tuple[str, ...] = ()
    lists: bool = False
    # Declared by BasePrivatizer, for every privacy method that changes the real rows.
    privacy_step: bool = False
    event_nodes: bool = False

    @property
    def adds_noise(self) -> bool:
        """Whether it is a privatizer that spends a patient's budget on each use."""
        is_random = self.non_deterministic or self.needs_domains or self.level == "epsilon"
        return self.gives == TABLE and is_random


def _extended(tags: Tags, **changes: Any) -> ComponentTags:
    return ComponentTags(
        **{field.name: getattr(tags, field.name) for field in fields(tags)} | changes
    )


def with_flow(
    tags: Tags, *, takes: str | Iterable[str], gives: str | None = None, private: bool = False
) -> ComponentTags:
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
        in place of weighted labels, and a study gives it no privacy step.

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
    return _extended(tags, takes=takes, gives=gives, private=private)


def with_traits(
    tags: Tags,
    *,
    grid: Mapping[str, Sequence[Any]] | None = None,
    level: str | None = None,
    needs_domains: bool | None = None,
    release_params: Mapping[str, Any] | None = None,
    follow_up: Iterable[str] | None = None,
    lists: bool | None = None,
    event_nodes: bool | None = None,
) -> ComponentTags:
    """Add to an estimator's tags what a study, a fit or a release must know of it.

    Parameters
    ----------
    tags : sklearn.utils.Tags
        What ``super().__sklearn_tags__()`` returned. A trait that is not given stays as it was.
    grid : dict, optional
        Parameter to the values that ``tune=True`` tries, the default first. A parameter that the
        user has set to another value is left alone.
    level : str, optional
        The parameter that sets how much privacy it gives. By default ``k`` or ``epsilon``.
    needs_domains : bool, optional
        Whether it needs public domains, in a parameter ``domains``. A study sets that to
        "from_data", and a parameter ``columns`` to the numeric columns, unless they are given.
    release_params : dict, optional
        The parameters that a release uses, unless its configuration gives others.
    follow_up : list of str, optional
        Of "competing" and "entry", those that a survival model, a private model or a synthesizer
        allows for. It is refused an outcome with any other.
    lists : bool, optional
        Whether it takes a column of lists. If not, :func:`check_table` refuses one in its name.
    event_nodes : bool, optional
        For a builder of histories: whether each graph is the patient's node and a node for each
        event that it kept. :func:`embed` then marks a graph of one node as without events, and
        refuses to train on no events.

    Returns
    -------
    Tags

    Examples
    --------
    >>> import skgraph as sg
    >>> from sklearn.utils import get_tags
    >>> class Forest(sg.SurvivalForest):
    ...     def __sklearn_tags__(self):
    ...         return sg.with_traits(super().__sklearn_tags__(), grid={"max_depth": [None, 3]})
    >>> get_tags(Forest()).grid
    {'max_depth': [None, 3]}
    """
    given: dict[str, Any] = dict(
        grid=grid,
        level=level,
        needs_domains=needs_domains,
        release_params=release_params,
        lists=lists,
        event_nodes=event_nodes,
    )
    if follow_up is not None:
        given["follow_up"] = tuple(as_list(follow_up))
        for name in given["follow_up"]:
            check_option("follow_up", name, ["competing", "entry"])
    return _extended(tags, **{name: value for name, value in given.items() if value is not None})


def traits(estimator: Any) -> ComponentTags:
    """Return what anything declares, with the defaults for what it does not."""
    if not hasattr(estimator, "__sklearn_tags__") or isinstance(estimator, type):
        return _extended(BaseEstimator().__sklearn_tags__())
    tags = _extended(get_tags(estimator))
    grid = tags.grid or {}
    release_params = tags.release_params or {}
    named = [*grid, *release_params]
    if tags.level:
        named.append(tags.level)
    if tags.needs_domains:
        named.append("domains")
    if not named:
        return tags
    params = estimator.get_params()
    for name in named:
        if name not in params and not hasattr(estimator, name):
            raise ValueError(
                f"{type(estimator).__name__}'s traits name {name!r}, which is not a parameter. "
                f"{suggestion(name, params)}"
            )
    # A subclass may have fixed some of the parameters that its parent declares.
    tags.level = tags.level if tags.level in params else None
    tags.grid = {name: grid[name] for name in grid if name in params}
    tags.release_params = {name: own for name, own in release_params.items() if name in params}
    return tags


def level_names(estimator: Any) -> list[str]:
    """Return the parameters that set an estimator's level of privacy."""
    declared = traits(estimator).level
    return [declared] if declared else [n for n in ("k", "epsilon") if n in estimator.get_params()]


def is_search(estimator: Any) -> bool:
    """Tell whether `estimator` is a search over another's parameters, such as GridSearchCV."""
    return hasattr(estimator, "estimator") and hasattr(estimator, "refit")


def is_synthesizer(estimator: Any) -> bool:
    """Tell whether `estimator` makes up rows, where a privatizer changes the real ones."""
    return hasattr(estimator, "sample") and not hasattr(estimator, "transform")


def takes(estimator: Any) -> tuple[str, ...]:
    """Return the containers that `estimator` accepts. A pipeline prepares its own input."""
    if isinstance(estimator, FrozenEstimator):
        return takes(estimator.estimator)
    if isinstance(estimator, Pipeline):
        declared = takes(estimator[0])
        return (TABLE,) if declared == (NUMBERS,) else declared
    if is_search(estimator):
        return takes(estimator.estimator)
    return _declared_takes(estimator)


def _declared_takes(estimator: Any) -> tuple[str, ...]:
    """Return what its first step declares, or else what all its members take, or else numbers."""
    if isinstance(estimator, Pipeline):
        return _declared_takes(estimator[0])
    declared = traits(estimator).takes
    if declared:
        return declared
    each = [_declared_takes(member) for member in members_of(estimator)]
    shared = tuple(kind for kind in CONTAINERS if each and all(kind in own for own in each))
    return shared or (NUMBERS,)


def is_skorch_net(value: Any) -> bool:
    """Tell whether `value` is one of skorch's nets, without loading skorch."""
    return isinstance(value, getattr(sys.modules.get("skorch"), "NeuralNet", ()))


def members_of(wrapper: Any) -> list[Any]:
    """Return the estimators to which a vote, a stack, a calibration or the like hands its rows."""
    members = getattr(wrapper, "named_estimators", {}).values()
    members = [*members, getattr(wrapper, "estimator", None)]
    return [member for member in members if hasattr(member, "fit")]


def gives(estimator: Any) -> str:
    """Return the container that a transformer returns."""
    return traits(estimator).gives or NUMBERS


def is_private(estimator: Any) -> bool:
    """Tell whether a model is differentially private in itself."""
    return traits(estimator).private
