"""Finding plugins, and living with broken ones."""

import sys
import warnings

import pytest

import skgraph as sg
from skgraph.cli import main

SWITCH = "SKGRAPH_DISABLE_PLUGIN_AUTOLOAD"


def offering(name, factory="dict"):
    return f"""
calls = []
@sg.hookimpl
def skgraph_models():
    calls.append(1)
    return {{{name!r}: {factory}}}
"""


def test_plugins_load_at_the_first_use_of_a_name_and_once(install):
    install("good", offering("stump"))
    sg.KAnonymizer(), sg.privacy_study
    assert "good" not in sys.modules
    assert sg.create("stump", depth=1) == {"depth": 1}
    assert ["stump", "model", "good"] in sg.components().to_numpy().tolist()
    assert sys.modules["good"].calls == [1]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import no_such_module", "ModuleNotFoundError: No module named 'no_such_module'"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        (offering("x").replace("models", "model"), "Did you mean 'skgraph_models'"),
        (offering("x").replace("skgraph_models", "models"), "models is not a hook"),
        (offering("x").replace("@sg.hookimpl", ""), "lacks the decorator"),
        (offering("x").replace("models()", "models(config)"), "config"),
        (offering("x", "1 / 0"), "skgraph_models failed. ZeroDivisionError"),
        (offering("x", "sg.TableEncoder()"), "mapped to a class"),
        (offering(7), "7 must be a name"),
        (offering("x").replace("return ", ""), "must return a dict"),
        ("", "no function marked"),
    ],
)
def test_a_broken_plugin_is_named_once_and_the_rest_work(install, source, said):
    for name, text in (("a-good", offering("a")), ("bad", source), ("z-good", offering("z"))):
        install(name, text)
    with pytest.warns(
        sg.PluginWarning, match=f"(?s)The plugin bad has a fault: .*{said}"
    ) as caught:
        assert sg.create("a") == sg.create("z") == {}
        assert sg.create("k-anonymity", k=2).k == 2
    assert len(caught) == 1
    with pytest.raises(ValueError, match="a plugin that has a fault: 'bad'"):
        sg.create("x")


def test_a_plugins_sound_hooks_outlive_its_misspelt_ones(install):
    misspelt = [offering("x").replace("models", word) for word in ("reader", "privatisers")]
    install("half", offering("stump") + "".join(misspelt))
    with pytest.warns(sg.PluginWarning, match="privatisers is not.*reader is not") as caught:
        assert sg.create("stump") == {}
    assert len(caught) == 1


def test_a_warning_made_an_error_is_raised_once(install):
    install("bad", "1 / 0")
    with warnings.catch_warnings(action="error"):
        with pytest.raises(sg.PluginWarning):
            sg.components()
        assert "logistic" in set(sg.components()["name"])


def test_a_plugin_may_use_the_registry_as_it_is_imported(install):
    install("eager", "MODEL = sg.create('logistic', C=7)" + offering("seven", "lambda: MODEL"))
    assert sg.create("seven").C == 7


def test_a_factory_given_as_a_path_is_imported_when_used(install, capsys, tmp_path):
    install("lazy", offering("late", "'no_such_module:Model'"))
    assert "late" in set(sg.components()["name"])
    assert main(["study", "--models", "late", "--out", str(tmp_path)]) == 2
    assert "'late', from lazy, failed to load. ModuleNotFoundError" in capsys.readouterr().err


def test_a_name_claimed_twice_is_an_error_only_when_used(install, cohort, capsys):
    install("one", offering("stump"))
    install("two", offering("stump"))
    install("three", offering("mlp"))
    assert sg.create("logistic").C == 0.3
    with pytest.raises(ValueError, match="one and two both register 'stump'"):
        sg.create("stump")
    with pytest.raises(ValueError, match="skgraph and three both register 'mlp'"):
        sg.privacy_study(*cohort, horizon=1096, models=["mlp"])
    assert main(["plugins"]) == 0
    assert "one and two both register 'stump'" in capsys.readouterr().err


def test_an_unknown_name_suggests_the_nearest(install):
    install("good", offering("extra-trees"))
    with pytest.raises(ValueError, match=r"Did you mean 'extra-trees'\?$"):
        sg.create("Extra_tree")


@pytest.mark.parametrize(("value", "is_off"), [("1", True), ("true", True), ("0", False)])
def test_the_environment_turns_autoloading_off(install, monkeypatch, value, is_off):
    install("good", offering("stump"))
    monkeypatch.setenv(SWITCH, value)
    assert (set(sg.components()["distribution"]) == {"skgraph"}) == is_off
    assert ("good" not in sys.modules) == is_off
    if is_off:
        with pytest.raises(ValueError, match=f"turned off by {SWITCH}"):
            sg.create("stump")


def test_the_command_lists_components_and_faults(install, capsys):
    install("good", offering("stump"))
    install("bad", "1 / 0")
    assert main(["plugins"]) == 0
    out, err = capsys.readouterr()
    rows = [line.split() for line in out.splitlines()]
    assert rows == [["name", "kind", "distribution"], *sg.components().to_numpy().tolist()]
    assert ["stump", "model", "good"] in rows
    assert err.count("The plugin bad") == 1


def test_an_entry_point_that_names_the_hook_is_explained(install):
    install("close", offering("x"), attribute=":skgraph_models")
    with pytest.warns(sg.PluginWarning, match="Name the module alone"):
        sg.components()
