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
    """Return the builders of cohort graphs (G1, G2 and G3), and of patients' own graphs."""
    return {
        "knowledge": _lazy("skgraph:KnowledgeGraphBuilder"),
        "snf": _lazy("skgraph:SNFGraphBuilder"),
        "cosine": _lazy("skgraph:CosineGraphBuilder"),
        "ehr": _lazy("skgraph:EHRGraphBuilder"),
    }


@hookimpl
def skgraph_models() -> Factories:
    """Return the models and the baselines."""
    return {
        "graphsage": _lazy("skgraph:GraphSAGEClassifier"),
        "hinsage": _lazy("skgraph:HinSAGEClassifier"),
        "gki": _lazy("skgraph:GKIEmbedder"),
        "survival-forest": _lazy("skgraph:SurvivalForest"),
        "random-forest": _lazy("skgraph.models._baselines:random_forest"),
        "mlp": _lazy("skgraph.models._baselines:mlp"),
        "logistic": _lazy("skgraph.models._baselines:logistic"),
    }


@hookimpl
def skgraph_readers() -> Factories:
    """Return the readers of patient tables and of histories."""
    names = ("table", "gdc", "events", "mimic", "meds", "omop", "synthea")
    return {name: _lazy(f"skgraph:read_{name}") for name in names}
