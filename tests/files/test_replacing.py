"""A command replaces only what it wrote, and never an input."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import skgraph as sg
from skgraph.cli import main

OUTCOME = "--time days --event status"
FIT = f"{OUTCOME} --horizon 1096 --features age,sex"
STUDY = f"{FIT} --models logistic --privacy none --folds 2 --jobs 1 --quiet"
CURVE = f"curve cohort.csv {OUTCOME} --times 365,730"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Return a function that runs a command, which must change no file if it is refused."""
    monkeypatch.chdir(tmp_path)
    X, y = sg.make_cohort(150, random_state=0)
    table = X[["age", "sex"]].assign(days=np.ceil(y["time"]), status=y["event"])
    table.to_csv("cohort.csv", index_label="patient_id")

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def run(line, refusal=None):
        before = contents()
        status, error = main(shlex.split(line)), capsys.readouterr().err
        assert status == (2 if refusal else 0), error
        if refusal:
            assert refusal in error
            assert contents() == before

    return run


@pytest.mark.parametrize(
    "name", ["results.csv", "report.html", "recommended.toml", "auc.png", "study.json"]
)
def test_a_study_leaves_a_users_file_of_any_of_its_names(name, run):
    Path("u").mkdir()
    Path("u", name).write_text('{"mine": 1}')
    run(f"study cohort.csv {STUDY} --out u", f"holds {name}, and is not an earlier study")


def test_a_study_leaves_its_input(run):
    Path("u").mkdir()
    Path("cohort.csv").rename("u/results.csv")
    run(f"study u/results.csv {STUDY} --out u", "not an earlier study")


@pytest.mark.slow
def test_a_study_replaces_an_earlier_one_until_the_user_changes_it(run, blank_pictures):
    for _ in range(2):
        run(f"study cohort.csv {STUDY} --out .")
    Path("recommended.toml").write_text("mine")
    run(f"study cohort.csv {STUDY} --out .", "recommended.toml exists, and is not an earlier")
    Path("recommended.toml").unlink()
    Path("cohort.csv").replace("results.csv")
    run(f"study results.csv {STUDY} --out .", "results.csv is named twice")


def test_predict_replaces_only_risks_as_it_wrote_them(run):
    run(f"fit cohort.csv {FIT} --out m.skops")
    clinic = pd.read_csv("cohort.csv").assign(risk=0.5, note="")
    clinic.to_csv("clinic.csv", index=False)
    run("predict m.skops clinic.csv --out clinic.csv", "named twice")
    run("predict m.skops cohort.csv --out clinic.csv", "not an earlier output")
    Path("mine.csv").write_text("mrn,risk,note\n17,0.12,\n18,0.4,\n")
    run("predict m.skops cohort.csv --out mine.csv", "not an earlier output")
    for _ in range(2):
        run("predict m.skops cohort.csv --out risks.csv")
    Path("link.csv").symlink_to("risks.csv")
    run("predict m.skops link.csv --out risks.csv", "named twice")
    pd.read_csv("risks.csv").assign(note="called her").to_csv("risks.csv", index=False)
    run("predict m.skops cohort.csv --out risks.csv", "not an earlier output")


@pytest.mark.slow
def test_exact_figures_never_come_to_lie_beside_a_private_picture(run):
    sg.Ledger("ledger").set_budget("c", 1)
    run(f"{CURVE} --epsilon 1 --ledger ledger --cohort c --out p.png")
    run(f"{CURVE} --out p.png", "a budget was spent")
    run(f"{CURVE} --out p.pdf", "p.csv goes with p.png")
    Path("p.pdf").write_bytes(b"%PDF mine")
    run(f"{CURVE} --out p.pdf", "p.pdf exists, and is not an earlier output")


@pytest.mark.slow
def test_the_same_curves_may_be_drawn_again_in_every_format(run):
    for suffix in ["png", "svg", "pdf"] * 2:
        run(f"{CURVE} --out p.{suffix}")
    run(f"{CURVE} --by sex --out p.svg", "p.csv goes with")
    run(f"{CURVE} --out cohort.png", "cohort.csv is named twice")


def test_a_users_table_of_curves_stays(run):
    Path("trial.csv").write_text("group,time,risk,lower,upper,at_risk\nA,365,0.1,0.05,0.2,100\n")
    run(f"{CURVE} --out trial.png", "trial.csv exists, and is not an earlier output")


def test_a_draft_replaces_no_dictionary(run):
    run("dictionary cohort.csv --out dictionary.csv")
    run("dictionary cohort.csv --out dictionary.csv", "dictionary.csv exists")
    run("dictionary cohort.csv --out cohort.csv", "named twice")
