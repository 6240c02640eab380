"""Layers, optimizers, schedules and callbacks in a model file.

Those of PyG, torch and skorch are stored by their public names, so a file needs no trust for them,
and still opens after the library has moved their code.
"""

import functools
import importlib
import inspect
import sys
from collections.abc import Callable
from typing import Any

from ..containers import is_skorch_net

# A module that offers such classes, and the base of those that a file may name.
_BASES = {
    "torch_geometric.nn.conv": "MessagePassing",
    "torch.optim": "Optimizer",
    "torch.optim.lr_scheduler": "LRScheduler",
    "skorch.callbacks": "Callback",
}
# The others read or write files, or call a service, when the model is fitted again.
_HARMLESS_CALLBACKS = (
    "BatchScoring",
    "EarlyStopping",
    "EpochScoring",
    "GradientNormClipping",
    "LRScheduler",
    "PassthroughScoring",
    "ProgressBar",
)


def torch_parts(value: Any) -> tuple[str, list[Any]] | None:
    """Return the kind and the parts under which `value` is stored, if it is one of these."""
    module = _offering(value)
    if module:
        return "torch class", [module, value.__name__]
    if isinstance(value, functools.partial) and _offering(value.func):
        return "torch partial", [value.func, list(value.args), dict(value.keywords)]
    if _is_callback(type(value)):
        return "callback", [type(value), _given(value)]
    return None


def refuse_nets(parts: list[Any]) -> None:
    """Raise if a part is one of skorch's nets, which would put a pickle in the file."""
    for part in parts:
        if is_skorch_net(part):
            raise TypeError(
                f"This model cannot be saved, because its {type(part).__name__} keeps its module "
                "as a pickle, and a model file holds none. Use pickle itself, or the net's "
                "save_params."
            )


def _offering(cls: Any) -> str | None:
    """Return the module that offers `cls`, if a file may name it. This imports nothing."""
    if not isinstance(cls, type):
        return None
    for module, base in _BASES.items():
        offered = vars(sys.modules[module]) if module in sys.modules else {}
        is_offered = offered.get(cls.__name__) is cls
        if is_offered and issubclass(cls, offered[base]):
            is_allowed = base != "Callback" or cls.__name__ in _HARMLESS_CALLBACKS
            return module if is_allowed else None
    return None


def _is_callback(cls: Any) -> bool:
    callbacks = sys.modules.get("skorch.callbacks")
    return callbacks is not None and isinstance(cls, type) and issubclass(cls, callbacks.Callback)


def _given(callback: Any) -> dict[str, Any]:
    """Return a callback's parameters but for the defaults, and nothing that it noted in a fit."""
    named = inspect.signature(type(callback)).parameters
    takes_any = any(own.kind is own.VAR_KEYWORD for own in named.values())
    return {
        name: value
        for name, value in callback.get_params(deep=False).items()
        if (value is not named[name].default if name in named else takes_any)
    }


def _class(module: str, name: str) -> type:
    cls = getattr(importlib.import_module(module), name) if module in _BASES else None
    if cls is None or not _offering(cls):
        raise ValueError(f"{module}.{name} is no layer, optimizer, schedule or harmless callback.")
    return cls


def _partial(cls: type, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    if not _offering(cls):
        raise ValueError(f"{cls!r} is no layer, optimizer, schedule or harmless callback.")
    return functools.partial(cls, *arguments, **keywords)


def _callback(cls: type, params: dict[str, Any]) -> Any:
    if not _is_callback(cls):
        raise ValueError(f"{cls!r} is no callback.")
    return cls(**params)


TORCH_MAKERS: dict[str, Callable[..., Any]] = {
    "torch class": _class,
    "torch partial": _partial,
    "callback": _callback,
}
