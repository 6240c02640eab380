"""The conformance suite, on every built-in component."""

import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.utils import estimator_checks

import skgraph as sg
from skgraph.testing import check_component, parametrize_with_checks

pytestmark = pytest.mark.filterwarnings("ignore::skgraph.PrivacyWarning")

QUICK = "max_epochs=10:learning_rate=0.05:n_members=2:hidden_size=8:alpha=1.0"
NAMED = [
    "k-anonymity:k=3",
    "laplace:domains=from_data",
    "synthetic",
    "knowledge",
    "snf",
    "cosine",
    "cosine:search=approximate",
    "ehr",
    "counts",
    f"graphsage:{QUICK}:n_layers=2:n_neighbors=3",
    f"hinsage:{QUICK}",
    "graphsage-survival:max_epochs=2:n_members=2:hidden_size=8",
    "hinsage-survival:max_epochs=2:n_members=2:hidden_size=8",
    "private-hinsage:domains=from_data:epsilon=1000:max_epochs=5",
    "gki:max_epochs=2:hidden_size=8:n_landmarks=8",
    "survival-forest:n_estimators=5:min_samples_leaf=2",
    "survival-forest:n_estimators=5:min_samples_leaf=2:split=logrank",
    "survival-forest:n_estimators=5:min_samples_leaf=2:split=histogram",
    "cox",
    "private-cox",
    "private-cox:domains=from_data:max_time=1826",
    "private-vectors",
    "logistic",
    "mlp:learning_rate_init=0.03",
]
READERS = {
    "gdc": "tables/gdc-coad-prefixed.tsv",
    "table:time=d.time:event=death:features=age,sex": "tables/support2.csv",
    "events": "ehr/eicu-demo/events.csv.gz",
    "mimic": "ehr/mimic-iv-demo",
    "meds": "ehr/mimic-iv-demo-meds",
    "omop": "ehr/mimic-iv-demo-omop",
    "synthea": "ehr/synthea",
}
TRANSFORMERS = [sg.TableEncoder(), sg.KAnonymizer(k=2), sg.LaplacePrivatizer(domains="from_data")]


@pytest.fixture(autouse=True)
def few_imputations(monkeypatch):
    """Impute thrice in a Cox fit, and not up to 300 times. No check reads the pooled ratios."""
    monkeypatch.setattr("skgraph.models.cox._ratios._MOST_IMPUTATIONS", 3)


@pytest.mark.slow
@parametrize_with_checks(
    [
        *NAMED,
        sg.TableEncoder(),
        sg.HorizonRisk(LogisticRegression(), horizon=1096),
        sg.RiskCurve(LogisticRegression(), times=[730, 1096]),
        sg.HorizonRisk(sg.SurvivalForest(5, min_samples_leaf=2), horizon=1096),
    ]
)
def test_estimator(check):
    check()


@pytest.mark.slow
@parametrize_with_checks(
    ["laplace:domains=from_data:noise=fit"],
    expected_failures=dict.fromkeys(
        ["check_transformer_general", "check_transformer_data_not_an_array"],
        "fit_transform adds noise and transform does not, by design",
    ),
)
def test_noise_in_fit_alone(check):
    check()


@pytest.mark.slow
@parametrize_with_checks(
    ["random-forest:n_estimators=5"],
    expected_failures={
        f"check_sample_weight_equivalence_on_{form}_data": "a bootstrap draws rows, not weights"
        for form in ("dense", "sparse")
    },
)
def test_random_forest(check):
    check()


def test_noise_within_public_domains(cohort):
    domains = {"age": (18, 95), "stage": ["I", "II", "III", "IV"]}
    privatizer = sg.LaplacePrivatizer(domains=domains, columns=list(domains), nullable=["age"])
    assert "check_epsilon" in check_component(privatizer, *cohort)


@pytest.mark.slow
@pytest.mark.parametrize("reader", READERS)
def test_reader(reader, data):
    assert len(check_component(reader, data / READERS[reader])) == 3


def test_no_built_in_is_left_out():
    # The last two have no public sample, and are checked in tests/readers/test_standards.py.
    checked = {
        name.partition(":")[0]
        for name in [*NAMED, *READERS, "random-forest", "adtte", "cbioportal"]
    }
    # A paper's component is one of these classes, and tests/test_papers.py checks its settings.
    names = sg.components().query("distribution == 'skgraph'")["name"]
    assert checked == set(names.str.removeprefix("paper-"))


@estimator_checks.parametrize_with_checks([sg.PatientSearch(2)])
def test_search(estimator, check):
    check(estimator)


@pytest.mark.slow
@pytest.mark.parametrize("estimator", TRANSFORMERS, ids=str)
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
