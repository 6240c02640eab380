"""skgraph's own components, registered as any plugin's are."""

import pkgutil
from collections.abc import Callable
from typing import Any

from .hookspecs import Factories, hookimpl


def _lazy(path: str) -> Callable[..., Any]:
    """Return a factory that imports its target when called, so that listing loads no torch."""
    return lambda **params: pkgutil.resolve_name(path)(**params)


@hookimpl
def skgraph_privatizers() -> Factories:
    """Return the paper's two methods."""
    return {
        "k-anonymity": _lazy("skgraph:KAnonymizer"),
        "laplace": _lazy("skgraph:LaplacePrivatizer"),
    }


@hookimpl
def skgraph_graph_builders() -> Factories:
    """Return the paper's G1, G2 and G3."""
    return {
        "knowledge": _lazy("skgraph:KnowledgeGraphBuilder"),
        "snf": _lazy("skgraph:SNFGraphBuilder"),
        "cosine": _lazy("skgraph:CosineGraphBuilder"),
    }


@hookimpl
def skgraph_models() -> Factories:
    """Return the models and the baselines."""
    return {
        "graphsage": _lazy("skgraph:GraphSAGEClassifier"),
        "hinsage": _lazy("skgraph:HinSAGEClassifier"),
        "survival-forest": _lazy("skgraph:SurvivalForest"),
        "random-forest": _lazy("skgraph.models._baselines:random_forest"),
        "mlp": _lazy("skgraph.models._baselines:mlp"),
        "logistic": _lazy("skgraph.models._baselines:logistic"),
    }


@hookimpl
def skgraph_readers() -> Factories:
    """Return the readers of patient tables."""
    return {"table": _lazy("skgraph:read_table"), "gdc": _lazy("skgraph:read_gdc")}
