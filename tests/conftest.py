import gc
import os
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import settings

import skgraph as sg

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    # Or every full collection of garbage would walk through torch and the rest again.
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("SKGRAPH_DATA"):
        pytest.skip("SKGRAPH_DATA is not set")
    folder = Path(os.environ["SKGRAPH_DATA"])
    if not (folder / "tables").is_dir():
        pytest.fail(f"SKGRAPH_DATA is {folder}, which is not the data folder", pytrace=False)
    return folder


@pytest.fixture(scope="session")
def tables(data):
    return data / "tables"


@pytest.fixture
def install(tmp_path_factory, monkeypatch):
    """Return a function that lays out a distribution of one module, as pip would."""
    site, modules = tmp_path_factory.mktemp("site"), []

    def install(name, source, entry="plugin", attribute=""):
        modules.append(module := name.replace("-", "_"))
        (site / f"{module}.py").write_text("import skgraph as sg\n" + textwrap.dedent(source))
        (info := site / f"{module}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[skgraph]\n{entry} = {module}{attribute}\n")
        monkeypatch.syspath_prepend(site)
        monkeypatch.setattr("skgraph.registry._lookup._loaded", None)

    yield install
    for module in modules:
        sys.modules.pop(module, None)


@pytest.fixture
def cohort():
    return sg.make_cohort(300, random_state=0)


@pytest.fixture
def blank_pictures(monkeypatch):
    """Build a report's figures but do not render them, which takes most of a small study's time."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *given, **options: None)


@pytest.fixture
def no_answers(monkeypatch):
    """Simulate no private answers, in a study that is run only for its fits."""
    monkeypatch.setattr("skgraph.study.report._assemble.needs_answers", lambda table: False)


@pytest.fixture
def few_draws(monkeypatch):
    """Shorten a validation's bootstrap, in a test that reads no interval."""
    monkeypatch.setattr("skgraph.survival.metrics._bootstrap._DRAWS", 10)
