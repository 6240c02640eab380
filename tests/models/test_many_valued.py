import numpy as np
import pandas as pd
import pytest
from coded import CODES, ONTOLOGY, coded_cohort
from sklearn.pipeline import make_pipeline

import skgraph as sg
from skgraph.guarantees import Items, Noise
from skgraph.models.private._encoding import Census, cells_of

DOMAINS = {"age": (18, 100), "sex": ["F", "M"], "dx": CODES}
X, y = coded_cohort(800)
NEW, TRUTH = coded_cohort(1000, 1)


def hinsage(**params):
    risk = sg.HorizonRisk(sg.HinSAGEClassifier(random_state=0), horizon=3)
    return make_pipeline(sg.KnowledgeGraphBuilder(**params), risk)


@pytest.fixture(scope="module")
def with_ontology():
    return hinsage(parents={"dx": ONTOLOGY}).fit(X, y)


@pytest.mark.parametrize(
    "name", ["logistic", "cox", "survival-forest", "knowledge+hinsage", "cosine+graphsage"]
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_models_learn_from_codes_and_are_saved(name, tmp_path):
    model = sg.fit(X, y, horizon=3, model=name, out=tmp_path / "m.skops").model
    assert model.score(NEW, TRUTH) > 0.7
    np.testing.assert_array_equal(sg.load(tmp_path / "m.skops").predict(NEW), model.predict(NEW))


def test_codes_reach_hinsage_only_by_edges(with_ontology):
    graph = with_ontology[0].transform(X[:5])
    assert graph.shape == (5, 3)
    assert graph.to_pyg()["concept:dx"].x.is_sparse


def test_an_unseen_code_takes_its_ancestors_risk(with_ontology):
    rows = pd.DataFrame({"age": 60, "sex": "F", "dx": [["A11"], ["B11"], [], ["A3"]]})
    bad, mild, none, seen = with_ontology.predict(rows)
    assert bad > none + 0.15 and abs(mild - none) < 0.1 and abs(bad - seen) < 0.15
    assert np.ptp(hinsage().fit(X, y).predict(rows[:3])) == 0


def test_a_patients_risk_does_not_depend_on_the_batch(with_ontology):
    alone = [with_ontology.predict(NEW[i : i + 1])[0] for i in range(6)]
    np.testing.assert_allclose(alone, with_ontology.predict(NEW)[:6], atol=1e-12)


def test_a_table_of_lists_alone_works():
    assert hinsage().fit(X[["dx"]], y).score(NEW[["dx"]], TRUTH) > 0.7


def test_explanations_name_the_code(with_ontology):
    patient = pd.DataFrame({"age": 60.0, "sex": "F", "dx": [["B2", "A3", "C1"]]})
    none = patient.assign(dx=[[]])
    for model in (with_ontology, sg.fit(X, y, horizon=3).model):
        why = sg.explain(model, patient, X, n_samples=3)
        assert why.codes["code"][0] == "A3" and "A3" in str(why)
        assert why.codes["effect"].sum() == pytest.approx(why.prediction - model.predict(none)[0])
    assert sg.explain(with_ontology, patient, X, n_samples=3).neighbors["neighbor"][0] == "A3"


def test_the_private_model_learns_from_codes(tmp_path):
    private = sg.PrivateHinSAGEClassifier(2, domains=DOMAINS, max_items=4)
    model = sg.HorizonRisk(private, horizon=3).fit(*coded_cohort(5000))
    assert model.score(NEW, TRUTH) > 0.7
    assert "dx" in model.guarantee_.protected
    sg.save(model, tmp_path / "m.skops")
    found = sg.predict(sg.load(tmp_path / "m.skops"), NEW)["risk"]
    np.testing.assert_allclose(found, model.predict(NEW), atol=1e-6)


def test_a_patient_keeps_at_most_the_bound_in_the_domains_order():
    cells = pd.Series([["d", "c", "b", "x"], ["a", "A"], None, ["x"]])
    held, n_cut = Items(("a", "b", "c", "d"), 2).locate(cells)
    assert held.toarray().tolist() == [[0, 1, 1, 0], [1, 0, 0, 0], [0] * 4, [0] * 4]
    assert n_cut == 2


def test_counting_codes_spends_no_more_than_its_budget():
    domain, mu = Items(tuple(CODES), 9), 0.7
    cohorts = [pd.Series([[]]), pd.Series([[], CODES])]

    def counts(column, seed):
        cells = [cells_of(domain, domain.locate(column)[0]), (np.zeros(1, int), 1)]
        return Census.take(cells, mu, Noise(seed)).counts[0]

    shift = counts(cohorts[1], 0) - counts(cohorts[0], 0)
    spread = np.std([counts(cohorts[0], seed) for seed in range(100)])
    # One of two histograms has half of the squared mu.
    assert np.linalg.norm(shift) / spread == pytest.approx(mu / 2**0.5, rel=0.04)
