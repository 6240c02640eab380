"""A user's PyG layer: how it is made and called, and whether it keeps patients apart.

Nothing in a layer's class says how far it hears, so each is tried on a small graph.
"""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .training import seeded

# From the sizes in and out to a layer.
LayerMaker = Callable[[int, int], nn.Module]
# PyG's APPNP, the furthest-reaching of its usual layers, hears ten links away.
_MOST_LINKS = 12
# The trial graph is a chain of rings, each of which hears the next.
_RING = 4
# Far above the rounding of double precision, and far below what a reported risk shows.
_TOLERANCE = 1e-10


def layer_maker(parameter: str, make: Any, nested: dict[str, Any]) -> LayerMaker:
    """Return what makes the layer that a `parameter` and its `nested` ones ask for."""
    if isinstance(make, nn.Module):
        raise TypeError(
            f"{parameter} must be a layer's class, as in {parameter}={type(make).__name__}. One "
            f"layer would carry its weights from fold to fold. Give its arguments as "
            f"{parameter}__heads=2."
        )
    if not callable(make):
        raise TypeError(
            f"{parameter} must be the class of a PyG layer, or a function from the sizes in and "
            f"out to a layer, got {make!r}."
        )
    cls = getattr(make, "func", make)
    if isinstance(cls, type) and cls.__module__.startswith("torch_geometric.nn.conv."):
        first = list(inspect.signature(cls).parameters)[:2]
        # Some would take the sizes for something else, and train as nonsense.
        if first != ["in_channels", "out_channels"]:
            raise TypeError(
                f"{cls.__name__} is not made from in_channels and out_channels. As {parameter}, "
                "give a function of those two sizes that returns it."
            )
    return functools.partial(make, **nested) if nested else make


class Conv(nn.Module):
    """A PyG layer from `size` columns to `size`, which gets the edges' weights if it takes any."""

    def __init__(self, make: LayerMaker, size: int) -> None:
        super().__init__()
        # A copy, or a module among the layer's arguments would be shared by layers and fits.
        self.layer = copy.deepcopy(make(size, size))
        if not isinstance(self.layer, nn.Module):
            raise TypeError(f"it returned a {type(self.layer).__name__}, and no torch module")
        self.takes_weights = "edge_weight" in inspect.signature(self.layer.forward).parameters
        self.takes_attributes = getattr(self.layer, "edge_dim", None) == 1
        # One call settles any lazy weights, and shows the width, which heads may multiply.
        self.resize: nn.Module = nn.Identity()
        with torch.no_grad():
            pair = torch.tensor([[1, 0], [0, 1]])
            width = self.eval()(torch.zeros(2, size), pair, torch.ones(2)).shape[1]
        if width != size:
            self.resize = nn.Linear(width, size, bias=False)
        self.train()

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
        """Return a row for each node."""
        weights = {}
        if self.takes_weights:
            weights = {"edge_weight": edge_weight}
        elif self.takes_attributes:
            weights = {"edge_attr": edge_weight[:, None]}
        return self.resize(self.layer(x, edge_index, **weights))


def reach_of(make: LayerMaker, size: int) -> int:
    """Return from how many links away a node's row depends on what is there.

    Refuse a layer whose row for one patient depends on others who send that patient nothing.
    """
    trial = _Trial(make, size)
    alone = trial.rows(_MOST_LINKS)
    if not _is_same(trial.rows(_MOST_LINKS, crowded=True, shared=True), alone):
        raise _refusal(trial.name, "a patient's risk", "counts the links that leave a node, ")
    whole = trial.rows(_MOST_LINKS + 2)[:_RING]
    for reach in range(1, _MOST_LINKS + 1):
        if _is_same(trial.rows(reach)[:_RING], whole):
            return reach
    raise ValueError(f"{trial.name} hears nodes over {_MOST_LINKS} links away. Make it shallower.")


def require_graphs_apart(make: LayerMaker, size: int) -> None:
    """Refuse a layer whose rows for one graph depend on the other graphs of a batch."""
    trial = _Trial(make, size)
    if not _is_same(trial.rows(_MOST_LINKS, crowded=True), trial.rows(_MOST_LINKS)):
        raise _refusal(trial.name, "a graph's vector")


def _refusal(name: str, result: str, cause: str = "") -> ValueError:
    return ValueError(
        f"{name} cannot be used, because {result} would depend on the others in the batch. That "
        f"happens if a layer {cause}pools or normalises over all the nodes, caches its graph, or "
        "is random when it predicts."
    )


def _is_same(one: Tensor, other: Tensor) -> bool:
    return torch.allclose(one, other, rtol=_TOLERANCE, atol=_TOLERANCE)


class _Trial:
    """A layer with random weights, on random nodes."""

    def __init__(self, make: LayerMaker, size: int) -> None:
        self.name = _name(make)
        with seeded(0):
            try:
                self.conv = Conv(make, size).double().eval().requires_grad_(False)
            except Exception as error:
                raise ValueError(
                    f"{self.name} does not work as a layer ({type(error).__name__}: {error}). It "
                    "is made from the sizes in and out, and called with x and edge_index. If it is "
                    "made otherwise, give a function of those two sizes that returns it."
                ) from error
            # A weight that starts at zero would hide what it lets through once it is trained.
            for weight in self.conv.parameters():
                weight.add_(torch.randn_like(weight) / size)
        self.name = type(self.conv.layer).__name__
        if getattr(self.conv.layer, "flow", None) == "target_to_source":
            raise ValueError(f"{self.name} must pass its messages from source to target.")
        self.size = size

    def rows(self, n_links: int, crowded: bool = False, shared: bool = False) -> Tensor:
        """Return the rows of a chain of `n_links`.

        A `crowded` batch begins with another chain, whose nodes also hear these if it is `shared`.
        """
        x, source, target, weight = self._chain(n_links, seed=0)
        n_own = len(x)
        if crowded:
            other, heard, hearing, heavier = self._chain(n_links, seed=1)
            x = np.vstack([3 * other + 1, x])
            # Twice the links, as a layer may pad every node's to the batch's longest list.
            heard = np.column_stack([heard, heard + n_own if shared else heard]).ravel()
            hearing, heavier = hearing.repeat(2), heavier.repeat(2)
            source = np.concatenate([heard, source + n_own])
            target = np.concatenate([hearing, target + n_own])
            weight = np.concatenate([3 * heavier, weight])
        edges = torch.tensor(np.array([source, target]))
        return self.conv(torch.tensor(x), edges, torch.tensor(weight))[-n_own:]

    def _chain(self, n_links: int, seed: int) -> tuple[np.ndarray, ...]:
        """Return nodes, sources, targets and weights. A longer chain begins with a shorter one."""
        n_nodes = _RING * n_links
        x = np.random.default_rng(seed).normal(size=(n_nodes + _RING, self.size))
        # Nodes hear from 1 to _RING others, so that their degrees differ.
        target = np.repeat(np.arange(n_nodes), 1 + np.arange(n_nodes) % _RING)
        source = target - target % _RING + _RING + np.arange(len(target)) % _RING
        return x, source, target, np.random.default_rng(seed).uniform(0.5, 2, len(target))


def _name(make: Any) -> str:
    make = getattr(make, "func", make)
    return getattr(make, "__name__", type(make).__name__)
