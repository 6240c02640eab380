import numpy as np
import pandas as pd
import pytest
from coded import CODES, coded_cohort, write_cohort

import skgraph as sg
from skgraph.cli import main
from skgraph.guarantees import require_fitting

pytestmark = pytest.mark.usefixtures("blank_pictures")
OUTCOME = "--time time --event died --horizon 3"
STUDY = "study --verbose --jobs 1 --folds 2 --out out --verbose"
X, y = coded_cohort(400)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_cohort(tmp_path, X, y)

    def run(arguments):
        status = main(arguments.split())
        return status, " ".join("".join(capsys.readouterr()).split())

    return run


@pytest.mark.slow
def test_a_cell_a_long_file_and_python_give_the_same_risks(run, few_draws):
    with sg.collect_notes():
        expected = sg.fit(X, y, horizon=3, parents={"dx": "tree.csv"}).model.predict(X)
    for source, more in [("cells.csv", "--lists DX"), ("plain.csv", "--codes dx=long.csv")]:
        assert run(f"fit {source} {OUTCOME} {more} --ontology dx=tree.csv --out m.skops")[0] == 0
        more *= source == "plain.csv"
        assert run(f"predict m.skops {source} {more} --out r.csv")[0] == 0
        np.testing.assert_allclose(pd.read_csv("r.csv")["risk"], expected, atol=1e-5)
    assert run(f"validate m.skops {source} {OUTCOME} {more} --subgroups sex")[0] == 0


def test_predict_spells_codes_as_in_training_and_flags_unknown_ones():
    with sg.collect_notes():
        model = sg.fit(X, y, horizon=3, model="knowledge+hinsage")
        found = sg.predict(model, X[:3].assign(age=60, sex="F", dx=[["A1"], ["a1"], ["A1", "Z"]]))
    assert found["risk"].nunique() == 1
    assert found["note"].tolist() == ["", "", "unknown to the model: dx"]


def test_a_long_file_accounts_for_every_row_and_patient(tmp_path):
    (path := tmp_path / "genes.csv").write_text(
        "Exported list\n\nPatient_ID;Gene;note\nP1;TP53;\nP1;tp53;\nP0;TP53;\nP9;KRAS;\nP1;NA;\n"
    )
    with sg.collect_notes() as notes:
        found = sg.read_codes(path, X.iloc[[1, 2, 0, 1]], "gene")
    assert found.tolist() == [["TP53"], [], ["TP53"], ["TP53"]]
    assert [(note.kind, note.count) for note in notes] == [
        ("unused columns", None),
        ("missing codes", 1),
        ("other patients", 1),
        ("no codes", 1),
        ("spellings merged", None),
    ]
    with pytest.raises(ValueError, match="no column 'drug'"):
        sg.read_codes(path, X, "drug")
    with sg.collect_notes(), pytest.raises(ValueError, match="No patient of genes"):
        sg.read_codes(path, X[100:], "gene")
    with pytest.raises(ValueError, match="indexed by patient"):
        sg.read_codes(path, X.reset_index(drop=True), "gene")


def test_a_column_that_looks_like_lists_is_pointed_out(run):
    assert "look like lists: 'dx'" in run(f"fit cells.csv {OUTCOME}")[1]


def test_a_code_that_gives_away_the_outcome_is_named():
    leaky = X.assign(dx=[[*c, *["R99"] * int(e)] for c, e in zip(X["dx"], y["event"], strict=True)])
    found = sg.check_cohort(leaky, y, horizon=3).set_index("check").loc[["outcome"]].iloc[0]
    assert (found["column"], found["left_out"]) == ("dx", True)
    assert "'R99'" in found["evidence"]
    assert sg.check_cohort(X, y, horizon=3).query("check == 'outcome'").empty


@pytest.mark.slow
def test_the_default_study_leaves_out_what_cannot_protect_lists(run):
    flags = f"{STUDY} plain.csv {OUTCOME} --codes dx=long.csv --ontology dx=tree.csv"
    status, said = run(f"{flags} --models knowledge+hinsage,cox --epsilon 1")
    results = pd.read_csv("out/results.csv")
    assert status == 0 and {*results["privacy"]} == {"none", "private-hinsage"}
    assert "Left out k-anonymity, laplace, synthetic, which cannot protect the lists" in said
    assert results.query("privacy == 'none'")["auc"].min() > 0.65
    assert "k-anonymity, which cannot protect" in run(f"{flags} --privacy k-anonymity:k=5")[1]


def test_a_dictionary_gives_the_private_model_its_codes(run):
    rows = {"name": ["age", "sex", "dx", "time", "died"], "low": [18, *[None] * 4]}
    rows |= {"type": ["number", "category", "list", "number", "category"]}
    rows |= {"high": [100, *[None] * 4], "values": ["", "F|M", "|".join(CODES), "", ""]}
    pd.DataFrame(rows).to_csv("d.csv", index=False)
    for source in ("cells.csv", "plain.csv --codes dx=long.csv"):
        flags = "--dictionary d.csv --features age,sex,dx --model private-hinsage:max_items=4"
        assert run(f"fit {source} {OUTCOME} {flags} --out m.skops")[0] == 0
        guarantee = sg.load("m.skops")[-1].guarantee_
        assert "dx" in guarantee.protected and not guarantee.void


@pytest.mark.slow
def test_views_come_from_columns_and_files_and_vectors_are_raw_data(run):
    values = np.random.default_rng(0).normal(size=(len(X), 3))
    table = pd.DataFrame(values / np.linalg.norm(values, axis=1, keepdims=True), X.index)
    table.add_prefix("embedding")[::-1].to_csv("vectors.csv")
    table[5:].add_prefix("PC").to_csv("rna.csv")
    views = "--view AGE,sex --view rna.csv --view vectors.csv"
    status, said = run(f"{STUDY} plain.csv {OUTCOME} {views} --models snf+graphsage --privacy none")
    assert status == 0 and "they are raw data here" in said
    assert "5 patients have no row in rna.csv" in said
    joined = pd.concat([X[["age", "sex"]], table[5:].add_prefix("rna.PC")], axis=1)
    joined = joined.join(table.add_prefix("vectors.embedding"))
    models = {"snf+graphsage": "snf:views=[[age,sex],['rna.*'],['vectors.*']]+graphsage"}
    with sg.collect_notes():
        same = sg.privacy_study(
            joined, y, horizon=3, models=models, privacy={}, cv=2, random_state=0
        )
    np.testing.assert_allclose(
        pd.read_csv("out/results.csv")["auc"], same.results["auc"], atol=2e-3
    )


@pytest.mark.slow
def test_a_study_starts_from_histories_and_sees_nothing_later(run):
    known = X["dx"].explode().dropna().rename("code").reset_index().assign(time=1)
    later = pd.DataFrame({"patient_id": X.index[y["event"]], "code": "death", "time": 6})
    filler = pd.DataFrame({"patient_id": X.index, "code": "seen", "time": 0})
    pd.concat([known, later, filler]).to_csv("events.csv", index=False)
    labels = pd.read_csv("plain.csv")[["patient_id", "time", "died"]].assign(index_time=5)
    labels.loc[0, "time"] = None
    labels.to_csv("labels.csv", index=False)
    flags = f"{STUDY} events.csv {OUTCOME} --models logistic --privacy none"
    assert run(f"{flags} --labels labels.csv")[0] == 0
    lists = X["dx"][1:].map(lambda codes: [*codes, "seen"]).to_frame()
    same = sg.privacy_study(
        lists, y[1:], horizon=3, models=["logistic"], privacy={}, cv=2, random_state=0
    )
    np.testing.assert_allclose(pd.read_csv("out/results.csv")["auc"], same.results["auc"])


def test_commands_that_take_no_lists_say_so_or_read_them_whole(run):
    assert run("dictionary cells.csv --out d.csv")[0] == 0
    assert pd.read_csv("d.csv", index_col=0)["type"]["dx"] == "list"
    status, said = run("curve cells.csv --time time --event died --dictionary d.csv --by dx")
    assert status == 2 and "'dx' holds lists" in said
    assert run("audit cells.csv --dictionary d.csv --quasi-identifiers sex --sensitive dx")[0] == 0


def test_no_option_is_ignored_without_a_word(run):
    flags = "--features age --lists dx --ontology dx=tree.csv --model cox"
    said = run(f"fit cells.csv {OUTCOME} {flags}")[1]
    assert "CoxModel uses no ontology" in said and "columns 'age', 'dx'" in said


def test_a_short_public_list_of_codes_is_no_misspelling():
    require_fitting(X, {"dx": ["A1"]})
    with pytest.raises(ValueError, match="lists none of its codes"):
        require_fitting(X, {"dx": ["TP53"]})


@pytest.mark.parametrize("flags", ["", "--features dx"])
def test_a_table_of_outcomes_alone_is_read_as_any_other(flags, run):
    pd.read_csv("plain.csv").drop(columns=["age", "sex"]).to_csv("bare.csv", index=False)
    long = pd.read_csv("long.csv")
    long.assign(dx=long["dx"].mask(long.index % 9 == 0, long["dx"].str.lower())).to_csv("long.csv")
    assert run(f"fit bare.csv {OUTCOME} --codes dx=long.csv {flags} --out m.skops")[0] == 0
    with sg.collect_notes():
        expected = sg.fit(X[["dx"]], y, horizon=3).model.predict(X[["dx"]])
    np.testing.assert_allclose(sg.load("m.skops").predict(X[["dx"]]), expected, atol=1e-5)


def test_lists_in_cells_join_a_feature_from_another_file(run):
    flags = "--codes gene=long.csv --features gene --lists dx"
    assert "columns 'dx', 'gene'" in run(f"fit cells.csv {OUTCOME} {flags}")[1]


@pytest.mark.parametrize("flags", ["--model private-hinsage", "--privacy laplace:epsilon=1"])
def test_a_private_fit_without_domains_names_the_flag(flags, run):
    status, said = run(f"fit plain.csv {OUTCOME} {flags}")
    assert status == 2 and "Give them in --dictionary" in said


def test_codes_of_an_ontology_that_differ_in_case_are_pointed_out(tmp_path):
    (path := tmp_path / "tree.csv").write_text("code,parent\nA,Repair\nB,repair\nC,other\n")
    with pytest.warns(UserWarning, match="only in letter case: 'Repair', 'repair'"):
        assert sg.Ontology.read(path).ancestors("B") == ["repair"]


def test_a_fit_refuses_lists_that_its_privatizer_cannot_protect(run):
    status, said = run(f"fit cells.csv {OUTCOME} --lists dx --privacy k-anonymity:k=5")
    assert status == 2 and "cannot protect the lists in 'dx'" in said


def test_predict_asks_for_the_file_of_codes(run):
    assert run(f"fit plain.csv {OUTCOME} --codes dx=long.csv --out m.skops")[0] == 0
    assert "give that in --codes" in run("predict m.skops plain.csv")[1]


@pytest.mark.slow
def test_a_labelled_patient_without_events_has_no_codes(run):
    X["dx"].explode().dropna().rename("code").reset_index().assign(time=1).to_csv("events.csv")
    labels = pd.read_csv("plain.csv")[["patient_id", "time", "died"]]
    labels.assign(index_time=5, ward=1).to_csv("labels.csv", index=False)
    flags = f"{STUDY} events.csv {OUTCOME} --models logistic --privacy none --labels labels.csv"
    status, said = run(flags)
    assert status == 0 and "400 patients" in said and "Left out 'ward' of labels.csv" in said
    assert f"{sum(not codes for codes in X['dx'])} labelled patients are not in events.csv" in said
    labels.assign(index_time=0).to_csv("labels.csv", index=False)
    assert "no event by any index_time" in run(flags)[1]
