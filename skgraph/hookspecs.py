"""The hooks through which components register.

Each but ``skgraph_grids`` returns a dict from a name to a factory: a class or function that takes
keyword parameters. Either may be given as ``"module:Name"``, which is imported only when used.
"""

from collections.abc import Callable, Mapping
from typing import Any

import pluggy

Factories = Mapping[str, Callable[..., Any] | str]

_hookspec = pluggy.HookspecMarker("skgraph")

#: Marks a function in a plugin as one of the hooks below.
hookimpl = pluggy.HookimplMarker("skgraph")


@_hookspec
def skgraph_privatizers() -> Factories:  # type: ignore[empty-body]
    """Return transformers from a table to a protected table."""


@_hookspec
def skgraph_synthesizers() -> Factories:  # type: ignore[empty-body]
    """Return estimators whose ``fit(X, y)`` learns a cohort, and whose ``sample`` makes one up."""


@_hookspec
def skgraph_graph_builders() -> Factories:  # type: ignore[empty-body]
    """Return transformers from a table, or from histories, to graphs."""


@_hookspec
def skgraph_models() -> Factories:  # type: ignore[empty-body]
    """Return classifiers, survival models and embedders."""


@_hookspec
def skgraph_grids() -> Mapping[type | str, Any]:  # type: ignore[empty-body]
    """Return the tuning grids of other libraries' classes, which cannot use ``with_traits``."""


@_hookspec
def skgraph_readers() -> Factories:  # type: ignore[empty-body]
    """Return functions from a path, their first argument, to ``(X, y)`` or to histories."""
