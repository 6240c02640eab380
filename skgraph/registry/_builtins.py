"""skgraph's own components, registered as any plugin's are. As paths, listing loads no torch."""

import functools
import pkgutil
from typing import Any

from ..hookspecs import Factories, hookimpl
from ._papers import PAPER


def _with_papers(paths: dict[str, str]) -> Factories:
    """Add each component as its paper has it, if the defaults depart from that."""
    papers = {
        f"paper-{name}": functools.partial(_made, path, **PAPER[name])
        for name, path in paths.items()
        if name in PAPER
    }
    return {**paths, **papers}


def _made(path: str, /, **params: Any) -> Any:
    return pkgutil.resolve_name(path)(**params)


@hookimpl
def skgraph_privatizers() -> Factories:
    """Return the paper's two methods."""
    return {"k-anonymity": "skgraph:KAnonymizer", "laplace": "skgraph:LaplacePrivatizer"}


@hookimpl
def skgraph_synthesizers() -> Factories:
    """Return the private synthetic cohort."""
    return {"synthetic": "skgraph:PrivateSynthesizer"}


@hookimpl
def skgraph_graph_builders() -> Factories:
    """Return the builders of cohort graphs (G1, G2 and G3), and of patients' own graphs."""
    paths = {
        "knowledge": "skgraph:KnowledgeGraphBuilder",
        "snf": "skgraph:SNFGraphBuilder",
        "cosine": "skgraph:CosineGraphBuilder",
        "ehr": "skgraph:EHRGraphBuilder",
    }
    return _with_papers(paths)


@hookimpl
def skgraph_models() -> Factories:
    """Return the models and the baselines."""
    paths = {
        "graphsage": "skgraph:GraphSAGEClassifier",
        "hinsage": "skgraph:HinSAGEClassifier",
        "graphsage-survival": "skgraph:GraphSAGESurvival",
        "hinsage-survival": "skgraph:HinSAGESurvival",
        "private-hinsage": "skgraph:PrivateHinSAGEClassifier",
        "gki": "skgraph:GKIEmbedder",
        "counts": "skgraph:HistoryCounts",
        "cox": "skgraph:CoxModel",
        "private-cox": "skgraph:PrivateCoxModel",
        "private-vectors": "skgraph:PrivateVectorModel",
        "survival-forest": "skgraph:SurvivalForest",
        "random-forest": "skgraph.models:random_forest",
        "mlp": "skgraph.models:mlp",
        "logistic": "skgraph.models:logistic",
    }
    return _with_papers(paths)


@hookimpl
def skgraph_grids() -> dict[str, Any]:
    """Return the grids of the baselines, which are scikit-learn's own classes."""
    return {
        "sklearn.linear_model:LogisticRegression": {"C": [0.3, 0.03, 3.0]},
        "sklearn.ensemble:RandomForestClassifier": {"min_samples_leaf": [15, 5, 50]},
        "sklearn.neural_network:MLPClassifier": {"alpha": [1.0, 0.1, 10.0]},
    }


@hookimpl
def skgraph_readers() -> Factories:
    """Return the readers of patient tables and of histories."""
    names = ("table", "gdc", "cbioportal", "adtte", "events", "mimic", "meds", "omop", "synthea")
    return {name: f"skgraph:read_{name}" for name in names}
