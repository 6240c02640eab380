"""The types that a model file may name without being trusted, and checks on their content."""

import inspect
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from ._names import OWN
from ._walk import parts

# Beside skgraph's own, which are in `_names`.
_TYPES = {
    "numpy": "dtype number",
    "scipy.sparse._csr": "csr_array csr_matrix",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif f_regression",
    "sklearn.metrics._classification": "accuracy_score brier_score_loss log_loss",
    "sklearn.metrics._ranking": "average_precision_score roc_auc_score",
    "sklearn.compose._column_transformer": "make_column_selector",
    "sklearn.metrics._scorer": "_MultimetricScorer _PassthroughScorer _Scorer",
    "sklearn.model_selection._split": "GroupKFold KFold StratifiedKFold",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._bunch": "Bunch",
    "sksurv.ensemble.boosting": "ComponentwiseGradientBoostingSurvivalAnalysis "
    "GradientBoostingSurvivalAnalysis _ComponentwiseLeastSquares",
    "sksurv.ensemble.forest": "ExtraSurvivalTrees RandomSurvivalForest",
    "sksurv.ensemble.survival_loss": "CoxPH",
    "sksurv.functions": "StepFunction",
    "sksurv.linear_model.coxnet": "CoxnetSurvivalAnalysis",
    "sksurv.linear_model.coxph": "BreslowEstimator CoxPHSurvivalAnalysis",
    "sksurv.tree.tree": "ExtraSurvivalTree SurvivalTree",
}
KNOWN = OWN | {f"{module}.{name}" for module in _TYPES for name in _TYPES[module].split()}
# The attributes from which scikit-learn takes the name of a method to call.
_METHOD_NAMERS = {"stack_method", "stack_method_", "response_method", "_response_method"}
_METHODS = {"auto", "predict", "predict_proba", "predict_log_proba", "decision_function"}


def check_content(model: Any) -> None:
    """Raise if a part redirects a call, or has indices that compiled code would follow outside."""
    for part in parts(model):
        if sparse.issparse(part) and hasattr(part, "check_format"):
            part.check_format(full_check=True)
        # A vote or stack names its members in one. Its items are attributes, so could be methods.
        if isinstance(part, Bunch) and any(map(callable, part.values())):
            raise ValueError("A Bunch holds a function.")
        state = {} if isinstance(part, type) else getattr(part, "__dict__", {})
        for name in state.keys() & _METHOD_NAMERS:
            if not set(np.atleast_1d(state[name] or [])) <= _METHODS:
                raise ValueError(f"{name} names a method that does not predict.")
        hidden = [name for name in state if inspect.isfunction(getattr(type(part), name, None))]
        if hidden:
            raise ValueError(f"{type(part).__name__}'s method {hidden[0]} is replaced.")
        if "n_features_in_" in state:
            for member in parts(state.get("estimators_")):
                _check_tree(getattr(member, "tree_", None), state["n_features_in_"])
        _check_tree(state.get("tree_"), state.get("n_features_in_", 0))


def _check_tree(tree: Any, n_features: int) -> None:
    if not hasattr(tree, "children_left"):
        return
    if not 0 < tree.node_count <= tree.capacity:
        raise ValueError("A tree has the wrong number of nodes.")
    inner = np.flatnonzero(tree.children_left != -1)
    children = np.column_stack([tree.children_left, tree.children_right])[inner]
    features = tree.feature[inner]
    is_sound = ((inner[:, None] < children) & (children < tree.node_count)).all()
    if not (is_sound and ((features >= 0) & (features < n_features)).all()):
        raise ValueError("A tree points outside itself.")
