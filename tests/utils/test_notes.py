"""One finding is data, a warning in Python, and a line with a flag in a command."""

import warnings

import pytest

import skgraph as sg
from skgraph.cli import main

OUTCOME = {"time": "days", "event": "status"}


@pytest.fixture
def file(cohort, tmp_path):
    X, y = cohort
    # The name looks like an argument, and like a template.
    table = X.assign(**{"{keep} features_id": range(300)}, days=y["time"], status=y["event"])
    table.to_csv(path := tmp_path / "a.csv", index=False)
    return path


def test_a_note_is_data_and_no_warning_while_it_is_collected(cohort):
    X = cohort[0].assign(mrn=range(300))
    with sg.collect_notes() as notes:
        sg.fit(X, cohort[1], horizon=1096)
    assert [(n.kind, n.columns, n.arguments) for n in notes] == [("identifier", ("mrn",), ["keep"])]
    with pytest.warns(UserWarning, match="name it in `keep`") as caught:
        sg.fit(X, cohort[1], horizon=1096)
    assert [(str(w.message), w.filename) for w in caught] == [(str(notes[0]), __file__)]


@pytest.mark.slow
def test_a_command_names_the_flag_and_leaves_the_users_words(file, capsys):
    flags = ["--time", "days", "--event", "status", "--horizon", "1096", "--out", f"{file}.skops"]
    assert main(["fit", str(file), *flags, "--features", "age,{keep} features_id"]) == 0
    said = capsys.readouterr().err
    assert "'{keep} features_id'" in said
    assert "name it in --keep." in said
    with pytest.raises(ValueError, match="needs `horizon`"):
        sg.fit(file, **OUTCOME)


def test_a_reader_counts_what_it_left_out(tmp_path):
    (path := tmp_path / "a.csv").write_text("age,days,status\n1,5,1\n2,,0\n3,,1\n4,9,0\n")
    with sg.collect_notes() as notes:
        X, _ = sg.read_table(path, **OUTCOME)
    assert (len(X), [(note.kind, note.count) for note in notes]) == (2, [("no outcome", 2)])


def test_a_warning_about_privacy_is_never_collected(cohort, tmp_path):
    with sg.collect_notes(), warnings.catch_warnings(action="error"):
        model = sg.CosineGraphBuilder().fit(cohort[0])
        with pytest.raises(sg.PrivacyWarning):
            sg.save(model, tmp_path / "model")
