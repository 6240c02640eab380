"""The registry, the public names and the direction of imports."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import skgraph as sg
from skgraph import hookspecs, testing

LAYERS = [
    {"_validation", "_notation", "_text", "hookspecs"},
    {"containers"},
    {"survival", "protection"},
    {"datasets", "privacy", "graphs", "models"},
    {"_builtins"},
    {"_discovery"},
    {"registry"},
    {"study", "steward", "storage", "explanations"},
    {"cli", "testing"},
    {"__main__", "__init__"},
]


def test_imports_run_one_way():
    level = {name: i for i, names in enumerate(LAYERS) for name in names}
    root = Path(sg.__file__).parent
    for path in root.rglob("*.py"):
        parts = path.relative_to(root).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                for name in [node.module] if node.module else [alias.name for alias in node.names]:
                    assert level[name.split(".")[0]] < level[parts[0]], (path, name)


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("from skgraph.cli import parser; parser().format_help()", "torch sksurv sklearn pandas"),
        (
            "import skgraph as sg; sg.components(); sg.SNFGraphBuilder, sg.privacy_study",
            "torch sksurv xgboost",
        ),
    ],
)
def test_heavy_packages_load_only_when_needed(code, absent):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "skgraph" in loaded
    assert not set(absent.split()) & set(loaded)


@pytest.mark.parametrize("name", sorted({*sg.__all__, *testing.__all__} - {"hookimpl", "testing"}))
def test_public_names_have_an_example_and_describe_their_parameters(name):
    item = getattr(testing if name in testing.__all__ else sg, name)
    assert ">>>" in item.__doc__
    if not name.endswith("Warning"):
        section = item.__doc__.split("Examples")[0]
        assert all(parameter in section for parameter in inspect.signature(item).parameters)


def test_every_built_in_estimator_can_be_created():
    table = sg.components().query("distribution == 'skgraph'")
    assert table.groupby("kind")["name"].agg(" ".join).to_dict() == {
        "privatizer": "k-anonymity laplace",
        "graph_builder": "knowledge snf cosine ehr",
        "model": "graphsage hinsage private-hinsage gki survival-forest random-forest mlp logistic",
        "reader": "table gdc events mimic meds omop synthea",
    }
    assert all(hasattr(sg.create(name), "fit") for name in table.query("kind != 'reader'")["name"])
    assert sg.create("logistic", C=5).C == 5


def test_the_plugins_use_only_public_names():
    sources = list(Path(__file__).parents[1].glob("plugins/*/**/*.py"))
    assert len(sources) > 10
    for path in sources:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom | ast.Import):
                modules = [getattr(node, "module", None) or alias.name for alias in node.names]
                ours = {name for name in modules if name.split(".")[0] == "skgraph"}
                assert ours <= {"skgraph", "skgraph.testing"}, path
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "sg":
                assert node.attr in sg.__all__, path


def test_the_docs_name_every_hook_check_and_public_name():
    root = Path(__file__).parents[1]
    guide = (root / "docs" / "plugins.md").read_text()
    sources = [Path(hookspecs.__file__), *Path(testing.__file__).parent.glob("*.py")]
    names = re.findall(r"^def ((?:skgraph|check)_\w+)", "".join(map(Path.read_text, sources)), re.M)
    assert len(names) > 15
    assert [name for name in names if name not in guide] == []
    manual = "".join(path.read_text() for path in root.glob("docs/*.md") if path.name != "api.md")
    assert [name for name in sg.__all__ if name not in manual] == []
