import copy
import io
import json
import os
import pickle
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import skgraph as sg
from skgraph.guarantees import Noise
from skgraph.privacy.synthetic import _replicates
from skgraph.releases import for_training
from skgraph.releases._intervals import half_width
from skgraph.releases._replicates import replicates_of

STORED = Path(__file__).parents[1] / "stored"
# Names and categories that would run, or break a formula, if they ever became code.
CODE = '`); file.create("ran"); (`'
SITE = "=sité, \\ 'x'"
SITES = ["-ovary", 'prostate, "left"', "Zürich | 1=2", "stop()"]
DOMAINS = {
    CODE: (18, 95),
    "replicate": ["female", "male"],
    SITE: SITES,
    "terms": [3, 1, 2],
    "y": (-6, 6),
}
NEVER = [{"replicate": "male", SITE: "-ovary"}]


def cohort(n=400):
    """Return patients who enter late, have a competing event, and lack one of the sites."""
    rng = np.random.default_rng(0)
    sex = rng.choice(["female", "male"], n)
    table = pd.DataFrame(
        {
            CODE: rng.integers(30, 90, n),
            "replicate": sex,
            SITE: np.where(sex == "male", SITES[1], rng.choice([SITES[0], SITES[2]], n)),
            "terms": rng.choice([1, 2, 3], n),
            "y": np.where(rng.random(n) < 0.4, np.nan, rng.normal(size=n).round(2)),
            "since": rng.integers(0, 200, n),
            "fate": rng.choice(3, n),
        }
    )
    return table.assign(days=table["since"] + rng.integers(1, 1500, n))


def release(folder, table, domains, outcome, **more):
    method = {"name": "synthetic", "epsilon": 8, "max_time": 1200, "domains": domains}
    config = {"cohort": "c", "ledger": folder / "ledger.sqlite", "budget": 8}
    config |= {"roles": {"protected": list(table)}, "method": method | more.pop("method", {})}
    config |= {"outcome": {"time": "days", "event": "fate", **outcome}, **more}
    sg.release(table, config, folder / "a release", new_ledger=True)
    return folder / "a release" / "public"


@pytest.fixture(scope="module")
def public(tmp_path_factory):
    outcome = {"entry": "since", "event_values": [1], "competing_values": [2]}
    folder = tmp_path_factory.mktemp("intervals")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_replicates, "N_REPLICATES", 3)
        return release(folder, cohort(), DOMAINS, outcome, method={"never": NEVER})


def fitted(n=300, epsilon=1, **options):
    X, y = sg.make_cohort(n, random_state=0)
    options = {"domains": {"sex": ["male", "female", "other"]}, "max_time": 1826} | options
    return sg.PrivateSynthesizer(epsilon, **options).fit(X[["sex"]], y)


def seen_by_an_analysis(source):
    seen = []

    def analysis(X, y):
        seen.append((X, y))
        return {"events": y["event"].mean()}

    sg.synthetic_intervals(source, analysis)
    return seen


def rscript(*arguments, cwd):
    if not shutil.which("Rscript") and not os.environ.get("SKGRAPH_REQUIRE_R"):
        pytest.skip("It needs Rscript.")
    return subprocess.run(
        ["Rscript", *map(str, arguments)], cwd=cwd, capture_output=True, text=True, check=False
    )


def test_the_rule_is_a_t_interval_on_the_distances():
    again = np.array([[1.0], [5.0], [2.0], [0.0]])
    assert half_width(np.array([2.0]), again) == pytest.approx(2.776445 * (14 / 4) ** 0.5)


def test_the_rule_covers_normal_errors():
    truth, *again = np.random.default_rng(0).normal(size=(13, 20_000))
    is_covered = np.abs(truth) <= half_width(np.zeros(20_000), np.array(again))
    assert is_covered.mean() == pytest.approx(0.95, abs=0.005)


@pytest.mark.slow
def test_replicates_have_the_sampling_error_that_a_sample_suppresses(all_rounds):
    made = fitted(1000, epsilon=500, random_state=0)
    found = sg.synthetic_intervals(made, lambda X, y: {"men": (X["sex"] == "male").mean()})
    share, lower, upper = found.loc["men"]
    assert share == (made.sample()[0]["sex"] == "male").mean()
    assert 0.6 < (upper - lower) / (2 * 1.96 * stats.bernoulli(share).std() / 1000**0.5) < 1.8


def test_replicates_repeat_no_draw_of_the_real_fit_or_of_each_other(monkeypatch):
    draws, uniform = [], Noise.uniform

    def recorded(self, size):
        draws.append(uniform(self, size))
        return draws[-1]

    monkeypatch.setattr(Noise, "uniform", recorded)
    for seed, n_calls in ((None, 2), (0, 1)):
        draws.clear()
        made = fitted(random_state=seed)
        n_real = len(draws)
        for _ in range(n_calls):
            list(made.replicates())
        assert len(draws) > 2 * n_real
        assert len(np.unique(np.concatenate(draws))) == sum(map(len, draws))


def test_replicates_come_from_the_fitted_model_alone():
    X, y = sg.make_cohort(300, random_state=0)
    X = X[["marker"]]
    made = sg.PrivateSynthesizer(domains={"marker": (-6, 6)}, max_time=1826, random_state=0)
    before = pickle.dumps(made.fit(X, y))
    for secret in (*X["marker"], *y["time"][y["time"] % 1 > 0]):
        assert np.float64(secret).tobytes() not in before
    first = list(made.replicates())
    assert pickle.dumps(made) == before
    # Nothing outside the model has a say: not the rows, nor a later fit to others.
    X.iloc[:], y["time"] = 5.0, 1.0
    copy.deepcopy(made).fit(X, y)
    for (X_one, y_one), (X_two, y_two) in zip(
        first, pickle.loads(before).replicates(), strict=True
    ):
        pd.testing.assert_frame_equal(X_one, X_two)
        np.testing.assert_array_equal(y_one, y_two)


def test_replicates_have_the_noisy_size_up_to_a_most(monkeypatch):
    made, asked, fit = fitted(random_state=0), [], sg.PrivateSynthesizer.fit

    def recorded(self, X, y):
        asked.append((len(X), self.epsilon))
        return fit(self, X, y)

    monkeypatch.setattr(sg.PrivateSynthesizer, "fit", recorded)
    next(made.replicates())
    monkeypatch.setattr(_replicates, "MOST_PATIENTS", 100)
    next(made.replicates())
    assert made.n_patients_ != 300
    assert asked == [(made.n_patients_, 1), (100, made.n_patients_ / 100)]


def test_a_replicate_has_no_gap_in_a_column_where_the_copy_has_none():
    class Made:
        def replicates(self):
            yield pd.DataFrame({"a": [1, None, 3], "b": [None, 2, 3]}), np.arange(3)

    ((X, y),) = replicates_of(Made(), pd.DataFrame({"a": [1, 2], "b": [1, None]}))
    assert (X["a"].tolist(), X.index.tolist(), y.tolist()) == ([1, 3], [0, 1], [0, 2])


def test_a_synthesizer_gives_every_category_in_its_order():
    for X, _ in seen_by_an_analysis(fitted(epsilon=50, random_state=0)):
        assert X["sex"].dtype == pd.CategoricalDtype(["male", "female", "other"], ordered=True)


@pytest.mark.slow
def test_released_replicates_are_alike_and_keep_the_rules(public):
    (table, outcome), *replicates = seen_by_an_analysis(public)
    X, y = sg.read_release(public)
    pd.testing.assert_frame_equal(table.astype(object), X.astype(object))
    np.testing.assert_array_equal(outcome, y)
    assert len(replicates) == 3
    assert list(table[SITE].cat.categories) == SITES
    assert list(table["terms"].cat.categories) == [3, 1, 2]
    for X, y in replicates:
        assert list(X.dtypes.items()) == list(table.dtypes.items())
        assert y.dtype == outcome.dtype
        assert not ((X["replicate"] == "male") & (X[SITE] == "-ovary")).any()
        assert y["competing"].mean() > 0.1
        assert (y["entry"] > 0).mean() > 0.5
        assert (y["entry"] < y["time"]).all()
    assert len({y["time"].tobytes() for _, y in replicates}) == 3


@pytest.mark.parametrize("fault", ["raises", "absent", np.nan, np.inf, None, "constant"])
def test_one_bad_replicate_leaves_the_interval_without_ends(public, fault):
    calls = iter(range(1000))

    def analysis(X, y):
        found = {"sound": y["time"].mean(), "frail": y["event"].mean()}
        if fault == "constant":
            found["frail"] = 1.0
        elif next(calls) == 2:
            if fault == "raises":
                raise ZeroDivisionError("no events")
            found["frail"] = fault
            if fault == "absent":
                del found["frail"]
        return pd.Series(found)

    with pytest.warns(UserWarning, match="'frail'.* no ends"):
        found = sg.synthetic_intervals(public, analysis)
    assert found.loc["frail", ["lower", "upper"]].tolist() == [-np.inf, np.inf]
    assert np.isfinite(found.loc["sound"]).all() == (fault != "raises")
    assert np.isfinite(found["estimate"]).all()


def test_estimates_are_matched_by_name(public):
    turns = iter(range(1000))

    def analysis(X, y):
        return pd.Series({"time": y["time"].mean(), "events": y["event"].mean()})

    found = sg.synthetic_intervals(public, lambda X, y: analysis(X, y)[:: (-1) ** next(turns)])
    pd.testing.assert_frame_equal(found, sg.synthetic_intervals(public.parent, analysis))


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (0.5, "a Series of estimates, but returned float"),
        (pd.DataFrame({"a": [1]}), "returned DataFrame"),
        (pd.Series([1, 2], ["a", "a"]), "a name of its own"),
        ({}, "at least one"),
        ({"a": "high"}, "one number"),
    ],
)
def test_a_result_that_is_not_estimates_is_refused(public, result, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sg.synthetic_intervals(public, lambda X, y: result)


def test_a_source_without_replicates_is_refused(tmp_path):
    table = cohort()[["replicate", "days", "fate"]]
    domains = {"replicate": ["female", "male"]}
    folder = release(tmp_path, table, domains, {"event_values": [1]}, replicates=False)
    assert "intervals.R" not in os.listdir(folder) + (folder / "README.txt").read_text().split()
    for source, message in [
        (folder, "without replicates"),
        (STORED / "release-0.2.0" / "release-synthetic", "without replicates"),
        (STORED / "release-1", "not a synthetic cohort"),
        (sg.PrivateSynthesizer(), "not fitted"),
        (table, "got DataFrame"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            sg.synthetic_intervals(source, lambda X, y: {"n": len(X)})


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 2}, "Upgrade"), ({"count": 0}, "damaged"), ({"sha256": ""}, "damaged")],
)
def test_newer_or_damaged_replicates_are_refused(public, tmp_path, change, message):
    folder = shutil.copytree(public, tmp_path / "public")
    record = json.loads((folder / "record.json").read_bytes())
    record["replicates"] |= change
    (folder / "record.json").write_text(json.dumps(record))
    with pytest.raises(ValueError, match=message):
        sg.synthetic_intervals(folder, lambda X, y: {"n": len(X)})


def test_the_page_leads_with_the_intervals(public, monkeypatch):
    page = (public / "README.txt").read_text("utf-8")
    assert page.index("Rscript intervals.R") < page.index("no interactions") < page.index("The col")
    assert "budget" not in page
    monkeypatch.chdir(public)
    line = page.split("Python: ")[1].splitlines()[0]
    assert np.isfinite(eval(line, {"skgraph": sg})).all(axis=None)


IN_R = """
source("intervals.R")
calls <- 0
found <- synthetic_intervals(".", function(X, y) {
  calls <<- calls + 1
  fit <- survival::coxph(survival::Surv(y$entry, y$time, y$status == 1) ~ X[[1]] + X[[2]])
  c(setNames(coef(fit), c("age", "male")), competing = mean(y$status == 2), gaps = mean(is.na(X$y)),
    site = mean(as.integer(X[[3]]), na.rm = TRUE), code = mean(X$terms == "3", na.rm = TRUE),
    text = sum(nchar(c(names(X), levels(X[[3]])))) * mean(y$time),
    frail = if (calls == 3) Inf else calls, constant = 1, none = NA)
})
write.csv(found)
"""


@pytest.mark.slow
def test_r_gives_the_same_intervals(public, tmp_path):
    calls = iter(range(1, 1000))

    def analysis(X, y):
        call = next(calls)
        model = sg.CoxModel(missing="drop").fit(X[[CODE, "replicate"]], y)
        age, male = np.log(model.summary()["hazard_ratio"])
        found = {"age": age, "male": male, "competing": y["competing"].mean()}
        found["gaps"] = X["y"].isna().mean()
        found["site"] = 1 + X[SITE].dropna().cat.codes.mean()
        found["code"] = (X["terms"].dropna() == 3).mean()
        found["text"] = len("".join([*DOMAINS, *SITES])) * y["time"].mean()
        return found | {"frail": np.inf if call == 3 else call, "constant": 1, "none": np.nan}

    (tmp_path / "mine.R").write_text(IN_R)
    ran = rscript(tmp_path / "mine.R", cwd=public)
    assert "No interval for frail, constant, none" in ran.stderr
    with pytest.warns(UserWarning, match="no ends"):
        expected = sg.synthetic_intervals(public, analysis)
    found = pd.read_csv(io.StringIO(ran.stdout), index_col=0)
    pd.testing.assert_frame_equal(found, expected, rtol=1e-6, atol=1e-8)


@pytest.mark.slow
def test_the_worked_example_runs_from_anywhere_and_no_name_becomes_code(public, tmp_path):
    ran = rscript(public / "intervals.R", cwd=tmp_path)
    assert ran.returncode == 0, ran.stderr
    assert f"\nhazard ratio, {CODE}" in ran.stdout
    assert "replicate: male vs female" in ran.stdout
    assert "free of any event at 600" in ran.stdout
    assert not os.listdir(tmp_path)


def test_r_refuses_replicates_that_were_cut(public, tmp_path):
    folder = shutil.copytree(public, tmp_path / "public")
    rows = (folder / "replicates.csv").read_bytes().splitlines(keepends=True)
    (folder / "replicates.csv").write_bytes(b"".join(rows[:-1]))
    ran = rscript("-e", 'source("intervals.R"); read_cohorts(".")', cwd=folder)
    assert "replicates.csv is missing or damaged" in ran.stderr


def test_what_a_study_scores_draws_no_replicates(monkeypatch):
    monkeypatch.setattr(sg.PrivateSynthesizer, "replicates", lambda self: pytest.fail("drawn"))
    X, y = sg.make_cohort(300, random_state=0)
    made = sg.PrivateSynthesizer(domains={"age": (18, 95)}, max_time=1826)
    assert list(for_training(made, X[["age"]], y).X) == ["age"]
