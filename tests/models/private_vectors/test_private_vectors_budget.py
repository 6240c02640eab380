"""The private model on vectors spends what it states, and learns nothing for free."""

import pickle

import numpy as np
import pytest
from replay import Replay, needed
from scipy import sparse, stats

import skgraph as sg
from skgraph.guarantees import Allowance
from skgraph.models.private_vectors._patients import Patients

WIDTH, N = 5, 300
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N, WIDTH)) / 3
PUBLIC = RNG.normal(size=(50, WIDTH)) * [9, 3, 1, 1e-3, 0]
LABELS = (RNG.random(N) < 0.2 + X[:, 0]).astype(int)
TIMES = RNG.exponential(size=N)
FOLLOWED = sg.make_outcome(
    LABELS == 1,
    TIMES,
    competing=(LABELS == 0) & (RNG.random(N) < 0.3),
    entry=TIMES * RNG.choice([0, 0.5], N),
)
CASES = {
    "labels": ({}, LABELS, np.arange(N)),
    "public vectors and groups": ({"public": PUBLIC}, LABELS, np.arange(N) // 3),
    "follow-up and groups": ({"horizon": [0.5, 1]}, FOLLOWED, np.arange(N) // 2),
}
WILD = [np.nan, np.inf, -np.inf, 1e308, -1e200, 1e-320, 0, 1, -1]
# The event, the time, a competing event, and the entry.
ENDS = [
    (True, 1e-9, False, 0),
    (False, 1e9, False, 0),
    (False, 1, True, 0.999),
    (True, 2, False, 1),
]


def model(epsilon=2, **params):
    return sg.PrivateVectorModel(epsilon, random_state=0, **params)


def plus_one_patient(y, groups, seed):
    """Add up to 200 wild rows of one patient, anywhere. For an odd seed they are all alike."""
    rng = np.random.default_rng(seed)
    n_rows = [1, 200, 3, 1, 40, 2][seed]
    kinds = rng.integers(1 if seed % 2 else n_rows, size=n_rows)
    rows = rng.choice(WILD, (n_rows, WIDTH))[kinds]
    ends = np.array(ENDS if y.dtype.names else [1, 0], y.dtype)
    order = rng.permutation(N + n_rows)
    parts = np.r_[X, rows], np.r_[y, ends[(kinds + seed // 2) % len(ends)]]
    return [part[order] for part in (*parts, np.r_[groups, np.full(n_rows, -1)])]


@pytest.mark.parametrize("case", CASES)
def test_one_more_patient_moves_no_sum_by_more_than_one_and_nothing_else(case, monkeypatch):
    params, y, groups = CASES[case]
    replay = Replay(monkeypatch)
    first = pickle.dumps(replay.fit(model(**params), X, y, groups))
    moves = []
    for seed in range(6):
        # Given the same noisy answers, it must be the same to the last byte.
        assert (
            pickle.dumps(replay.fit(model(**params), *plus_one_patient(y, groups, seed))) == first
        )
        moves.append(replay.moves())
    assert np.max(moves) <= 1 + 1e-9
    assert (np.max(moves, axis=0) > 0.9).mean() > 0.5


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("epsilon", [1, 8])
def test_the_noise_adds_up_to_what_diffprivlib_needs(case, epsilon, monkeypatch):
    params, y, groups = CASES[case]
    replay = Replay(monkeypatch)
    replay.fit(model(epsilon, **params), X, y, groups)
    together = 1 / np.linalg.norm(1 / np.array(replay.spreads))
    assert together == pytest.approx(needed(epsilon), rel=1e-6)


def test_the_noise_that_is_added_is_what_was_charged(monkeypatch):
    draws = []
    real = Allowance.measure

    def measure(allowance, sums, share):
        answer = real(allowance, sums, share)
        draws.append((answer - sums) * allowance.mu * share**0.5)
        return answer

    monkeypatch.setattr(Allowance, "measure", measure)
    model().fit(np.tile(X, 40), LABELS)
    draws = np.concatenate(draws)
    assert len(np.unique(draws)) == len(draws) > 2000
    assert stats.kstest(draws, "norm").pvalue > 0.01
    assert draws.std() == pytest.approx(1, abs=0.04)


def test_the_audit_catches_rows_that_count_as_patients(monkeypatch):
    real = Patients.__init__
    monkeypatch.setattr(Patients, "__init__", lambda self, own: real(self, np.arange(len(own))))
    replay = Replay(monkeypatch)
    replay.fit(model(), X, LABELS)
    replay.fit(model(), *plus_one_patient(LABELS, np.arange(N), 1))
    assert replay.moves().max() > 100


@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize("n_rows", [1, 30])
def test_a_cohort_of_one_label_and_no_values_is_not_told_by_an_error(label, n_rows):
    fitted = sg.PrivateVectorModel().fit(np.full((n_rows, 3), np.nan), np.full(n_rows, label))
    assert fitted.classes_.tolist() == [0, 1]
    assert not fitted.guarantee_.void
    assert np.isfinite(fitted.predict_proba([[1, np.inf, np.nan]])).all()


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_vector_is_cut_to_length_one_and_a_gap_is_zero(form):
    wild = [[3e300, -4e300, 0, 0, 0], [np.inf, 5, np.nan, 0, 0], [0.3, np.nan, 0, 0, 0]]
    tame = [[0.6, -0.8, 0, 0, 0], [1, 0, 0, 0, 0], [0.3, 0, 0, 0, 0]]
    y = np.r_[LABELS, 1, 0, 1]
    found = model().fit(form(np.r_[X, wild]), y).predict_proba(form(np.array(wild)))
    np.testing.assert_allclose(found, model().fit(np.r_[X, tame], y).predict_proba(tame))
