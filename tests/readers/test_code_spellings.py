"""Codes are read as they were meant, and one patient's never change another's."""

import numpy as np
import pandas as pd
import pytest

import skgraph as sg
from skgraph.containers import as_lists
from skgraph.guarantees import Items

MANY = [f"E{number}.9" for number in range(10, 24)]


@pytest.mark.parametrize(
    ("cell", "codes"),
    [
        (str(MANY), MANY),
        (str(np.array(MANY, object)), MANY),
        (str(["Crohn's", 'a "b", c', None]), ["Crohn's", 'a "b", c']),
        ("[E11, I10]", ["E11", "I10"]),
        ("[heart failure]", ["heart failure"]),
        ("[4019 2500]", ["4019", "2500"]),
        ("[250.00, 250.10]", ["250.00", "250.10"]),
        ('{TP53,"Diabetes, type 2",NULL}', ["TP53", "Diabetes, type 2"]),
        ('c("TP53", "KRAS")', ["TP53", "KRAS"]),
        ("TP53\r\nKRAS", ["TP53", "KRAS"]),
        ("[X]Depression;[D]Cough [acute]", ["[X]Depression", "[D]Cough [acute]"]),
        *((empty, []) for empty in ("[]", "{}", "character(0)")),
    ],
)
def test_a_list_as_other_programs_write_it(cell, codes):
    assert as_lists(pd.Series([cell])).tolist() == [codes]


def test_a_second_file_may_hold_whole_lists(tmp_path):
    X = pd.DataFrame(index=pd.Index(["a", "b"], name="patient_id"))
    X.assign(gene=[["A", "B"], []]).reset_index().to_parquet(tmp_path / "genes.parquet")
    with sg.collect_notes():
        assert sg.read_codes(tmp_path / "genes.parquet", X).tolist() == [["A", "B"], []]


def test_a_public_list_takes_no_other_code_for_its_own():
    cells = pd.Series([[True], [1], ["0410"], ["E11.0"], ["e11"], [410]])
    held, n_mapped = Items((1, "410", "E11"), 5).locate(cells)
    assert held.toarray().tolist() == [[0] * 3, [1, 0, 0], [0] * 3, [0] * 3, [0, 0, 1], [0, 1, 0]]
    assert n_mapped == 3


def test_a_diagnosis_that_lost_its_zero_is_not_taken_for_another():
    codes = pd.DataFrame({"code": ["401", "410", "389", "0389"], "parent": "all"})
    found = [sg.Ontology(codes).find(code) for code in ("38.9", "038.9", "389")]
    assert found == [None, "0389", "389"]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Write a cohort in which the code of the even patients shortens life."""
    monkeypatch.chdir(tmp_path)
    rng, is_even = np.random.default_rng(0), np.arange(200) % 2 == 0
    table = {"age": rng.integers(50, 70, 200), "days": rng.exponential(np.where(is_even, 1, 9))}
    pd.DataFrame(table).assign(died=1).to_csv("cohort.csv", index_label="patient_id")

    def fit(even, odd, last=b"", missing="", **options):
        rows = "".join(f"{i},{odd if i % 2 else even}\n" for i in range(200))
        (tmp_path / "codes.csv").write_bytes(f"patient_id,dx\n{rows}".encode() + last)
        entries = {
            "name": ["age", "dx", "days", "died"],
            "type": ["number", "list", "number", "category"],
            "low": [18, *[None] * 3],
            "high": [99, *[None] * 3],
            "values": ["", f"{even}|{odd}", "", ""],
            "missing": ["", missing, "", ""],
        }
        pd.DataFrame(entries).to_csv("dictionary.csv", index=False)
        options = {"dictionary": "dictionary.csv", "codes": {"dx": "codes.csv"}} | options
        with sg.collect_notes():
            return sg.fit("cohort.csv", time="days", event="died", horizon=2, **options)

    return fit


@pytest.mark.parametrize(
    ("last", "said"),
    [("7,Ménière\n".encode("cp1252"), "Save it as UTF-8"), (b'7,"a\n8,b\n9,c"\n', "quot")],
)
def test_one_row_of_codes_cannot_change_how_the_others_are_read(last, said, files):
    with pytest.raises(ValueError, match=said):
        files("Sjögren", "Asthma", last, model="private-hinsage")


def test_a_view_voids_a_guarantee(files, tmp_path):
    pd.DataFrame({"PC1": np.arange(200) / 7}).to_csv("view.csv", index_label="patient_id")
    model = sg.PrivateHinSAGEClassifier(domains={"age": (18, 99), "view.PC1": (0, 30)})
    options = {"model": model, "dictionary": None, "codes": None}
    assert not files("A", "B", **options).guarantee.void
    with pytest.warns(sg.PrivacyWarning, match="not read cell by cell"):
        assert files("A", "B", views=[tmp_path / "view.csv"], **options).guarantee.void


def test_the_dictionary_and_the_user_say_which_codes_mean_missing(files):
    fitted = files("NA", "B", b"1,99\n2,UNK\n3,n/a\n", missing="99", na_values=["UNK"])
    assert sorted(fitted.model[0].get_feature_names_out()) == ["age", "dx_B", "dx_NA"]


def test_a_new_patients_codes_are_spelt_by_the_model_alone(files):
    fitted = files("H33z.", "H33Z.", b"0,410\n2,410\n")
    pd.DataFrame({"patient_id": [*"abcde"], "age": 60}).to_csv("new.csv", index=False)
    codes = ["H33z.", "H33Z.", "H33Z.", "0410", "other"]
    pd.DataFrame({"patient_id": [*"abcde"], "dx": codes}).to_csv("theirs.csv", index=False)
    with sg.collect_notes():
        found = sg.predict(fitted, "new.csv", codes={"dx": "theirs.csv"})
    expected = fitted.model.predict(pd.DataFrame({"age": 60, "dx": [[code] for code in codes]}))
    np.testing.assert_allclose(found["risk"], expected, atol=1e-6)
    assert expected[0] > expected[1] + 0.3
    assert found["note"].tolist() == [*[""] * 3, *["unknown to the model: dx"] * 2]
