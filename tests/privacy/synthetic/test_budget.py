"""The synthesizer spends no more than it states, and learns nothing that it does not pay for."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import skgraph as sg
from skgraph.guarantees import Allowance, import_diffprivlib
from skgraph.survival import make_outcome

pytestmark = pytest.mark.filterwarnings("ignore::skgraph.PrivacyWarning")

DOMAINS = {"age": (18, 95), "marker": (-5, 5), "stage": ["I", "II", "III", "IV", "unheard of"]}
ODD = [
    ({"age": 95, "marker": 5, "stage": "unheard of"}, True, 0.5),
    ({"age": 18.5, "marker": -1e9, "stage": "IV"}, False, 1e9),
    ({"age": np.nan, "marker": np.nan, "stage": "unlisted"}, True, 1826),
]


def cohort(n=600, seed=0):
    X, y = sg.make_cohort(n, missing=0.1, random_state=seed)
    return X[list(DOMAINS)], y


def plus(X, y, row, event, time):
    return pd.concat([X, pd.DataFrame([row])], ignore_index=True), np.r_[
        y, make_outcome([event], [time])
    ]


def fit(X, y, epsilon=2, seed=0):
    return sg.PrivateSynthesizer(epsilon, domains=DOMAINS, max_time=1826, random_state=seed).fit(
        X, y
    )


class Witness:
    """Hears each true sum and its answer. After the first fit it gives the same answers again."""

    def __init__(self, monkeypatch):
        self.fits, real = [], Allowance.measure

        def measure(allowance, sums, share):
            answer = real(allowance, sums, share)
            if len(self.fits) > 1:
                answer = self.fits[0][len(self.fits[-1])][1]
            self.fits[-1].append((sums.astype(float), answer.copy(), allowance.spread(share)))
            return answer.copy()

        monkeypatch.setattr(Allowance, "measure", measure)

    def fit(self, X, y):
        self.fits.append([])
        return fit(X, y)

    def spent(self):
        """Return the noise that would hide a change of one as well as this hid the last fit's."""
        pairs = zip(self.fits[0], self.fits[-1], strict=True)
        return sum((((old[0] - new[0]) / old[2]) ** 2).sum() for old, new in pairs) ** -0.5


def needed():
    mechanism = import_diffprivlib().mechanisms.GaussianAnalytic(
        epsilon=2, delta=1e-6, sensitivity=1
    )
    return mechanism.variance(0) ** 0.5


@pytest.mark.parametrize(("factor", "holds"), [(1, True), (0.5, False)])
def test_one_more_patient_moves_the_answers_within_the_budget(factor, holds, monkeypatch):
    real = Allowance.spread
    monkeypatch.setattr(Allowance, "spread", lambda self, share: factor * real(self, share))
    witness, (X, y) = Witness(monkeypatch), cohort()
    witness.fit(X, y)
    for patient in ODD:
        witness.fit(*plus(X, y, *patient))
        assert (witness.spent() >= needed()) == holds


def test_the_noise_is_as_large_as_it_is_said_to_be(monkeypatch):
    (witness := Witness(monkeypatch)).fit(*cohort())
    draws = np.concatenate([((answer - sums) / sd).ravel() for sums, answer, sd in witness.fits[0]])
    assert len(draws) > 300
    assert draws.std() == pytest.approx(1, abs=0.1)
    assert sum(sd**-2 for *_, sd in witness.fits[0]) ** -0.5 == pytest.approx(needed(), rel=1e-4)


def test_nothing_but_the_noisy_answers_reaches_the_fit(monkeypatch):
    witness, (X, y) = Witness(monkeypatch), cohort(250, seed=1)
    other = X.assign(age=X["age"] / 7, stage="IV"), make_outcome(~y["event"], y["time"].round())
    assert pickle.dumps(witness.fit(*cohort())) == pickle.dumps(witness.fit(*other))


def test_no_more_than_the_whole_can_be_spent():
    allowance = Allowance(1, 1e-6, sg.guarantees.Noise(0))
    allowance.measure(np.zeros(1), 0.7)
    with pytest.raises(RuntimeError, match="more of the budget"):
        allowance.measure(np.zeros(1), 0.31)


@pytest.mark.slow
@pytest.mark.parametrize(("epsilon", "is_found"), [(1, False), (3000, True)])
def test_a_planted_patient_is_found_only_without_privacy(epsilon, is_found):
    X, y = cohort(300)
    X, is_member, scores = X[["stage"]], np.arange(40) % 2, []
    for seed, is_in in enumerate(is_member):
        rows = plus(X, y, {"stage": "unheard of"}, True, 0.5) if is_in else (X, y)
        copy, _ = fit(*rows, epsilon, seed).sample(5000)
        scores.append((copy["stage"] == "unheard of").mean())
    assert (roc_auc_score(is_member, scores) > 0.8) == is_found
