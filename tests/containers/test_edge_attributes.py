"""PyG's edge_attr holds types of edge as often as weights. A type must not remove its edges."""

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

import skgraph as sg

TYPES = torch.tensor([0, 1, 2, 0])


def rings_and_stars(**attributes):
    ends = [[0, 1, 2, 3], [1, 2, 3, 0]], [[1, 2, 3, 0], [0, 0, 0, 1]]
    return [Data(x=torch.arange(4) % 2, edge_index=torch.tensor(own), **attributes) for own in ends]


@pytest.mark.parametrize("dtype", [torch.long, torch.uint8, torch.bool, torch.float])
@pytest.mark.parametrize("shape", [(4,), (4, 1)])
def test_edges_of_type_0_count(dtype, shape):
    embedder = sg.GKIEmbedder(hidden_size=4, n_landmarks=3, max_epochs=0, whiten=False)
    expected = embedder.fit_transform(rings_and_stars())
    assert not np.allclose(*expected)
    found = embedder.transform(rings_and_stars(edge_attr=torch.zeros(shape, dtype=dtype)))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("types", [TYPES, TYPES[:, None].int(), TYPES > 0, torch.eye(3)[TYPES]])
def test_several_types_give_edges_of_equal_weight(types):
    with pytest.warns(UserWarning, match="Each edge weighs 1"):
        graphs = sg.GraphSet.from_pyg(rings_and_stars(edge_attr=types))
    assert (graphs.weights, graphs.n_edges.tolist()) == (None, [4, 4])


def test_floats_that_may_be_types_are_refused_and_weights_are_kept():
    with pytest.raises(ValueError, match=r"edge_attr.long\(\); for weights, set edge_weight"):
        sg.GraphSet.from_pyg(rings_and_stars(edge_attr=TYPES.float()))
    for given in ({"edge_weight": TYPES, "edge_attr": TYPES}, {"edge_attr": TYPES / 2}):
        weights = sg.GraphSet.from_pyg(rings_and_stars(**given)).weights
        assert weights[:4].tolist() == next(iter(given.values())).tolist()
