"""scikit-learn's wrappers and tools, crossed with skgraph's estimators.

A wrapper that changes nothing changes no risk. One that does change it still gets the weights.
"""

import functools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    BaggingRegressor,
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_selection import RFECV, SelectFromModel, SelectKBest, f_classif
from sklearn.frozen import FrozenEstimator
from sklearn.impute import IterativeImputer
from sklearn.inspection import PartialDependenceDisplay, partial_dependence, permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    RandomizedSearchCV,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
    learning_curve,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from sksurv.nonparametric import kaplan_meier_estimator

import skgraph as sg

pytestmark = pytest.mark.filterwarnings("ignore::skgraph.PrivacyWarning")

H = 1096
X, Y = sg.make_cohort(120, censoring=0.5, random_state=0)
X = X[["age", "marker", "stage"]].astype({"age": float})
CASE = Y["event"] & (Y["time"] <= H)
KNOWN = CASE | (Y["time"] > H)
ONE_FOLD = [(np.arange(80), np.arange(80, 120))]
DOMAINS = {"age": (18, 95), "marker": (-4, 4), "stage": ["I", "II", "III", "IV"]}
PRIVATE = dict(epsilon=50, domains=DOMAINS, random_state=0)
TINY = dict(max_epochs=1, n_members=1, hidden_size=4, random_state=0)


def risk(model):
    return sg.HorizonRisk(model, horizon=H)


def encoded(*steps):
    return make_pipeline(sg.TableEncoder(), *steps)


def logistic():
    return encoded(LogisticRegression())


def vote(*members):
    return VotingClassifier([(str(i), member) for i, member in enumerate(members)], voting="soft")


def stack(member, final=None):
    return StackingClassifier([("only", member), ("none", "drop")], final, cv=2)


def search(model, **params):
    return GridSearchCV(model, {}, **{"cv": 2, "error_score": "raise"} | params)


def through(step):
    """Return a wrapper that puts `step`, which hands the table on as it is, before a model."""
    return lambda model: make_pipeline(clone(step).set_output(transform="pandas"), model)


# What HorizonRisk takes. Each takes the table.
CLASSIFIERS = {
    "logistic": logistic(),
    "k-anonymity": make_pipeline(sg.KAnonymizer(), logistic()),
    "graphsage": make_pipeline(sg.CosineGraphBuilder(), sg.GraphSAGEClassifier(**TINY)),
    "hinsage": make_pipeline(sg.KnowledgeGraphBuilder(), sg.HinSAGEClassifier(**TINY)),
}
SURVIVAL = {"cox": sg.CoxModel(), "forest": encoded(sg.SurvivalForest(2, random_state=0))}
# What takes the table and the outcome.
MODELS = {
    **SURVIVAL,
    "risk": risk(logistic()),
    "curve": encoded(sg.RiskCurve(LogisticRegression(), times=[365, H])),
    "graph": make_pipeline(sg.KnowledgeGraphBuilder(), risk(sg.HinSAGEClassifier(**TINY))),
    "survival graph": make_pipeline(sg.KnowledgeGraphBuilder(), sg.HinSAGESurvival(**TINY)),
    "release": sg.TrainOnRelease(sg.KAnonymizer(), risk(sg.CoxModel())),
    "private cox": sg.PrivateCoxModel(max_time=2000, **PRIVATE),
    "private graph": risk(sg.PrivateHinSAGEClassifier(max_epochs=1, **PRIVATE)),
}

AROUND_ANY = {
    "pipeline": make_pipeline,
    "nested pipeline": lambda m: make_pipeline("passthrough", make_pipeline(m)),
    "grid search": lambda m: search(m, cv=ONE_FOLD),
    "random search": lambda m: RandomizedSearchCV(m, {}, n_iter=1, cv=ONE_FOLD),
    "columns": through(
        ColumnTransformer([], remainder="passthrough", verbose_feature_names_out=False)
    ),
    "union": through(FeatureUnion([("all", "passthrough")], verbose_feature_names_out=False)),
}
AROUND_CLASSIFIERS = {
    "vote": vote,
    "vote of votes": lambda m: vote(vote(m)),
    "one against the rest": OneVsRestClassifier,
    "threshold": FixedThresholdClassifier,
    "survival folds": lambda m: search(m, cv=sg.SurvivalKFold(2)),
}
AROUND_MODELS = {
    "vote": lambda m: VotingRegressor([("only", m)]),
    "frozen": lambda m: FrozenEstimator(clone(m).fit(X, Y)),
}


def predicted(model, X=X):
    return clone(model).fit(X, Y).predict(X)


@functools.cache
def plain(name):
    return predicted(MODELS[name])


@functools.cache
def plain_risk(name):
    return predicted(risk((CLASSIFIERS | SURVIVAL)[name]))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("wrapper", AROUND_ANY | AROUND_MODELS)
def test_a_wrapper_outside_changes_no_risk(wrapper, name):
    wrapped = (AROUND_ANY | AROUND_MODELS)[wrapper](MODELS[name])
    assert_allclose(predicted(wrapped), plain(name))


@pytest.mark.parametrize(
    ("wrapper", "name"),
    [(wrapper, name) for wrapper in AROUND_ANY for name in CLASSIFIERS | SURVIVAL]
    + [(wrapper, name) for wrapper in AROUND_CLASSIFIERS for name in CLASSIFIERS],
)
def test_a_wrapper_inside_changes_no_risk(wrapper, name):
    wrapped = (AROUND_ANY | AROUND_CLASSIFIERS)[wrapper]((CLASSIFIERS | SURVIVAL)[name])
    assert_allclose(predicted(risk(wrapped)), plain_risk(name))


@pytest.mark.parametrize("wrapper", ["pipeline", "grid search", *AROUND_CLASSIFIERS])
def test_a_wrapper_between_a_builder_and_its_network_changes_no_risk(wrapper):
    builder, network = CLASSIFIERS["hinsage"]
    wrapped = (AROUND_ANY | AROUND_CLASSIFIERS)[wrapper](network)
    assert_allclose(predicted(make_pipeline(builder, risk(wrapped))), plain_risk("hinsage"))


def test_a_bag_of_every_row_changes_no_risk():
    numbers = sg.TableEncoder().fit_transform(X)
    bag = BaggingRegressor(risk(LogisticRegression()), 1, bootstrap=False)
    assert_allclose(predicted(bag, numbers), plain("risk"))


@pytest.mark.parametrize("name", ["risk", "cox", "graph"])
def test_tools_that_fit_by_folds_agree_with_a_loop(name):
    model, folds = MODELS[name], list(sg.SurvivalKFold(2).split(X, Y))
    found = cross_val_predict(model, X, Y, cv=folds)
    scores = learning_curve(model, X, Y, cv=folds, train_sizes=[1.0])[2][0]
    for (train, test), score in zip(folds, scores, strict=True):
        own = clone(model).fit(X.iloc[train], Y[train])
        assert_allclose(found[test], own.predict(X.iloc[test]))
        assert score == pytest.approx(own.score(X.iloc[test], Y[test]))


# The weights reach every part that learns.


def censoring_weights():
    times, uncensored = kaplan_meier_estimator(Y["event"], Y["time"], reverse=True)
    return KNOWN / np.r_[1, uncensored][times.searchsorted(np.minimum(Y["time"], H))]


ROWS = np.arange(len(X), dtype=float)[:, None]
FITS = []


class Spy(BaseEstimator):
    """Finds each row's number in its last column, and records the weights that came with them."""

    def fit(self, X, y, sample_weight=None):
        FITS.append((X[:, -1].astype(int), sample_weight))
        self.classes_, self.rate_ = np.unique(y), np.average(y, weights=sample_weight)
        return self

    def predict(self, X):
        return np.full(len(X), self.rate_)


class SpyRegressor(RegressorMixin, Spy):
    pass


class SpyClassifier(ClassifierMixin, Spy):
    def predict_proba(self, X):
        return np.tile([1 - self.rate_, self.rate_], (len(X), 1))

    def predict(self, X):
        return np.zeros(len(X), int)


def piped(model):
    return make_pipeline(FunctionTransformer(), model)


def spied_stack(member, final):
    return stack(member, final).set_params(passthrough=True)


SPY = SpyClassifier()
FROZEN = FrozenEstimator(LogisticRegression().fit(ROWS, CASE))


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    ("model", "n_fits"),
    [
        (vote(SPY, piped(SPY), search(piped(SPY))), 5),
        (stack(piped(SPY)), 3),
        (stack(piped(SpyRegressor())), 3),
        (spied_stack(SPY, piped(SPY)), 4),
        (spied_stack(vote(piped(SPY)), search(SPY)), 6),
        (spied_stack(FROZEN, SPY), 1),
        (piped(search(stack(SPY))), 9),
        (CalibratedClassifierCV(piped(SPY), cv=2), 2),
        (CalibratedClassifierCV(stack(piped(SPY)), cv=2, ensemble=False), 9),
        (vote(SPY, AdaBoostClassifier(n_estimators=1)), 1),
    ],
)
def test_every_fit_in_an_ensemble_gets_its_rows_weights(model, n_fits, routing):
    FITS.clear()
    with config_context(enable_metadata_routing=routing):
        risk(model).fit(ROWS, Y)
    assert len(FITS) == n_fits
    weights = censoring_weights()
    for rows, found in FITS:
        assert_allclose(found, weights[rows])


@pytest.mark.parametrize("name", ["logistic", "graphsage", "hinsage"])
def test_a_calibration_and_a_stack_are_those_made_by_hand(name):
    """The oracle passes the weights by name, with no routing."""
    model, weight, case = CLASSIFIERS[name], censoring_weights(), CASE.astype(int)
    folds = list(StratifiedKFold(2).split(X, case))

    def fitted(rows):
        named = {f"{model.steps[-1][0]}__sample_weight": weight[rows]}
        return clone(model).fit(X.iloc[rows], case[rows], **named)

    calibrated, held_out = [], np.empty((len(X), 1))
    for train, test in folds:
        own = fitted(train)
        held_out[test, 0] = own.predict_proba(X.iloc[test])[:, 1]
        calibration = CalibratedClassifierCV(FrozenEstimator(own))
        with pytest.warns(UserWarning, match="only be used for the calibration"):
            calibration.fit(X.iloc[test], case[test], weight[test])
        calibrated.append(calibration.predict_proba(X)[:, 1])
    found = predicted(risk(CalibratedClassifierCV(model, cv=2)))
    assert_allclose(found, np.mean(calibrated, axis=0), atol=1e-6)
    final = LogisticRegression().fit(held_out, case, weight)
    expected = final.predict_proba(fitted(np.arange(len(X))).predict_proba(X)[:, 1:])[:, 1]
    assert_allclose(predicted(risk(stack(model))), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("model", "n_columns"),
    [
        (CalibratedClassifierCV(FROZEN), 1),
        (RFECV(LogisticRegression(), cv=2), 2),
        (BaggingClassifier(piped(SPY), 30, random_state=0), 1),
    ],
)
def test_other_wrappers_give_the_rate(model, n_columns):
    found = predicted(risk(model), np.tile(ROWS, n_columns))
    assert found.mean() == pytest.approx(np.average(CASE, weights=censoring_weights()), abs=0.03)


def test_a_part_that_takes_no_weights_never_takes_the_censored_for_survivors():
    numbers = X[["age", "marker"]].to_numpy()
    model = risk(make_pipeline(SelectKBest(k=1), LogisticRegression())).fit(numbers, Y)
    assert_allclose(model.estimator_[0].scores_, f_classif(numbers[KNOWN], CASE[KNOWN])[0])
    neighbours = KNeighborsClassifier()
    bare, wrapped = (CalibratedClassifierCV(m, cv=2) for m in (neighbours, piped(neighbours)))
    assert_allclose(predicted(risk(wrapped), numbers), predicted(risk(bare), numbers))


def test_a_selector_s_regressor_gets_the_weights_and_an_imputer_s_gets_every_row():
    numbers = X[["age", "marker"]].to_numpy()
    gaps = np.where(ROWS % 9 == [0, 1], np.nan, numbers)
    for regressor in (LinearRegression(), KNeighborsRegressor()):
        imputer = IterativeImputer(regressor, tol=1)
        steps = imputer, SelectFromModel(LinearRegression()), LogisticRegression()
        found = risk(make_pipeline(*steps)).fit(gaps, Y).estimator_[1].estimator_
        expected = LinearRegression().fit(imputer.fit_transform(gaps), CASE, censoring_weights())
        assert_allclose(found.coef_, expected.coef_)


@pytest.mark.parametrize("wrap", [vote, stack, functools.partial(CalibratedClassifierCV, cv=2)])
def test_fit_hands_a_wrapped_graph_pipeline_the_table_and_not_its_encoding(wrap):
    model = wrap(CLASSIFIERS["hinsage"])
    with sg.collect_notes():
        fitted = sg.fit(X, Y, horizon=H, model=model).model
    assert_allclose(fitted.predict(X), predicted(risk(model)))


def noised():
    return make_pipeline(sg.LaplacePrivatizer(domains=DOMAINS), logistic())


PRIVATE_NET = sg.PrivateHinSAGEClassifier(**PRIVATE)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (VotingClassifier([("only", logistic())]), "hard vote .* voting='soft'"),
        (vote(logistic(), encoded(LinearSVC())), "LinearSVC has no predict_proba"),
        (stack(logistic(), LinearSVC()), "LinearSVC has no predict_proba"),
        (stack(encoded(KNeighborsClassifier())), "KNeighborsClassifier takes no sample_weight"),
        (stack(logistic(), KNeighborsClassifier()), "KNeighborsClassifier takes no sample_weight"),
        (vote(logistic(), FROZEN), "FrozenEstimator takes no sample_weight"),
        (vote(logistic(), AdaBoostClassifier()), "This AdaBoostClassifier does not allow"),
        (stack(sg.CoxModel()), r"CoxModel learns from \(event, time\)"),
        (vote(risk(logistic())), "put them in a VotingRegressor"),
        (vote(noised(), noised()), "VotingClassifier would noise each patient again"),
        (stack(noised()), "StackingClassifier would noise each patient again"),
        (CalibratedClassifierCV(noised()), "CalibratedClassifierCV would noise each patient"),
        (make_pipeline(stack(noised()), LogisticRegression()), "would noise each patient again"),
        (vote(PRIVATE_NET), "Give HorizonRisk the private model itself"),
        (stack(PRIVATE_NET), "Give HorizonRisk the private model itself"),
        (stack(logistic(), PRIVATE_NET), "Give HorizonRisk the private model itself"),
        (stack(MODELS["private cox"]), "Give HorizonRisk the private model itself"),
        (
            CalibratedClassifierCV(sg.TrainOnRelease(sg.PrivateSynthesizer(), logistic())),
            "TrainOnRelease takes no sample_weight.* Put HorizonRisk inside it",
        ),
    ],
)
def test_what_cannot_work_is_refused_with_the_true_reason(model, message):
    for outer in (risk(model), sg.RiskCurve(model, times=[365, H])):
        with pytest.raises(TypeError, match=message):
            outer.fit(X, Y)


@pytest.mark.slow
def test_an_ensemble_of_private_models_claims_no_guarantee(tmp_path):
    members = [(name, MODELS["private graph"]) for name in "ab"]
    for model in (
        VotingRegressor(members),
        StackingRegressor(members[:1], risk(LogisticRegression()), cv=2),
    ):
        assert sg.guarantee_of(model.fit(X, Y)) is None
        with pytest.warns(sg.PrivacyWarning, match="is not private"):
            sg.save(model, tmp_path / "model.skops")


@pytest.mark.slow
def test_a_stack_is_saved_and_opened_without_trust_unless_it_hides_a_function(tmp_path):
    model, path = risk(stack(vote(logistic()))).fit(X, Y), tmp_path / "model.skops"
    sg.save(model, path)
    assert_array_equal(sg.load(path).predict(X), model.predict(X))
    model.estimator_.named_estimators_["predict"] = f_classif
    sg.save(model, path)
    with pytest.raises(ValueError, match="holds a function"):
        sg.load(path)


def test_a_vote_of_risks_is_scored_only_at_their_horizon():
    model = VotingRegressor([("only", MODELS["risk"])])
    scores = (
        cross_val_score(own, X, Y, cv=ONE_FOLD, scoring=sg.horizon_brier_scorer(H))
        for own in (model, MODELS["risk"])
    )
    assert_allclose(*scores)
    with pytest.raises(ValueError, match="Give both the same horizon"):
        sg.horizon_brier_scorer(365)(model.fit(X, Y), X, Y)


# Inspection.


@pytest.mark.parametrize("name", MODELS)
def test_partial_dependence_and_importance_agree_with_a_loop(name):
    model, rows, y = clone(MODELS[name]).fit(X, Y), X[:40], Y[:40]
    for column in ("age", "stage"):
        found = partial_dependence(
            model, rows, [column], categorical_features=["stage"], grid_resolution=2
        )
        (values,) = found["grid_values"]
        expected = [model.predict(rows.assign(**{column: value})).mean() for value in values]
        assert_allclose(found["average"][0], expected)
    # A column with one value cannot matter.
    rows = rows.assign(marker=0.0)
    found = permutation_importance(model, rows, y, n_repeats=1, random_state=0).importances_mean
    assert found[1] == 0
    assert found.any()


def test_partial_dependence_of_cox_is_its_ratios_and_is_drawn():
    model = sg.CoxModel().fit(X, Y)
    shown = PartialDependenceDisplay.from_estimator(
        model, X, ["age", "stage"], categorical_features=["stage"], grid_resolution=4,
        ax=Figure().subplots(),
    )  # fmt: skip
    ages, logs = shown.lines_[0, 0].get_data()
    assert np.diff(logs) / np.diff(ages) == pytest.approx(model.summary()["coef"]["age"], rel=1e-4)


def test_partial_dependence_of_a_forest_alone():
    numbers = X[["age", "marker"]].to_numpy()
    model = sg.SurvivalForest(2, random_state=0).fit(numbers, Y)
    found = partial_dependence(model, numbers, [0], custom_values={0: [50.0]}, kind="individual")
    assert_allclose(found["individual"].ravel(), model.predict(numbers * [0, 1] + [50, 0]))


# set_output, and the names of columns.

RICH = X.assign(
    stage=pd.Categorical(X["stage"], ["IV", "III", "II", "I"], ordered=True),
    smoker=pd.array([True, False, None] * 40, "boolean"),
    site=["a", "b", None, "b"] * 30,
).set_axis(pd.Index(np.arange(120)[::-1], name="patient_id"))
LISTS = X.assign(codes=[["E11", "I10"][: i % 3] for i in range(len(X))])
NOISE = sg.LaplacePrivatizer(columns=list(DOMAINS), **PRIVATE)
TRANSFORMERS = {
    "k-anonymity": (make_pipeline(sg.KAnonymizer(), MODELS["risk"]), RICH),
    "some columns": (
        make_pipeline(
            sg.KAnonymizer(quasi_identifiers=["age"]), sg.CoxModel(alpha=9, missing="drop")
        ),
        RICH,
    ),
    "no names": (make_pipeline(sg.KAnonymizer(), MODELS["risk"]), X.to_numpy()),
    "numbered": (make_pipeline(sg.KAnonymizer(), MODELS["risk"]), X.set_axis([7, 8, 9], axis=1)),
    "from polars": (make_pipeline(sg.KAnonymizer(), MODELS["risk"]), pl.from_pandas(X)),
    "bands": (make_pipeline(sg.KAnonymizer(), MODELS["risk"]), X.assign(age=pd.cut(X["age"], 3))),
    "graph": (make_pipeline(sg.KAnonymizer(), MODELS["graph"]), RICH),
    "noise": (make_pipeline(NOISE, MODELS["risk"]), RICH),
    "release": (make_pipeline(sg.TrainOnRelease(NOISE, MODELS["risk"])), RICH),
    "lists": (encoded(risk(LogisticRegression())), LISTS),
}


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_the_kind_of_output_changes_no_risk(name):
    model, table = TRANSFORMERS[name]
    expected = predicted(model, table)
    for kind in ("pandas", "polars"):
        assert_allclose(predicted(clone(model).set_output(transform=kind), table), expected)
        with config_context(transform_output=kind):
            assert_allclose(predicted(model, table), expected)


@pytest.mark.parametrize("name", ["k-anonymity", "counts", "ehr+gki"])
def test_polars_output_holds_what_pandas_output_does(name):
    if name == "k-anonymity":
        model, rows = sg.KAnonymizer(), RICH
    else:
        gki = sg.GKIEmbedder(max_epochs=0, hidden_size=4, n_landmarks=2, random_state=0)
        model = sg.HistoryCounts() if name == "counts" else make_pipeline(sg.EHRGraphBuilder(), gki)
        rows, _ = sg.make_histories(12, random_state=0)
    expected = model.set_output(transform="pandas").fit_transform(rows)
    found = model.set_output(transform="polars").transform(rows)
    assert isinstance(found, pl.DataFrame)
    assert found.columns == list(expected) == list(model.get_feature_names_out())
    for column, cells in expected.items():
        assert found[column].to_list() == cells.astype(object).where(cells.notna(), None).tolist()


def test_polars_output_hides_nothing_from_the_next_step():
    model = sg.KAnonymizer(quasi_identifiers=["age"]).set_output(transform="polars")
    assert model.fit_transform(RICH)["stage"].dtype == pl.Enum(["IV", "III", "II", "I"])
    with pytest.raises(ValueError, match="could not tell that a patient has several rows"):
        model.fit_transform(pd.concat([X, X]))
    with pytest.raises(ValueError, match="'ward' are numbers, which polars would turn into a meas"):
        model.fit_transform(X.assign(ward=pd.Categorical([1, 2, 3] * 40)))


@pytest.mark.parametrize("name", ["knowledge", "cosine", "snf"])
def test_a_pipeline_names_the_features_of_its_graph(name):
    expected = ["age", "marker", "stage_I", "stage_II", "stage_III", "stage_IV"]
    model = make_pipeline(sg.KAnonymizer(), sg.create(name))
    assert model.fit_transform(X).shape[1] == len(expected)
    assert_array_equal(model.get_feature_names_out(), expected)
    assert_array_equal(model.fit(X.to_numpy()).get_feature_names_out(list(X)), expected)
    with pytest.raises(ValueError, match="input_features"):
        model[-1].get_feature_names_out(["age"])


def test_a_list_that_a_knowledge_graph_links_is_no_feature():
    names = sg.KnowledgeGraphBuilder().fit(LISTS).get_feature_names_out()
    assert_array_equal(names, sg.TableEncoder().fit(X).get_feature_names_out())
