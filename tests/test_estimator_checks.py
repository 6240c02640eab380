"""scikit-learn's own checks, on every estimator."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils import estimator_checks, get_tags
from sklearn.utils.validation import check_is_fitted
from sksurv.util import Surv

import skgraph as sg

pytestmark = [
    pytest.mark.filterwarnings("ignore::skgraph.PrivacyWarning"),
    pytest.mark.filterwarnings("ignore:The table has no categorical column"),
]


class GraphModel(ClassifierMixin, BaseEstimator):
    """A builder and a classifier as one. A Pipeline would hide sample_weight from the checks."""

    def __init__(self, builder, classifier, class_weight=None, random_state=None):
        self.builder = builder
        self.classifier = classifier
        self.class_weight = class_weight
        self.random_state = random_state

    def fit(self, X, y, sample_weight=None):
        builder = clone(self.builder)
        classifier = clone(self.classifier).set_params(
            class_weight=self.class_weight, random_state=self.random_state
        )
        classifier.fit(builder.fit_transform(X), y, sample_weight=sample_weight)
        self.builder_, self.classifier_, self.classes_ = builder, classifier, classifier.classes_
        self.n_features_in_ = builder.n_features_in_
        if hasattr(builder, "feature_names_in_"):
            self.feature_names_in_ = builder.feature_names_in_
        return self

    def predict(self, X):
        check_is_fitted(self)
        return self.classifier_.predict(self.builder_.transform(X))

    def predict_proba(self, X):
        check_is_fitted(self)
        return self.classifier_.predict_proba(self.builder_.transform(X))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.builder).input_tags
        return tags


def as_outcome(y):
    """The checks pass labels or numbers. Low ones become early events; the rest survive."""
    if y is None:
        return None
    y = np.asarray(y).real.astype(float).ravel()
    early = y <= y.min(initial=np.inf)
    if len(y) > 1 and early.all():
        early[0] = False
    return Surv.from_arrays(early, np.where(early, 1.0, 3.0))


class TakesLabels:
    def fit(self, X, y):
        return super().fit(X, as_outcome(y))

    def score(self, X, y):
        return super().score(X, as_outcome(y))


class Forest(TakesLabels, sg.SurvivalForest):
    pass


class Risk(TakesLabels, sg.HorizonRisk):
    pass


QUICK = {"max_epochs": 10, "learning_rate": 0.05, "n_members": 2, "hidden_size": 8, "alpha": 1.0}
TRANSFORMERS = [
    sg.TableEncoder(),
    sg.KAnonymizer(k=2),
    sg.LaplacePrivatizer(domains="from_data"),
    sg.LaplacePrivatizer(domains="from_data", noise="fit"),
]
BUILDERS = [sg.KnowledgeGraphBuilder(), sg.SNFGraphBuilder(), sg.CosineGraphBuilder()]
MODELS = [
    GraphModel(sg.KnowledgeGraphBuilder([0]), sg.HinSAGEClassifier(**QUICK)),
    GraphModel(sg.SNFGraphBuilder(), sg.GraphSAGEClassifier(**QUICK)),
    GraphModel(sg.CosineGraphBuilder(), sg.GraphSAGEClassifier(**QUICK, n_layers=2)),
    Forest(5, min_samples_leaf=2),
    Forest(5, min_samples_leaf=2, split="logrank"),
    Risk(LogisticRegression(), horizon=2),
    Risk(sg.SurvivalForest(5, min_samples_leaf=2, random_state=0), horizon=2),
]


def expected_failures(estimator):
    if isinstance(estimator, GraphModel):
        return {
            "check_sample_weight_equivalence_on_dense_data": "a repeated row is one more node, and "
            "a row of weight zero stays in the graph"
        }
    if getattr(estimator, "noise", None) == "fit":
        reason = "fit_transform adds noise and transform does not, by design"
        return dict.fromkeys(
            ["check_transformer_general", "check_transformer_data_not_an_array"], reason
        )
    return {}


@estimator_checks.parametrize_with_checks(
    [*TRANSFORMERS, *MODELS, sg.PatientSearch(2)],
    expected_failed_checks=expected_failures,
    xfail_strict=True,
)
def test_estimator(estimator, check):
    check(estimator)


@estimator_checks.parametrize_with_checks(BUILDERS, legacy=False)
def test_builder_api(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "estimator",
    [sg.GraphSAGEClassifier(), sg.HinSAGEClassifier(), sg.EHRGraphBuilder(), sg.GKIEmbedder()],
    ids=str,
)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_set_params,
        estimator_checks.check_valid_tag_types,
        estimator_checks.check_mixin_order,
    ],
)
def test_constructor(estimator, check):
    check(type(estimator).__name__, estimator)


@pytest.mark.parametrize("estimator", TRANSFORMERS[:3], ids=str)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
    ],
)
@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
def test_feature_names(estimator, check):
    check(type(estimator).__name__, estimator)
