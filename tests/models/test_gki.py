import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from plain_gki import PlainGKI
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sksurv.util import Surv
from torch_geometric.data import Batch, InMemoryDataset

import skgraph as sg
from skgraph.models.gki import _fitted
from skgraph.models.gki._batch import Collator
from skgraph.models.gki._epoch import Epoch
from skgraph.models.gki._loss import InfomaxLoss
from skgraph.models.gki._network import Infomax
from skgraph.registry._papers import PAPER

PAPER_BUILDER, PAPER_EMBEDDER = PAPER["ehr"], PAPER["gki"]
ENCODERS = ["gcn", "gat", "gin"]
CPU = torch.device("cpu")


def small(**params):
    quick = {"hidden_size": 8, "n_landmarks": 6, "max_epochs": 2, "device": "cpu"}
    return sg.GKIEmbedder(**quick | {"random_state": 0} | params)


def random_graphs(parts=("codes", "weights"), sizes=(5, 9, 1, 12, 3, 7, 4)):
    """Few codes and weights, so that nodes share colours. The third graph has no edge."""
    rng = np.random.default_rng(0)
    n_edges = [2 * n - 2 for n in sizes]
    edges = np.vstack([rng.integers(n, size=(2 * n - 2, 2)) for n in sizes])
    optional = {
        "codes": rng.choice([2, 5, 11], sum(sizes)),
        "weights": rng.choice([0.5, 2], len(edges)),
        "features": rng.integers(2, size=(sum(sizes), 2)) * 0.3,
    }
    return sg.GraphSet(sizes, n_edges, edges, **{name: optional[name] for name in parts})


def changed(graphs, **arrays):
    return sg.GraphSet(**vars(graphs) | arrays)


def network_of(embedder):
    fitted = embedder._fitted
    network = Infomax(fitted.spec, 0, embedder.balance_loss)
    state = fitted.heads | {f"encoder.{name}": w for name, w in fitted.weights.items()}
    network.load_state_dict({name: torch.tensor(w) for name, w in state.items()})
    return network.double(), Collator(fitted.coding, fitted.spec, CPU, torch.float64)


@pytest.mark.slow
@pytest.mark.parametrize("encoder", ENCODERS)
@pytest.mark.parametrize(
    ("parts", "params"),
    [
        (["codes", "weights"], {}),
        (["codes"], {"degree": True, "pseudo_inverse": True, "n_layers": 3}),
        (["features", "weights"], {"pooling": "mean"}),
        (["codes", "features", "weights"], PAPER_EMBEDDER | {"max_epochs": 2}),
        ([], {}),
    ],
)
def test_vectors_losses_and_gradients_equal_a_plain_version_on_pyg(encoder, parts, params):
    graphs = random_graphs(parts)
    embedder = small(**{"encoder": encoder, "whiten": False} | params).fit(graphs)
    plain, whole = PlainGKI(embedder).double(), Batch.from_data_list(graphs.to_pyg())
    expected = plain.eval()(whole).detach()
    np.testing.assert_allclose(embedder.transform(graphs), expected, rtol=1e-4, atol=1e-5)

    network, collate = network_of(embedder)
    batch = collate(graphs)
    assert len(batch.levels[0].own) < graphs.n_nodes.sum()
    loss = InfomaxLoss(embedder.temperature, embedder.balance_loss, embedder.clustering_weight)
    found, expected = loss(network(batch), batch), plain.train().losses(whole)
    torch.testing.assert_close(found, expected, rtol=1e-5, atol=1e-7)

    def gradients(losses, inputs, layers):
        weights = [inputs, *(layer.landmarks for layer in layers)]
        return torch.autograd.grad(sum(losses.values()), weights)

    torch.testing.assert_close(
        gradients(found, network.encoder.inputs.degrees, network.encoder.layers),
        gradients(expected, plain.inputs["degrees"], plain.layers),
        rtol=1e-3,
        atol=1e-5,
    )


def test_sampled_nodes_estimate_the_loss_over_all_nodes():
    graphs = random_graphs()
    network, collate = network_of(small(normalize=False).fit(graphs))

    def mean_loss(loss_nodes, n_draws):
        epoch = Epoch(graphs, collate, 7, loss_nodes, np.random.RandomState(0))
        batches = [batch for _ in range(n_draws) for batch, _ in epoch]
        return np.mean([InfomaxLoss(0.2, False, 1)(network(b), b)["node_graph"] for b in batches])

    with torch.no_grad():
        assert mean_loss(2, 20) == pytest.approx(mean_loss(None, 1), rel=0.01)


@pytest.mark.parametrize("encoder", ENCODERS)
def test_a_vector_is_the_same_alone_in_any_batch_and_after_pickling(encoder, monkeypatch):
    graphs = random_graphs(["codes", "weights", "features"])
    embedder = small(encoder=encoder, batch_size=3)
    vectors = embedder.fit_transform(graphs)
    assert vectors.shape == (7, len(embedder.get_feature_names_out()))
    assert len(np.unique(vectors, axis=0)) == 7
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-6)
    alone = np.vstack([embedder.transform(graphs[i]) for i in range(7)])
    np.testing.assert_allclose(alone, vectors, atol=1e-6)
    monkeypatch.setitem(_fitted._BLOCK_NODES, "cpu", 10)
    rows = [6, 2, 2, 0, 5, 1, 3, 4]
    shuffled = pickle.loads(pickle.dumps(embedder)).transform(graphs[rows])
    np.testing.assert_allclose(shuffled, vectors[rows], atol=1e-6)


@pytest.mark.parametrize("encoder", ENCODERS)
def test_weights_and_direction_matter_but_not_to_the_control(encoder):
    graphs = random_graphs(sizes=(6, 9, 1, 12))
    others = [
        changed(graphs, weights=graphs.weights * 3),
        changed(graphs, edges=graphs.edges[:, ::-1]),
    ]
    for n_layers in (0, 1):
        embedder = small(encoder=encoder, n_layers=n_layers).fit(graphs)
        for other in others:
            moved = np.abs(embedder.transform(other) - embedder.transform(graphs)).max(axis=1)
            assert (moved > 1e-3).tolist() == [n_layers > 0 and n > 0 for n in graphs.n_edges]


@pytest.mark.parametrize("parts", [["codes"], ["features", "weights"], []])
def test_pyg_graphs_give_what_a_graph_set_gives(parts):
    graphs = random_graphs(parts)
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate(graphs.to_pyg())
    expected = small().fit_transform(graphs)
    for given_graphs in (graphs.to_pyg(), dataset):
        np.testing.assert_array_equal(small().fit_transform(given_graphs), expected)


def test_the_control_without_edges_does_not_read_degrees():
    graphs = random_graphs(["features"])
    embedder = small(n_layers=0).fit(graphs)
    bare = changed(graphs, n_edges=[0] * 7, edges=[])
    np.testing.assert_array_equal(embedder.transform(bare), embedder.transform(graphs))


def test_unseen_codes_count_as_one_and_as_none_of_the_known():
    graphs = random_graphs()
    embedder = small().fit(graphs)
    low, between, high, known = (
        embedder.transform(changed(graphs, codes=graphs.codes * 0 + code))
        for code in (0, 3, 99, 11)
    )
    np.testing.assert_array_equal(low, between)
    np.testing.assert_array_equal(low, high)
    assert not np.allclose(low, known, atol=1e-3)


@pytest.mark.parametrize("params", [{}, {"pseudo_inverse": True}, PAPER_EMBEDDER])
def test_graphs_that_are_all_alike_give_finite_vectors(params):
    graphs = sg.GraphSet([1] * 4, [0] * 4, [])
    assert np.isfinite(small(**params | {"max_epochs": 3}).fit_transform(graphs)).all()


def test_the_seed_decides_and_the_global_generator_is_left_alone():
    graphs, state = random_graphs(), torch.get_rng_state()
    first, again, other = (small(random_state=s).fit_transform(graphs) for s in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)
    assert torch.equal(state, torch.get_rng_state())


@pytest.fixture(scope="module")
def generated():
    return sg.make_histories(120, n_events=12, random_state=0)


@pytest.mark.slow
def test_training_lowers_each_loss_and_a_warm_start_goes_on(generated, capsys):
    graphs = sg.EHRGraphBuilder().fit_transform(generated[0])
    embedder = small(hidden_size=16, n_landmarks=16, max_epochs=15, batch_size=40, verbose=1)
    first = pd.DataFrame(embedder.fit(graphs).history_).set_index("epoch")
    assert "45/45" in capsys.readouterr().err
    assert (first.iloc[-1] < first.iloc[0]).all()
    np.testing.assert_allclose(first.iloc[:, 1:].sum(axis=1), first["train_loss"], rtol=1e-5)
    embedder.set_params(warm_start=True, max_epochs=2).fit(graphs)
    assert [row["epoch"] for row in embedder.history_] == list(range(1, 18))
    assert embedder.history_[15]["train_loss"] < first["train_loss"].iloc[5]
    with pytest.raises(ValueError, match="n_layers cannot change"):
        embedder.set_params(n_layers=1).fit(graphs)
    assert len(embedder.set_params(warm_start=False).fit(graphs).history_) == 2


def test_the_untrained_control_is_where_training_starts():
    graphs = random_graphs()
    untrained, barely = small(max_epochs=0).fit(graphs), small(learning_rate=1e-12).fit(graphs)
    assert untrained.history_ == []
    np.testing.assert_allclose(untrained.transform(graphs), barely.transform(graphs), atol=1e-4)


@pytest.mark.slow
def test_vectors_see_order_and_timing_through_the_edges():
    (train, y), (test, truth) = (sg.make_histories(700, random_state=s) for s in (0, 1))

    def auroc(n_layers):
        embedder = small(n_layers=n_layers, hidden_size=32, n_landmarks=64, max_epochs=1)
        model = make_pipeline(sg.EHRGraphBuilder(), embedder, LogisticRegression()).fit(train, y)
        return roc_auc_score(truth, model.decision_function(test))

    assert auroc(2) > 0.65 > 0.56 > auroc(0)


def test_later_events_do_not_move_a_vector(generated):
    histories = generated[0]
    model = make_pipeline(sg.EHRGraphBuilder(), small()).fit(histories)
    later = histories.events.assign(time=pd.Timestamp("2024-01-02"))
    longer = sg.Histories(histories.patients, pd.concat([histories.events, later]))
    np.testing.assert_array_equal(model.transform(longer), model.transform(histories))
    np.testing.assert_array_equal(clone(model).fit_transform(longer), model.transform(histories))


@pytest.mark.slow
def test_grid_search_before_any_last_step(generated):
    histories, died = generated
    outcome = Surv.from_arrays(died, histories.patients["days"])
    cases = [
        (LogisticRegression(), died, {"scoring": "roc_auc", "cv": 2}),
        (
            sg.HorizonRisk(LogisticRegression(), horizon=300),
            outcome,
            {"scoring": sg.horizon_auc_scorer(300), "cv": sg.SurvivalKFold(2, random_state=0)},
        ),
        (sg.PatientSearch(3), histories.patients["condition"], {"cv": 2}),
    ]
    grid = {"gkiembedder__encoder": ["gcn", "gin"]}
    for last, y, options in cases:
        pipe = make_pipeline(sg.create("ehr"), small(), last)
        search = GridSearchCV(pipe, grid, error_score="raise", refit=False, **options)
        scores = search.fit(histories, y).cv_results_["mean_test_score"]
        assert np.isfinite(scores).all()
        assert scores[0] != scores[1]


def test_the_papers_settings_and_pandas_output(generated):
    embedder = small(**PAPER_EMBEDDER | {"max_epochs": 1})
    pipe = make_pipeline(sg.EHRGraphBuilder(**PAPER_BUILDER), embedder)
    vectors = pipe.set_output(transform="pandas").fit_transform(generated[0])
    assert list(vectors) == list(pipe.get_feature_names_out())
    assert list(vectors) == [f"gkiembedder{i}" for i in range(2 * 2 * 6)]
    assert (vectors >= 0).all(axis=None)


def test_graphs_described_another_way_are_refused(generated):
    histories = generated[0]
    with pytest.raises(NotFittedError):
        small().transform(random_graphs())
    embedder = small().fit(sg.EHRGraphBuilder().fit_transform(histories))
    with pytest.raises(ValueError, match="another vocabulary"):
        embedder.transform(sg.EHRGraphBuilder().fit_transform(histories[:20]))
    with pytest.raises(ValueError, match="but got no codes and 0 continuous"):
        embedder.transform(random_graphs([]))
    with pytest.raises(TypeError, match="EHRGraphBuilder turns Histories"):
        embedder.transform(histories)
    with pytest.raises(ValueError, match="two or more"):
        small().fit(random_graphs()[0])


@pytest.mark.parametrize(
    "params",
    [
        {"encoder": "sage"},
        {"n_layers": 0, "include_inputs": False},
        {"n_landmarks": 1},
        {"temperature": 0},
        {"dropout": 1},
        {"max_epochs": -1},
        {"pseudo_inverse": "no"},
        {"device": "abacus"},
    ],
)
def test_bad_parameters(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        small(**params).fit(random_graphs())


def test_a_fitted_embedder_holds_no_tensor():
    assert b"torch" not in pickle.dumps(small().fit(random_graphs()))


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("encoder", ENCODERS)
def test_trained_on_a_gpu_and_loaded_without_one(encoder, tmp_path, monkeypatch):
    graphs = random_graphs()
    embedder = small(encoder=encoder, device="cuda").fit(graphs)
    (tmp_path / "model").write_bytes(pickle.dumps((embedder, graphs, embedder.transform(graphs))))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    script = (
        "import pickle, numpy; model, graphs, expected = pickle.load(open('model', 'rb')); "
        "numpy.testing.assert_allclose(model.transform(graphs), expected, atol=1e-5)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
