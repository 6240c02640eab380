import numpy as np
import polars as pl
import pytest
from models_to_save import SMALL, encoded, logistic, risk
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

import skgraph as sg

pytestmark = pytest.mark.filterwarnings("ignore::skgraph.PrivacyWarning")

MODELS = {
    "encoder": lambda: encoded(sg.SurvivalForest(3, random_state=0)),
    "k": lambda: encoded(logistic(), sg.KAnonymizer(quasi_identifiers=["age", "stage"])),
    "noise": lambda: encoded(
        logistic(), sg.LaplacePrivatizer(9, domains="from_data", random_state=0)
    ),
    "knowledge": lambda: make_pipeline(
        sg.KAnonymizer(), sg.KnowledgeGraphBuilder(["stage"]), risk(sg.HinSAGEClassifier(**SMALL))
    ),
    "snf": lambda: make_pipeline(
        sg.SNFGraphBuilder([["age"], ["stage"]]), risk(sg.GraphSAGEClassifier(**SMALL))
    ),
    "private": lambda: risk(
        sg.PrivateHinSAGEClassifier(domains="from_data", max_epochs=2, random_state=0)
    ),
    "polars output": lambda: encoded(logistic(), sg.KAnonymizer()),
}


@pytest.fixture
def both():
    X, y = sg.make_cohort(200, missing=0.1, random_state=0)
    typed = {"age": pl.Int32, "stage": pl.Categorical}
    return X, pl.from_pandas(X).cast(typed), y


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_polars_gives_what_pandas_gives(name, both):
    X, frame, y = both
    expected = cross_val_predict(MODELS[name](), X, y, cv=sg.SurvivalKFold(2))
    model = MODELS[name]()
    if name == "polars output":
        model.set_output(transform="polars")
    assert_allclose(cross_val_predict(model, frame, y, cv=sg.SurvivalKFold(2)), expected, atol=1e-6)


def test_a_model_fitted_on_one_predicts_on_the_other(both):
    X, frame, y = both
    model = MODELS["k"]().fit(frame, y)
    assert_allclose(model.predict(X), model.predict(frame))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame.rename({"age": "years"}))
    with pytest.raises(TypeError, match=r"collect\(\)"):
        model.predict(frame.lazy())
    with pytest.raises(ValueError, match="'sex', 'stage', 'diagnosis' hold categories"):
        sg.SurvivalForest().fit(frame, y)


def test_studies_audits_and_histories(both):
    X, frame, y = both
    options = {"horizon": 1096, "models": "logistic", "privacy": {}, "cv": 2, "random_state": 0}
    groups = np.arange(200) // 2
    assert_frame_equal(
        sg.privacy_study(frame, y, groups=pl.Series(groups), **options).summary(),
        sg.privacy_study(X, y, groups=groups, **options).summary(),
    )
    assert sg.audit(frame, ["sex", "stage"]).as_dict() == sg.audit(X, ["sex", "stage"]).as_dict()
    histories, _ = sg.make_histories(9, random_state=0)
    again = sg.Histories(pl.from_pandas(histories.patients), pl.from_pandas(histories.events))
    assert again.events.values.tolist() == histories.events.values.tolist()
