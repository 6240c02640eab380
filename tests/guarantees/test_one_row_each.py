"""A guarantee is for a patient, so a patient with several rows is refused, or counted once."""

import numpy as np
import pandas as pd
import pytest

import skgraph as sg
from skgraph.cli import main
from skgraph.containers import count_patients, patient_numbers

pytestmark = pytest.mark.usefixtures("notes")

DOMAINS = {"age": (18, 95)}
MODEL = "private-hinsage:max_epochs=1:domains={age:(18,95)}"
NOISE = "laplace:domains={age:(18,95)}"
PATIENT, VISIT = np.repeat(np.arange(60), 3), np.tile([1, 2, 3], 60)
REFUSAL = "180 rows belong to 60 patients"


@pytest.fixture
def notes():
    with sg.collect_notes() as notes:
        yield notes


@pytest.fixture
def visits():
    X, y = sg.make_cohort(180, random_state=0)
    return X[["age"]], y


def private():
    return sg.PrivateHinSAGEClassifier(domains=DOMAINS, max_epochs=1)


ROUTES = {
    "private model": lambda X, y: sg.HorizonRisk(private(), horizon=1096).fit(X, y),
    "private classifier": lambda X, y: private().fit(X, y["event"]),
    "private Cox": lambda X, y: sg.PrivateCoxModel(domains=DOMAINS, max_time=1826).fit(X, y),
    "synthesizer": lambda X, y: sg.PrivateSynthesizer(domains=DOMAINS, max_time=1826).fit(X, y),
    "local noise": lambda X, y: sg.LaplacePrivatizer(domains=DOMAINS).fit(X),
    "k-anonymity": lambda X, y: sg.KAnonymizer(3).fit(X),
    "Kaplan-Meier": lambda X, y: sg.PrivateKaplanMeier(times=[365]).fit(y, patients=X),
    "curve": lambda X, y: sg.curve(X, y, times=[365], epsilon=1),
    "fit": lambda X, y: sg.fit(X, y, horizon=1096, model=MODEL),
}


@pytest.mark.parametrize("route", ROUTES)
def test_an_index_that_repeats_is_refused_with_advice_that_works(route, visits):
    X, y = visits[0].set_axis(PATIENT), visits[1]
    if route in ("local noise", "k-anonymity"):
        X = X.rename_axis("mrn")
    with pytest.raises(ValueError, match=rf"{REFUSAL}.*first = ~X\.index\.duplicated\(\)"):
        ROUTES[route](X, y)
    first = ~X.index.duplicated()
    ROUTES[route](X[first], y[first])


def test_a_curve_finds_the_patients_of_labelled_histories():
    histories, _ = sg.make_histories(3, random_state=0)
    labels = {"patient_id": [0, 0, 1], "index_time": ["2001-01-01", "2002-01-01", "2001-01-01"]}
    rows, y = histories.at(pd.DataFrame(labels)), sg.make_outcome([1, 0, 1], [5, 6, 7])
    with pytest.raises(ValueError, match="3 rows belong to 2 patients"):
        sg.PrivateKaplanMeier(times=[365]).fit(y, patients=rows)


def test_a_privatizer_states_what_holds_if_an_unnamed_index_names_patients(visits):
    X, y = visits[0].set_axis(PATIENT), visits[1]
    noise = sg.LaplacePrivatizer(0.5, domains=DOMAINS).fit(X).guarantee_
    assert (noise.epsilon, noise.column_epsilon) == (1.5, {"age": 1.5})
    assert "a patient's epsilon is 1.5" in noise.claim
    anonymizer = sg.KAnonymizer(10)
    ages = anonymizer.fit_transform(X)["age"]
    assert ages.index.to_series().groupby(ages).nunique().min() >= anonymizer.guarantee_.k == 4
    for privacy in (NOISE, "k-anonymity"):
        with pytest.raises(ValueError, match=REFUSAL):
            sg.fit(X, y, horizon=1096, privacy=privacy)


@pytest.mark.parametrize(
    "named",
    [
        lambda X: X.assign(Patient_ID=PATIENT),
        lambda X: X.set_index([pd.Index(PATIENT, name="subject_id"), pd.Index(VISIT)]),
    ],
    ids=["a column", "a level of the index"],
)
def test_patients_are_found_by_a_name(named, visits):
    with pytest.raises(ValueError, match=REFUSAL):
        sg.KAnonymizer(3, quasi_identifiers=["age"]).fit(named(visits[0]))


@pytest.mark.parametrize(
    ("labels", "numbers"),
    [
        (["b", "a", "b", "c"], [0, 1, 0, 2]),
        (["NA", "a", "NA", "a"], [0, 1, 2, 1]),
        ([np.nan, np.nan, 7, 7], [0, 1, 2, 2]),
        ([None] * 4, [0, 1, 2, 3]),
    ],
)
def test_a_missing_label_joins_no_rows(labels, numbers):
    table = pd.DataFrame({"patient": ["yes", "no"] * 2})
    assert patient_numbers(table, labels).tolist() == numbers
    assert count_patients(table.set_axis(labels)) == max(numbers) + 1


@pytest.mark.parametrize("how", [{"model": MODEL}, {"privacy": NOISE}, {"privacy": "k-anonymity"}])
def test_groups_that_repeat_are_refused_and_nothing_is_charged(how, visits, tmp_path):
    X, y = visits
    ledger = sg.Ledger(tmp_path / "ledger")
    ledger.set_budget("a", 5, delta=1e-5)
    options = {"horizon": 1096, "ledger": ledger, "cohort": "a", "out": tmp_path / "model", **how}
    for table, groups in ((X, PATIENT), (X.assign(who=PATIENT), "who")):
        with pytest.raises(ValueError, match=REFUSAL):
            sg.fit(table, y, groups=groups, **options)
    assert ledger.entries().empty
    assert not (tmp_path / "model").exists()


def test_a_model_without_privacy_counts_patients(visits):
    X, y = visits
    for table, groups in ((X, PATIENT), (X.set_axis(PATIENT), None)):
        summary = sg.fit(table, y, horizon=1096, model="cox", groups=groups).summary
        assert summary.startswith("Fitted cox to 60 patients in 180 rows")
        assert "No interval is given" in summary


def test_the_advice_on_a_file_of_visits_can_be_followed(visits, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = visits
    X.assign(patient_id=PATIENT, visit=VISIT, days=y["time"], dead=y["event"]).to_csv("v.csv")
    fit = "fit v.csv --time days --event dead --horizon 1096 --features age"

    def said(flags, status):
        assert main(f"{fit} {flags}".split()) == status
        return "".join(capsys.readouterr())

    assert "--groups" in said("", 2)
    assert "to 60 patients in 180 rows" in said("--groups patient_id", 0)
    refusal = said(f"--groups patient_id --model {MODEL}", 2)
    assert REFUSAL in refusal and "--where" in refusal
    assert "to 60 patients, for" in said(f"--where visit=1 --model {MODEL}", 0)
    outcome = {"time": "days", "event": "dead", "features": ["age"], "patient_id": None}
    with pytest.raises(ValueError, match=REFUSAL):
        ROUTES["private model"](*sg.read_table("v.csv", domains=DOMAINS, **outcome))


def test_labels_count_patients(visits, tmp_path):
    y, day = visits[1], pd.Timestamp("2020-01-01") + pd.to_timedelta(VISIT, "D")
    events = {"patient_id": PATIENT, "time": day, "code": np.where(PATIENT % 2, "I10", "E11")}
    pd.DataFrame(events).to_csv(tmp_path / "events.csv", index=False)
    labels = {"patient_id": PATIENT, "index_time": day, "days": y["time"], "dead": y["event"]}
    pd.DataFrame(labels).assign(age=60).to_csv(tmp_path / "labels.csv", index=False)
    options = {"labels": f"{tmp_path}/labels.csv", "time": "days", "event": "dead", "horizon": 1096}
    assert "to 60 patients in 180 rows" in sg.fit(tmp_path / "events.csv", **options).summary
    with pytest.raises(ValueError, match=REFUSAL):
        sg.fit(tmp_path / "events.csv", model=MODEL, **options)


def test_a_curve_of_y_alone_claims_no_more_than_rows(visits):
    curve, y = sg.PrivateKaplanMeier(times=[365]), visits[1]
    assert curve.fit(y).guarantee_.claim.endswith("one row.")
    assert curve.fit(y, patients=range(180)).guarantee_.claim.endswith("one patient.")
    with pytest.raises(ValueError, match=REFUSAL):
        curve.fit(y, patients=PATIENT)
