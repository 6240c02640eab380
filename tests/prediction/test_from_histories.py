"""From a hospital's events to a saved risk model, and on to new patients."""

import shlex
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.pipeline import make_pipeline

import skgraph as sg
from skgraph.cli import main
from skgraph.guarantees import Allowance
from skgraph.prediction import _plan

QUICK = "--embedder counts --model logistic:C=30"


def hospital(n_patients, seed):
    """Return events, patients and two labels each. The code "frail" raises the risk."""
    rng = np.random.default_rng(seed)
    ids = np.arange(n_patients)
    is_frail = rng.random(n_patients) < 0.4
    events = pd.DataFrame({"patient_id": ids.repeat(4), "time": rng.uniform(0, 90, 4 * n_patients)})
    events["code"] = rng.choice(["a", "b", "c", "d"], len(events))
    frail = pd.DataFrame({"patient_id": ids[is_frail], "time": 50, "code": "frail"})
    patients = pd.DataFrame({"patient_id": ids, "sex": rng.choice(["f", "m"], n_patients)})
    labels = pd.DataFrame({"patient_id": ids.repeat(2), "index_time": [100, 200] * n_patients})
    labels["age"] = rng.integers(40, 90, n_patients).repeat(2)
    days = rng.exponential(np.where(is_frail, 15, 150).repeat(2))
    labels["back"] = np.where(days <= 30, "yes", "no")
    labels["days"] = np.ceil(days.clip(0, 60))
    labels["status"] = np.where(days > 60, "well", rng.choice(["back", "back", "dead"], len(days)))
    return pd.concat([events, frail]).round(2), patients, labels


def rows_of(n_patients, seed):
    events, patients, labels = hospital(n_patients, seed)
    return sg.Histories(patients, events).at(labels)


@pytest.fixture(autouse=True)
def notes(few_draws):
    with sg.collect_notes() as notes:
        yield notes


def kinds(notes):
    return {note.kind for note in notes}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, blank_pictures):
    """Write two hospitals' files, and return what runs a command and gives all that it says."""
    monkeypatch.chdir(tmp_path)
    for prefix, seed in (("", 0), ("new-", 1)):
        for name, table in zip(("events", "patients", "labels"), hospital(80, seed), strict=True):
            table.to_csv(f"{prefix}{name}.csv", index=False)

    def run(command, status=0):
        assert main(shlex.split(command)) == status, capsys.readouterr()
        return " ".join("".join(capsys.readouterr()).split())

    return run


@pytest.fixture(scope="module")
def old():
    return rows_of(80, 0)


@pytest.fixture(scope="module")
def new():
    return rows_of(80, 1)


@pytest.fixture(scope="module")
def fitted(old):
    with sg.collect_notes():
        return sg.fit(old, outcome="back", embedder="counts", model="logistic:C=30")


def is_back(rows):
    return (rows.patients["back"] == "yes").to_numpy()


OLD = "events.csv --patients patients.csv --labels labels.csv"
NEW = "new-events.csv --patients new-patients.csv --labels new-labels.csv"


@pytest.mark.slow
def test_one_file_goes_from_events_to_the_risks_of_a_plain_pipeline(run, old, new):
    said = run(f"fit {OLD} --outcome back {QUICK} --out m.skops")
    assert "to 80 patients in 160 rows, for the risk of a yes-or-no outcome" in said
    new.patients[["patient_id", "index_time", "age"]][::-1].to_csv("when.csv", index=False)
    for _ in range(2):  # It replaces its own risks.
        run(f"predict m.skops {NEW.replace('new-labels', 'when')} --out r.csv")
    risks = pd.read_csv("r.csv")[::-1]
    assert list(risks) == ["patient_id", "index_time", "risk", "note"]
    assert_allclose(risks.iloc[:, :2], new.patients[["patient_id", "index_time"]])
    plain = make_pipeline(sg.HistoryCounts(), LogisticRegression(C=30, max_iter=1000))
    expected = plain.fit(old, is_back(old)).predict_proba(new)[:, 1]
    assert_allclose(risks["risk"], expected, atol=1e-5)

    said = run(f"validate m.skops {NEW} --out v")
    result = sg.Validation.read("v")
    assert result.scores["estimate"][["auc", "brier", "observed"]].tolist() == pytest.approx(
        [
            roc_auc_score(is_back(new), expected),
            brier_score_loss(is_back(new), expected),
            is_back(new).mean(),
        ],
        abs=1e-5,
    )
    assert (result.about["patients"], result.about["is_training"]) == (80, False)
    assert "horizon" not in result.calibration
    for word in ("horizon", "censor", "Concordance"):
        assert word not in said + result.to_html().partition("<body")[2]
    # Neither command replaces the other's model.
    assert "not an earlier output" in run("embed events.csv --save-model m.skops", 2)


@pytest.mark.slow
def test_a_censored_outcome_is_remembered_with_its_competing_events(run, new):
    outcome = "--time days --event status --event-values back --competing-values dead"
    assert "cumulative" in run(f"fit {OLD} {outcome} --horizon 10,30 {QUICK} --out m.skops")
    model = sg.load("m.skops")
    assert list(sg.predict(model, new)) == ["risk_10", "risk_30", "note"]
    observed = sg.validate(model, new, subgroups=[]).scores.loc[(30, "observed"), "estimate"]
    assert observed == pytest.approx(new.patients.eval("days <= 30 and status == 'back'").mean())


def test_either_kind_of_model_is_scored_on_either_kind_of_outcome(fitted, old, new, notes):
    timed = {"time": "days", "event": "status", "event_values": ["back", "dead"]}
    model = sg.fit(old, horizon=30, embedder="counts", model="logistic:C=30", **timed)
    scores = [
        sg.validate(fitted, new, subgroups=[]).scores.loc["auc"],
        sg.validate(fitted, new, horizon=30, subgroups=[], **timed).scores.loc[(30, "auc")],
        sg.validate(model, new, outcome="back", subgroups=[]).scores.loc["auc"],
    ]
    assert_allclose([own["estimate"] for own in scores], scores[0]["estimate"], atol=1e-3)
    assert "other outcome" in kinds(notes)
    with pytest.raises(ValueError, match="Give the `horizon`"):
        sg.validate(fitted, new, **timed)


@pytest.mark.slow
def test_a_pipeline_from_python_is_taken_and_knows_its_patients(old, new, notes):
    embedder = sg.EHRGraphBuilder(), sg.GKIEmbedder(max_epochs=0, random_state=0)
    model = make_pipeline(*embedder, LogisticRegression()).fit(old, old.patients["back"])
    assert_allclose(sg.predict(model, new)["risk"], model.predict_proba(new)[:, 1], atol=1e-6)
    assert "known codes" in kinds(notes)
    assert sg.validate(model, old[:60], is_back(old)[:60], subgroups=[]).about["is_training"]
    # Frozen, it stays as it is, and has met patients whose outcomes the model has not.
    frozen = sg.fit(new, outcome="back", embedder=model[:2], model="logistic:C=1").model
    assert_allclose(frozen[0].transform(new[:2]), model[:2].transform(new[:2]))
    result = sg.validate(frozen, old, subgroups=[])
    assert not result.about["is_training"]
    assert "The embedder learnt from" in result.about["cautions"][0]


def test_training_patients_are_noticed_among_others_and_at_other_times(fitted):
    (events, patients, labels), (later, _, _) = hospital(80, 0), hospital(80, 1)
    events = pd.concat([events.query("patient_id < 50"), later.query("patient_id >= 50")])
    mixed = sg.Histories(patients, events).at(labels.assign(index_time=labels["index_time"] + 7))
    assert sg.validate(fitted, mixed, subgroups=[]).about["is_training"]


def test_a_model_of_counts_says_how_many_events_it_does_not_know(fitted, notes):
    events = pd.DataFrame({"patient_id": 1, "time": [0, 1, 2, 3, 9], "code": [*"abc?!"]})
    patients = pd.DataFrame({"patient_id": [1], "sex": "f", "age": 60, "index_time": 5})
    sg.predict(fitted, sg.Histories(patients, events))
    assert "25% of the events have a code that the model does not know." in map(str, notes)


def test_more_rows_of_the_same_patients_do_not_narrow_an_interval(fitted, new):
    events, patients, labels = hospital(80, 1)
    copies = pd.concat([labels.assign(index_time=labels["index_time"] + day) for day in range(4)])
    more = sg.Histories(patients, events).at(copies)
    once, again = (sg.validate(fitted, own, subgroups=[]).scores for own in (new, more))
    assert_allclose(again.loc["auc"], once.loc["auc"])


def test_histories_that_hold_the_outcome_are_suspected(fitted, new):
    is_frail = new.to_table()["code"].map(lambda codes: "frail" in codes).to_numpy(int)
    cautions = sg.validate(fitted, new, is_frail, subgroups=[]).about["cautions"]
    assert any("histories hold the outcome" in caution for caution in cautions)


def test_a_builder_sees_no_other_column_and_no_later_event(old):
    met = []

    class Spy(sg.HistoryCounts):
        def transform(self, X):
            met.append((set(X.patients), set(X.events["code"])))
            return super().transform(X)

    events, patients, labels = hospital(80, 0)
    later = patients[["patient_id"]].assign(time=201, code="readmitted")
    rows = sg.Histories(patients, pd.concat([events, later])).at(labels)
    sg.predict(sg.fit(rows, outcome="back", embedder=Spy(), model="logistic:C=1"), rows)
    assert len(met) == 2
    for columns, codes in met:
        assert not columns & {"back", "days", "status"}
        assert "readmitted" not in codes


def test_the_penalty_is_chosen_with_each_patient_in_one_fold(old, monkeypatch):
    folds = []

    class Search(_plan.GridSearchCV):
        def fit(self, X, y):
            folds.extend(self.cv)
            return super().fit(X, y)

    monkeypatch.setattr(_plan, "GridSearchCV", Search)
    monkeypatch.setattr("skgraph.prediction._fit_histories._PENALTIES", (0.001, 10))
    assert "chose its penalty: C=10." in sg.fit(old, outcome="back", embedder="counts").summary
    assert [set(old.groups[fit]) & set(old.groups[held]) for fit, held in folds] == [set()] * 3


def test_a_datasets_split_is_kept_to(new):
    events, patients, labels = hospital(80, 0)
    split = np.repeat(["train", "tuning", "held_out"], [45, 5, 30])
    rows = sg.Histories(patients.assign(split=split), events).at(labels)
    options = {"outcome": "back", "embedder": "counts", "model": "logistic:C=1"}
    model = sg.fit(rows, **options)
    assert "to 45 patients" in model.summary
    about = sg.validate(model, rows, subgroups=[]).about
    assert (about["patients"], about["is_training"]) == (30, False)
    by_time = sg.Histories(patients, events).at(labels.assign(split=["train"] * 159 + ["held_out"]))
    assert "79 patients in 158 rows" in sg.fit(by_time, **options).summary
    # Another hospital's split holds nobody back.
    events, patients, labels = hospital(80, 1)
    rows = sg.Histories(patients.assign(split=split), events).at(labels)
    assert sg.validate(model, rows, subgroups=[]).about["patients"] == 80


def test_new_events_are_read_as_in_training(tmp_path):
    events, _, labels = hospital(80, 0)
    day = pd.Timestamp("2020-01-01")
    events["time"] = (day + pd.to_timedelta(events["time"], "D")).dt.strftime("%d/%m/%Y")
    events.to_csv(tmp_path / "events.csv", index=False)
    labels = labels[::2].assign(index_time="2020-06-01")
    options = {"outcome": "back", "embedder": "counts", "model": "logistic:C=30"}
    model = sg.fit(tmp_path / "events.csv", labels=labels, dayfirst=True, **options)
    (tmp_path / "one.csv").write_text("patient_id,time,code\n1,02/07/2020,frail\n")
    when = pd.DataFrame({"patient_id": [1], "index_time": ["2020-06-01"], "age": [60]})
    first, second = (
        sg.predict(model, tmp_path / "one.csv", labels=when, **how)["note"].item()
        for how in ({}, {"dayfirst": False})
    )
    assert (first, second) == ("missing: every event", "")


@pytest.mark.parametrize(
    "model", ["cox", "survival-forest:n_estimators=5", "random-forest:n_estimators=5"]
)
def test_other_models_learn_from_counts(old, new, model):
    timed = {"time": "days", "event": "status", "event_values": ["back", "dead"], "horizon": 30}
    risks = sg.predict(sg.fit(old, embedder="counts", model=model, **timed), new)["risk"]
    assert roc_auc_score(is_back(new), risks) > 0.75


@pytest.mark.slow
def test_a_graph_model_learns_from_the_table_of_codes(old, new):
    model = sg.fit(old, outcome="back", model="knowledge+hinsage:max_epochs=2")
    expected = model.model.predict_proba(new.to_table())[:, 1]
    assert_allclose(sg.predict(model, new)["risk"], expected, atol=1e-6)


def test_the_events_behind_a_risk_are_explained(fitted, new):
    patient = new[int(sg.predict(fitted, new)["risk"].argmax())]
    assert sg.explain_events(fitted, patient, n_samples=2)["code"][0] == "frail"
    with pytest.raises(TypeError, match="use explain_events"):
        sg.explain(fitted, patient.to_table(), new.to_table())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("events.csv --patients labels.csv --outcome back", "rows that disagree"),
        ("events.csv --patients patients.csv --outcome sex", "needs an index_time"),
        (f"{OLD} --outcome back --horizon 30", "has no horizon"),
        (f"{OLD} --time days --event status", "needs --horizon"),
        (f"{OLD} --outcome back --model cox", "cox learns from times"),
        (f"{OLD} --outcome back --model counts+logistic", "--embedder makes the vectors"),
        (f"{OLD} --outcome back --groups patient_id", "--groups is for a table"),
        (f"{OLD} --outcome back --features age", "--features does not apply"),
        (f"{OLD} --outcome back --privacy k-anonymity:k=5", "give --model private-vectors"),
        (f"{OLD} --outcome back --embedder absent.skops", "absent.skops: No such file"),
        (f"{OLD} --outcome back --embedder counts --epochs 3", "--epochs does not apply"),
        (f"{OLD} --outcome back --out labels.csv", "named twice"),
    ],
)
def test_what_cannot_be_fitted_is_refused(run, flags, message):
    assert message in run(f"fit {flags}", 2)


@pytest.mark.slow
def test_a_table_may_have_a_yes_or_no_outcome(run):
    X, y = sg.make_cohort(400, random_state=0)
    table = X[["age", "stage"]].assign(dead=np.where(y["event"], "yes", "no"), cause=y["event"])
    table[:200].to_csv("old.csv", index=False)
    table[200:].to_csv("new.csv", index=False)
    assert "give away who had the event: 'cause'" in run("fit old.csv --outcome dead --out m.skops")
    plain = make_pipeline(sg.TableEncoder(), LogisticRegression(C=0.3))
    plain.fit(X[["age", "stage"]][:200], y["event"][:200])
    expected = plain.predict_proba(X[["age", "stage"]][200:])[:, 1]
    assert_allclose(sg.predict(sg.load("m.skops"), "new.csv")["risk"], expected, atol=1e-5)
    result = sg.validate(sg.load("m.skops"), "new.csv", outcome="dead", subgroups=[])
    auc = roc_auc_score(y["event"][200:], expected)
    assert result.scores.loc["auc", "estimate"] == pytest.approx(auc, abs=1e-4)
    assert sg.validate(sg.load("m.skops"), "old.csv", outcome="dead").about["is_training"]


def test_classes_that_do_not_say_which_is_the_event_are_refused(old):
    model = make_pipeline(sg.HistoryCounts(), LogisticRegression())
    model.fit(old, np.where(is_back(old), "died", "survived"))
    with pytest.raises(ValueError, match="unclear whose risk"):
        sg.predict(model, old)


PRIVATE = "--outcome back --embedder public.skops --model private-vectors:epsilon=1"


@pytest.fixture(scope="module")
def public():
    with sg.collect_notes():
        return sg.embed(rows_of(40, 2), epochs=0)


@pytest.mark.slow
def test_one_command_gives_a_model_to_publish(run, public):
    sg.save(public.model, "public.skops")
    sg.Ledger("ledger.sqlite").set_budget("hospital", 1.5, delta=1e-5)
    fit = f"fit {OLD} {PRIVATE} --ledger ledger.sqlite --cohort hospital"
    assert "against adding or removing one patient" in run(f"{fit} --out m.skops")
    assert sg.Ledger("ledger.sqlite").entries()["epsilon"].tolist() == [1]
    guarantee = sg.guarantee_of(sg.load("m.skops"))
    assert (guarantee.epsilon, guarantee.void) == (1, False)
    assert "budget" in run(f"{fit} --out again.skops", 2)
    assert not Path("again.skops").exists()
    assert run(f"predict m.skops {NEW}").startswith("patient_id,index_time,risk,note 0,100.0,0.")


@pytest.mark.parametrize(
    "outcome",
    [
        {"outcome": "back"},
        {"time": "days", "event": "status", "event_values": ["back"], "competing_values": ["dead"]}
        | {"horizon": [10, 30]},
    ],
)
def test_a_private_fit_keeps_and_says_the_same_of_any_patients(outcome, public, monkeypatch):
    fit, groups = sg.PrivateVectorModel.fit, []

    def spy(self, X, y, groups_=groups, groups=None):
        groups_.append(list(groups))
        return fit(self, X, y, groups)

    monkeypatch.setattr(sg.PrivateVectorModel, "fit", spy)
    # With the noisy answers fixed, nothing of the patients may be left to differ.
    monkeypatch.setattr(Allowance, "measure", lambda self, sums, share: np.full(sums.shape, 20.0))
    cohorts = rows_of(60, 0), rows_of(70, 1)
    one, other = (
        sg.fit(rows, embedder=public, model="private-vectors", **outcome) for rows in cohorts
    )
    assert groups == [list(rows.groups) for rows in cohorts]
    assert (one.summary, one.model.reading_) == (other.summary, other.model.reading_)
    assert joblib.hash(one.model) == joblib.hash(other.model)
    assert not one.guarantee.void


def test_a_private_fit_refuses_an_embedder_that_meets_its_patients(old, public):
    private = {"outcome": "back", "model": "private-vectors"}
    for embedder in (None, "counts", make_pipeline(sg.EHRGraphBuilder(), sg.GKIEmbedder())):
        with pytest.raises(ValueError, match="would give them away"):
            sg.fit(old, embedder=embedder, **private)
    events, patients, _ = hospital(80, 0)
    counts = sg.HistoryCounts().fit(sg.Histories(patients, events))
    with pytest.raises(ValueError, match="The embedder learnt from these patients"):
        sg.fit(old, embedder=counts, **private)


def test_under_privacy_no_patient_settles_the_decimal_mark(run, public, monkeypatch):
    monkeypatch.setattr(
        "skgraph.prediction._fit_histories.load", lambda *given, **how: public.model
    )
    events = pd.read_csv("events.csv")
    events.assign(value=["1,5"] + ["1.234"] * (len(events) - 1)).to_csv("events.csv", index=False)
    assert "give it in --decimal" in run(f"fit {OLD} {PRIVATE}", 2)


def test_a_private_model_says_what_it_covers_and_no_plain_one_replaces_it(run):
    sg.save(make_pipeline(sg.HistoryCounts()).fit(rows_of(40, 2).known()), "public.skops")
    fit = "fit events.csv --labels labels.csv --outcome back --embedder public.skops --out m.skops"
    said = run(f"{fit} --model private-vectors")
    assert "events, age, sex and outcome" in said
    assert "for that file alone" in said
    paid = Path("m.skops").read_bytes()
    assert "holds a protected model" in run(fit, status=2)
    assert Path("m.skops").read_bytes() == paid
    new = "m.skops new-events.csv --labels new-labels.csv"
    assert "does not protect the ones in these results" in run(f"predict {new}")
    assert "skgraph cannot notice them" in run(f"validate {new} --out v")


def test_values_with_another_decimal_mark_than_in_training_are_refused(run):
    events = pd.read_csv("events.csv").assign(time=1, value=lambda own: own.index % 40 / 2)
    events.to_csv("commas.csv", sep=";", decimal=",", index=False)
    events.to_csv("points.csv", index=False)
    run(f"fit commas.csv --labels labels.csv --outcome back --decimal , {QUICK} --out m.skops")
    predict = "predict m.skops points.csv --labels labels.csv"
    assert "no numbers with the decimal mark ','" in run(predict, status=2)
    assert "risk" in run(f"{predict} --decimal .")
