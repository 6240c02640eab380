"""A model is called private only if every step is."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import skgraph as sg
from skgraph.storage import guarantee_of, guarantee_text

X, Y = sg.make_cohort(150, random_state=0)
X, DOMAINS = X[["age"]], {"age": (-5, 95)}


def private(**params):
    return sg.PrivateHinSAGEClassifier(**{"domains": DOMAINS, "max_epochs": 1} | params)


def noise():
    return sg.LaplacePrivatizer(domains=DOMAINS)


def risk(*steps):
    return sg.HorizonRisk(make_pipeline(*steps) if steps[1:] else steps[0], horizon=1096)


def scaler():
    return StandardScaler().set_output(transform="pandas")


def search(model):
    return GridSearchCV(model, {}, cv=sg.SurvivalKFold(2))


class Forwarding(BaseEstimator):
    """A wrapper that keeps a mean of its own, and passes for the model inside it."""

    def __init__(self, estimator):
        self.estimator = estimator

    def fit(self, X, y):
        self.mean_ = float(X["age"].mean())
        self.estimator.fit(X, y)
        return self

    def __getattr__(self, name):
        if name != "guarantee_":
            raise AttributeError(name)
        return self.estimator.guarantee_


UNCOVERED = {
    "StandardScaler": lambda: make_pipeline(scaler(), risk(private())).fit(X, Y),
    "StandardScaler inside": lambda: risk(scaler(), private()).fit(X, Y),
    "StandardScaler before noise": lambda: make_pipeline(scaler(), noise()).fit(X),
    "TableEncoder": lambda: make_pipeline(
        sg.TableEncoder().set_output(transform="pandas"), risk(private())
    ).fit(X, Y),
    "FunctionTransformer": lambda: make_pipeline(FunctionTransformer(np.sqrt), risk(private())).fit(
        X, Y
    ),
    "GridSearchCV": lambda: search(risk(private())).fit(X, Y),
    "GridSearchCV of noise": lambda: search(
        make_pipeline(noise(), risk(sg.create("logistic")))
    ).fit(X, Y),
    "CalibratedClassifierCV": lambda: CalibratedClassifierCV(
        FrozenEstimator(private().fit(X, Y["event"])), method="isotonic", cv=2
    ).fit(X, Y["event"]),
    "Forwarding": lambda: Forwarding(risk(private())).fit(X, Y),
}


@pytest.mark.parametrize("name", UNCOVERED)
def test_a_step_or_wrapper_that_saw_raw_rows_makes_the_whole_not_private(name, tmp_path):
    model, reason = UNCOVERED[name](), f"is not private, because its {name.split()[0]} saw"
    assert guarantee_of(model) is None
    assert reason in guarantee_text(model)
    assert "differentially" not in guarantee_text(model)
    with pytest.warns(sg.PrivacyWarning, match=reason):
        sg.save(model, tmp_path / "model.skops")


COVERED = {
    "alone": lambda: risk(private()).fit(X, Y),
    "nested": lambda: make_pipeline("passthrough", make_pipeline(risk(private()))).fit(X, Y),
    "frozen": lambda: FrozenEstimator(risk(private()).fit(X, Y)),
    "several times": lambda: sg.RiskCurve(private(), times=[365, 1096]).fit(X, Y),
    "noise, at several times": lambda: sg.RiskCurve(
        make_pipeline(noise(), sg.create("logistic")), times=[365, 1096]
    ).fit(X, Y),
    "noise first": lambda: risk(noise(), scaler(), sg.create("logistic")).fit(X, Y),
}


@pytest.mark.parametrize("name", COVERED)
def test_what_follows_the_noise_is_covered(name, tmp_path):
    sg.save(COVERED[name](), tmp_path / "model.skops")
    guarantee = guarantee_of(sg.load(tmp_path / "model.skops"))
    assert (guarantee.epsilon, guarantee.void) == (1, False)


def test_classes_that_come_first_give_their_own_guarantee_and_no_epsilon():
    model = make_pipeline(sg.KAnonymizer(5), risk(private())).fit(X, Y)
    assert (guarantee_of(model).k, guarantee_of(model).epsilon) == (5, None)
    assert guarantee_of(make_pipeline(FrozenEstimator(model[0]), model[1])) is None


def test_a_second_noised_fit_in_the_object_is_not_covered():
    model = risk(private(horizon=1096).fit(X, Y)).fit(X, Y)
    assert "several noised fits" in guarantee_text(model)


def test_fit_neither_claims_nor_charges_a_guarantee_that_covers_one_step(tmp_path):
    model = make_pipeline(scaler(), private())
    with sg.collect_notes():
        fitted = sg.fit(X, Y, horizon=1096, model=model)
        assert fitted.guarantee is None
        assert "It is not private" in fitted.summary
        ledger = sg.Ledger(tmp_path / "ledger")
        ledger.set_budget("a", 5, delta=1e-5)
        with pytest.raises(ValueError, match="cannot be entered in a ledger"):
            sg.fit(X, Y, horizon=1096, model=model, ledger=ledger, cohort="a", out=tmp_path / "m")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Values outside their domain")
def test_an_embedder_of_the_same_patients_is_not_private(tmp_path):
    histories, died = sg.make_histories(60, n_events=6, random_state=0)
    y = sg.make_outcome(died, histories.patients["days"])
    embedder = sg.GKIEmbedder(max_epochs=0, hidden_size=4, n_landmarks=4, random_state=0)
    width = make_pipeline(sg.EHRGraphBuilder(), embedder).fit_transform(histories).shape[1]
    last = private(domains=dict.fromkeys(range(width), (-1, 1)))
    model = make_pipeline(sg.EHRGraphBuilder(), embedder, sg.HorizonRisk(last, horizon=365))
    with pytest.warns(sg.PrivacyWarning, match="is not private, because its EHRGraphBuilder"):
        sg.save(model.fit(histories, y), tmp_path / "model.skops")
    with sg.collect_notes():
        said = sg.validate(model, histories, y).about["guarantee"]
    assert said.startswith("The model has no privacy guarantee.")
