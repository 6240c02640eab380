"""skorch's nested parameters, for an estimator that is no skorch net."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

SKORCH_PREFIXES = ("optimizer__", "callbacks__")


def params_for(prefix: str, params: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of `params` that are nested in `prefix`, without it."""
    start = f"{prefix}__"
    return {k.removeprefix(start): v for k, v in params.items() if k.startswith(start)}


class NestedParamsMixin:
    """Let an estimator take nested parameters, such as ``optimizer__momentum``, as skorch does.

    ``clone`` then keeps them, and a search can set them. List the mixin before ``BaseEstimator``,
    end the constructor with ``**nested``, and pass those to :meth:`set_nested`.

    Attributes
    ----------
    prefixes : tuple of str, default=("optimizer", "callbacks")
        Set on the class: the parameters that take nested ones.

    Examples
    --------
    >>> import skgraph as sg
    >>> from sklearn.base import BaseEstimator, clone
    >>> class Model(sg.NestedParamsMixin, BaseEstimator):
    ...     def __init__(self, optimizer=None, callbacks=None, **nested):
    ...         self.optimizer = optimizer
    ...         self.callbacks = callbacks
    ...         self.set_nested(nested)
    >>> clone(Model().set_params(optimizer__eps=0.1)).training_params()
    {'optimizer': None, 'callbacks': None, 'optimizer__eps': 0.1}
    """

    prefixes: ClassVar[tuple[str, ...]] = ("optimizer", "callbacks")
    optimizer: Any
    callbacks: Any

    def set_nested(self, nested: dict[str, Any]) -> None:
        """Keep the constructor's other keywords, which must all be nested parameters."""
        for name, value in nested.items():
            if not self._is_nested(name):
                raise TypeError(
                    f"{type(self).__name__}.__init__() got an unexpected keyword argument {name!r}"
                )
            setattr(self, name, value)

    def params_for(self, prefix: str) -> dict[str, Any]:
        """Return the nested parameters of one parameter, without its name before theirs."""
        return params_for(prefix, vars(self))

    def training_params(self) -> dict[str, Any]:
        """Return the optimizer, the callbacks and their parameters, for :func:`train_module`."""
        nested = {k: v for k, v in vars(self).items() if k.startswith(SKORCH_PREFIXES)}
        return {"optimizer": self.optimizer, "callbacks": self.callbacks, **nested}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, with the nested ones that were given."""
        nested = {name: value for name, value in vars(self).items() if self._is_nested(name)}
        return super().get_params(deep) | nested  # type: ignore[misc]

    def set_params(self, **params: Any) -> Self:
        """Set parameters, nested ones included."""
        nested = {name: params.pop(name) for name in list(params) if self._is_nested(name)}
        super().set_params(**params)  # type: ignore[misc]
        self.set_nested(nested)
        return self

    def _is_nested(self, name: str) -> bool:
        prefix, _, rest = name.partition("__")
        # scikit-learn's checks take the `nested` of ``**nested`` for a parameter, and set it.
        return (bool(rest) and prefix in self.prefixes) or name == "nested"
