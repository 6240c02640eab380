"""A plugin's model that is a built-in one with another layer, and nested parameters by name."""

import functools
import importlib
from pathlib import Path

import pytest
from torch_geometric.nn import GATv2Conv, GraphConv

import skgraph as sg
from skgraph.cli import main
from skgraph.registry import plan_models
from skgraph.study._repeat import python_call
from skgraph.study.run._checkpoint import _described

PLUGIN = """
import functools
from torch_geometric.nn import GATv2Conv

class Layer(GATv2Conv): ...

@sg.hookimpl
def skgraph_models():
    return {"gatv2": functools.partial(sg.GraphSAGEClassifier, conv=GATv2Conv)}
"""


@pytest.fixture(autouse=True)
def plugin(install):
    install("layers", PLUGIN)


def planned(text):
    (pipeline,) = plan_models([f"cosine+{text}"], 5).values()
    return pipeline[-1].estimator


def test_it_is_listed_and_takes_parameters(capsys):
    assert main(["plugins"]) == 0
    assert ["gatv2", "model", "layers"] in map(str.split, capsys.readouterr().out.splitlines())
    params = planned("gatv2:hidden_size=4:optimizer__eps=0.1").get_params()
    assert (params["conv"], params["hidden_size"], params["optimizer__eps"]) == (GATv2Conv, 4, 0.1)


@pytest.mark.parametrize("name", ["gatv2", "graphsage", "paper-graphsage"])
@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("hiden_size=4", "no parameter 'hiden_size'. Did you mean 'hidden_size'"),
        ("optimizer__eps=0.1:hiden_size=4", "no parameter 'hiden_size'"),
        ("optimiser__eps=0.1", "no parameter 'optimiser__eps'. Did you mean 'optimizer'"),
        ("alpha__eps=1", "alpha__eps"),
    ],
)
def test_a_misspelt_parameter_is_named(name, given, said):
    with pytest.raises(ValueError, match=f"^{name}.*{said}"):
        planned(f"{name}:{given}")


def test_a_checkpoint_and_a_record_tell_layers_and_nested_parameters_apart():
    def models():
        return [
            sg.GraphSAGEClassifier(conv=GATv2Conv),
            sg.GraphSAGEClassifier(conv=GraphConv),
            sg.GraphSAGEClassifier(conv=functools.partial(GraphConv, aggr="max")),
            sg.GraphSAGEClassifier(conv=GraphConv, optimizer__eps=0.1),
            sg.GraphSAGEClassifier(conv=GraphConv, optimizer__eps=0.2),
        ]

    described = [repr(_described(model)) for model in models()]
    assert len(set(described)) == len(described)
    GraphConv(2, 2)  # PyG rewrites a layer's class when it is first used.
    assert [repr(_described(model)) for model in models()] == described
    for model in models():
        call = python_call(None, {"models": model}).replace(
            "skgraph.privacy_study(\n    None,", "dict("
        )
        names = {name: importlib.import_module(name) for name in ("functools", "torch_geometric")}
        again = eval(call, names | {"GraphSAGEClassifier": sg.GraphSAGEClassifier})["models"]
        assert repr(again) == repr(model)


@pytest.mark.parametrize("wrap", [lambda layer: layer, functools.partial])
def test_a_checkpoint_notices_an_edit_to_a_users_layer(wrap):
    module = importlib.import_module("layers")
    model = sg.GraphSAGEClassifier(conv=wrap(module.Layer))
    before = _described(model)
    assert _described(model) == before
    Path(module.__file__).write_text(PLUGIN.replace("...", "width = 2"))
    assert _described(model) != before
