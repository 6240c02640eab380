"""A validation counts and draws patients, knows the training ones, and its folder opens whole."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import skgraph as sg
from skgraph.cli import main
from skgraph.survival.metrics import _bootstrap

STORED = Path(__file__).parents[1] / "stored/release-0.2.0"
TABLES = ["scores", "calibration", "net_benefit", "subgroups", "differences"]
X, y = sg.make_cohort(500, random_state=0)


@pytest.fixture(scope="module")
def model():
    return sg.fit(X[:300], y[:300], horizon=1096)


def validate(*given, subgroups=(), **options):
    with sg.collect_notes():
        return sg.validate(*given, subgroups=list(subgroups), **options)


@pytest.mark.slow
@pytest.mark.usefixtures("few_draws")
def test_rows_of_one_patient_count_and_are_drawn_as_one(model):
    ids = np.r_[np.arange(40), np.random.default_rng(0).integers(40, size=88)]
    table, outcome = X[300:428].set_axis(pd.Index(ids, name="patient_id")), y[300:428]
    once = validate(model, table, outcome, subgroups=["sex"])
    assert (once.about["patients"], once.about["rows"]) == (40, 128)
    assert "Of 40 patients with 128 rows" in str(once)
    rows = np.tile(np.arange(128), 5)
    bare = table.iloc[rows].reset_index(drop=True)
    for given, groups in [
        (table.iloc[rows], None),
        (bare.assign(patient_id=ids[rows]), None),
        (bare.assign(who=ids[rows]), "who"),
        (bare, ids[rows]),
    ]:
        again = validate(model, given, outcome[rows], subgroups=["sex"], groups=groups)
        assert again.about | {"rows": 128} == once.about
        for name in TABLES[:4]:
            assert_frame_equal(getattr(again, name), getattr(once, name))


def test_copies_of_each_patient_do_not_narrow_a_calibration_group(model, monkeypatch):
    monkeypatch.setattr(_bootstrap, "_DRAWS", 60)
    rows = np.repeat(np.arange(300, 390), 5)
    single = validate(model, X[300:390], y[300:390]).calibration
    copied = validate(model, X.iloc[rows], y[rows]).calibration
    widths = [(own["upper"] - own["lower"]).item() for own in (single, copied)]
    assert widths[1] == pytest.approx(widths[0], rel=0.25)


@pytest.mark.slow
@pytest.mark.usefixtures("few_draws", "blank_pictures")
def test_the_advice_on_repeated_identifiers_can_be_followed(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sg.save(model.model, "model.skops")
    table = X[300:].assign(days=y["time"][300:], dead=y["event"][300:] * 1)
    table.assign(patient_id=np.arange(200) // 4).to_csv("visits.csv", index=False)
    command = shlex.split("validate model.skops visits.csv --time days --event dead")
    command += ["--subgroups", "sex"]
    assert main(command) == 2
    assert "--groups" in capsys.readouterr().err
    assert main([*command, "--groups", "patient_id"]) == 0
    assert "Of 50 patients with 200 rows" in capsys.readouterr().out


@pytest.mark.usefixtures("few_draws")
def test_rows_are_chosen_alike_in_a_table_and_a_file(model, tmp_path):
    table = X[300:].assign(arm=[1.0, 2.0] * 100)
    expected = validate(model, table[1::2], y[301::2]).scores
    assert_frame_equal(validate(model, table, y[300:], where={"arm": 2}).scores, expected)
    table.assign(days=y["time"][300:], dead=y["event"][300:]).to_csv(
        tmp_path / "a.csv", index=False
    )
    found = validate(model, tmp_path / "a.csv", time="days", event="dead", where={"arm": "2"})
    assert_frame_equal(found.scores, expected)


@pytest.mark.usefixtures("few_draws")
def test_a_moved_column_is_scored_once_confirmed(model):
    moved = X[300:].assign(age=X["age"][300:] * 365)
    with pytest.raises(ValueError, match=r"(?s)'age'.*accept_shift"):
        validate(model, moved, y[300:])
    assert validate(model, moved, y[300:], accept_shift=["age"]).about["patients"] == 200


@pytest.mark.slow
@pytest.mark.usefixtures("few_draws")
def test_the_training_patients_are_recognised(model):
    by_hand = make_pipeline(sg.TableEncoder(), sg.HorizonRisk(LogisticRegression(), horizon=1096))
    of_categories = sg.fit(X[:300][["sex", "stage"]], y[:300], horizon=1096)
    shuffled = np.random.default_rng(0).permutation(300)
    for fitted in (model, by_hand.fit(X[:300], y[:300]), of_categories):
        found = validate(fitted, X.iloc[shuffled], y[shuffled])
        assert found.about["is_training"]
        assert "These are the training patients" in str(found)
        assert not validate(fitted, X[200:], y[200:]).about["is_training"]


def test_a_protected_model_keeps_no_total_of_its_patients():
    fitted = sg.fit(X[:300], y[:300], horizon=1096, privacy="k-anonymity:k=10")
    assert "outcome_totals" not in fitted.model.reading_


@pytest.fixture(scope="module")
def written(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("validation")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_bootstrap, "_DRAWS", 10)
        table = X[300:].assign(ward=["=1", "NA"] * 100)
        return folder, validate(model, table, y[300:], subgroups=["ward"], out=folder)


def test_a_folder_opens_as_it_was_written(written):
    folder, result = written
    found = sg.Validation.read(folder)
    assert set(found.subgroups["value"]) == {"=1", "NA"}
    for name in TABLES:
        assert_frame_equal(getattr(found, name), getattr(result, name), rtol=1e-12)
    assert (found.about, found.notes, str(found)) == (result.about, result.notes, str(result))


def test_a_folder_of_an_earlier_release_opens_whole():
    found = sg.Validation.read(STORED / "validation")
    assert [len(getattr(found, name)) for name in TABLES] == [7, 4, 99, 49, 9]
    assert found.scores.loc[(1096, "auc"), "estimate"] == pytest.approx(0.716657796294)
    assert "Of 200 patients, 70 had the event by 1096 days" in str(found)


@pytest.mark.slow
@pytest.mark.parametrize("is_stored", [False, True])
def test_a_folder_with_a_cut_file_is_refused(written, tmp_path, is_stored):
    shutil.copytree(STORED / "validation" if is_stored else written[0], tmp_path / "copy")
    for path in (tmp_path / "copy").iterdir():
        content = path.read_bytes()
        row_ends = [i + 1 for i, byte in enumerate(content[:-1]) if byte == ord("\n")]
        for length in {0, 1, len(content) // 2, len(content) - 1, *row_ends[:2], *row_ends[-7:]}:
            path.write_bytes(content[:length])
            with pytest.raises(ValueError, match="is damaged"):
                sg.Validation.read(tmp_path / "copy")
        path.write_bytes(content)


@pytest.mark.usefixtures("few_draws")
def test_gaps_make_no_difference_between_a_cohort_and_itself():
    skewed = X.assign(marker=np.exp(2 * X["marker"]).mask(np.arange(500) % 2 == 0))
    with sg.collect_notes():
        found = validate(sg.fit(skewed, y, horizon=1096), skewed, y).differences
    assert found["difference"][found["measure"] == "mean"].abs().max() < 1e-9


@pytest.mark.usefixtures("few_draws")
def test_competing_events_must_not_pass_for_censoring():
    other = ~y["event"] & (np.arange(500) % 4 == 0)
    both = sg.make_outcome(y["event"], y["time"], competing=other)
    fitted = sg.fit(X[:300], both[:300], horizon=1096)
    with pytest.raises(ValueError, match=r"allows for competing events.*`competing_values`"):
        validate(fitted, X[300:], y[300:])
    none = sg.make_outcome(y["event"], y["time"], competing=np.zeros(500, bool))
    assert validate(fitted, X[300:], none[300:]).about["patients"] == 200


def test_times_in_another_unit_are_refused(tmp_path):
    X.assign(time=y["time"], dead=y["event"]).to_csv(tmp_path / "a.csv", index=False)

    def reading(unit):
        rows = {"name": ["age", "time"], "type": "number", "unit": ["", unit]}
        dictionary = sg.DataDictionary(pd.DataFrame(rows))
        return {"time": "time", "event": "dead", "dictionary": dictionary}

    with sg.collect_notes():
        fitted = sg.fit(tmp_path / "a.csv", horizon=1096, **reading("days"))
    with pytest.raises(ValueError, match=r"counts time in days, and .* in Months"):
        validate(fitted, tmp_path / "a.csv", **reading("Months"))


@pytest.mark.usefixtures("few_draws")
def test_a_placeholder_in_a_table_must_be_settled(model):
    is_gap = np.arange(200) % 20 == 0
    coded = X[300:].assign(age=X["age"][300:].mask(is_gap, 999))
    with pytest.raises(ValueError, match=r"999 in 'age'.*real_values"):
        validate(model, coded, y[300:])
    gaps = validate(model, coded.assign(age=coded["age"].mask(is_gap)), y[300:]).scores
    assert_frame_equal(validate(model, coded, y[300:], na_values={"age": [999]}).scores, gaps)
    assert not validate(model, coded, y[300:], real_values=[999]).scores.equals(gaps)
