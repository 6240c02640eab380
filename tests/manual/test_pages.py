"""The manual's commands run, its links lead somewhere, and its reference is current."""

import io
import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn.base import clone
from sksurv.nonparametric import kaplan_meier_estimator

import skgraph as sg
from skgraph.cli import main, parser
from skgraph.cli._arguments import _CONFIGURATION

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Other tests run these, with the cluster, dataset or plugin that they need.
ELSEWHERE = ("--scheduler", "mimic", "mdav:k=3,9,30")
QUICKLY = ["--folds", "2", "--epochs", "1"]


def commands(page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.S))
    lines = [shlex.split(line, comments=True) for line in blocks.replace("\\\n", " ").splitlines()]
    return [words[1:] for words in lines if words[:1] == ["skgraph"]]


@pytest.fixture
def files(tmp_path, monkeypatch, blank_pictures):
    """The files that the pages name."""
    monkeypatch.chdir(tmp_path)
    X, y = sg.make_cohort(300, random_state=0)
    X, days = X[["age", "sex", "stage"]].rename_axis("patient_id"), np.ceil(y["time"])
    X.assign(days=days, status=y["event"], notes="").to_csv("registry.csv")
    shutil.copy("registry.csv", "other-hospital.csv")
    end = pd.Timestamp("2015-01-01") + pd.to_timedelta(days, "D")
    dates = {"diagnosed": "2015-01-01", "died": end.where(y["event"]), "last_seen": end}
    X.assign(**dates, days=days, status=y["event"]).to_excel("registry.xlsx")
    page = (ROOT / "docs/release.md").read_text("utf-8")
    Path("release.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.S)[1])
    page = (ROOT / "docs/dictionary.md").read_text("utf-8")
    Path("dictionary.csv").write_text(re.search(r"```csv\n(.*?)```", page, re.S)[1])
    rng = np.random.default_rng(0)
    genes = pd.DataFrame({"patient_id": range(300), "gene": rng.choice([*"ABCD"], 300)})
    genes.to_csv("mutations.csv", index=False)
    Path("pathways.csv").write_text("code,parent\nA,repair\nB,repair\n")
    pd.DataFrame({"PC1": rng.normal(size=300)}, X.index).to_csv("expression.csv")
    labels = {"patient_id": 1030 + np.arange(30), "index_time": "2100-01-01"}
    outcome = {"days": 100 + 20 * np.arange(30), "status": np.arange(30) % 3 > 0}
    pd.DataFrame(labels | outcome).to_csv("outcomes.csv", index=False)
    histories, _ = sg.make_histories(30, n_events=8, random_state=0)
    for prefix in ("", "new-"):
        for name in ("events", "patients"):
            table = getattr(histories, name)
            ids = pd.factorize(table["patient_id"], sort=True)[0] + 1030
            table.assign(patient_id=ids, stage="I").to_csv(f"{prefix}{name}.csv", index=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if commands(page) and page.name not in ("README.md", "start.md")],
    ids=lambda page: page.name,
)
def test_a_pages_commands_run_in_order(page, files, capsys):
    for words in commands(page):
        parser().parse_args(words)
        if not set(words) & set(ELSEWHERE):
            # Every model is fitted at every level that the page names, but on fewer folds.
            words += ["--folds", "2", "--jobs", "1"] * (words[0] == "study")
            words += QUICKLY * (words[0] == "evaluate")
            assert main(words) == 0, (words, capsys.readouterr().err)


def describe_publicly(path):
    """Edit a draft as the README says: public ranges, stages in order, and no source."""
    draft = pd.read_csv(path, index_col="name", dtype=str).assign(source=None)
    draft.loc["age", ["low", "high"]] = "18", "105"
    draft.loc["days", ["low", "high"]] = "0", "3650"
    draft.loc["stage", ["type", "values"]] = "ordered", "no|yes|metastatic"
    draft.to_csv(path)


@pytest.mark.slow
def test_the_readme_leads_from_a_real_registry_to_a_release_like_it(tables, files, capsys):
    names = {"age": "age", "sex": "sex", "ca": "stage", "d.time": "days", "death": "status"}
    registry = pd.read_csv(tables / "support2.csv")[list(names)].rename(columns=names)
    registry.to_csv("registry.csv", index_label="id")
    X, y = registry[["age", "sex", "stage"]], sg.make_outcome(registry["status"], registry["days"])
    Path("dictionary.csv").unlink()
    for words in commands(ROOT / "README.md"):
        words += ["--jobs", "1"] * (words[0] == "study")
        assert main(words) == 0, (words, capsys.readouterr().err)
        if words[0] == "dictionary":
            describe_publicly("dictionary.csv")
    recipient = {}
    exec(
        re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[1],
        recipient,
    )
    assert "made-up rows" in Path("release/public/README.txt").read_text("utf-8")
    real = kaplan_meier_estimator(y["event"], y["time"])
    at_horizon = [
        np.interp(1096, *curve) for curve in (real, (recipient["times"], recipient["survival"]))
    ]
    assert at_horizon[1] == pytest.approx(at_horizon[0], abs=0.06)
    assert recipient["model"].score(X, y) > clone(recipient["model"]).fit(X, y).score(X, y) - 0.02


def test_the_synthetic_cohorts_configuration_runs(files):
    Path("dictionary.csv").write_text(Path("dictionary.csv").read_text() + "status,category,,,,,,")
    page = (ROOT / "docs/synthetic.md").read_text("utf-8")
    Path("release.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.S)[1])
    assert main(["release", "registry.csv", "--config", "release.toml", "--dry-run"]) == 0


def test_the_configuration_in_the_help_runs(files):
    Path("release.toml").write_text(_CONFIGURATION.split("\n\n", 1)[1])
    assert main(["release", "registry.csv", "--config", "release.toml", "--dry-run"]) == 0


@pytest.mark.slow
def test_the_worked_example_prints_what_it_shows(tmp_path, monkeypatch, capsys, blank_pictures):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/start.md").read_text("utf-8"), re.S)
    for kind, text in blocks:
        if kind == "python":
            exec(text, {})
        elif kind == "sh":
            assert main(shlex.split(text.replace("\\\n", " "))[1:]) == 0
    report = BeautifulSoup(Path("study/report.html").read_text("utf-8"), "html.parser")
    risks = pd.read_csv("risks.csv", keep_default_na=False).round(3).to_csv(index=False)
    printed = " ".join(f"{capsys.readouterr().out} {report.get_text(' ')} {risks}".split())
    # The first block shows the sheet, and the last but one is a part of a wider table.
    *shown, changes, fitted, last = [text for kind, text in blocks if kind == "text"][1:]
    last = pd.read_csv(io.StringIO(last), keep_default_na=False).round(3).to_csv(index=False)
    lines = "\n".join([*shown, fitted, last, *re.findall(r"[+-]0.*", changes)]).splitlines()
    assert [line for line in lines if " ".join(line.split()) not in printed] == []


def test_the_paths_that_the_pages_name_exist():
    text = "".join(
        page.read_text("utf-8")
        for page in PAGES
        if page.name not in ("plugins.md", "benchmarks.md")
    )
    paths = set(re.findall(r"`(\w+/[\w/]*(?:\.py|\.pyi|/))`", text))
    assert len(paths) > 20
    assert [p for p in paths if not ((ROOT / p).exists() or (ROOT / "skgraph" / p).exists())] == []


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
