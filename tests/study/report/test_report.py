import base64
import json
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure
from pandas.testing import assert_frame_equal
from quick_study import K9, scores, study
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from sklearn.linear_model import LogisticRegression

import skgraph as sg
from skgraph.cli import main

SCRIPT = "<script>document.title='ran'</script>"
FORMULA = "=$\\bad$ <b>\x01\u6a21\u578b " + "long" * 30
SECTIONS = (
    "decision answer conclusions answers disclosure trend leakage calibration risk-groups "
    "subgroups cohort guarantees scores reproduce"
)
PLOTS = [name for name in sg.__all__ if name.startswith("plot_") and name != "plot_history"]


@pytest.fixture(scope="module")
def result():
    X, y = sg.make_cohort(500, random_state=0)
    X = X.rename(columns={"sex": SCRIPT}).replace({"male": '"><img src=x onerror=alert(1)>$^$'})
    models = {FORMULA: "logistic:C=1", "_forest": "survival-forest:n_estimators=5"}
    privacy = K9 | {
        "laplace": {"epsilon": [1]},
        "private-hinsage": {"epsilon": [4], "max_epochs": 2},
    }
    return study(X, y, models=models, privacy=privacy, preset="paper")


@pytest.fixture(scope="module")
def folder(result, tmp_path_factory):
    result.write(folder := tmp_path_factory.mktemp("report"))
    return folder


def all_text(page):
    pictures = re.findall(r"base64,([^\"]+)", page)
    return re.sub(r"base64,[^\"]+", "", page) + "".join(
        base64.b64decode(p).decode() for p in pictures
    )


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        if os.environ.get("SKGRAPH_REQUIRE_BROWSER"):
            pytest.fail("chromium and chromedriver must be on PATH")
        pytest.skip("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync disable-dev-shm-usage"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"
    for flag in flags.split():
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, Service(driver)) as browser:
        yield browser


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_in_a_browser(width, browser, folder, result):
    size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    browser.get((folder / "report.html").as_uri())

    def ask(code):
        return browser.execute_script(f"return {code}")

    assert browser.title == "What privacy costs in this cohort"
    assert "laplace protects only 3 of the 6 features" in ask(
        "document.querySelector('#answer .lead').innerText"
    )
    assert browser.get_log("browser") == []
    assert ask("performance.getEntriesByType('resource').length") == 0
    assert ask("[...document.querySelectorAll('section')].map(s => s.id)") == SECTIONS.split()
    assert ask("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 21
    assert ask("document.documentElement.scrollWidth") <= width
    assert ask("document.querySelector('.advice').getBoundingClientRect().top") < 400
    if width > 1000:
        assert ask("document.querySelector('#decision').getBoundingClientRect().bottom") < 800
    assert SCRIPT not in ask("document.body.innerText")
    ask("document.querySelectorAll('details').forEach(folded => folded.open = true)")
    assert ask("document.documentElement.scrollWidth") <= width
    assert SCRIPT in ask("document.body.innerText")
    shown = ask("[...document.querySelectorAll('#leaders [data-name=AUC]')].map(c => c.innerText)")
    rows = result.answer().itertuples()
    assert shown == [f"{r.auc:.3f}\n{r.auc_low:.3f} to {r.auc_high:.3f}" for r in rows]


@pytest.mark.slow
def test_names_stay_text_and_a_notebook_shows_the_folders_page(result, folder):
    assert pd.read_csv(folder / "results.csv")["model"][0] == "'" + FORMULA
    again = sg.StudyResult.read(folder)
    assert_frame_equal(again.results, result.results, check_dtype=False)
    frame = BeautifulSoup(again._repr_html_(), "html.parser").iframe
    assert frame["srcdoc"] == (folder / "report.html").read_text("utf-8")
    assert str(again) == str(result)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("name", PLOTS)
def test_each_plot_draws_on_the_axes_it_is_given(name, result):
    figure = Figure()
    used, other = figure.subplots(1, 2)
    assert getattr(sg, name)(result, ax=used) is figure
    assert used.lines
    assert not other.lines
    figure.draw_without_rendering()


def test_the_plots_show_the_tables(result):
    def points(figure, i=0):
        return figure.axes[0].containers[i][0].get_xydata()

    assert points(sg.plot_answer(result))[:, 0].tolist() == result.answer()["auc"].tolist()
    briers = result.summary("brier").loc["_forest", ["none", "laplace epsilon=1"]].tolist()
    assert points(sg.plot_trend(result, "laplace", metric="brier"), 1)[:, 1].tolist() == briers
    rows = result.tables["calibration"].query("model == '_forest' and setting == 'k-anonymity k=9'")
    drawn = points(sg.plot_calibration(result, "k-anonymity k=9", model="_forest"))
    assert drawn.tolist() == rows[["predicted", "observed"]].values.tolist()
    leaks = sg.plot_leakage(result).axes[0].lines[0].get_xdata()
    assert list(leaks) == result.summary("membership_auc").iloc[0, :2].tolist()
    with pytest.raises(ValueError, match="level must be one of 'none', 'k-anonymity k=9'"):
        sg.plot_risk_groups(result, "k=3")


@pytest.fixture
def export(tmp_path, monkeypatch):
    """A workbook with names, record numbers, dates, a leak, a copied row and a missing date."""
    monkeypatch.chdir(tmp_path)
    X, y = sg.make_cohort(300, random_state=0)
    start = pd.Timestamp("2015-03-13") + pd.to_timedelta(np.arange(300), "D")
    table = X.assign(
        patient_id=[f"ZQ{i}" for i in range(300)],
        surname=["ZQx", "zqX", *(f"ZQname{i}" for i in range(298))],
        record=[f"0987{i:03}" for i in range(300)],
        subtype=["ZQrare"] * 3 + ["common"] * 297,
        diagnosed=start.where(np.arange(300) > 1),
        last_seen=start + pd.to_timedelta(np.ceil(y["time"]), "D"),
        status=np.where(y["event"], "Dead", "Alive"),
        cause=np.where(y["event"], "relapse", ""),
    )
    pd.concat([table, table[-3:]]).to_excel("my export.xlsx", index=False, startrow=2)
    flags = "--start diagnosed --end last_seen --event status --horizon 1096 --models mlp --jobs 1"
    return [
        "study",
        "my export.xlsx",
        *flags.split(),
        "--privacy",
        "k-anonymity:k=9",
        "--folds",
        "2",
    ]


@pytest.mark.slow
def test_from_a_spreadsheet_to_a_report_with_no_patient_in_it(export, capsys, request):
    assert main([*export, "--verbose"]) == 0
    assert "ZQ" in capsys.readouterr().err
    page = Path("skgraph-study/report.html").read_text("utf-8")
    for content in (all_text(page), Path("skgraph-study/study.json").read_text()):
        assert not re.search(r"(?i)zq|\b0987\d{3}\b|2015-\d\d", content)
    soup = BeautifulSoup(page, "html.parser")
    assert "List those that were known in --features" in soup.select_one(".caution").get_text()
    said = soup.select_one("#cohort").get_text()
    assert re.search(r"identifiers or dates: 'surname' .*'record'", said)
    assert re.search(r"give away who had the event: 'cause'", said)
    flow = sg.StudyResult.read("skgraph-study").tables["flow"]["patients"].tolist()
    assert (flow[:4], sum(flow[4:])) == ([303, 3, 2, 298], 298)
    first = pd.read_csv("skgraph-study/results.csv")["auc"]
    shutil.rmtree("skgraph-study")
    request.getfixturevalue("blank_pictures")
    assert main(shlex.split(soup.select_one("#reproduce pre").get_text())[1:]) == 0
    assert pd.read_csv("skgraph-study/results.csv")["auc"].equals(first)


@pytest.mark.slow
def test_the_python_call_reproduces_the_study(cohort, no_answers):
    X, y = cohort
    noise = {"laplace": {"epsilon": np.array([2.0]), "columns": ("age",)}}
    found = study(X, y, privacy=noise, tune=True, random_state=None)
    again = eval(found.settings["command"], {"skgraph": sg, "X": X, "y": y})
    assert_frame_equal(scores(again), scores(found))


@pytest.mark.slow
def test_the_call_leaves_out_what_lists_patients(cohort):
    X, y = cohort
    tree = {"k": 9, "hierarchies": {"sex": {"female": "ZQ", "male": "ZQ"}}}
    cv = list(sg.SurvivalKFold(2).split(X, y))
    found = study(X, y, cv=cv, groups=[f"ZQ{i}" for i in range(300)], privacy={"k-anonymity": tree})
    assert "cv=...,\n    groups=...," in found.settings["command"]
    assert "ZQ" not in all_text(found.to_html())


@pytest.mark.slow
def test_cautions_and_failures_come_before_the_table(cohort, tmp_path, blank_pictures):
    with pytest.warns(UserWarning, match="Only|failed"):
        found = study(*cohort, horizon=200, models={"bad": LogisticRegression(C=-1)})
    found.to_html(tmp_path / "new" / "page.html")
    page = (tmp_path / "new" / "page.html").read_text("utf-8")
    caution = BeautifulSoup(page, "html.parser").select_one(".caution").get_text()
    assert "have the event by the horizon 200" in caution
    assert "2 fits of bad failed" in caution
    assert "InvalidParameterError" in found.results["error"][0]
    assert "InvalidParameterError" not in page


@pytest.mark.slow
def test_a_study_in_which_everything_failed_still_writes(cohort, tmp_path):
    with pytest.warns(UserWarning, match="failed"):
        found = study(*cohort, models={"logistic": LogisticRegression(C=-1)}, privacy=K9)
    found.write(tmp_path)
    assert "Every model failed" in (tmp_path / "report.html").read_text()
    assert "failed" in str(sg.StudyResult.read(tmp_path))
    json.loads((tmp_path / "study.json").read_text(), parse_constant=pytest.fail)


@pytest.mark.slow
def test_a_doubtful_reading_opens_the_report(cohort, tmp_path, monkeypatch, blank_pictures):
    monkeypatch.chdir(tmp_path)
    X, y = cohort
    status = np.where(y["event"], 1, 2 * (X.index % 2))
    table = X.assign(days=np.where(X.index < 40, -1, y["time"]), status=status)
    table.to_csv("a.csv", index=False)
    flags = "--time days --event status --event-values 1 --horizon 1096 --features age"
    flags += " --models logistic --privacy none"
    assert main(["study", "a.csv", *flags.split(), "--jobs", "1"]) == 0
    soup = BeautifulSoup(Path("skgraph-study/report.html").read_text("utf-8"), "html.parser")
    caution = soup.select_one(".caution").get_text()
    assert "If that is a competing event" in caution
    assert "40 patients, over a tenth" in caution
    assert "baseline" not in soup.select_one(".lead").get_text()
