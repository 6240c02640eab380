"""evaluate with a censored outcome: its weights, its scores and its folder."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sksurv.metrics import brier_score, cumulative_dynamic_auc
from stays import SMALL, stays

import skgraph as sg
from skgraph.cli import main
from skgraph.embedding.evaluation import _contenders, _evaluate, _scores
from skgraph.embedding.evaluation._target import Target
from skgraph.survival import horizon_auc

HORIZON = 10


def follow_up(risk, rng):
    """Return event and time, with about a third censored before the horizon."""
    time, end = rng.exponential(20 * np.exp(-risk)), rng.exponential(20, len(risk))
    return time < end, np.minimum(time, end)


@pytest.mark.slow
def test_the_command_agrees_with_scikit_survival_and_horizon_risk(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(_contenders, "_PENALTIES", np.array([3.0]))
    histories = stays(100, hours=3)
    event, time = follow_up(histories.patients.pop("died").to_numpy(), np.random.default_rng(0))
    histories.patients.assign(dead=event, days=time).to_csv(tmp_path / "patients.csv", index=False)
    histories.events.to_csv(tmp_path / "events.csv", index=False)
    command = (
        f"evaluate {tmp_path}/events.csv --patients {tmp_path}/patients.csv --out {tmp_path}/out "
        f"--time days --event dead --horizon {HORIZON} --embedder {SMALL} --epochs 0 --folds 2"
    )
    assert main(command.split()) == 0
    assert "AUROC for dead by time 10" in capsys.readouterr().out
    result = sg.Evaluation.read(tmp_path / "out")
    rows, y = result.predictions, sg.make_outcome(event, time)
    # Nobody is dropped, and nobody is called a survivor.
    assert_allclose(rows[["event", "time"]].astype(float), np.c_[event, time])
    assert_allclose(rows["outcome"], np.where(time > HORIZON, 0, np.where(event, 1, np.nan)))
    assert (rows["weight"] @ rows["outcome"].fillna(0) / 100, result.horizon) == pytest.approx(
        (Target.of(y, HORIZON, None).outcome.risk_by(HORIZON), HORIZON)
    )
    folds = [rows["fold"].to_numpy() == fold for fold in (0, 1)]
    ends = sg.make_outcome(event & (time < 11), time.clip(max=11))
    for model, risk in rows[result.scores.index].items():
        aucs = [cumulative_dynamic_auc(y, ends[own], risk[own], HORIZON)[1] for own in folds]
        brier = brier_score(y, ends, 1 - risk, HORIZON)[1][0]
        assert_allclose(result.scores.loc[model, ["auroc", "brier"]], [np.mean(aucs), brier], 1e-5)
    counts = sg.HistoryCounts().fit(histories[folds[0]]).transform(histories)
    model = sg.HorizonRisk(LogisticRegression(C=3), horizon=HORIZON)
    model.fit(counts[folds[0]], y[folds[0]])
    assert_allclose(rows["counts"][folds[1]], model.predict(counts[folds[1]]), atol=1e-4)
    assert f"For {rows['outcome'].isna().sum()} more" in result.to_html()


def test_competing_events_and_late_entry_give_the_uncensored_auroc_and_a_true_interval():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=(40, 600))
    time, other = rng.exponential(20 * np.exp(-risk)), rng.exponential(30, risk.shape)
    case = (time < other) & (time < HORIZON)
    truth = horizon_auc(sg.make_outcome(case.ravel(), 2 - case.ravel()), risk.ravel(), 1)
    entry = rng.uniform(-4, 6, risk.shape).clip(0)
    stop = np.min([time, other, entry + rng.exponential(15, risk.shape)], axis=0)
    seen = stop > entry
    cohorts = [
        sg.make_outcome(time[i] == stop[i], stop[i], competing=other[i] == stop[i], entry=entry[i])
        for i in range(40)
    ]
    aucs = [horizon_auc(y[seen[i]], risk[i, seen[i]], HORIZON) for i, y in enumerate(cohorts)]
    assert np.mean(aucs) == pytest.approx(truth, abs=0.01)
    # Each patient has three rows, which add nothing.
    rows = np.repeat(np.flatnonzero(seen[0]), 3)
    target = Target.of(cohorts[0][rows], HORIZON, rows)
    found = _scores.aurocs({(1, "a"): risk[:1, rows]}, target, 0 * rows, 0).iloc[0]
    assert found["auroc"] == pytest.approx(aucs[0])
    assert (found["upper"] - found["lower"]) / 3.92 == pytest.approx(np.std(aucs), rel=0.25)


def test_the_censored_count_among_a_few_labels_and_teach_nothing():
    y, weight = np.repeat([1, 0, 0], [20, 30, 50]), np.repeat([1.5, 2.5, 0], [20, 30, 50])
    taught = []

    def learner(X, y, patients, new, weight):
        taught.append(pd.Series(weight).groupby(y).sum().tolist())
        return new

    _evaluate._risks({"a": (learner, y, y)}, y, np.arange(100), [20], 0, weight)
    assert taught == [[6 * 2.5, 4 * 1.5]] * 5 + [[75, 30]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "days", "event": "died"}, "needs a `horizon`"),
        ({"outcome": "died", "horizon": 5}, "is for a censored outcome"),
        ({"time": "days", "event": "died", "horizon": [5, 9]}, "of one `horizon`"),
        ({"time": "days", "event": "died", "horizon": 99}, "Choose an earlier horizon"),
        ({"outcome": "zzz"}, r"from 'died', 'days'\.$"),
    ],
)
def test_an_outcome_and_a_horizon_must_suit_each_other(options, message):
    histories = stays(20, hours=2)
    histories.patients["days"] = np.arange(1, 21)
    with pytest.raises(ValueError, match=message), sg.collect_notes():
        sg.evaluate(histories, **options)
