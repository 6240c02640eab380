import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import skgraph as sg

TABLE_STEPS = [sg.TableEncoder, sg.KAnonymizer, sg.KnowledgeGraphBuilder, sg.SNFGraphBuilder]


def test_encoder_equals_the_stock_parts(cohort):
    X, _ = cohort
    numbers = StandardScaler().fit_transform(X[["age", "marker", "noise"]])
    categories = OneHotEncoder().fit_transform(X[["sex", "stage", "diagnosis"]]).toarray()
    assert_allclose(sg.TableEncoder().fit_transform(X), np.hstack([numbers, categories]))


def test_encoder_expands_sets_and_ignores_unseen_categories():
    mixed = sg.CategorySet({"I": 1, "II": 2, None: 1})
    encoder = sg.TableEncoder().fit(pd.DataFrame({"stage": ["I", mixed]}))
    assert list(encoder.get_feature_names_out()) == ["stage_I", "stage_II", "stage_missing"]
    encoded = encoder.transform(pd.DataFrame({"stage": [mixed, "II", None, "IV"]}))
    assert_array_equal(encoded, [[0.25, 0.5, 0.25], [0, 1, 0], [0, 0, 1], [0, 0, 0]])


def test_encoder_fills_with_the_training_median():
    encoder = sg.TableEncoder().fit(pd.DataFrame({"age": [10, 20, 90, None]}))
    filled, median = encoder.transform(pd.DataFrame({"age": [None, 20]}))
    assert (filled[0], filled[1], median[1]) == (median[0], 1, 0)


def test_encoder_reports_a_column_that_it_cannot_use_as_meant(cohort):
    X, _ = cohort
    with pytest.warns(UserWarning, match="'stage' has none of the categories seen in fit"):
        sg.TableEncoder().fit(X).transform(X.assign(stage=X["stage"].str.lower()))
    with pytest.warns(UserWarning, match="'age' is encoded as categories"):
        sg.TableEncoder().fit(pd.DataFrame({"age": [40, 50, "?"]}))


def test_encoder_pools_rare_categories():
    X = pd.DataFrame({"code": list("aaabbcde")})
    encoded = sg.TableEncoder(max_categories=3).set_output(transform="pandas").fit_transform(X)
    assert encoded.sum().to_dict() == {"code_a": 3, "code_b": 2, "code_infrequent": 3}


@pytest.mark.parametrize("step", TABLE_STEPS)
@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.inf, "'bad' must hold finite numbers"),
        (1e300, "'bad' must hold finite numbers"),
        (pd.Timestamp("2020-01-01"), "'bad' holds datetime.*Convert it"),
    ],
)
def test_a_bad_column_is_named(step, values, message, cohort):
    with pytest.raises(ValueError, match=message):
        step().fit(cohort[0].assign(bad=values))


@pytest.mark.parametrize("step", TABLE_STEPS)
def test_text_in_a_numeric_column_is_named(step, cohort):
    X, _ = cohort
    with pytest.raises(ValueError, match="'age' must hold finite numbers, but has '>89'"):
        step().fit(X).transform(X.assign(age=">89"))


def test_repeated_and_reordered_columns_are_refused():
    with pytest.raises(ValueError, match="more than one column named 'a'"):
        sg.TableEncoder().fit(pd.DataFrame([[1, 2]], columns=["a", "a"]))
    X = pd.DataFrame({5: [1, 2], 7: [3, 4]})
    with pytest.raises(ValueError, match="same order"):
        sg.TableEncoder().fit(X).transform(X[[7, 5]])


def test_category_sets_group_and_sort_like_text():
    half = sg.CategorySet({"a": 1, "b": 1})
    column = pd.Series(
        [half, "c", sg.CategorySet({"b": 5, "a": 5}), sg.CategorySet({"a": 2, "b": 1})]
    )
    sizes = column.groupby(column).size()
    assert sizes.rename(str).to_dict() == {"c": 1, "{a 50%, b 50%}": 2, "{a 66.7%, b 33.3%}": 1}
    assert pickle.loads(pickle.dumps(half)) == half


@pytest.mark.parametrize("key", [[3, 1], np.arange(300) % 299 == 0, slice(4, 6), ([7, 2], ...)])
def test_graph_slices_by_row(key, cohort):
    graph = sg.CosineGraphBuilder(0.3).fit_transform(cohort[0])
    part = graph[key]
    assert (len(part), part.shape) == (2, (2, graph.shape[1]))
    assert part.reference is graph.reference
    assert_array_equal(part.features, graph.features[key])
    for relation, links in graph.links.items():
        assert_array_equal(part.links[relation].toarray(), links.toarray()[key])


def test_graph_is_not_an_array_and_its_reference_is_read_only(cohort):
    graph = sg.CosineGraphBuilder().fit_transform(cohort[0])
    with pytest.raises(IndexError, match="by row only"):
        graph[:, 0]
    with pytest.raises(ValueError, match="read-only"):
        graph.reference.features["patient"][0] = 0
