"""skgraph's own components, registered as any plugin's are. As paths, listing loads no torch."""

from .hookspecs import Factories, hookimpl


@hookimpl
def skgraph_privatizers() -> Factories:
    """Return the paper's two methods."""
    return {"k-anonymity": "skgraph:KAnonymizer", "laplace": "skgraph:LaplacePrivatizer"}


@hookimpl
def skgraph_graph_builders() -> Factories:
    """Return the builders of cohort graphs (G1, G2 and G3), and of patients' own graphs."""
    return {
        "knowledge": "skgraph:KnowledgeGraphBuilder",
        "snf": "skgraph:SNFGraphBuilder",
        "cosine": "skgraph:CosineGraphBuilder",
        "ehr": "skgraph:EHRGraphBuilder",
    }


@hookimpl
def skgraph_models() -> Factories:
    """Return the models and the baselines."""
    return {
        "graphsage": "skgraph:GraphSAGEClassifier",
        "hinsage": "skgraph:HinSAGEClassifier",
        "private-hinsage": "skgraph:PrivateHinSAGEClassifier",
        "gki": "skgraph:GKIEmbedder",
        "survival-forest": "skgraph:SurvivalForest",
        "random-forest": "skgraph.models._baselines:random_forest",
        "mlp": "skgraph.models._baselines:mlp",
        "logistic": "skgraph.models._baselines:logistic",
    }


@hookimpl
def skgraph_readers() -> Factories:
    """Return the readers of patient tables and of histories."""
    names = ("table", "gdc", "events", "mimic", "meds", "omop", "synthea")
    return {name: f"skgraph:read_{name}" for name in names}
