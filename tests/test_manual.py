"""The manual's commands run, its links lead somewhere, and its reference is current."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import skgraph as sg
from skgraph.cli import main, parser
from skgraph.cli._arguments import _CONFIGURATION

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Other tests run these, with the cluster, dataset or plugin that they need.
ELSEWHERE = ("--scheduler", "mimic", "clinical.tsv")


def commands(page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.S))
    lines = [shlex.split(line, comments=True) for line in blocks.replace("\\\n", " ").splitlines()]
    return [words[1:] for words in lines if words[:1] == ["skgraph"]]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """The files that the pages name, and defaults that are quick to fit."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("skgraph.study._plan.PAPER_MODELS", ("logistic",))
    monkeypatch.setattr("skgraph.cli._study.PAPER_PRIVACY", {"k-anonymity": {"k": 9}})
    monkeypatch.setattr("skgraph.cli._study._MOST_WORKERS", 1)
    monkeypatch.setattr("skgraph.models._gki._embedder._AUTO_EPOCHS", 1)
    X, y = sg.make_cohort(300, random_state=0)
    X, days = X[["age", "sex", "stage"]].rename_axis("patient_id"), np.ceil(y["time"])
    X.assign(days=days, status=y["event"], notes="").to_csv("registry.csv")
    end = pd.Timestamp("2015-01-01") + pd.to_timedelta(days, "D")
    dates = {"diagnosed": "2015-01-01", "died": end.where(y["event"]), "last_seen": end}
    X.assign(**dates, days=days, status=y["event"]).to_excel("registry.xlsx")
    Path("release.toml").write_text(_CONFIGURATION.split("\n\n", 1)[1])
    histories, _ = sg.make_histories(30, n_events=8, random_state=0)
    for prefix in ("", "new-"):
        for name in ("events", "patients"):
            table = getattr(histories, name)
            ids = pd.factorize(table["patient_id"], sort=True)[0] + 1030
            table.assign(patient_id=ids, stage="I").to_csv(f"{prefix}{name}.csv", index=False)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if commands(p) and p.name != "plugins.md"], ids=lambda p: p.name
)
def test_a_pages_commands_run_in_order(page, files, capsys):
    for words in commands(page):
        parser().parse_args(words)
        if not set(words) & set(ELSEWHERE):
            assert main(words) == 0, (words, capsys.readouterr().err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor := anchor.removesuffix("-1"):
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


def test_the_reference_is_current():
    page = runpy.run_path(str(ROOT / "docs" / "make_api.py"))["page"]()
    assert page == (ROOT / "docs" / "api.md").read_text("utf-8"), "Run make docs."
