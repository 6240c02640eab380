import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from plain_gki import sparsemax as sorted_sparsemax

from skgraph.models.gki import _kernels, _scaling
from skgraph.models.gki._loss import _LogShares
from skgraph.models.sage._layers import _NarrowMap, shared_map


@given(arrays(float, (4, 7), elements=st.floats(-50, 50, width=32)))
def test_sparsemax_equals_the_sorting_algorithm(scores):
    scores = torch.tensor(scores)
    torch.testing.assert_close(_kernels.sparsemax(scores), sorted_sparsemax(scores))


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


def test_the_other_gradients_by_hand():
    generator = torch.Generator().manual_seed(0)
    points = torch.randn(9, 3, generator=generator, dtype=torch.float64)
    rows, graphs = (x.clone().requires_grad_() for x in points.split(5))
    slope, shares = points.new_tensor([0.3], requires_grad=True), points[:5, 0].softmax(0)
    # One colour is in two graphs, and one in none.
    node, graph = torch.tensor([[0, 1, 1, 2, 4], [0, 0, 3, 2, 3]])
    assert torch.autograd.gradcheck(_scaling._Leaky.apply, (rows, slope))
    assert torch.autograd.gradcheck(lambda x: _scaling._Standardized.apply(x, shares, 3)[0], rows)
    assert torch.autograd.gradcheck(_LogShares.apply, (rows, graphs, node, graph))


def test_the_gradients_by_hand():
    generator = torch.Generator().manual_seed(0)
    x, maps, bias, hidden = (
        torch.randn(*shape, generator=generator, dtype=torch.float64)
        for shape in [(6, 4), (4, 2, 3), (2, 1, 3), (2, 6, 4)]
    )
    maps, bias, hidden = (weights.requires_grad_() for weights in (maps, bias, hidden))
    assert torch.autograd.gradcheck(shared_map, (x, maps))
    assert torch.autograd.gradcheck(shared_map, (x, maps, bias))
    assert torch.autograd.gradcheck(_NarrowMap.apply, (hidden, maps))
