import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skgraph_microaggregation import MDAVPrivatizer, mdav
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skgraph as sg


def plain_mdav(points, k):
    """The published steps, one by one."""
    left, groups = set(range(len(points))), []

    def by_distance(point):
        return sorted(left, key=lambda row: np.linalg.norm(points[row] - point))

    def group_the_farthest(point):
        farthest = points[by_distance(point)[-1]]
        groups.append(set(by_distance(farthest)[:k]))
        left.difference_update(groups[-1])
        return farthest

    while len(left) >= 3 * k:
        group_the_farthest(group_the_farthest(points[list(left)].mean(axis=0)))
    if len(left) >= 2 * k:
        group_the_farthest(points[list(left)].mean(axis=0))
    return [*groups, left]


@pytest.mark.parametrize("n", [4, 7, 8, 11, 12, 16, 61])
def test_the_groups_are_those_of_the_published_steps(n):
    points = np.random.default_rng(n).normal(size=(n, 3))
    assert [set(group) for group in mdav(points, 4)] == plain_mdav(points, 4)


ROW = st.tuples(st.sampled_from([0.0, 1.0, 2.5, np.nan]), st.sampled_from(["a", "b", None]))


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(ROW, min_size=5, max_size=40), st.integers(2, 5))
def test_k_holds_on_any_table(rows, k):
    X = pd.DataFrame(rows, columns=["number", "category"])
    released = MDAVPrivatizer(k).fit(X).transform(X)
    assert released.map(str).value_counts().min() >= k


def test_means_and_shares_are_kept():
    X, _ = sg.make_cohort(200, random_state=0)
    released = MDAVPrivatizer(7).fit_transform(X)
    encoder = sg.TableEncoder().fit(X)
    means = [encoder.transform(table).mean(axis=0) for table in (X, released)]
    np.testing.assert_allclose(*means, atol=1e-9)


def test_codes_stay_categories():
    X = pd.DataFrame({"ward": pd.Categorical([1, 1, 2, 2])})
    pd.testing.assert_frame_equal(MDAVPrivatizer(2).fit_transform(X), X)


def test_the_fitted_object_holds_no_row():
    X = pd.DataFrame({"marker": np.random.default_rng(0).normal(size=100)})
    fitted = MDAVPrivatizer().fit(X)
    stored = pickle.dumps(fitted)
    values = [*X["marker"].to_numpy(), *fitted.encoder_.transform(X).ravel()]
    assert not any(value.tobytes() in stored for value in values)


@pytest.mark.parametrize(
    ("params", "n", "said"),
    [
        ({"k": 1}, 9, "from 2 to"),
        ({"k": 10}, 9, "n_samples=9"),
        ({"quasi_identifiers": ["Age"]}, 9, "Did you mean 'age'"),
        ({}, 50_001, "up to 50000 rows"),
    ],
)
def test_bad_input(params, n, said):
    with pytest.raises(ValueError, match=said):
        MDAVPrivatizer(**params).fit(pd.DataFrame({"age": np.arange(n)}))


def test_a_grid_search_prefers_small_classes():
    risk = sg.HorizonRisk(sg.create("logistic"), horizon=1096)
    pipe = make_pipeline(sg.create("mdav"), sg.TableEncoder(), risk)
    search = GridSearchCV(pipe, {"mdavprivatizer__k": [150, 3]}, cv=sg.SurvivalKFold(2))
    assert search.fit(*sg.make_cohort(400, random_state=0)).best_estimator_[0].k == 3


def test_centres_are_the_classes_own_averages():
    X = sg.make_cohort(300, random_state=0)[0]
    fitted = MDAVPrivatizer(5).fit(X)
    np.testing.assert_allclose(
        fitted.centres_, fitted.encoder_.transform(fitted.classes_), atol=1e-9
    )


def test_no_centre_holds_a_value_that_its_class_hides():
    X = pd.DataFrame({"x": [3.7, *[None] * 4, 1, 2, 3, 4, 5]})
    X = X.assign(**dict.fromkeys(["ward", "site", "unit"], ["a"] * 5 + ["b"] * 5))
    fitted = MDAVPrivatizer(5).fit(X)
    blank = fitted.encoder_.transform(X[1:2])[0]
    assert sum(np.allclose(centre, blank) for centre in fitted.centres_) == 1
    # The encoder's mean still has it.
    assert "'x'" in fitted.guarantee_.exposes[0]


def test_saving_warns_of_rare_categories(tmp_path):
    X = pd.DataFrame({"site": ["a"] * 9 + ["rare"]})
    with pytest.warns(sg.PrivacyWarning, match="values of 'site' that fewer than 3"):
        sg.save(MDAVPrivatizer(3).fit(X), tmp_path / "model.skops")


def test_a_category_that_nobody_has_is_not_kept():
    X = pd.DataFrame({"ward": pd.Categorical(list("aabb"), ["a", "b", "withdrawn"])})
    assert b"withdrawn" not in pickle.dumps(MDAVPrivatizer(2).fit(X))
