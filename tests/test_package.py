"""The public names, and the rules of imports."""

import ast
import functools
import graphlib
import importlib
import inspect
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import skgraph as sg
from skgraph import hookspecs, testing

ROOT = Path(__file__).parents[1]
LAYERS = [
    "utils hookspecs",
    "files",
    "containers",
    "dictionary",
    "survival",
    "guarantees",
    "privacy graphs models",
    "readers",
    "registry",
    "cohort",
    "testing",
    "storage",
    "reporting",
    "analysis",
    "embedding",
    "prediction",
    "releases",
    "study",
    "cli",
    "__main__",
]


@functools.cache
def imports(root):
    """Return each module's imports from the package, as (module, name), wherever they stand."""
    paths = {}
    for path in root.rglob("*.py*"):
        if path.suffix in (".py", ".pyi"):
            parts = path.relative_to(root.parent).with_suffix("").parts
            paths[path] = ".".join(parts[:-1]), ".".join(parts).removesuffix(".__init__")
    found = {module: [] for _, module in paths.values()}
    for path, (package, module) in paths.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                found[module] += [(item.name, None) for item in node.names if item.name in found]
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), package)
                for name in [item.name for item in node.names if source in found]:
                    whole = f"{source}.{name}"
                    found[module].append((whole, None) if whole in found else (source, name))
    return found


def past_the_door(root):
    """Return the imports of another package's underscore module, or of an underscore name."""

    def folder(module):
        is_package = root.parent.joinpath(*module.split(".")).is_dir()
        return module if is_package else module.rpartition(".")[0]

    def is_inside(module, source):
        return f"{folder(module)}.".startswith(f"{folder(source)}.")

    return [
        (module, source)
        for module, pairs in imports(root).items()
        for source, name in pairs
        if ("._" in source and not is_inside(module, source)) or (name or "").startswith("_")
    ]


def require_no_circle(root):
    graph = {module: {source for source, _ in pairs} for module, pairs in imports(root).items()}
    graphlib.TopologicalSorter(graph).prepare()


def test_imports_run_down_the_layers():
    level = {name: i for i, names in enumerate(LAYERS) for name in names.split()}
    found = imports(ROOT / "skgraph").copy()
    found.pop("skgraph")
    pairs = {(m.split(".")[1], source.split(".")[1]) for m in found for source, _ in found[m]}
    assert ("cli", "prediction") in pairs
    assert [(a, b) for a, b in pairs if a != b and level[a] <= level[b]] == []


def test_a_study_passes_through_its_parts_in_order():
    order, found = ["plan", "run", "report"], imports(ROOT / "skgraph")
    for i, part in enumerate(order):
        used = {s for m in found if m.startswith(f"skgraph.study.{part}") for s, _ in found[m]}
        assert not used & {f"skgraph.study.{later}" for later in order[i + 1 :]}


def test_packages_import_only_what_others_offer_and_form_no_circle():
    assert past_the_door(ROOT / "skgraph") == []
    require_no_circle(ROOT / "skgraph")


def test_those_rules_can_be_broken(tmp_path):
    files = {
        "__init__": "",
        "a/__init__": "from ._one import x",
        "a/_one": "def x():\n    from . import _two",
        "a/_two": "from ._one import x",
        "b/__init__": "from ..a import x\nimport p.a._two",
    }
    for name, text in files.items():
        (path := tmp_path / "p" / f"{name}.py").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert past_the_door(tmp_path / "p") == [("p.b", "p.a._two")]
    with pytest.raises(graphlib.CycleError):
        require_no_circle(tmp_path / "p")


def test_all_that_a_package_offers_is_used():
    found = imports(ROOT / "skgraph")
    used = {pair for pairs in found.values() for pair in pairs}
    named = (ROOT / "skgraph/registry/_builtins.py").read_text()
    for path in (ROOT / "skgraph").glob("*/**/__init__.py"):
        package = ".".join(path.parent.relative_to(ROOT).parts)
        public = getattr(importlib.import_module(package), "__all__", ())
        for _, name in found[package] if package not in ("skgraph.cli", "skgraph.testing") else ():
            assert (package, name) in used or (name in public and f"{package}:{name}" in named)


def tricks(source):
    """Return the lines that assign inside an expression, or repeat text or a list by a truth."""

    def is_sequence(node):
        is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
        return is_text or isinstance(node, ast.JoinedStr | ast.List | ast.Tuple)

    def is_truth(node):
        if isinstance(node, ast.UnaryOp):
            return isinstance(node.op, ast.Not)
        name = ast.unparse(node.func if isinstance(node, ast.Call) else node).rpartition(".")[2]
        is_named_so = re.match(r"_?(bool|any|all|isinstance)$|_?(is|has|are)_", name)
        return isinstance(node, ast.Compare | ast.BoolOp) or bool(is_named_so)

    def is_trick(node):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
            sides = node.left, node.right
            return any(map(is_sequence, sides)) and any(map(is_truth, sides))
        return isinstance(node, ast.NamedExpr)

    return sorted(node.lineno for node in ast.walk(ast.parse(source)) if is_trick(node))


def test_the_source_has_plain_statements():
    assert tricks("(a := 1)\n's' * (n > 1)\n[a] * bool(b)\n[a] * 3\nis_late * f'{a}'") == [
        1,
        2,
        3,
        5,
    ]
    paths = [*ROOT.glob("skgraph/**/*.py"), *ROOT.glob("plugins/*/**/*.py")]
    found = {path: tricks(path.read_text()) for path in paths if "tests" not in path.parts}
    assert {path: lines for path, lines in found.items() if lines} == {}


def test_no_package_hides_a_public_function():
    packages = {path.stem for path in (ROOT / "skgraph").iterdir()}
    assert packages & set(sg.__all__) == {"testing"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "absent"),
    [
        (
            "from skgraph.cli import parser; parser().format_help()",
            "torch sksurv sklearn pandas numpy pluggy",
        ),
        (
            # A study's worker needs no more than this, and the models of its task.
            "import skgraph as sg; sg.components(); sg.SNFGraphBuilder, sg.privacy_study",
            "torch sksurv xgboost matplotlib jinja2",
        ),
        (
            # Nor do the analyses, or a model that is no network, load torch.
            "import skgraph as sg; from skgraph.cli import main; sg.PrivateCoxModel; "
            "assert main(['analyse', '--by', 'nothing']) == 2; "
            "from sklearn.dummy import DummyClassifier; y = sg.make_outcome([1, 0], [1, 20]); "
            "sg.HorizonRisk(DummyClassifier(), horizon=9).fit([[0], [1]], y)",
            "torch skorch",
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
        # Only an entry's heading counts, as in "a, b : int".
        section = inspect.getdoc(item).split("Examples\n---")[0].split("Returns\n---")[0]
        headings = re.findall(r"^\**(\w+(?:, \w+)*)(?: : .*)?$", section, re.M)
        described = {name for heading in headings for name in heading.split(", ")}
        assert set(inspect.signature(item).parameters) - described == set()


def test_the_estimators_cite_their_methods():
    names = sg.components().query("distribution == 'skgraph' and kind != 'reader'")["name"]
    names = names[~names.str.startswith("paper-")]
    made = map(sg.create, set(names) - {"counts"})
    own = [estimator for estimator in made if estimator.__module__.startswith("skgraph")]
    assert len(own) == 17
    assert [made for made in own if "References\n---" not in inspect.getdoc(made)] == []


def test_every_built_in_estimator_can_be_created():
    table = sg.components().query("distribution == 'skgraph'")
    assert table.groupby("kind")["name"].agg(" ".join).to_dict() == {
        "privatizer": "k-anonymity laplace",
        "synthesizer": "synthetic",
        "graph_builder": "knowledge snf cosine ehr paper-snf paper-cosine paper-ehr",
        "model": "graphsage hinsage graphsage-survival hinsage-survival private-hinsage gki counts "
        "cox private-cox private-vectors survival-forest "
        "random-forest mlp logistic paper-graphsage paper-hinsage paper-gki paper-random-forest",
        "reader": "table gdc cbioportal adtte events mimic meds omop synthea",
    }
    assert all(hasattr(sg.create(name), "fit") for name in table.query("kind != 'reader'")["name"])
    assert sg.create("logistic", C=5).C == 5


def test_the_plugins_use_only_public_names():
    sources = list(ROOT.glob("plugins/*/**/*.py"))
    assert len(sources) > 10
    for path in sources:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom | ast.Import):
                modules = [getattr(node, "module", None) or alias.name for alias in node.names]
                ours = {name for name in modules if name.split(".")[0] == "skgraph"}
                assert ours <= {"skgraph", "skgraph.testing"}, path
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "sg":
                assert node.attr in sg.__all__, path


def code_words(*pages):
    """Return the whole words that the pages set as code."""
    text = "".join(page.read_text("utf-8") for page in pages)
    return set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.S))))


def test_the_docs_name_every_hook_and_check():
    sources = [Path(hookspecs.__file__), *Path(testing.__file__).parent.glob("*.py")]
    names = re.findall(r"^def ((?:skgraph|check)_\w+)", "".join(map(Path.read_text, sources)), re.M)
    assert len(names) > 15
    assert set(names) - code_words(ROOT / "docs/reference/plugins.md") == set()
