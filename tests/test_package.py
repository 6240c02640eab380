"""The registry, the public names and the direction of imports."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import skgraph as sg
from skgraph import registry

LAYERS = [
    {"_validation", "hookspecs"},
    {"containers"},
    {"survival"},
    {"datasets", "privacy", "graphs", "models"},
    {"_builtins"},
    {"registry"},
    {"study"},
    {"cli"},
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
            "torch sksurv",
        ),
    ],
)
def test_heavy_packages_load_only_when_needed(code, absent):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "skgraph" in loaded
    assert not set(absent.split()) & set(loaded)


@pytest.mark.parametrize("name", [name for name in sg.__all__ if name != "hookimpl"])
def test_public_names_have_an_example_and_describe_their_parameters(name):
    item = getattr(sg, name)
    assert ">>>" in item.__doc__
    if name != "PrivacyWarning":
        section = item.__doc__.split("Examples")[0]
        assert all(parameter in section for parameter in inspect.signature(item).parameters)


def test_every_built_in_estimator_can_be_created():
    table = sg.components().query("distribution == 'skgraph'")
    assert table.groupby("kind")["name"].agg(" ".join).to_dict() == {
        "privatizer": "k-anonymity laplace",
        "graph_builder": "knowledge snf cosine ehr",
        "model": "graphsage hinsage gki survival-forest random-forest mlp logistic",
        "reader": "table gdc events mimic meds omop synthea",
    }
    assert all(hasattr(sg.create(name), "fit") for name in table.query("kind != 'reader'")["name"])
    assert sg.create("logistic", C=5).C == 5


def test_a_plugin_joins_through_the_hooks(cohort):
    models = {"stump": lambda: sg.create("random-forest", max_depth=1), "mlp": dict}
    plugin = SimpleNamespace(skgraph_models=sg.hookimpl(lambda: models))
    registry._manager().register(plugin, "extra")
    try:
        study = sg.privacy_study(*cohort, horizon=1096, models=["stump"], privacy={}, cv=2)
        assert study.summary().loc["stump", "none"] > 0.6
        with pytest.raises(ValueError, match="skgraph and extra both register 'mlp'"):
            sg.create("mlp")
    finally:
        registry._manager().unregister(name="extra")
