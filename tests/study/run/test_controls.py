"""A graph model is reported beside the same model without its links."""

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from pandas.testing import assert_frame_equal
from quick_study import K9, H, study
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sksurv.util import Surv

import skgraph as sg
from skgraph.study.report._wording import links_line

pytestmark = pytest.mark.usefixtures("blank_pictures", "no_answers")
WARD = ("patient", "is in", "ward")


class Wards(sg.BaseGraphBuilder):
    """Only the links tell a patient's ward."""

    def __init__(self, weight=1):
        self.weight = weight

    def fit_transform(self, X, y=None):
        self.graph_ = sg.CohortGraph.from_edges(X[["x"]], self._links(X), {"ward": np.eye(2)})
        return self.graph_

    def transform(self, X):
        return self.graph_.link(X[["x"]], self._links(X))

    def _links(self, X):
        return {WARD: self.weight * np.eye(2)[X["ward"].to_numpy(int)]}


class NeedsLinks(sg.HinSAGEClassifier):
    def fit(self, X, y, sample_weight=None):
        if not X.mean_degree:
            raise ValueError("No links.")
        return super().fit(X, y, sample_weight)


def patients(ward_effect):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=500), "ward": rng.integers(2, size=500)})
    # Logistic regression misses the bend, so the network leads whether or not its links help.
    time = rng.exponential(4000 * np.exp(-2 * X["x"].abs() - ward_effect * (X["ward"] - 0.5)))
    return X, Surv.from_arrays(time < 3000, time.clip(max=3000))


def network(kind=sg.HinSAGEClassifier):
    return kind(n_members=1, random_state=0)


def run(X, y, **params):
    return study(X, y, **{"models": {"wards": make_pipeline(Wards(), network())}} | params)


def text(result, selector):
    return BeautifulSoup(result.to_html(), "html.parser").select_one(selector).get_text(" ")


@pytest.mark.slow
def test_the_control_equals_a_graph_built_without_edges():
    (X, y), cv = patients(2), sg.SurvivalKFold(2, random_state=0)
    result = run(X, y, cv=cv)
    model = make_pipeline(Wards(weight=0), sg.HorizonRisk(network(), horizon=H))
    expected = cross_val_score(model, X, y, cv=cv, scoring=sg.horizon_auc_scorer(H)).mean()
    (row,) = result.tables["controls"].itertuples()
    assert row.auc_without_links == pytest.approx(expected)
    assert row.auc == pytest.approx(result.summary().loc["wards", "none"])
    assert row.gain == pytest.approx(row.auc - expected)
    assert set(result.results["model"]) == {"wards"}
    assert f"{expected:.3f}" in text(result, "#links")


@pytest.mark.slow
@pytest.mark.parametrize(("effect", "verdict"), [(2, "do help"), (0, "are not shown to help")])
def test_links_are_said_to_help_only_if_they_carry_the_cause(effect, verdict):
    result = run(*patients(effect))
    assert (result.tables["controls"]["gain_low"].item() > 0) == bool(effect)
    assert f"so the links {verdict}." in text(result, ".lead")
    assert links_line("logistic", result.tables["controls"]) == []


@pytest.mark.slow
def test_a_model_that_needs_links_keeps_its_results():
    kinds = {"needy": NeedsLinks, "plain": sg.HinSAGEClassifier}
    models = {name: make_pipeline(Wards(), network(kind)) for name, kind in kinds.items()}
    with pytest.warns(UserWarning, match="needy failed without its links.*ValueError: No links"):
        result = run(*patients(2), models=models)
    assert result.results["error"].isna().all()
    assert result.tables["controls"]["gain"].isna().tolist() == [True, False]
    assert text(result, "#links table").count("The control failed") == 1
    assert "is not known" in links_line("needy", result.tables["controls"])[0]
    assert "No links." not in result.to_html()


@pytest.mark.slow
def test_a_graph_without_links_is_not_reported_as_a_gain_of_zero():
    result = run(*patients(0), models={"empty": make_pipeline(Wards(weight=0), network())})
    assert result.tables["controls"][["gain", "gain_low"]].isna().all(axis=None)
    assert "It had no links" in text(result, "#links table")
    assert "the graph of empty had no links" in text(result, ".lead")


@pytest.mark.slow
def test_the_section_names_a_graph_model_that_has_no_control():
    hidden = sg.HorizonRisk(make_pipeline(Wards(), network()), horizon=H)
    result = run(*patients(2), models={"seen": make_pipeline(Wards(), network()), "hidden": hidden})
    assert result.tables["controls"]["model"].tolist() == ["seen"]
    assert "says nothing about hidden, logistic." in text(result, "#uncontrolled")


@pytest.mark.slow
def test_controls_survive_resuming_and_storing(cohort, tmp_path):
    options = {"models": ["knowledge+hinsage:n_members=1", "logistic"], "privacy": K9}
    first, resumed = (study(*cohort, checkpoint=tmp_path / "fits", **options) for _ in range(2))
    assert "8 of 8 fits were taken from an earlier, equal run." in resumed.notes
    assert first.tables["controls"].dropna()["model"].tolist() == options["models"][:1]
    resumed.write(tmp_path)
    assert_frame_equal(sg.StudyResult.read(tmp_path).tables["controls"], first.tables["controls"])
