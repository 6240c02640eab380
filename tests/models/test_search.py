import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

import skgraph as sg

VECTORS = np.random.default_rng(0).normal(size=(300, 9)) * np.linspace(1, 4, 300)[:, None]


def test_inner_products_equal_a_dense_sort():
    products = VECTORS[:20] @ VECTORS[20:].T
    similarities, rows = sg.PatientSearch(7).fit(VECTORS[20:]).kneighbors(VECTORS[:20])
    np.testing.assert_array_equal(rows, np.argsort(-products)[:, :7])
    np.testing.assert_allclose(similarities, np.take_along_axis(products, rows, 1), rtol=1e-5)


def test_cosines_equal_scikit_learns_and_leave_the_query_out():
    distances, expected = NearestNeighbors(metric="cosine").fit(VECTORS).kneighbors()
    similarities, rows = sg.PatientSearch(5, metric="cosine").fit(VECTORS).kneighbors()
    np.testing.assert_array_equal(rows, expected)
    np.testing.assert_allclose(similarities, 1 - distances, atol=1e-6)


@pytest.mark.parametrize("metric", ["inner", "cosine"])
@pytest.mark.parametrize("value", [0, 1])
def test_ties_go_to_the_first_and_zeros_score_zero(metric, value):
    similarities, rows = sg.PatientSearch(2, metric=metric).fit([[value, 0]] * 4).kneighbors()
    assert rows.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1]]
    np.testing.assert_array_equal(similarities, value)


def test_precision_by_hand():
    angles = np.radians([0, 10, 30, 80])
    search = sg.PatientSearch(2).fit(np.c_[np.cos(angles), np.sin(angles)], list("aabb"))
    assert search.precision_at_k(k=1) == 3 / 4
    assert search.precision_at_k() == 3 / 8
    assert search.score([[0, 1], [1, 0]], ["b", "c"]) == 1 / 2


def test_a_fitted_patient_does_not_count_as_their_own_match():
    labels = np.random.default_rng(0).integers(2, size=300)
    search = sg.PatientSearch(1, metric="cosine").fit(VECTORS, labels)
    is_alike = labels[search.kneighbors()[1][:, 0]] == labels
    assert search.score(VECTORS, labels) == is_alike.mean() < 0.6
    assert search.score(VECTORS[5:40], labels[5:40]) == is_alike[5:40].mean()


def test_bad_input():
    search = sg.PatientSearch(3).fit(VECTORS[:3])
    with pytest.raises(ValueError, match="there are only 2"):
        search.kneighbors()
    with pytest.raises(ValueError, match="needs the patients' labels"):
        search.precision_at_k()
    with pytest.raises(ValueError, match="1 labels are missing"):
        search.fit(VECTORS[:3], ["a", None, "b"])
    with pytest.raises(ValueError, match="labels like '1', but fit had 1"):
        search.fit(VECTORS[:3], [1, 2, 3]).score(VECTORS[:1], ["1"])
    with pytest.raises(ValueError, match="both X and y"):
        search.fit(VECTORS[:3], list("abc")).precision_at_k(VECTORS[:3])
