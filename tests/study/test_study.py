import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from quick_study import K9, H, scores, study
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RepeatedStratifiedKFold,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sksurv.util import Surv

import skgraph as sg


def test_the_papers_scores_equal_a_plain_cross_validation(cohort, no_answers):
    cv = sg.SurvivalKFold(3)
    results = study(*cohort, privacy=K9, cv=cv, preset="paper").results
    assert " ".join(results) == (
        "model privacy level fold auc brier concordance precision recall mean_degree fit_seconds "
        "error membership_auc auc_protected brier_protected concordance_protected "
        "precision_protected recall_protected"
    )
    model = make_pipeline(
        sg.KAnonymizer(9), sg.TableEncoder(), sg.HorizonRisk(sg.create("logistic"), horizon=H)
    )
    scoring = {
        "auc": sg.horizon_auc_scorer(H),
        "brier": sg.horizon_brier_scorer(H),
        "concordance": sg.concordance_scorer(H),
    }
    expected = cross_validate(model, *cohort, cv=cv, scoring=scoring)
    for name in scoring:
        found = results.query("level == 9")[f"{name}_protected"]
        assert found.tolist() == pytest.approx(np.abs(expected[f"test_{name}"]))


def test_a_search_over_train_on_release_scores_as_a_study_does(no_answers):
    X, y = sg.load_gbsg2()
    risk = make_pipeline(sg.TableEncoder(), sg.HorizonRisk(sg.create("logistic"), horizon=H))
    model = sg.TrainOnRelease(sg.KAnonymizer(), risk)
    folds = sg.SurvivalKFold(3, random_state=0)
    grid = {"release__k": [5, 50]}
    search = GridSearchCV(model, grid, scoring=sg.horizon_auc_scorer(H), cv=folds, refit=False)
    found = study(X, y, privacy={"k-anonymity": {"k": [5, 50]}}, cv=folds)
    expected = search.fit(X, y).cv_results_["mean_test_score"]
    assert found.summary().loc["logistic", ["k=5", "k=50"]].tolist() == pytest.approx(expected)
    assert not [name for name in [*found.results, *found.tables] if "_protected" in name]
    with pytest.raises(ValueError, match=r"auc_true is now called auc\."):
        found.summary("auc_true")
    with pytest.raises(ValueError, match="Only a study with preset='paper' has auc_protected"):
        found.answer(test_rows="protected")


@pytest.mark.slow
def test_the_papers_models(cohort):
    found = study(*cohort, models=None, preset="paper")
    assert found.settings["meant"]["snf+graphsage"] == "paper-snf+paper-graphsage"
    results = found.results.groupby("model", sort=False).first()
    assert " ".join(results.index) == (
        "survival-forest random-forest mlp knowledge+hinsage snf+graphsage cosine+graphsage"
    )
    assert (results["auc"] > 0.6).all()
    assert results["mean_degree"].fillna(0).tolist()[:5] == [0, 0, 0, 3, 20]


@pytest.mark.slow
def test_the_papers_levels_and_their_scope(cohort):
    result = study(*cohort, privacy=None, preset="paper")
    assert (
        " ".join(result.summary())
        == "none k=3 k=9 k=30 epsilon=2 epsilon=1 epsilon=0.5 epsilon=0.1"
    )
    notes = "\n".join(result.notes)
    assert "simulation" in str(result)
    assert "k-anonymity: Protected columns: 'age', 'marker', 'noise', 'sex', 'stage'," in notes
    assert "laplace: Protected columns: 'age', 'marker', 'noise'. Not protected: the outc" in notes


def test_without_numbers_every_column_is_noised(cohort):
    X, y = cohort
    result = study(X[["sex", "stage"]], y, privacy={"laplace": {"epsilon": [0.01]}}, preset="paper")
    assert "laplace: Protected columns: 'sex', 'stage'." in result.notes[-1]
    assert result.summary().iloc[0, 0] == pytest.approx(0.62, abs=0.06)
    assert result.summary("auc_protected").iloc[0, 1] == pytest.approx(0.5, abs=0.06)


@pytest.mark.slow
def test_a_result_depends_on_the_seed_alone(cohort, no_answers):
    noise = {"laplace": {"epsilon": [5], "columns": ["age"]}}
    first = study(*cohort, models=["random-forest"], privacy=noise, random_state=None)
    seed = first.settings["seed"]
    wider = study(
        *cohort,
        models=["logistic", "random-forest"],
        privacy=K9 | noise,
        random_state=seed,
        n_jobs=2,
    )
    same = scores(wider).query("model == 'random-forest' and level != 9").reset_index(drop=True)
    assert_frame_equal(same, scores(first))
    other = study(*cohort, models=["random-forest"], privacy=noise, random_state=seed + 1)
    assert not scores(other).equals(scores(first))


def test_each_fold_and_level_has_its_own_noise(cohort, no_answers):
    split = next(sg.SurvivalKFold(2).split(*cohort))
    result = study(*cohort, cv=[split, split], privacy={"laplace": {"epsilon": [3, 3.000001]}})
    assert result.results["brier"].round(6).nunique() == 1 + 4


def test_models_can_be_estimators(cohort):
    logistic = sg.create("logistic")
    models = {
        "by name": "logistic",
        "estimator": logistic,
        "risk": sg.HorizonRisk(logistic, horizon=H),
        "pipeline": make_pipeline(sg.TableEncoder(), logistic),
        "inner pipeline": sg.HorizonRisk(make_pipeline(sg.TableEncoder(), logistic), horizon=H),
    }
    summary = study(*cohort, models=models).summary()
    assert list(summary.index) == list(models)
    assert np.ptp(summary["none"]) < 1e-3
    assert not hasattr(logistic, "coef_")


@pytest.mark.slow
def test_a_model_can_be_tuned_inside_each_fold(cohort):
    def search(model, grid):
        return GridSearchCV(model, grid, scoring=sg.horizon_auc_scorer(H), cv=sg.SurvivalKFold(2))

    risk = sg.HorizonRisk(sg.create("logistic", C=1e-9), horizon=H)
    models = {
        "plain": "logistic",
        "pipeline": search(
            make_pipeline(sg.TableEncoder(), risk), {"horizonrisk__estimator__C": [0.3]}
        ),
        "risk": search(risk, {"estimator__C": [0.3]}),
        "forest": search(sg.SurvivalForest(10), {"max_depth": [1, 4]}),
    }
    brier = study(*cohort, models=models).summary("brier")["none"]
    assert brier["plain"] == brier["pipeline"] == brier["risk"]
    assert brier["forest"] < 0.25


def test_a_column_that_gives_away_the_event_is_named():
    X, y = sg.make_cohort(300, censoring=0, random_state=0)
    y = Surv.from_arrays(y["time"] < 2000, np.minimum(y["time"], 2000))
    with pytest.warns(UserWarning, match=r"who had the event: 'cause' \(AUC 1.00\)\."):
        result = study(X.assign(cause=np.where(y["event"], "relapse", None)), y)
    assert "give away" in str(result)


def test_values_outside_given_domains_are_reported(cohort):
    noise = {"columns": [0], "domains": {0: (0, 1)}, "epsilon": [1]}
    with pytest.warns(sg.PrivacyWarning, match="150 in column 0"):
        result = study(cohort[0].set_axis(range(6), axis=1), cohort[1], privacy={"laplace": noise})
    assert result.plot().axes[0].get_title() == "laplace on 1 of 6 columns:\n0"


def test_a_failed_fit_is_reported_and_loses_nothing(cohort):
    with pytest.warns(UserWarning, match="2 of 4 fits failed"):
        result = study(*cohort, models={"bad": LogisticRegression(C=-1), "good": "logistic"})
    assert result.results["error"].notna().tolist() == [True, True, False, False]
    assert result.summary()["none"].isna().tolist() == [True, False]


def test_splitters_and_groups(cohort):
    groups = np.arange(300) // 10
    repeated = RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0)
    assert study(*cohort, cv=repeated).results["fold"].tolist() == [0, 1, 2, 3]
    assert len(study(*cohort, cv=GroupKFold(3), groups=groups).results) == 3
    leaky = list(KFold(2, shuffle=True, random_state=0).split(groups))
    with pytest.raises(ValueError, match="both sides"):
        study(*cohort, cv=leaky, groups=groups)


@pytest.fixture
def closed_registry():
    """Follow-up ends on one date, so the year of entry shows who is censored."""
    X, y = sg.make_cohort(600, censoring=0, random_state=0)
    years = np.random.default_rng(0).uniform(0, 5, 600)
    follow_up = 365 * (5.01 - years)
    y = Surv.from_arrays(y["time"] <= follow_up, np.minimum(y["time"], follow_up))
    return X.assign(year=2015 + years.astype(int), form=np.where(years > 3, "new", "old")), y


@pytest.mark.slow
def test_columns_that_predict_censoring_are_left_out(closed_registry):
    X, y = closed_registry
    with pytest.warns(UserWarning, match=r"Left out .*: 'year' \([^)]*\), 'form' \([^)]*\)\."):
        screened = study(X, y)
    assert_frame_equal(scores(screened), scores(study(X.drop(columns=["year", "form"]), y)))
    with pytest.warns(UserWarning, match="Kept on request"):
        kept = study(X, y, keep_censoring_predictors=True)
    assert kept.summary().iloc[0, 0] > screened.summary().iloc[0, 0] + 0.02


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_prognostic_and_many_valued_columns_are_not_taken_for_censoring(seed):
    X, y = sg.make_cohort(120, random_state=seed)
    many = X.assign(i=(X.index % 50).map(str))
    assert "No feature was found to predict censoring." in study(many, y).notes


@pytest.mark.filterwarnings("ignore:Left out 21")
def test_the_calendar_is_found_in_brca(tables):
    X, y = sg.read_gdc(tables / "gdc-brca-2025.tsv", calendar=True)
    with pytest.warns(
        UserWarning, match=r": 'year_of_diagnosis' [^']*'ajcc_staging_system_edition' [^']*$"
    ):
        study(X, y)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"models": ["hinsage"]}, "needs a builder"),
        ({"models": ["knowledge+graphsage"]}, "gives a knowledge graph"),
        ({"models": ["cosine+logistic"]}, "model takes: numbers"),
        ({"models": ["ehr+gki"]}, "works on patients' histories"),
        ({"models": ["gki"]}, "needs a builder"),
        ({"models": ["cosine"]}, "'cosine' is a graph builder, where a model is needed"),
        ({"models": ["+logistic"]}, "lacks a name"),
        ({"models": ["cosine+graphsage+logistic"]}, "can only come last"),
        ({"models": ["logistic:c=1"]}, "no parameter 'c'. Did you mean 'C'"),
        ({"models": ["cosine:treshold=0.5+graphsage"]}, "Did you mean 'threshold'"),
        ({"models": ["logistc"]}, "Did you mean 'logistic'"),
        ({"models": ["logistic", "logistic"]}, "More than one model"),
        ({"models": [sg.HorizonRisk(LogisticRegression(), horizon=5)]}, "same horizon"),
        ({"privacy": {"k-anonymity": {"k": [0]}}}, "fails on a training fold"),
        ({"privacy": {"k-anonymity": {"kk": [2]}}}, "no parameter 'kk'"),
        ({"privacy": {"laplace": {"epsilon": []}}}, "no levels"),
        ({"privacy": {"laplace": {"epsilon": [1], "columns": ["Age"]}}}, "Did you mean 'age'"),
        ({"privacy": {"laplace": {"noise": "both"}}}, "never do under the decision preset"),
        ({"cv": KFold(2), "repeats": 2}, "not a splitter"),
        ({"views": ["genes.csv"]}, "a list of its columns"),
        ({"time": "days"}, "describes a file, but none was given"),
        ({"horizon": None}, "a table with y and a horizon, or a file"),
        ({"horizon": 1e6}, "earlier horizon"),
        ({"horizon": 30, "cv": 20}, "cannot be scored.*fewer folds"),
    ],
)
def test_bad_requests_fail_before_any_fit(params, message, cohort, monkeypatch):
    monkeypatch.setattr("skgraph.study._study.execute", None)
    with pytest.raises(ValueError, match=message):
        study(*cohort, **params)


@pytest.mark.slow
def test_the_files(cohort, tmp_path, blank_pictures):
    result = study(*cohort, models={r"=$\bad$": "logistic"}, privacy=K9)
    result.write(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "auc.png",
        "report.html",
        "results.csv",
        "study.json",
        "tried-k-anonymity.toml",
    ]
    written = pd.read_csv(tmp_path / "results.csv")
    assert set(written["model"]) == {r"'=$\bad$"}
    assert_frame_equal(written.drop(columns="model"), result.results.drop(columns="model"))
    record = json.loads((tmp_path / "study.json").read_text())
    assert (record["format_version"], record["notes"]) == (3, result.notes)
    plotted = result.plot().axes[0].containers[0][0].get_ydata()
    assert list(plotted) == result.summary().iloc[0].tolist()


def test_leakage_shows_a_model_that_memorises(no_answers):
    X, y = sg.make_cohort(1200, random_state=0)
    models = ["logistic", "random-forest:min_samples_leaf=1:n_estimators=30"]
    found = study(X, y, models=models, privacy={"k-anonymity": {"k": 30}}, preset="paper")
    leakage = found.summary("membership_auc")
    assert leakage["none"].iloc[1] > 0.8
    assert leakage["none"].iloc[0] == pytest.approx(0.5, abs=0.04)
    assert leakage["k=30"].iloc[1] < 0.6
    assert "Leakage" in str(found)


def test_leakage_equals_a_plain_attack(cohort):
    X, y = cohort
    train, test = np.arange(200), np.arange(200, 300)
    model = make_pipeline(sg.TableEncoder(), sg.HorizonRisk(sg.create("logistic"), horizon=1096))
    risk, case = model.fit(X[:200], y[:200]).predict(X), y["event"] & (y["time"] <= 1096)
    wins = [
        np.mean(fit[train][rows[train], None] > fit[test][rows[test]])
        for rows, fit in ((case, risk), (y["time"] > 1096, -risk))
    ]
    found = study(X, y, privacy={}, cv=[(train, test)], keep_censoring_predictors=True)
    assert found.results["membership_auc"][0] == pytest.approx(np.mean(wins))


@pytest.mark.slow
def test_a_private_model_has_its_own_levels_and_no_privatizer(cohort, tmp_path, blank_pictures):
    quick = "private-hinsage:max_epochs=5"
    options = {"horizon": 1096, "cv": 2, "random_state": 0}
    listed = sg.privacy_study(*cohort, models=[f"{quick}:epsilon=[2,1]"], privacy=K9, **options)
    assert listed.results[["privacy", "level"]].fillna(0).drop_duplicates().values.tolist() == [
        ["none", 0],
        ["k-anonymity", 9],
        ["private-hinsage", 2],
        ["private-hinsage", 1],
    ]
    assert listed.summary().notna().values.tolist() == [[1, 1, 0, 0], [0, 0, 1, 1]]
    assert "failed" not in str(listed)
    assert any("Protected: the outcome" in note for note in listed.notes)
    listed.write(tmp_path)
    privacy = {"private-hinsage": {"epsilon": [2], "max_epochs": 5}}
    runs = [
        sg.privacy_study(*cohort, models=["logistic"], privacy=privacy, **options) for _ in "ab"
    ]
    assert runs[0].results["model"].tolist() == ["logistic"] * 2 + ["private-hinsage"] * 2
    assert runs[0].results["auc"].equals(runs[1].results["auc"])


def test_variants_of_one_method_stand_side_by_side(cohort, no_answers):
    privacy = {"k-anonymity": {"k": 9}, "k-anonymity:quasi_identifiers=[age]": {"k": 9}}
    found = study(*cohort, privacy=privacy).summary()
    assert list(found) == ["none", "k-anonymity k=9", "k-anonymity:quasi_identifiers=[age] k=9"]
    assert found.iloc[0].nunique() == 3
