"""The figures behind the report, against plain versions of them."""

import numpy as np
import pandas as pd
import pytest
from models_to_save import encoded, logistic
from pandas.testing import assert_frame_equal
from quick_study import K9, H, study
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sksurv.metrics import cumulative_dynamic_auc
from sksurv.nonparametric import kaplan_meier_estimator

import skgraph as sg
from skgraph.registry import stream
from skgraph.survival import horizon_auc

pytestmark = pytest.mark.usefixtures("blank_pictures")
WEAK = "random-forest:n_estimators=1:max_depth=1"


@pytest.fixture(scope="module")
def scored():
    X, y = sg.make_cohort(600, random_state=1)
    cv = sg.SurvivalKFold(3)
    risk = cross_val_predict(encoded(logistic()), X, y, cv=cv)
    return X, y, risk, [test for _, test in cv.split(X, y)], study(X, y, cv=cv, privacy=K9)


@pytest.mark.slow
def test_the_variance_is_the_bootstraps(scored):
    _, y, risk, tests, found = scored
    rng = np.random.default_rng(0)
    draws = [
        np.mean([horizon_auc(y[i], risk[i], H) for i in (rng.choice(t, len(t)) for t in tests)])
        for _ in range(300)
    ]
    assert found.tables["covariance"]["covariance"][0][0] ** 0.5 == pytest.approx(
        np.std(draws), rel=0.1
    )


@pytest.mark.slow
def test_repeating_folds_or_patients_does_not_narrow_the_variance(scored):
    X, y, _, _, found = scored
    rows, splits = np.tile(np.arange(600), 3), list(sg.SurvivalKFold(3).split(X, y))
    thrice = [tuple(np.flatnonzero(np.isin(rows, part)) for part in split) for split in splits]
    for other in (study(X, y, cv=splits * 3), study(X.iloc[rows], y[rows], cv=thrice, groups=rows)):
        variances = [result.tables["covariance"]["covariance"][0][0] for result in (other, found)]
        assert variances[0] == pytest.approx(variances[1], rel=0.05)


def simulated(rng, truths, n_folds=5):
    """A result whose models' fold AUCs are normal about their truths, with a known covariance."""
    names = ["logistic", *(f"model {i}" for i in range(1, len(truths)))]
    aucs = truths[:, None] + 0.03 * rng.normal(size=(len(truths), n_folds))
    results = pd.DataFrame(
        {
            "model": np.repeat(names, n_folds),
            "fold": np.tile(range(n_folds), len(names)),
            "auc": aucs.ravel(),
        }
    ).assign(privacy="none", level=np.nan)
    matrix = np.eye(len(names)) * 0.03**2 / n_folds
    table = pd.DataFrame({"model": names, "setting": "none", "covariance": matrix.tolist()})
    return sg.StudyResult(results, [], {"parameters": {}}, {"covariance": table}, {})


@pytest.mark.slow
def test_the_best_of_many_equal_models_is_not_called_better():
    rng = np.random.default_rng(0)
    answers = pd.concat([simulated(rng, np.full(20, 0.7)).answer() for _ in range(100)])
    naive = 1.96 * 0.03 / 5**0.5
    assert (answers["auc"] - naive > 0.7).mean() > 0.3
    assert (answers["auc_low"] > 0.7).mean() <= 0.05
    assert (answers["lead"] > 2**0.5 * naive).mean() > 0.12
    assert (answers["verdict"] == "better").mean() <= 0.05
    assert simulated(rng, np.r_[0.7, 0.7, 0.85]).answer()["verdict"].item() == "better"


@pytest.mark.slow
def test_the_baseline_is_always_fitted_and_can_lead(cohort):
    found = study(*cohort, models=[WEAK], privacy=K9)
    assert found.results["model"].unique().tolist() == [WEAK]
    listed = study(*cohort, models=[WEAK, "logistic"], privacy=K9)
    assert_frame_equal(found.answer(), listed.answer())
    answer = found.answer()
    assert answer["verdict"].tolist() == ["baseline leads"] * 2
    none, k9 = listed.summary().loc["logistic"]
    assert answer["auc"].tolist() == pytest.approx([none, k9])
    assert answer.loc["k=9", ["change", "kept"]].tolist() == pytest.approx(
        [k9 - none, (k9 - 0.5) / (none - 0.5)]
    )
    against = found.answer(baseline=WEAK).loc["none"]
    assert against["lead"] == pytest.approx(none - found.summary().iloc[0, 0])


def test_a_model_that_only_borrows_the_baselines_name(cohort):
    found = study(*cohort, models={"logistic": WEAK})
    assert found.answer()["model"].item() == "logistic (baseline)"


def test_calibration_and_curves_are_scikit_survivals(scored):
    _, y, risk, _, found = scored
    top = risk > np.quantile(risk, 0.8)
    times, free, limits = kaplan_meier_estimator(
        y["event"][top], y["time"][top], conf_type="log-log"
    )
    at = np.searchsorted(times, H, "right") - 1
    row = found.tables["calibration"].query("setting == 'none'").iloc[-1]
    expected = [top.sum(), risk[top].mean(), 1 - free[at], *(1 - limits[::-1, at])]
    assert row["patients":].tolist() == pytest.approx(expected, abs=1e-4)
    low = risk <= np.quantile(risk, 1 / 3)
    times, free = kaplan_meier_estimator(y["event"][low], y["time"][low])
    curve = found.tables["risk_groups"].query("setting == 'none' and group == 'low'")
    expected = np.r_[1, free][np.searchsorted(times, curve["time"], "right")]
    assert curve["event_free"].tolist() == pytest.approx(expected, abs=1e-4)


def test_a_subgroups_auc_is_scikit_survivals(cohort):
    X, y = cohort
    train, test = np.arange(150), np.arange(150, 300)
    found = study(X, y, cv=[(train, test)], subgroups=["sex"]).tables["subgroups"]
    rows = test[X["sex"][test] == "male"]
    risk = encoded(logistic()).fit(X[:150], y[:150]).predict(X.iloc[rows])
    male = found.set_index("value").loc["male"]
    assert male["patients"] == round(len(rows), -1)
    assert male["auc"] == pytest.approx(cumulative_dynamic_auc(y[rows], y[rows], risk, [H])[1])


@pytest.mark.slow
def test_tuning_equals_a_nested_search(cohort):
    X, y = cohort
    split, grid = next(sg.SurvivalKFold(2).split(X, y)), [1e-4, 0.03, 100]
    found = study(X, y, cv=[split], tune={"logistic": {"C": grid}})
    inner = sg.SurvivalKFold(3, random_state=stream(stream(0, 0, "none", np.nan), "inner folds"))
    search = GridSearchCV(encoded(logistic()), {"horizonrisk__estimator__C": grid}, cv=inner)
    assert found.results["auc"].tolist() == pytest.approx(cross_val_score(search, X, y, cv=[split]))
    chosen = search.fit(X.iloc[split[0]], y[split[0]]).best_params_.popitem()[1]
    assert found.tables["tuning"]["chosen"].tolist() == [f"C={chosen}"]


@pytest.mark.slow
def test_tuning_leaves_what_was_set_and_what_is_private(cohort, tmp_path):
    models = [
        "logistic:C=5",
        "cosine+graphsage:max_epochs=1:alpha=3",
        "private-hinsage:max_epochs=1",
    ]
    found = study(*cohort, models=models, tune=True, checkpoint=tmp_path)
    chosen = (
        found.tables["tuning"].groupby("model")["chosen"].first().str.replace("=.*", "", regex=True)
    )
    assert chosen.to_dict() == {models[1]: "threshold", "logistic": "C"}
    assert f"Not tuned: '{models[0]}', '{models[2]}'" in found.notes[-1]
    resumed = study(*cohort, models=models, tune=True, checkpoint=tmp_path)
    assert "8 of 8 fits" in resumed.notes[-1]
    assert_frame_equal(resumed.answer(), found.answer())
    assert "4 of 8 fits" in study(*cohort, models=models, checkpoint=tmp_path).notes[-1]


@pytest.mark.slow
def test_inner_folds_keep_groups_together(cohort):
    """With each patient twice, a forest that memorises wins on any folds that part them."""
    rows = np.tile(np.arange(300), 2)
    X = (
        pd.DataFrame(np.random.default_rng(0).normal(size=(300, 20)))
        .assign(a=cohort[0]["age"])
        .rename(columns=str)
    )
    model = {"forest": "random-forest:n_estimators=10"}
    tune = {"forest": {"min_samples_leaf": [1, 40]}}
    found = study(
        X.assign(stage=cohort[0]["stage"]).iloc[rows],
        cohort[1][rows],
        models=model,
        tune=tune,
        groups=rows,
        cv=3,
    )
    assert "min_samples_leaf=40" in found.tables["tuning"]["chosen"].tolist()


@pytest.mark.parametrize(
    ("tune", "message"),
    [
        ("yes", "must be True, False or a dict"),
        ({"logistc": {"C": [1]}}, "Did you mean 'logistic'"),
        ({"logistic": {"c": [1]}}, "Did you mean 'C'"),
        ({"logistic": {"C": 1}}, "a list of values"),
        ({"logistic": {"horizon": [1]}}, "no parameter 'horizon'"),
    ],
)
def test_bad_grids(tune, message, cohort):
    with pytest.raises(ValueError, match=message):
        study(*cohort, tune=tune)


def test_nothing_is_kept_of_chance(cohort):
    X, y = cohort
    assert study(X[["noise"]], y, privacy=K9).answer()["kept"].isna().all()


@pytest.mark.slow
def test_a_study_tunes_a_nested_parameter_that_was_never_set(cohort):
    name = "cosine+graphsage:max_epochs=5:n_members=1"
    found = study(*cohort, models=[name], tune={name: {"optimizer__maximize": [True, False]}})
    assert found.tables["tuning"]["chosen"].tolist() == ["maximize=False"] * 2
