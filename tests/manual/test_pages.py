"""The manual's commands and examples run, its links lead somewhere, and it stays short.

The ``pycon`` blocks are doctests, which pytest collects from the pages themselves.
"""

import io
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import skgraph as sg
from skgraph.cli import main, parser

ROOT = Path(__file__).parents[2]
README, DOCS = ROOT / "README.md", ROOT / "docs"
TUTORIAL = DOCS / "tutorial.md"
MANUAL = [README, *sorted(page for page in DOCS.rglob("*.md") if "_build" not in page.parts)]
OTHER_PAGES = [ROOT / "CHANGELOG.md", *ROOT.glob("*/README.md"), *ROOT.glob("plugins/*/README.md")]
MOST_WORDS = 25_000

# Each of these is followed from start to end by a test of its own.
WALK_THROUGHS = [README, TUTORIAL, DOCS / "reference/plugins.md"]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def commands_in(script):
    """Return the arguments of each line that runs skgraph."""
    lines = [shlex.split(line, comments=True) for line in script.replace("\\\n", " ").splitlines()]
    return [words[1:] for words in lines if words[:1] == ["skgraph"]]


def commands(page):
    return commands_in("".join(blocks(page, "sh")))


def configurations(page):
    return [text for text in blocks(page, "toml") if "[roles]" in text]


def quickly(words):
    """Add flags for fewer folds, epsilons and epochs. Every model still meets every method."""
    if words[0] == "study":
        one_epsilon = [] if {"--privacy", "--epsilon"} & {*words} else ["--epsilon", "1"]
        return [*words, "--folds", "2", "--jobs", "1", *one_epsilon]
    if words[0] == "evaluate":
        return [*words, "--folds", "2", "--epochs", "1"]
    trains_embedder = words[:2] == ["fit", "events.csv"] and "--embedder" not in words
    if "--save-model" in words or trains_embedder:
        return [*words, "--epochs", "1"]
    return words


def write_registry():
    X, y = sg.make_cohort(300, random_state=0)
    X = X[["age", "sex", "stage"]].rename_axis("patient_id")
    days = np.ceil(y["time"])
    registry = X.assign(days=days, status=y["event"])
    registry.assign(notes="").to_csv("registry.csv")
    shutil.copy("registry.csv", "other-hospital.csv")
    end = pd.Timestamp("2015-01-01") + pd.to_timedelta(days, "D")
    dated = registry.assign(diagnosed="2015-01-01", died=end.where(y["event"]), last_seen=end)
    dated.to_excel("registry.xlsx")

    rng = np.random.default_rng(0)
    genes = pd.DataFrame({"gene": rng.choice(["A", "B", "C", "D"], len(X))}, X.index)
    genes.to_csv("mutations.csv")
    Path("pathways.csv").write_text("code,parent\nA,repair\nB,repair\n")
    pd.DataFrame({"PC1": rng.normal(size=len(X))}, X.index).to_csv("expression.csv")


def write_histories():
    histories, _ = sg.make_histories(30, n_events=8, random_state=0)
    for name in ("events", "patients"):
        table = getattr(histories, name)
        numbers, _ = pd.factorize(table["patient_id"], sort=True)
        # The pages ask for patient 1042, and give a model of the registry new-patients.csv.
        table.assign(patient_id=numbers + 1030, stage="I").to_csv(f"{name}.csv", index=False)
        shutil.copy(f"{name}.csv", f"new-{name}.csv")
    numbers = np.arange(30)
    outcomes = pd.DataFrame({"patient_id": numbers + 1030, "index_time": "2100-01-01"})
    outcomes = outcomes.assign(days=100 + 20 * numbers, status=numbers % 3 > 0)
    outcomes.to_csv("outcomes.csv", index=False)
    for name in ("labels.csv", "new-labels.csv"):
        outcomes.assign(readmitted=numbers % 2).to_csv(name, index=False)
    public, _ = sg.make_histories(20, n_events=8, random_state=1)
    public.events.to_csv("public-events.csv", index=False)
    public.patients.to_csv("public-patients.csv", index=False)


@pytest.fixture
def folder(tmp_path, monkeypatch, blank_pictures):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def files(folder):
    """Write the files that the pages name."""
    write_registry()
    write_histories()
    Path("release.toml").write_text(configurations(DOCS / "how-to/release.md")[0])
    Path("dictionary.csv").write_text(blocks(DOCS / "reference/dictionary.md", "csv")[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in MANUAL if commands(page) and page not in WALK_THROUGHS],
    ids=name_of,
)
def test_a_pages_commands_run_in_order(page, files, few_draws, capsys):
    for words in commands(page):
        parser().parse_args(words)
        # Other tests run a cluster, and the README's commands.
        if "--scheduler" not in words and words not in commands(README):
            assert main(quickly(words)) == 0, (words, capsys.readouterr().err)


def test_every_flag_that_the_pages_name_exists(capsys):
    for command in {words[0] for page in MANUAL for words in commands(page)}:
        with pytest.raises(SystemExit):
            parser().parse_args([command, "--help"])
    known = set(re.findall(r"--[a-z-]+", capsys.readouterr().out))
    spans = re.findall(r"`([^`]+)`", "".join(prose_of(page) for page in MANUAL))
    ours = " ".join(span for span in spans if span.startswith(("--", "skgraph ")))
    named = set(re.findall(r"--[a-z-]+", ours))
    assert len(named) > 30
    assert named - known == set()


@pytest.mark.parametrize("page", [page for page in MANUAL if configurations(page)], ids=name_of)
def test_a_pages_configurations_run(page, files, capsys):
    if "status," not in Path("dictionary.csv").read_text():
        with open("dictionary.csv", "a") as dictionary:
            dictionary.write("status,category,,,,,,\n")
    registry = pd.read_csv("registry.csv")
    registry["status"] = np.where(registry["status"], "dead", "alive")
    registry.to_csv("registry.csv", index=False)
    for text in configurations(page):
        Path("release.toml").write_text(text)
        status = main(["release", "registry.csv", "--config", "release.toml", "--dry-run"])
        assert status == 0, capsys.readouterr().err


def describe_publicly(path):
    """Edit a draft as the README says: public ranges, stages in order, and no source."""
    draft = pd.read_csv(path, index_col="name", dtype=str).assign(source=None)
    draft.loc["age", ["low", "high"]] = "18", "105"
    draft.loc["days", ["low", "high"]] = "0", "3650"
    draft.loc["stage", ["type", "values"]] = "ordered", "no|yes|metastatic"
    draft.to_csv(path)


def follow_the_readme(registry, *wanted, study_flags=()):
    """Run the README's commands of these names on a registry."""
    registry.to_csv("registry.csv", index_label="id")
    for words in commands(README):
        if words[0] == "study":
            words = [*quickly(words), "--models", "logistic", *study_flags]
        if words[0] in ("dictionary", "study", *wanted):
            assert main(words) == 0, words
        if words[0] == "dictionary":
            describe_publicly("dictionary.csv")


@pytest.fixture
def support(tables):
    names = {"age": "age", "sex": "sex", "ca": "stage", "d.time": "days", "death": "status"}
    return pd.read_csv(tables / "support2.csv")[list(names)].rename(columns=names)


@pytest.mark.slow
def test_the_readme_leads_a_small_registry_to_private_answers(support, folder, all_rounds, capsys):
    follow_the_readme(support.sample(700, random_state=0), "ledger", "analyse")
    assert "Private answers from skgraph analyse, at epsilon=1" in capsys.readouterr().out
    assert not Path("study/recommended.toml").exists()
    assert sg.Analysis.read("answers").curves.guarantee.epsilon == 1
    assert sg.Ledger("ledger.sqlite").entries()["epsilon"].tolist() == [1]


@pytest.mark.slow
def test_the_readme_leads_a_large_registry_to_intervals_in_r(support, folder, all_rounds):
    # The small registry tries the other methods, which rank below a synthetic cohort.
    follow_the_readme(support, "release", study_flags=["--privacy", "synthetic"])
    X, y = sg.read_release("release/public")
    real = sg.make_outcome(support["status"], support["days"])
    risks = [sg.incidence(outcome, [1096])["risk"].item() for outcome in (y, real)]
    assert risks[0] == pytest.approx(risks[1], abs=0.06)

    if not os.environ.get("SKGRAPH_REQUIRE_R") and not shutil.which("Rscript"):
        pytest.skip("needs R")
    script = "write.csv({\n" + blocks(README, "r")[0] + "}, '../r.csv')"
    subprocess.run(["Rscript", "-e", script], cwd="release/public", check=True)
    found = pd.read_csv("release/r.csv", index_col=0)
    model = sg.CoxModel(reference={"sex": "female", "stage": "no"}).fit(support[list(X)], real)
    ratios = model.summary()["hazard_ratio"]
    assert found.loc["age", "estimate"] == pytest.approx(ratios["age"], abs=0.006)
    metastatic = found.loc["stagemetastatic"]
    assert metastatic["estimate"] == pytest.approx(ratios["stage: metastatic vs no"], rel=0.25)
    assert 1 < metastatic["lower"] < metastatic["estimate"] < metastatic["upper"] < 5


def on_one_line(text):
    return " ".join(text.split())


@pytest.mark.slow
def test_the_tutorial_prints_what_it_shows(folder, all_rounds, capsys):
    for language, text in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text("utf-8"), re.S):
        if language == "python":
            exec(text, {})
        elif language == "sh":
            for words in commands_in(text):
                assert main(words) == 0, (words, capsys.readouterr().err)
    sheet, *outputs = blocks(TUTORIAL, "text")

    shown = pd.read_csv(io.StringIO(sheet), sep=r"\s+", index_col="patient_id")
    written = pd.read_excel("registry.xlsx", index_col="patient_id", engine="openpyxl")
    pd.testing.assert_frame_equal(shown, written.loc[shown.index])

    report = BeautifulSoup(Path("study/report.html").read_text("utf-8"), "html.parser")
    printed = on_one_line(f"{capsys.readouterr().out} {report.get_text(' ')}")
    lines = "".join(outputs).splitlines()
    assert [line for line in lines if on_one_line(line) not in printed] == []

    risks = pd.read_csv(io.StringIO(blocks(TUTORIAL, "csv")[0]))
    pd.testing.assert_frame_equal(risks, pd.read_csv("risks.csv"), atol=0.001)


@pytest.mark.slow
def test_the_validation_in_germany_gives_the_figures_on_its_page(data, folder):
    page = DOCS / "how-to/validate.md"
    for name in ("rotterdam.csv", "gbsg.csv"):
        shutil.copy(data / "survival" / name, name)
    example = {}
    with sg.collect_notes():
        exec(blocks(page, "python")[0], example)
    scores = example["result"].scores.loc[1826]
    auc, estimates = scores.loc["auc"], scores["estimate"]
    text = on_one_line(page.read_text("utf-8"))
    assert f"{auc['estimate']:.2f} ({auc['lower']:.2f} to {auc['upper']:.2f})" in text
    assert f"{estimates['expected']:.0%} of the patients, and {estimates['observed']:.0%}" in text


@pytest.mark.slow
def test_ten_lines_compare_layers_and_schedules_and_save_the_winner(folder, monkeypatch):
    (program,) = blocks(DOCS / "how-to/networks.md", "python")
    X, y = sg.load_gbsg2()
    monkeypatch.setattr(sg, "load_gbsg2", lambda: (X[:150], y[:150]))
    example = {}
    with pytest.warns(sg.PrivacyWarning, match="training rows"):
        exec(program, example)
    search = example["search"]
    assert len(program.split("\n\n")[1].splitlines()) <= 10
    assert np.isfinite(search.cv_results_["mean_test_score"]).tolist() == [True] * 6
    np.testing.assert_array_equal(sg.load("winner.skops").predict(X), search.predict(X))


def test_the_paths_that_the_pages_name_exist():
    # The page on plugins names the files of the reader's own plugin.
    text = "".join(page.read_text("utf-8") for page in MANUAL if page.name != "plugins.md")
    paths = set(re.findall(r"`(\w+/[\w/]*(?:\.py|\.pyi|/))`", text))
    assert len(paths) > 10
    assert [p for p in paths if not ((ROOT / p).exists() or (ROOT / "skgraph" / p).exists())] == []


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.S | re.M)


def anchors_of(page):
    """Return the anchors of a page's headings, as GitHub and the site make them."""
    titles = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    anchors = []
    for title in titles:
        anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
        anchors.append(f"{anchor}-1" if anchor in anchors else anchor)
    return anchors


@pytest.mark.parametrize("page", MANUAL + OTHER_PAGES, ids=name_of)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for link in re.findall(r"\]\((?!http)([^)]*)\)", prose_of(page)):
        target, _, anchor = link.partition("#")
        path = page.parent / target if target else page
        if not path.exists() or (anchor and anchor not in anchors_of(path)):
            broken.append(link)
    assert broken == []


def test_the_manual_stays_short():
    assert sum(len(page.read_text("utf-8").split()) for page in MANUAL) <= MOST_WORDS
