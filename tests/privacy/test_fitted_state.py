"""What a fitted privatizer keeps of single patients, and whether it says so."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sksurv.util import Surv

import skgraph as sg

N = 300
SITES = ["north", "south"] * (N // 2)


def guided(column, died, **params):
    """Fit to a cohort whose first patient died on day 20, or was alive on day 990."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": column, "age": rng.normal(60, 10, N)})
    time = rng.exponential(600 * np.exp((60 - X["age"]) / 10) / (1 + np.arange(N) % 2))
    y = Surv.from_arrays(time < 1000, time.clip(max=1000))
    y[0] = (True, 20) if died else (False, 990)
    return X, sg.KAnonymizer(10, strategy="outcome", **params).fit(X, y)


ALONE = {
    "a category": ["rare", *SITES[1:]],
    "a missing category": [None, *SITES[1:]],
    "an ordered category": pd.Categorical(["rare", *SITES[1:]], ordered=True),
    "the other of two categories": ["rare", *["usual"] * (N - 1)],
    "a flag": [1, *[0] * (N - 1)],
    "an outlier": [9, *[0, 1] * (N // 2)][:N],
    "a value between two": [1, *[10] * 10, *[0] * (N - 11)],
    "a missing number": [None, *[0, 1] * (N // 2)][:N],
    "the only known number": [7, *[None] * (N - 1)],
}


@pytest.mark.parametrize("column", ALONE.values(), ids=ALONE)
def test_no_weighting_of_the_scores_terms_picks_out_a_patient_who_is_alone(column):
    X, fitted = guided(column, died=True)
    score = fitted._score
    terms = np.c_[np.ones(N), score._features(X)[:, score.weights != 0]]
    # A leverage of 1 is a direction that rests on this row alone, whose weight is its outcome.
    assert (terms @ np.linalg.pinv(terms, rcond=1e-9))[0, 0] < 0.2


def test_a_rare_category_scores_as_the_average_whatever_its_outcome(tmp_path):
    for died in (True, False):
        with pytest.warns(sg.PrivacyWarning, match="'x' that fewer than 10 .* a risk score"):
            sg.save(guided(ALONE["a category"], died)[1], tmp_path / "model.skops")
        score = sg.load(tmp_path / "model.skops")._score
        north, south, rare, new = score(pd.DataFrame({"x": [*SITES[:2], "rare", "?"], "age": 60}))
        assert rare == new == pytest.approx((149 * north + 150 * south) / 299)
        assert "rare" not in score.terms["x"].positions


def test_a_score_is_kept_only_if_cuts_need_it():
    assert "a risk score" in str(guided(SITES, True)[1].guarantee_)
    fitted = guided(SITES, True, score_cuts=0)[1]
    assert (fitted._score, fitted.guarantee_.exposes) == (None, ())
    assert "holds each class's size, means and shares, and cut points" in str(fitted.guarantee_)


@pytest.mark.filterwarnings("ignore:The guarantee is void")
@pytest.mark.parametrize(
    ("params", "said"),
    [
        ({"domains": "from_data"}, "least and greatest value"),
        ({"domains": {"age": (0, 99)}, "random_state": 0}, "the seed"),
    ],
)
def test_saving_void_noise_says_what_the_file_gives_away(cohort, tmp_path, params, said):
    private = sg.HorizonRisk(sg.PrivateHinSAGEClassifier(max_epochs=1, **params), horizon=1096)
    for model in (sg.LaplacePrivatizer(**params), private):
        assert said in str(model.fit(cohort[0][["age"]], cohort[1]).guarantee_)
        with pytest.warns(sg.PrivacyWarning, match=said):
            sg.save(model, tmp_path / "model.skops")


def test_sound_noise_is_the_same_file_for_any_patients(cohort):
    noise = sg.LaplacePrivatizer(domains={"age": (0, 99), "sex": ["female", "male"]})
    first, second = (pickle.dumps(noise.fit(X[["age", "sex"]])) for X in (cohort[0], cohort[0][:3]))
    assert first == second


@pytest.mark.parametrize(
    ("name", "said"),
    [("guided-forest", "alone in a category, until"), ("private-hinsage", "least and greatest")],
)
def test_a_model_of_an_earlier_release_says_so_when_it_is_saved_again(tmp_path, name, said):
    model = sg.load(Path(__file__).parents[1] / f"stored/model-1/{name}.skops")
    with pytest.warns(sg.PrivacyWarning, match=said):
        sg.save(model, tmp_path / "model.skops")


def test_an_earlier_fit_inside_a_wrapper_is_not_saved_in_silence(cohort, tmp_path):
    X, y = cohort[0][["age"]], cohort[1]
    trial = sg.PrivateHinSAGEClassifier(50, domains={"age": (0, 99)}, horizon=1096, max_epochs=1)
    model = sg.HorizonRisk(trial.fit(X, y).set_params(epsilon=0.5), horizon=1096).fit(X, y)
    with pytest.warns(sg.PrivacyWarning, match=r"2 noised fits, at epsilon 50\.0, 0\.5"):
        sg.save(model, tmp_path / "model.skops")
