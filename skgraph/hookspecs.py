"""The hooks through which components register.

Each returns a dict from a name to a factory: a class or function that takes keyword parameters.
"""

from collections.abc import Callable
from typing import Any

import pluggy

Factories = dict[str, Callable[..., Any]]

_hookspec = pluggy.HookspecMarker("skgraph")

#: Marks a function in a plugin as one of the hooks below.
hookimpl = pluggy.HookimplMarker("skgraph")


@_hookspec
def skgraph_privatizers() -> Factories:  # type: ignore[empty-body]
    """Return transformers from a table to a protected table."""


@_hookspec
def skgraph_graph_builders() -> Factories:  # type: ignore[empty-body]
    """Return transformers from a table, or from histories, to graphs."""


@_hookspec
def skgraph_models() -> Factories:  # type: ignore[empty-body]
    """Return classifiers, survival models and embedders."""


@_hookspec
def skgraph_readers() -> Factories:  # type: ignore[empty-body]
    """Return functions that read a file."""
