"""The private Cox model spends what it states, and learns nothing that it does not pay for."""

import pickle

import numpy as np
import pandas as pd
import pytest
from replay import Replay, needed
from sklearn.metrics import roc_auc_score

import skgraph as sg
from skgraph.guarantees import Allowance, Noise
from skgraph.models.private_cox import _sums
from skgraph.models.private_cox._census import Clock
from skgraph.survival import Outcome

pytestmark = pytest.mark.filterwarnings("ignore::skgraph.PrivacyWarning")

DOMAINS = {"age": (18, 95), "marker": (-500, 500), "stage": ["I", "II", "III", "IV", "unheard of"]}
UNHEARD = pd.DataFrame({"stage": ["I", "unheard of"]})
# A row; then the event, the time, a competing event, and the entry.
ODD = [
    ({"age": 95, "marker": 1e9, "stage": "unheard of"}, (True, 0, False, 0)),
    ({"age": 95, "marker": 500, "stage": "IV"}, (False, 1e9, False, 0)),
    ({"age": -1, "marker": -1e9, "stage": "unheard of"}, (False, 1826, True, 1825)),
    ({"age": 18, "marker": -500, "stage": "I"}, (True, 5000, False, 4000)),
    ({"age": np.nan, "marker": 500, "stage": "unlisted"}, (True, 1826, False, 0)),
]


def cohort(n=600, seed=0, missing=0.05):
    X, y = sg.make_cohort(n, missing=missing, random_state=seed)
    is_other = np.arange(n) % 4 == 0
    entry = y["time"] * (np.arange(n) % 3) / 4
    y = sg.make_outcome(
        y["event"] & ~is_other, y["time"], competing=y["event"] & is_other, entry=entry
    )
    return X[list(DOMAINS)], y


def plus(X, y, row, outcome):
    table = pd.concat([X, pd.DataFrame([row])], ignore_index=True)
    return table, np.r_[y, np.array([outcome], y.dtype)]


def model(epsilon=2, seed=0, **params):
    return sg.PrivateCoxModel(epsilon, domains=DOMAINS, max_time=1826, random_state=seed, **params)


@pytest.mark.parametrize(
    ("epsilon", "missing", "horizon"),
    [(2, 0.05, None), (40, 0.05, None), (40, 0.4, 365)],
    ids=["few steps", "many steps", "gaps filled"],
)
def test_one_more_patient_moves_no_sum_by_more_than_one(epsilon, missing, horizon, monkeypatch):
    replay, (X, y) = Replay(monkeypatch), cohort(missing=missing)
    replay.fit(model(epsilon, horizon=horizon), X, y)
    moves = []
    for patient in ODD:
        replay.fit(model(epsilon, horizon=horizon), *plus(X, y, *patient))
        moves.append(replay.moves())
    assert np.max(moves) <= 1 + 1e-9
    assert (np.max(moves, axis=0) > 0.9).mean() > 0.5


@pytest.mark.parametrize("fault", [None, "half the noise", "no cut"])
def test_the_audit_of_the_budget_fails_on_a_planted_fault(fault, monkeypatch):
    if fault == "half the noise":
        real = Allowance.spread
        monkeypatch.setattr(Allowance, "spread", lambda self, share: real(self, share) / 2)
    elif fault == "no cut":

        def score(self, guess, bound, share):
            rows = [_sums._scores(block, guess) for block in self._blocks(guess, 1e6)]
            return bound * self.allowance.measure(np.vstack(rows).sum(axis=0) / bound, share)

        monkeypatch.setattr(_sums.Patients, "score", score)
    replay, (X, y) = Replay(monkeypatch), cohort()
    replay.fit(model(), X, y)
    spent = []
    for patient in ODD[:3]:
        replay.fit(model(), *plus(X, y, *patient))
        spent.append(np.linalg.norm(replay.moves() / replay.spreads))
    assert (max(spent) <= 1 / needed()) == (fault is None)


@pytest.mark.parametrize("seed", range(30))
def test_the_sums_are_bounded_whatever_was_published(seed):
    rng = np.random.default_rng(seed)

    def wild(*shape):
        return rng.normal(size=shape) * 10.0 ** rng.uniform(-3, 3)

    clock = Clock(np.r_[0, np.sort(rng.random(5)), 1], abs(wild(6)), np.zeros(6), 1.0)
    shapes = np.c_[np.ones(6), rng.normal(size=6)]
    room = 1 + rng.random(5)
    guess = _sums.Guess(clock, shapes, wild(3), wild(2), wild(2, 3), wild(3, 3), room)
    heard = []
    allowance = Allowance(1, 1e-6, Noise(0))
    allowance.measure = lambda sums, share: heard.append(sums) or sums
    for _ in range(10):
        entry, time = np.sort(rng.random(2)) * [rng.integers(2), 1]
        outcome = Outcome(rng.random(1) < 0.5, np.array([time]), entry=np.array([entry]))
        patient = _sums.Patients(wild(1, 3), outcome, allowance)
        patient.score(guess, 3.0, 0.1)
        patient.information(guess, 3.0, 0.5, 2.0, 0.1, 0.1)
    assert max(np.linalg.norm(sums) for sums in heard) <= 1 + 1e-9


def test_the_noise_is_as_large_as_it_is_said_to_be_and_adds_up(monkeypatch):
    replay = Replay(monkeypatch)
    replay.fit(model(), *cohort())
    heard = zip(replay.answers, replay.sums, replay.spreads, strict=True)
    draws = np.concatenate([((answer - sums) / spread).ravel() for answer, sums, spread in heard])
    assert len(draws) > 400
    assert draws.std() == pytest.approx(1, abs=0.1)
    assert np.sum(np.array(replay.spreads) ** -2) ** -0.5 == pytest.approx(needed(), rel=1e-4)


def test_within_a_part_it_spends_that_part_alone(monkeypatch):
    replay, whole = Replay(monkeypatch), Allowance(2, 1e-6, Noise(0))
    model().fit_within(*cohort(), whole.part(0.6))
    assert whole.left == pytest.approx(0.4)
    assert np.sum(np.array(replay.spreads) ** -2) == pytest.approx(0.6 / needed() ** 2, rel=1e-4)
    for share in (0.41, 0, -1, np.nan):
        with pytest.raises(RuntimeError, match="more of the budget"):
            whole.part(share)


@pytest.mark.parametrize("other", ["other patients", "nobody complete", "no event"])
def test_nothing_but_the_noisy_answers_reaches_the_fit(other, monkeypatch):
    replay, (X, y) = Replay(monkeypatch), cohort(250, seed=1)
    if other == "nobody complete":
        X = X.assign(age=np.nan)
    elif other == "no event":
        y["event"] = y["competing"] = False
    assert pickle.dumps(replay.fit(model(), *cohort())) == pickle.dumps(replay.fit(model(), X, y))


@pytest.mark.parametrize(("epsilon", "is_found"), [(1, False), (1e5, True)])
def test_a_planted_patient_is_found_only_without_privacy(epsilon, is_found):
    X, y = sg.make_cohort(300, random_state=0)
    X, is_member, scores = X[["stage"]], np.arange(24) % 2, []
    for seed, is_in in enumerate(is_member):
        rows = plus(X, y, {"stage": "unheard of"}, (True, 5.0)) if is_in else (X, y)
        scores.append(np.diff(model(epsilon, seed).fit(*rows).predict(UNHEARD))[0])
    assert (roc_auc_score(is_member, scores) > 0.85) == is_found


def test_the_guarantee_and_what_voids_it(tmp_path):
    X, y = cohort(100)
    guarantee = model(seed=None).fit(X, y).guarantee_
    assert (guarantee.epsilon, guarantee.delta, guarantee.relation) == (2, 1e-6, "add-remove")
    assert guarantee.covers_outcome
    assert guarantee.protected == tuple(DOMAINS)
    assert not guarantee.void
    assert model().fit(X, y).guarantee_.void_reasons == ("the noise is seeded",)
    with pytest.warns(sg.PrivacyWarning, match="The guarantee is void"):
        fitted = model(seed=None).set_params(domains="from_data").fit(X, y)
    assert fitted.guarantee_.void_reasons == ("the domains come from the data",)
    with pytest.warns(sg.PrivacyWarning, match="least and greatest value"):
        sg.save(fitted, tmp_path / "model.skops")
