"""A study of lists checks whatever its models get from them, and has a fair baseline."""

import numpy as np
import pandas as pd
import pytest
from coded import coded_cohort
from sklearn import config_context

import skgraph as sg

X, y = coded_cohort(400)
CAUSES = {f"R{i}": "cause of death" for i in range(100)}


def leaks(X, **options):
    return sg.check_cohort(X, y, horizon=3, **options).query("check == 'outcome' and left_out")


def test_a_missing_list_that_gives_away_the_outcome_is_named():
    (evidence,) = leaks(X.assign(dx=X["dx"].mask(y["event"], None)))["evidence"]
    assert "being missing" in evidence


@pytest.mark.parametrize("is_list", [True, False])
def test_a_group_of_rare_codes_that_gives_away_the_outcome_is_named(is_list):
    own = [f"{'R' if dead else 'Z'}{i // 4}" for i, dead in enumerate(y["event"])]
    if is_list:
        own = [[*codes, code] for codes, code in zip(X["dx"], own, strict=True)]
    leaky = X.assign(dx=own)
    assert "'cause of death'" in " ".join(leaks(leaky, parents={"dx": CAUSES})["evidence"])
    with sg.collect_notes():
        fitted = sg.fit(leaky, y, horizon=3, parents={"dx": CAUSES})
    assert list(fitted.model.feature_names_in_) == ["age", "sex"]


def test_an_ontology_that_places_few_codes_is_pointed_out():
    with sg.collect_notes() as notes:
        sg.fit(X, y, horizon=3, parents={"dx": {"A1": "bad"}})
    assert [note.count for note in notes if note.kind == "ontology"] == [1]


@pytest.mark.slow
def test_with_lists_the_baseline_chooses_its_penalty():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame({"age": X["age"], "dx": rng.integers(150, size=(400, 15)).tolist()})
    outcome = sg.make_outcome(np.ones(400, bool), rng.exponential(np.exp(4 - X["age"] / 15)))
    models = ["logistic", "logistic:C=0.301"]
    with sg.collect_notes():
        study = sg.privacy_study(
            noise, outcome, horizon=1, models=models, privacy={}, cv=2, random_state=0
        )
    tuned, usual = study.summary()["none"]
    assert tuned > usual + 0.02
    assert any("logistic over C" in note for note in study.notes)


@pytest.mark.slow
def test_metadata_routing_changes_neither_a_fit_nor_a_study(no_answers):
    def results():
        with sg.collect_notes():
            options = {"models": ["logistic", "cox"], "cv": 2, "random_state": 0, "tune": True}
            study = sg.privacy_study(X[["age", "sex"]], y, horizon=3, privacy=K, **options)
            return [*study.results["auc"], *sg.fit(X, y, horizon=3).model.predict(X[:5])]

    K = {"k-anonymity": {"k": [5], "l_diversity": 2}}
    with config_context(enable_metadata_routing=True):
        routed = results()
    assert routed == pytest.approx(results())
