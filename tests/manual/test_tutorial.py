"""The plugin tutorial, followed to the letter in an environment that holds no other plugin."""

import doctest
import os
import re
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

import pandas as pd
import pytest

from skgraph.testing import check_component

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "reference" / "plugins.md").read_text()
FILES = dict(re.findall(r"^`([\w/.]+)`:\n\n```\w+\n(.*?)^```$", PAGE, re.M | re.S))


@pytest.mark.slow
def test_the_tutorials_model_conforms(tmp_path, monkeypatch):
    source = FILES["skgraph_attention.py"]
    (tmp_path / "skgraph_attention.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    import skgraph_attention

    model = skgraph_attention.skgraph_models()["gatv2"](n_members=1, max_epochs=5)
    assert "check_batch_independence" in check_component(model)
    assert len(source.splitlines()) < 10


@pytest.mark.slow
def test_the_pages_other_examples_conform(tmp_path, monkeypatch):
    # In a module, since a doctest's classes cannot be pickled.
    examples = doctest.DocTestParser().get_examples(PAGE)
    source = [item.source for item in examples if re.match("import|from|class|X, y", item.source)]
    (tmp_path / "guide.py").write_text("".join(source))
    monkeypatch.syspath_prepend(tmp_path)
    import guide

    assert "check_epsilon" in check_component(guide.RandomisedResponse(), guide.X, guide.y)
    assert "check_weights_count" in check_component(guide.NeighbourClassifier())


def clean_environment(folder):
    """Make a virtual environment. Third parties' packages are linked in, to spare a download."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
    for item in Path(sysconfig.get_path("purelib")).iterdir():
        if "skgraph" not in item.name and item.name != "__pycache__":
            (site / item.name).symlink_to(item)
    kept = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
    path = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
    # pip reads the second as "no isolation" when it is 0.
    return kept | {"PATH": path, "PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}


@pytest.mark.slow
@pytest.mark.full
def test_from_an_empty_folder_to_a_study_on_two_workers(tmp_path):
    environment = clean_environment(tmp_path / "venv")

    def run(command, folder):
        done = subprocess.run(
            command, shell=True, cwd=folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    clone, plugin = tmp_path / "clone", tmp_path / "plugin"
    shutil.copytree(ROOT / "skgraph", clone / "skgraph")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, clone)
    run("python -m pip install .", clone)
    for name, text in FILES.items():
        (plugin / name).parent.mkdir(parents=True, exist_ok=True)
        (plugin / name).write_text(text)
    assert "gatv2" not in run("skgraph plugins", plugin)

    commands = re.search(r"^```sh\n(.*?)^```$", PAGE, re.M | re.S)[1].splitlines()
    printed = "".join(run(command, plugin) for command in commands)
    assert re.search(r"^gatv2 +model +skgraph-attention$", printed, re.M)
    assert re.search(r"\d\d passed", printed)
    assert "--jobs 2" in commands[-1]
    results = pd.read_csv(plugin / "skgraph-study" / "results.csv")
    assert results["model"].tolist() == ["cosine+gatv2:conv__heads=2"] * 5
    assert results["auc"].mean(skipna=False) > 0.6
