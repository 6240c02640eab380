"""Components by name, from the built-ins and from installed plugins."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd
import pluggy

from . import _builtins, hookspecs
from ._validation import suggestion

__all__ = ["components", "create"]

_HOOKS = {
    "privatizer": "skgraph_privatizers",
    "graph_builder": "skgraph_graph_builders",
    "model": "skgraph_models",
    "reader": "skgraph_readers",
}


class _Component(NamedTuple):
    name: str
    kind: str
    distribution: str
    factory: Callable[..., Any]


@functools.cache
def _manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("skgraph")
    manager.add_hookspecs(hookspecs)
    manager.register(_builtins, "skgraph")
    manager.load_setuptools_entrypoints("skgraph")
    return manager


def _registered() -> list[_Component]:
    manager = _manager()
    owners = {id(plugin): dist.project_name for plugin, dist in manager.list_plugin_distinfo()}
    return [
        _Component(name, kind, owners.get(id(hook.plugin), hook.plugin_name), factory)
        for kind, hook_name in _HOOKS.items()
        for hook in getattr(manager.hook, hook_name).get_hookimpls()
        for name, factory in hook.function().items()
    ]


def _factory(name: str, kind: str | None = None) -> Callable[..., Any]:
    known = [component for component in _registered() if kind in (None, component.kind)]
    matches = [component for component in known if component.name == name]
    if not matches:
        noun = (kind or "component").replace("_", " ")
        hint = suggestion(name, (component.name for component in known))
        raise ValueError(f"There is no {noun} named {name!r}. {hint}")
    if len(matches) > 1:
        owners = " and ".join(component.distribution for component in matches)
        raise ValueError(f"{owners} both register {name!r}. Uninstall one.")
    return matches[0].factory


def create(name: str, /, **params: Any) -> Any:
    """Make a registered component.

    Parameters
    ----------
    name : str
        A name from :func:`components`.
    **params
        The component's parameters. For a reader these include ``path``.

    Returns
    -------
    object
        An unfitted estimator, or what the reader read.

    Examples
    --------
    >>> import skgraph as sg
    >>> sg.create("k-anonymity", k=9)
    KAnonymizer(k=9)
    """
    return _factory(name)(**params)


def components() -> pd.DataFrame:
    """List the registered components.

    Returns
    -------
    DataFrame
        ``name``, ``kind`` (privatizer, graph_builder, model or reader) and ``distribution``.

    Examples
    --------
    >>> import skgraph as sg
    >>> sg.components().query("kind == 'privatizer' and distribution == 'skgraph'")
              name        kind distribution
    0  k-anonymity  privatizer      skgraph
    1      laplace  privatizer      skgraph
    """
    return pd.DataFrame(_registered()).drop(columns="factory")
