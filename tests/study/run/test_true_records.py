"""A study scores true records, as a recipient would, and the paper's protocol beside them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sksurv.metrics import cumulative_dynamic_auc

import skgraph as sg
from skgraph.registry import make

pytestmark = pytest.mark.usefixtures("blank_pictures")
H = 1096
X, y = sg.make_cohort(600, random_state=0)
CV = sg.SurvivalKFold(2, random_state=0)
GUIDED = {"k-anonymity": {"k": [30], "strategy": "outcome"}}


def study(privacy, models=("logistic",), **options):
    return sg.privacy_study(
        X, y, horizon=H, models=models, privacy=privacy, cv=CV, random_state=0, **options
    )


@pytest.fixture(scope="module")
def guided():
    return study(GUIDED)


def test_true_scores_are_those_of_a_model_that_never_meets_the_anonymizer(guided):
    found = guided.results.query("level == 30")
    for (train, test), row in zip(CV.split(X, y), found.itertuples(), strict=True):
        table = sg.KAnonymizer(30, strategy="outcome").fit_transform(X.iloc[train], y[train])
        model = make_pipeline(sg.TableEncoder(), sg.HorizonRisk(sg.create("logistic"), horizon=H))
        risk, own = model.fit(table, y[train]).predict(X.iloc[test]), (X.iloc[test], y[test])
        assert row.auc_true == pytest.approx(cumulative_dynamic_auc(y[test], y[test], risk, H)[1])
        assert row.brier_true == pytest.approx(-sg.horizon_brier_scorer(H)(model, *own))
        assert row.concordance_true == pytest.approx(sg.concordance_scorer(H)(model, *own))
        assert row.auc_true != pytest.approx(row.auc)


@pytest.mark.slow
def test_the_two_agree_where_no_test_row_changes():
    privacy = {"laplace": {"epsilon": [1], "noise": "fit"}, "private-hinsage": {"max_epochs": 2}}
    result = study(privacy)
    for score in ("auc", "brier", "concordance", "precision", "recall"):
        assert result.results[f"{score}_true"].tolist() == result.results[score].tolist()
    assert "as in the paper" not in str(result) + result.to_html()


def test_noise_in_the_test_rows_does_not_reach_the_true_scores():
    both, fit = (
        study({"laplace": {"epsilon": [1], "noise": how}}).results for how in ("both", "fit")
    )
    assert both["auc_true"].tolist() == fit["auc"].tolist() != both["auc"].tolist()


def test_true_records_lead_everywhere(guided):
    true, paper = (guided.summary(name).loc["logistic", "k=30"] for name in ("auc_true", "auc"))
    assert f"{true:.3f}" != f"{paper:.3f}"
    assert guided.summary().loc["logistic", "k=30"] == true
    assert guided.answer().loc["k=30", "auc"] == pytest.approx(true)
    assert sg.plot_trend(guided).axes[0].get_ylabel() == "AUC at 1096, true records"
    for text in (" ".join(str(guided).split()), guided.to_html().partition("<body>")[2]):
        order = ["on true records", f"{true:.3f}", "test rows protected too", f"{paper:.3f}"]
        assert (
            text.index(order[0])
            < text.index(order[1])
            < text.index(order[2])
            < text.rindex(order[3])
        )
        assert "A release carries them too" in text


def test_the_papers_protocol_keeps_its_intervals_and_tables(guided):
    paper = guided.answer(test_rows="protected").loc["k=30"]
    assert paper["auc"] == pytest.approx(guided.summary("auc").loc["logistic", "k=30"])
    assert paper["auc_low"] < paper["auc"] < paper["auc_high"]
    drawn = sg.plot_calibration(guided, "k=30").axes[0].containers[0][0].get_xdata()
    true, protected = (
        guided.tables[name].query("setting == 'k=30'")["predicted"].tolist()
        for name in ("calibration_true", "calibration")
    )
    assert list(drawn) == true != protected


@pytest.mark.slow
def test_a_resumed_study_keeps_both(guided, tmp_path):
    study(GUIDED, checkpoint=tmp_path)
    again = study(GUIDED, checkpoint=tmp_path)
    assert "4 of 4 fits were taken" in again.notes[-1]
    for rows in ("true", "protected"):
        pd.testing.assert_frame_equal(again.answer(test_rows=rows), guided.answer(test_rows=rows))


class Decades(sg.BasePrivatizer):
    def learn(self, table, y):
        ages, others = self.split_columns(["age"])
        return sg.Guarantee(claim="Ages are bands.", protected=ages, unprotected=others)

    def protect(self, table):
        return {"age": np.where(table["age"] > 60, "old", "young")}


def test_a_model_that_cannot_read_true_records_keeps_its_other_scores(monkeypatch):
    monkeypatch.setattr(
        "skgraph.study.plan._levels.make_protector",
        lambda s: Decades() if s.name == "bands" else make(s, "privatizer"),
    )
    strict = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["age"])), sg.create("logistic")
    )
    with pytest.warns(UserWarning) as caught:
        result = study({"bands": {}}, {"strict": strict})
    assert any("strict cannot read true records" in str(warning.message) for warning in caught)
    rows = result.results.query("privacy == 'bands'")
    assert rows[["auc", "auc_true", "error"]].notna().all().tolist() == [True, False, False]
    assert "n/a" in str(result)
    assert "It writes 'age' in other terms than true records do" in result.to_html().replace(
        "&#39;", "'"
    )


def test_a_study_stored_without_true_scores_says_so():
    old = sg.StudyResult.read(Path(__file__).parents[2] / "stored/study-1-tables")
    for text in (" ".join(str(old).split()), old.to_html()):
        assert "stored without scores on true records" in text
        assert "with the test rows protected too" in text
    with pytest.raises(ValueError, match="stored without auc_true"):
        old.answer(test_rows="true")


def test_a_study_stored_with_them_opens_whole():
    stored = sg.StudyResult.read(Path(__file__).parents[2] / "stored/study-1-true")
    assert stored.results.shape == (4, 18)
    assert stored.answer().loc["k=9", ["auc_low", "auc_high"]].notna().all()
    assert 'id="protected"' in stored.to_html()
