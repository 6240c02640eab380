"""Survival networks, a private model from histories, and reports, as release 0.6.0 stored them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from released_common import differences, plain
from released_formats import inputs

import skgraph as sg

STORED = Path(__file__).parents[1] / "stored"
FOLDER = STORED / "model-2-curves"


def with_values():
    histories = inputs(STORED / "release-0.2.0")["histories"][0]
    values = np.sin(np.arange(len(histories.events)))
    return sg.Histories(histories.patients, histories.events.assign(value=values))


def output(name, model):
    if name == "private-vectors":
        return plain(model.predict_proba(with_values()[:4]))
    X = inputs(STORED / "release-0.2.0")["late"][0][:3]
    return plain(np.c_[model.predict_survival_function(X, times=[365, 1096]), model.transform(X)])


@pytest.mark.parametrize("name", ["hinsage-survival", "graphsage-survival", "private-vectors"])
def test_a_model_gives_what_it_gave(name):
    expected = json.loads((FOLDER / "outputs.json").read_text())[name]
    assert list(differences(expected, output(name, sg.load(FOLDER / f"{name}.skops")), 1e-5)) == []


def test_a_private_model_keeps_its_guarantee():
    guarantee = sg.guarantee_of(sg.load(FOLDER / "private-vectors.skops"))
    assert (guarantee.epsilon, guarantee.void) == (5, False)


def test_a_validation_of_a_yes_or_no_outcome_opens():
    scores = sg.Validation.read(STORED / "validation-2").scores
    written = pd.read_csv(STORED / "validation-2" / "scores.csv")
    np.testing.assert_allclose(scores["estimate"], written["estimate"])


def test_an_evaluation_of_a_censored_outcome_opens():
    scores = sg.Evaluation.read(STORED / "evaluation-2").scores
    written = pd.read_csv(STORED / "evaluation-2" / "scores.csv")
    np.testing.assert_allclose(scores["auroc"], written["auroc"])
