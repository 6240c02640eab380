"""The names under which a file holds classes, so that their code is free to move."""

import json
import sys
from collections.abc import Callable
from typing import Any

from ..registry import is_plugin_package

# A class's stored name, which never changes; its module today; and its module in format 1. After a
# colon comes the class's own name, if that differs. A class that is new since then has None there.
_CLASSES: dict[str, tuple[str, str | None]] = {
    "CategorySet": ("containers.tables._categories", "containers._categories"),
    "Codes": ("containers.tables._codes", None),
    "EncodedCodes": ("containers.tables._encoder:_Codes", None),
    "CohortGraph": ("containers.graphs._cohort_graph", "containers._cohort_graph"),
    "Reference": ("containers.graphs._cohort_graph", "containers._cohort_graph"),
    "Relation": ("containers.graphs._cohort_graph", "containers._cohort_graph"),
    "DataDictionary": ("dictionary._dictionary", None),
    "DictionaryEntry": ("dictionary._entry:Entry", None),
    "TableEncoder": ("containers.tables._encoder", "containers._encoder"),
    "EncodedCategories": (
        "containers.tables._encoder:_Categories",
        "containers._encoder:_Categories",
    ),
    "EncodedEmpty": ("containers.tables._encoder:_Empty", "containers._encoder:_Empty"),
    "EncodedNumbers": ("containers.tables._encoder:_Numbers", "containers._encoder:_Numbers"),
    "Codebook": ("graphs.histories._codebook", None),
    "CosineGraphBuilder": ("graphs._cosine", "graphs._cosine"),
    "HistoryCounts": ("graphs.histories._counts", None),
    "EHRGraphBuilder": ("graphs.histories._ehr", "graphs._ehr"),
    "View": ("graphs._fusion", "graphs._fusion"),
    "KnowledgeGraphBuilder": ("graphs._knowledge", "graphs._knowledge"),
    "Nearest": ("graphs._nearest", "graphs._nearest"),
    "SNFGraphBuilder": ("graphs._snf", "graphs._snf"),
    "SubgraphBuilder": ("graphs._subgraph", None),
    "Choices": ("guarantees._domains", "protection._domains"),
    "Interval": ("guarantees._domains", "protection._domains"),
    "Items": ("guarantees._domains", None),
    "Guarantee": ("guarantees._guarantee", "protection._guarantee"),
    "Noise": ("guarantees._noise", "protection._noise"),
    "PatientSearch": ("models._search", "models._search"),
    "CoxModel": ("models.cox._model", None),
    "CoxCause": ("models.cox._model:Cause", None),
    "CoxStrata": ("models.cox._roles:Strata", None),
    "CoxTerms": ("models.cox._terms:Terms", None),
    "SurvivalForest": ("models.forest._forest", "models._forest"),
    "HistogramTrees": ("models.forest._histogram_trees", "models._histogram_trees"),
    "Tree": ("models.forest._histogram_trees", "models._histogram_trees"),
    "LinearIndex": ("models.forest._score_forest", "models._score_forest"),
    "RegressionTrees": ("models.forest._score_forest", "models._score_forest"),
    "ScoreForest": ("models.forest._score_forest", "models._score_forest"),
    "Architecture": ("models.gki._batch", "models._gki._batch"),
    "Blend": ("models.gki._blend", None),
    "Topics": ("models.gki._blend", None),
    "Targets": ("models.gki._moments", None),
    "NodeCoding": ("models.gki._coding", "models._gki._coding"),
    "GKIEmbedder": ("models.gki._embedder", "models._gki._embedder"),
    "Fitted": ("models.gki._fitted", "models._gki._fitted"),
    "Whitening": ("models.gki._blend", "models._gki._whitening"),
    "PrivateHinSAGEClassifier": ("models.private._classifier", "models._private._classifier"),
    "Encoding": ("models.private._encoding", "models._private._encoding"),
    "DomainCategories": (
        "models.private._encoding:_Categories",
        "models._private._encoding:_Categories",
    ),
    "DomainCodes": ("models.private._encoding:_Codes", None),
    "DomainNumbers": ("models.private._encoding:_Numbers", "models._private._encoding:_Numbers"),
    "PrivateCoxModel": ("models.private_cox._model", None),
    "PrivateCoxTerms": ("models.private_cox._terms:Terms", None),
    "PrivateVectorModel": ("models.private_vectors._model", None),
    "Sample": ("models.sage._batches", "models._batches"),
    "Schema": ("models.sage._batches", "models._batches"),
    "GraphSAGEClassifier": ("models.sage._classifiers", "models._sage"),
    "HinSAGEClassifier": ("models.sage._classifiers", "models._sage"),
    "GraphSAGESurvival": ("models.sage._survival", None),
    "HinSAGESurvival": ("models.sage._survival", None),
    "BaselineHazards": ("models.sage._hazards:Baseline", None),
    "Ranks": ("models.sage._ranks", None),
    "Hierarchy": ("privacy.base._hierarchy", "privacy._hierarchy"),
    "KAnonymizer": ("privacy.k_anonymity._anonymizer", "privacy._k_anonymity"),
    "CategoryAxis": ("privacy.k_anonymity._axes", "privacy._axes"),
    "NumberAxis": ("privacy.k_anonymity._axes", "privacy._axes"),
    "Level": ("privacy.k_anonymity._mondrian", "privacy._mondrian"),
    "Partition": ("privacy.k_anonymity._mondrian", "privacy._mondrian"),
    "RiskScore": ("storage._guided_cuts", "privacy._prognosis"),
    "ScoreCurve": ("storage._guided_cuts", "privacy._prognosis:_Curve"),
    "ScoreLevels": ("storage._guided_cuts", "privacy._prognosis:_Levels"),
    "Budget": ("privacy.noise._channels", "privacy._budget"),
    "CategoryChannel": ("privacy.noise._channels", "privacy._channels"),
    "NumberChannel": ("privacy.noise._channels", "privacy._channels"),
    "PrivateKaplanMeier": ("privacy.noise._kaplan_meier", "privacy._kaplan_meier"),
    "LaplacePrivatizer": ("privacy.noise._laplace", "privacy._laplace"),
    "FollowUp": ("privacy.synthetic._follow_up", None),
    "Margin": ("privacy.synthetic._margins", None),
    "ColumnNetwork": ("privacy.synthetic._network", None),
    "PrivateSynthesizer": ("privacy.synthetic._synthesizer", None),
    "Terms": ("privacy.synthetic._terms", None),
    "TrainOnRelease": ("releases._train", None),
    "Packed": ("storage._packing", "storage._packing"),
    "HorizonRisk": ("survival._horizon_risk", "survival._horizon_risk"),
    "CoxFit": ("survival._cox", None),
    "RiskCurve": ("survival._risk_curve", None),
    "Scorer": ("survival._scorers", "survival._scorers"),
    "SurvivalKFold": ("survival._split", "survival._split"),
}


def _path(place: str, name: str) -> str:
    module, _, own = place.partition(":")
    return f"skgraph.{module}.{own or name}"


_TO_STORED = {_path(now, name): f"skgraph.{name}" for name, (now, _) in _CLASSES.items()}
_TO_CURRENT = {stored: now for now, stored in _TO_STORED.items()} | {
    _path(old, name): _path(now, name) for name, (now, old) in _CLASSES.items() if old
}
OWN = frozenset(_TO_STORED)


def own_name(cls: type) -> str:
    """Return the stored name of one of skgraph's classes, and nothing for any other class."""
    if not cls.__module__.startswith("skgraph."):
        return ""
    stored = _TO_STORED.get(f"{cls.__module__}.{cls.__name__}", cls.__name__)
    return stored.removeprefix("skgraph.")


def stored_path(path: str) -> str:
    """Return the name under which a class or function is written."""
    return _TO_STORED.get(path) or _public_path(path)


def current_path(path: str) -> str:
    """Return where a class or function is found, from any name that a release gave it."""
    if path in OWN:
        return path
    return _TO_CURRENT.get(path) or _public_path(path)


def _public_path(path: str) -> str:
    """Return ``package.Name`` for what skgraph or a plugin offers at its top, wherever it lives.

    This imports no module that a file names, since the file may not be trusted yet.
    """
    module, _, name = path.rpartition(".")
    package = module.partition(".")[0]
    if package == module or package not in sys.modules or not is_plugin_package(package):
        return path
    offered = getattr(sys.modules[package], name, None)
    if not getattr(offered, "__module__", "").startswith(package):
        return path
    # A private class may share its name with a public one.
    if module in sys.modules and vars(sys.modules[module]).get(name, offered) is not offered:
        return path
    return f"{package}.{name}"


def renamed_schema(schema: bytes, rename: Callable[[str], str]) -> str:
    """Return skops's description of a model, with the path of each type in it renamed."""

    def visit(node: dict[str, Any]) -> dict[str, Any]:
        if isinstance(node.get("__module__"), str) and isinstance(node.get("__class__"), str):
            path = rename(f"{node['__module__']}.{node['__class__']}")
            node["__module__"], _, node["__class__"] = path.rpartition(".")
        return node

    return json.dumps(json.loads(schema, object_hook=visit))
