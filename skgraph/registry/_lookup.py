"""From a name to its component."""

import inspect
import pkgutil
import threading
import warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from ..utils import listing, suggestion
from ._discovery import SWITCH, Catalogue, Component, is_autoload_off
from ._notation import Spec

if TYPE_CHECKING:
    import pandas as pd

_lock = threading.RLock()
_loaded: Catalogue | None = None


class PluginWarning(UserWarning):
    """Names an installed plugin that has a fault. The other plugins keep working.

    Examples
    --------
    >>> import warnings, skgraph as sg
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", sg.PluginWarning)
    ...     table = sg.components()
    """


def _catalogue() -> Catalogue:
    global _loaded
    with _lock:
        if _loaded is None:
            # Kept before it is filled: a plugin may call create() as it is imported.
            _loaded = Catalogue()
            try:
                if not is_autoload_off():
                    _loaded.load_installed()
            except BaseException:
                _loaded = None
                raise
            for distribution, faults in _loaded.faults.items():
                message = f"The plugin {distribution} has a fault: {' '.join(faults)}"
                warnings.warn(message, PluginWarning, stacklevel=3)
        return _loaded


def find_component(name: str, kind: str | None = None) -> Component:
    known = _catalogue().components
    matches = [item for item in known if item.name == name and kind in (None, item.kind)]
    if not matches:
        raise ValueError(_unknown(name, kind))
    if len(matches) > 1:
        raise ValueError(clash(name, [component.distribution for component in matches]))
    return matches[0]


def clash(name: str, owners: list[str]) -> str:
    return f"{' and '.join(owners)} both register {name!r}. Uninstall one, or rename it."


def _unknown(name: str, kind: str | None) -> str:
    catalogue = _catalogue()
    noun = _noun(kind)
    for other in catalogue.components:
        if other.name == name:
            return f"{name!r} is a {_noun(other.kind)}, where a {noun} is needed."
    kinds = (kind, "synthesizer") if kind == "privatizer" else (kind,)
    names = [item.name for item in catalogue.components if kind is None or item.kind in kinds]
    message = f"There is no {noun} named {name!r}. {suggestion(name, names)}"
    if is_autoload_off():
        return f"{message} Plugins are turned off by {SWITCH}."
    if catalogue.faults:
        return f"{message} It may be in a plugin that has a fault: {listing(catalogue.faults)}."
    return message


def _noun(kind: str | None) -> str:
    if kind == "privatizer":
        return "privacy method"
    return (kind or "component").replace("_", " ")


def factory_of(name: str, kind: str | None = None) -> Callable[..., Any]:
    component = find_component(name, kind)
    if not isinstance(component.factory, str):
        return component.factory
    try:
        return pkgutil.resolve_name(component.factory)
    except Exception as error:
        raise ImportError(
            f"{name!r}, from {component.distribution}, failed to load. "
            f"{type(error).__name__}: {error}"
        ) from error


def make(spec: Spec, kind: str | None, *args: Any) -> Any:
    """Call a factory with parameters that a user typed, so that a mistake is a ValueError."""
    factory = factory_of(spec.name, kind)
    signature = inspect.signature(factory)
    is_open = any(item.kind is item.VAR_KEYWORD for item in signature.parameters.values())
    if not is_open:
        require_parameters(spec, list(signature.parameters)[len(args) :])
    try:
        signature.bind(*args, **spec.params)
    except TypeError as error:
        raise ValueError(f"{spec.name}: {error}. Write {spec.name}:parameter=value.") from None
    try:
        return factory(*args, **spec.params)
    except (TypeError, ValueError) as error:
        if not is_open or args or not spec.params:
            raise
        named = [name for name, own in signature.parameters.items() if own.kind != own.VAR_KEYWORD]
        require_parameters(spec, dict.fromkeys([*named, *factory().get_params()]))
        raise ValueError(f"{spec.name}: {error}") from error


def make_protector(spec: Spec) -> Any:
    """Make what protects a table: a synthesizer, or else a privatizer."""
    kinds = {item.kind for item in _catalogue().components if item.name == spec.name}
    return make(spec, "synthesizer" if "synthesizer" in kinds else "privatizer")


def require_parameters(spec: Spec, known: Iterable[str]) -> None:
    """Refuse an unknown parameter. Of ``optimizer__momentum``, only the first part is checked."""
    known = list(known)
    for name in spec.params:
        first = name.partition("__")[0]
        if name not in known and first not in known:
            hint = suggestion(first, known) if known else "It takes none."
            raise ValueError(f"{spec.name} has no parameter {name!r}. {hint}") from None


def registered_grid(cls: type) -> dict[str, Any]:
    """Return the grid that ``skgraph_grids`` gives a class; a plugin's replaces skgraph's own."""
    for key, grid in reversed(_catalogue().grids.items()):
        is_named = isinstance(key, str) and key.endswith(f":{cls.__name__}")
        if cls is (pkgutil.resolve_name(key) if is_named else key):
            return grid
    return {}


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
    return factory_of(name)(**params)


def components() -> "pd.DataFrame":
    """List the registered components.

    Plugins load at the first use of a name, once in a process, unless the environment variable
    ``SKGRAPH_DISABLE_PLUGIN_AUTOLOAD`` is 1.

    Returns
    -------
    DataFrame
        ``name``, ``kind`` (privatizer, synthesizer, graph_builder, model or reader) and
        ``distribution``.

    Examples
    --------
    >>> import skgraph as sg
    >>> sg.components().query("kind == 'privatizer' and distribution == 'skgraph'")
              name        kind distribution
    0  k-anonymity  privatizer      skgraph
    1      laplace  privatizer      skgraph
    """
    # Not above, where the command's --help would wait for it.
    import pandas as pd

    return pd.DataFrame(_catalogue().components).drop(columns="factory")
