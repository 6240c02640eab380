"""From histories to a private model: only frozen steps, and each patient once."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

import skgraph as sg

HISTORIES, DIED = sg.make_histories(60, n_events=6, random_state=0)
PUBLIC, PRIVATE, Y = HISTORIES[:30], HISTORIES[30:], DIED[30:]
OUTCOME = sg.make_outcome(Y == 1, PRIVATE.patients["days"])


def seeded():
    return sg.PrivateVectorModel(random_state=0)


@pytest.fixture(scope="module")
def counts():
    return FrozenEstimator(sg.HistoryCounts().fit(PUBLIC))


@pytest.fixture(scope="module")
def gki():
    embedder = sg.GKIEmbedder(hidden_size=4, n_landmarks=4, max_epochs=0, random_state=0)
    return make_pipeline(sg.EHRGraphBuilder(), embedder).fit(PUBLIC)


@pytest.fixture(scope="module")
def twice():
    """Two labelled rows of each patient."""
    labels = PRIVATE.patients[["patient_id"]].assign(index_time=PRIVATE.events["time"].max())
    return PRIVATE.at(
        pd.concat([labels, labels.assign(index_time=PRIVATE.events["time"].median())])
    )


@pytest.mark.slow
def test_a_frozen_pipeline_is_saved_with_its_guarantee_and_charged(gki, tmp_path):
    before = pickle.dumps(gki)
    risk = sg.HorizonRisk(sg.PrivateVectorModel(0.5), horizon=200)
    model = make_pipeline(*map(FrozenEstimator, gki), risk).fit(PRIVATE, OUTCOME)
    assert pickle.dumps(gki) == before
    sg.save(model, tmp_path / "model.skops")
    loaded = sg.load(tmp_path / "model.skops")
    assert_array_equal(loaded.predict(PRIVATE), model.predict(PRIVATE))
    guarantee = sg.guarantee_of(loaded)
    assert (guarantee.epsilon, guarantee.relation, guarantee.void) == (0.5, "add-remove", False)
    assert "only if the embedder" in str(guarantee)
    ledger = sg.Ledger(tmp_path / "ledger.db")
    ledger.set_budget("ward", 0.7, 1e-5)
    ledger.spend("ward", guarantee)
    with pytest.raises(ValueError, match="budget"):
        ledger.spend("ward", guarantee)


def test_a_model_with_public_vectors_comes_back_the_same(counts, tmp_path):
    model = make_pipeline(counts, sg.PrivateVectorModel(public=counts.transform(PUBLIC)))
    sg.save(model.fit(PRIVATE, Y), tmp_path / "model.skops")
    loaded = sg.load(tmp_path / "model.skops")
    assert_array_equal(loaded.predict_proba(PRIVATE), model.predict_proba(PRIVATE))


WAYS = {
    "plain": lambda *steps: make_pipeline(*steps, seeded().set_params(horizon=200)),
    "nested": lambda *steps: make_pipeline(
        make_pipeline(*steps), make_pipeline(seeded().set_params(horizon=200))
    ),
    "risk inside": lambda *steps: make_pipeline(*steps, sg.HorizonRisk(seeded(), horizon=200)),
    "curve outside": lambda *steps: sg.RiskCurve(make_pipeline(*steps, seeded()), times=[200]),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_step_that_is_not_frozen_is_refused(way, counts):
    with pytest.raises(ValueError, match=r"HistoryCounts was fitted .* FrozenEstimator"):
        WAYS[way](sg.HistoryCounts()).fit(PRIVATE, OUTCOME)
    with pytest.raises(ValueError, match="MaxAbsScaler was fitted"):
        WAYS[way](counts, MaxAbsScaler()).fit(PRIVATE, OUTCOME)


def test_freezing_does_not_excuse_a_step_that_met_these_patients(gki):
    with pytest.raises(ValueError, match="A frozen step has learnt from these patients"):
        make_pipeline(FrozenEstimator(gki), seeded()).fit(PUBLIC, DIED[:30])


@pytest.mark.parametrize("way", WAYS)
def test_the_histories_say_whose_each_row_is(way, counts, twice):
    y, vectors = np.tile(OUTCOME, 2), counts.transform(twice)
    model = WAYS[way](counts).fit(twice, y)
    found = model.predict_proba(twice)[:, 1] if hasattr(model, "classes_") else model.predict(twice)
    alone = seeded().set_params(horizon=200)
    assert_allclose(found, alone.fit(vectors, y, twice.groups).predict_proba(vectors)[:, 1])
    assert not np.allclose(found, alone.fit(vectors, y).predict_proba(vectors)[:, 1])
    assert sg.guarantee_of(model).void_reasons == ("the noise is seeded",)


def test_groups_reach_the_model_and_may_not_part_a_patient(counts, twice):
    y, apart = np.tile(OUTCOME, 2), np.arange(len(twice))
    with pytest.raises(ValueError, match="parts the rows of one patient"):
        WAYS["curve outside"](counts).fit(twice, y, groups=apart)
    routing = sklearn.config_context(enable_metadata_routing=True)
    with routing, pytest.raises(ValueError, match="parts the rows of one patient"):
        WAYS["plain"](counts).fit(twice, y, groups=apart)
    with pytest.raises(TypeError, match="LogisticRegression takes no 'groups'"):
        sg.HorizonRisk(LogisticRegression(), horizon=200).fit(np.eye(60), y, groups=apart)


def test_steps_that_were_fitted_apart_must_be_frozen_too(counts, tmp_path):
    vectors = counts.transform(PRIVATE)
    head = sg.PrivateVectorModel().fit(vectors, Y)
    assert sg.guarantee_of(make_pipeline(counts, head)) is head.guarantee_
    assert sg.guarantee_of(make_pipeline(counts, MaxAbsScaler().fit(vectors), head)) is None
    search = GridSearchCV(sg.PrivateVectorModel(), {}, cv=2)
    assert sg.guarantee_of(make_pipeline(counts, search).fit(PRIVATE, Y)) is None
    with pytest.warns(sg.PrivacyWarning, match="not private, because its HistoryCounts saw"):
        sg.save(make_pipeline(counts.estimator, head), tmp_path / "model.skops")


@pytest.mark.parametrize("name", ["counts", "gki"])
def test_an_odd_patient_changes_no_other_patients_vector(name, request):
    embedder = request.getfixturevalue(name)
    patients, events = PRIVATE.patients.copy(), PRIVATE.events.astype({"code": object})
    patients.loc[0, ["age", "sex"]] = np.nan
    own = events["patient_id"] == patients["patient_id"][0]
    odd = events[own].assign(code="unheard of", kind=None, value="positive", unit="?")
    changed = sg.Histories(patients, pd.concat([odd, events[~own]]))
    with sg.utils.collect_notes():
        before, after = (embedder.transform(rows)[1:] for rows in (PRIVATE, changed))
    assert abs(before - after).max() < 1e-6
