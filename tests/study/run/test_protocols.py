"""A study scores real patients, as a recipient would, and the paper's protocol beside them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sksurv.metrics import cumulative_dynamic_auc

import skgraph as sg
from skgraph.registry import make

pytestmark = pytest.mark.usefixtures("blank_pictures", "no_answers")
H = 1096
X, y = sg.make_cohort(600, random_state=0)
CV = sg.SurvivalKFold(2, random_state=0)
K30 = {"k-anonymity": {"k": [30]}}


def study(privacy, models=("logistic",), **options):
    return sg.privacy_study(
        X,
        y,
        horizon=H,
        models=models,
        privacy=privacy,
        cv=CV,
        random_state=0,
        preset="paper",
        **options,
    )


@pytest.fixture(scope="module")
def both():
    return study(K30)


def test_real_scores_are_those_of_a_model_that_never_meets_the_anonymizer(both):
    found = both.results.query("level == 30")
    for (train, test), row in zip(CV.split(X, y), found.itertuples(), strict=True):
        table = sg.KAnonymizer(30).fit_transform(X.iloc[train], y[train])
        model = make_pipeline(sg.TableEncoder(), sg.HorizonRisk(sg.create("logistic"), horizon=H))
        risk, own = model.fit(table, y[train]).predict(X.iloc[test]), (X.iloc[test], y[test])
        assert row.auc == pytest.approx(cumulative_dynamic_auc(y[test], y[test], risk, H)[1])
        assert row.brier == pytest.approx(-sg.horizon_brier_scorer(H)(model, *own))
        assert row.concordance == pytest.approx(sg.concordance_scorer(H)(model, *own))
        assert row.auc != pytest.approx(row.auc_protected)


@pytest.mark.slow
def test_the_two_agree_where_no_test_row_changes():
    privacy = {"laplace": {"epsilon": [1], "noise": "fit"}, "private-hinsage": {"max_epochs": 2}}
    result = study(privacy)
    for score in ("auc", "brier", "concordance", "precision", "recall"):
        assert result.results[f"{score}_protected"].tolist() == result.results[score].tolist()
    assert "as in the paper" not in str(result) + result.to_html()


def test_noise_in_the_test_rows_does_not_reach_the_real_scores():
    noised, fit = (
        study({"laplace": {"epsilon": [1], "noise": how}}).results for how in ("both", "fit")
    )
    assert (
        noised["auc"].tolist() == fit["auc_protected"].tolist() != noised["auc_protected"].tolist()
    )


def test_real_patients_lead_everywhere(both):
    true, paper = (both.summary(name).loc["logistic", "k=30"] for name in ("auc", "auc_protected"))
    assert f"{true:.3f}" != f"{paper:.3f}"
    assert both.summary().loc["logistic", "k=30"] == true
    assert both.answer().loc["k=30", "auc"] == pytest.approx(true)
    assert sg.plot_trend(both).axes[0].get_ylabel() == "AUC at 1096, real patients"
    for text in (" ".join(str(both).split()), both.to_html().partition("<body>")[2]):
        order = ["on real patients", f"{true:.3f}", "test rows protected too", f"{paper:.3f}"]
        assert (
            text.index(order[0])
            < text.index(order[1])
            < text.index(order[2])
            < text.rindex(order[3])
        )
        assert "A release carries them too" in text


def test_the_papers_protocol_keeps_its_intervals_and_tables(both):
    paper = both.answer(test_rows="protected").loc["k=30"]
    assert paper["auc"] == pytest.approx(both.summary("auc_protected").loc["logistic", "k=30"])
    assert paper["auc_low"] < paper["auc"] < paper["auc_high"]
    drawn = sg.plot_calibration(both, "k=30").axes[0].containers[0][0].get_xdata()
    true, protected = (
        both.tables[name].query("setting == 'k=30'")["predicted"].tolist()
        for name in ("calibration", "calibration_protected")
    )
    assert list(drawn) == true != protected


@pytest.mark.slow
def test_a_resumed_study_keeps_both(both, tmp_path):
    study(K30, checkpoint=tmp_path)
    again = study(K30, checkpoint=tmp_path)
    assert "4 of 4 fits were taken" in again.notes[-1]
    for rows in ("true", "protected"):
        pd.testing.assert_frame_equal(again.answer(test_rows=rows), both.answer(test_rows=rows))


class Decades(sg.BasePrivatizer):
    def learn(self, table, y):
        ages, others = self.split_columns(["age"])
        return sg.Guarantee(claim="Ages are bands.", protected=ages, unprotected=others)

    def protect(self, table):
        return {"age": np.where(table["age"] > 60, "old", "young")}


def test_a_model_that_cannot_read_real_patients_keeps_its_other_scores(monkeypatch):
    monkeypatch.setattr(
        "skgraph.study.plan._levels.make_protector",
        lambda s: Decades() if s.name == "bands" else make(s, "privatizer"),
    )
    strict = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["age"])), sg.create("logistic")
    )
    with pytest.warns(UserWarning) as caught:
        result = study({"bands": {}}, {"strict": strict})
    assert any("strict cannot read real patients" in str(warning.message) for warning in caught)
    rows = result.results.query("privacy == 'bands'")
    assert rows[["auc_protected", "auc", "error"]].notna().all().tolist() == [True, False, False]
    assert "n/a" in str(result)
    assert "It writes 'age' in other terms than real patients have" in result.to_html().replace(
        "&#39;", "'"
    )
