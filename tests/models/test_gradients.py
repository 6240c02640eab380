import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from plain_gki import sparsemax as sorted_sparsemax

from skgraph.models.gki import _kernels
from skgraph.models.gki._scaling import PReLU
from skgraph.models.sage._layers import shared_map


@given(arrays(float, (4, 7), elements=st.floats(-50, 50, width=32)))
def test_sparsemax_equals_the_sorting_algorithm(scores):
    scores = torch.tensor(scores)
    torch.testing.assert_close(_kernels.sparsemax(scores), sorted_sparsemax(scores))


def test_sparsemax_of_scores_that_dwarf_one():
    scores = torch.tensor([[1e9, 1e9, 0], [-1e9, -2e9, -3e9]])
    assert _kernels.sparsemax(scores).tolist() == [[0.5, 0.5, 0], [1, 0, 0]]


@pytest.mark.parametrize("pseudo_inverse", [False, True])
def test_kernel_gradients(pseudo_inverse):
    generator = torch.Generator().manual_seed(0)
    points = torch.randn(9, 3, generator=generator, dtype=torch.float64)

    def maps(rows, landmarks):
        views, products = _kernels.feature_maps(rows, landmarks, 1.5, pseudo_inverse)
        return *views, _kernels.clustering_errors(rows, landmarks, products)

    assert torch.autograd.gradcheck(maps, [x.clone().requires_grad_() for x in points.split(5)])
    # On a landmark, opposite one and at the origin, with two landmarks that coincide.
    landmarks = points[[0, 1, 1]].float().requires_grad_()
    rows = torch.vstack([points[:2], -points[:1], 0 * points[:1]]).float().requires_grad_()
    sum(view.sum() for view in maps(rows, landmarks)).backward()
    assert rows.grad.isfinite().all()
    assert landmarks.grad.isfinite().all()


def test_the_activation_has_the_values_and_gradients_of_torchs():
    generator = torch.Generator().manual_seed(0)
    rows, pull = torch.randn(2, 5, 3, generator=generator)
    rows.requires_grad_()

    def outcome(activation):
        out = activation(rows)
        return out, torch.autograd.grad(out, [rows, activation.weight], pull)

    torch.testing.assert_close(outcome(PReLU(init=0.3)), outcome(torch.nn.PReLU(init=0.3)))


def test_the_gradients_of_a_shared_map():
    generator = torch.Generator().manual_seed(0)
    x, maps, bias = (
        torch.randn(*shape, generator=generator, dtype=torch.float64)
        for shape in [(6, 4), (4, 2, 3), (2, 1, 3)]
    )
    maps, bias = maps.requires_grad_(), bias.requires_grad_()
    assert torch.autograd.gradcheck(shared_map, (x, maps))
    assert torch.autograd.gradcheck(shared_map, (x, maps, bias))
