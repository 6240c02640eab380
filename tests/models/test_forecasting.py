"""GKI on histories with values: moments, forecasts, and codes that come later."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from stays import START, stays

import skgraph as sg
from skgraph.models.gki import _epoch, _fitted
from skgraph.models.gki._blend import relevance
from skgraph.models.gki._future import forecast_loss
from skgraph.models.gki._network import Infomax

CPU = torch.device("cpu")


def gki(builder=None, **params):
    quick = {
        "hidden_size": 8,
        "n_landmarks": 6,
        "max_epochs": 1,
        "device": "cpu",
        "random_state": 0,
    }
    return make_pipeline(sg.EHRGraphBuilder(**builder or {}), sg.GKIEmbedder(**quick | params))


@pytest.fixture(scope="module")
def ragged():
    """Stays of unequal length, with gaps, and one without events."""
    histories = stays(12)
    hour = (histories.events["time"] - START) // pd.Timedelta(hours=1)
    patient = histories.events["patient_id"]
    kept = (patient > 0) & ((hour // 5 + patient) % 3 > 0) & (hour > patient)
    return sg.Histories(histories.patients, histories.events[kept])


def plain_moments(fitted, graph):
    """One graph's states, and its events by moment, with a loop over every event."""
    w = {name: torch.tensor(value).double() for name, value in fitted.weights.items()}
    size, rows = fitted.spec.hidden_size, fitted.coding.rows(graph)
    cell = torch.nn.GRUCell(size, size).double()
    cell.load_state_dict({name: w[f"inputs.recurrence.{name}_l0"] for name in cell.state_dict()})
    steps = sorted({0, *graph.steps[1:]}, reverse=True)
    state, states, moments = torch.zeros(size).double(), [], {}
    for before, step in zip([steps[0] + 1, *steps], steps, strict=False):
        context = torch.tensor([fitted.coding.features(graph)[0, 0], np.log(before - step)])
        heard = w["inputs.context.weight"] @ context + w["inputs.context.bias"]
        heard += w["inputs.codes"][rows[0], :size]
        nodes = [i for i in range(1, len(rows)) if graph.steps[i] == step]
        for i in nodes:
            z = float(graph.values[i])
            shapes = torch.tensor([z, abs(z) - 0.8, max(z - 1, 0), max(-z - 1, 0)]).double()
            place = list(fitted.targets.measured).index(graph.codes[i])
            heard += shapes @ w["inputs.values"][place].view(4, size)
            own, repeats = w["inputs.codes"][rows[i]].view(2, size)
            heard += own + repeats * np.log(graph.counts[i]) / 2
        states.append(state := cell(heard, state))
        moments[step] = {graph.codes[i]: graph.values[i] for i in nodes}
    return torch.stack(states).detach(), moments


def plain_waits(targets, moments, now):
    """For each kind of event, the steps until it next comes or time is up, and whether it comes."""
    later = {now - step: events for step, events in moments.items() if step < now}
    kinds = [[wait for wait in later if code in later[wait]] for code in targets.occurring]
    for side in (1, -1):
        for code in targets.valued:
            kinds.append([wait for wait in later if side * later[wait].get(code, 0) > 1])
    return [(min(times, default=now), bool(times)) for times in kinds]


def surprise(hazards, wait):
    """The negative log likelihood of one wait, under hazards for each doubling of time."""
    steps, comes = wait
    total = 0
    for hazard, start, stop in zip(hazards, (0, 1, 3, 7), (1, 3, 7, np.inf), strict=True):
        if steps > start:
            total += hazard * np.log2((1 + min(steps, stop)) / (1 + start))
            total -= np.log(hazard) if comes and steps <= stop else 0
    return total


def test_states_and_the_forecast_loss_equal_a_plain_loop(ragged):
    model = gki().fit(ragged)
    graphs, fitted = model[0].transform(ragged), model[1]._fitted
    network = Infomax(fitted.spec, 0, True, targets=fitted.targets)
    state = fitted.heads | {f"encoder.{name}": w for name, w in fitted.weights.items()}
    network.load_state_dict({name: torch.tensor(w) for name, w in state.items()})
    batch, (_, future) = fitted.collator(CPU, torch.float64).step(graphs, lambda sizes: None)
    plain = [plain_moments(fitted, graphs[i]) for i in range(len(graphs))]
    found = network.double().encoder.inputs(batch).detach()
    assert_allclose(found, torch.cat([states for states, _ in plain]), atol=1e-6)

    heads = {name: fitted.heads[f"hazards.{name}"].astype(float) for name in ("weight", "bias")}
    assert heads["weight"].any()
    surprises = []
    for states, moments in plain:
        for state, now in zip(states.numpy(), moments, strict=True):
            hazards = np.exp(heads["weight"] @ state + heads["bias"])
            waits = plain_waits(fitted.targets, moments, now)
            surprises.append(sum(map(surprise, hazards.T, waits)))
    loss = forecast_loss(network(batch).log_hazards, future)
    assert loss.item() == pytest.approx(np.mean(surprises), 1e-5)


@pytest.mark.parametrize("params", [{}, {"n_layers": 0}, {"encoder": "gat", "whiten": False}])
def test_a_vector_is_the_same_alone_and_after_saving(ragged, params, tmp_path, monkeypatch):
    model = gki(**params)
    vectors = model.fit_transform(ragged)
    assert vectors.shape == (12, len(model.get_feature_names_out()))
    alone = np.vstack([model.transform(ragged[i]) for i in (0, 5, 11)])
    assert_allclose(alone, vectors[[0, 5, 11]], atol=1e-5)
    monkeypatch.setitem(_fitted._BLOCK_NODES, "cpu", 10)
    monkeypatch.setattr(_fitted, "_BLOCK_GRAPHS", 5)
    sg.save(model, tmp_path / "model")
    assert_allclose(sg.load(tmp_path / "model").transform(ragged), vectors, atol=1e-5)
    assert_allclose(model[1].transform(model[0].transform(ragged).to_pyg()), vectors, atol=1e-5)


def test_nothing_after_the_index_time_reaches_training_or_a_vector(ragged):
    later = ragged.events.assign(time=START + pd.Timedelta(hours=24, seconds=1), value=0.0)
    longer = sg.Histories(ragged.patients, pd.concat([later, ragged.events]))
    assert_array_equal(gki().fit_transform(longer), gki().fit_transform(ragged))


def test_values_predict_where_codes_cannot():
    train, test = stays(150), stays(150, seed=1)

    def auroc(**builder):
        model = make_pipeline(*gki(builder), LogisticRegression()).fit(
            train, train.patients["died"]
        )
        return roc_auc_score(test.patients["died"], model.decision_function(test))

    assert auroc() > 0.88 > 0.65 > auroc(values=False)


def test_the_forecasts_improve_and_can_be_switched_off():
    histories = stays(40)
    model = gki(max_epochs=25, learning_rate=0.02).fit(histories)
    graphs, fitted = model[0].transform(histories), model[1]._fitted
    _, (_, future) = fitted.collator(CPU).step(graphs, lambda sizes: None)
    # The least loss of hazards that are the same for all patients has a closed form.
    events, time = future.came.sum(0), future.at_risk.sum(0).clamp(min=1e-9)
    alike = 30 * (events - torch.xlogy(events, events / time)).sum().item() / len(future.came)
    losses = [epoch["forecast"] for epoch in model[1].history_]
    assert losses[0] == pytest.approx(alike, rel=0.01)
    assert max(losses[-3:]) < 0.97 * alike
    assert "forecast" not in gki(forecast_weight=0).fit(histories)[1].history_[0]
    assert "forecast" not in gki({"values": False}).fit(histories)[1].history_[0]
    assert "forecast" in gki({"values": False}, forecast_weight=1).fit(histories)[1].history_[0]
    with pytest.raises(ValueError, match="needs graphs with time steps"):
        gki(forecast_weight=1)[1].fit(sg.GraphSet([1, 1], [0, 0], [], codes=[1, 2]))


def test_the_outlook_follows_the_hazards_of_abnormal_values_and_needs_training(ragged):
    def described(**params):
        model = gki(**params).fit(ragged)
        graphs, fitted = model[0].transform(ragged), model[1]._fitted
        [(_, found)] = fitted._described(graphs, CPU)
        return fitted, graphs, fitted._completed(graphs, found)["outlook"][:, 0]

    fitted, graphs, outlook = described()
    last = [plain_moments(fitted, graphs[i])[0][-1].numpy() for i in range(len(graphs))]
    # The eight codes come first, and then their high and low values.
    expected = [(fitted.heads["hazards.weight"] @ state)[:, 8:].sum() for state in last]
    assert_allclose(outlook, expected, atol=1e-6)
    assert outlook.std() > 1e-3
    assert "outlook" in fitted.blend.names
    assert not described(max_epochs=0)[2].any()


def test_a_column_counts_by_how_it_goes_with_the_signs_of_illness():
    ill, other = np.array([[1.0, 1, -1, -1], [1, -1, 1, -1]])
    values = np.c_[5 - 3 * ill, other, ill + other, np.ones(4)]
    expected = np.sqrt(np.array([1, 0, 0.5**0.5, 0]) + 0.05)
    assert_allclose(relevance(values, np.c_[ill, np.zeros(4)]), expected)
    # Each sign has an equal say, whatever its scale.
    assert relevance(values, np.c_[ill, 100 * other]).argmax() == 2


@pytest.mark.parametrize("values", [True, False])
def test_the_columns_of_a_historys_vector_fall_in_variance(values):
    """A private model keeps only the first few."""
    histories = stays(40) if values else sg.make_histories(40, n_events=8, random_state=0)[0]
    variances = gki(max_epochs=0).fit_transform(histories).var(axis=0)
    assert variances[:4].min() > 2 * variances[12:].max()


def test_histories_of_one_moment_have_nothing_to_forecast():
    assert np.isfinite(gki().fit_transform(stays(8, hours=1))).all()


@pytest.mark.parametrize("values", [True, False])
def test_a_warm_start_takes_in_new_codes_and_keeps_the_old(values):
    old = stays(20)
    renamed = old.events["code"].astype(str).replace({"a": "0", "b": "z"})
    new = sg.Histories(old.patients, old.events.assign(code=renamed))
    model = gki({"values": values}, whiten=False, normalize=False).fit(old)
    before, unknown = model.transform(old), model.transform(new)
    model.set_params(ehrgraphbuilder__warm_start=True, gkiembedder__warm_start=True)
    model.set_params(gkiembedder__learning_rate=1e-12).fit(new)
    assert {"lab: 0", "lab: a", "lab: z"} <= {*model[0].vocabulary_}
    # The links between a moment's events follow the order of their names, which is as it was.
    assert_allclose(model.transform(old), before, rtol=1e-4, atol=1e-4)
    assert not np.allclose(model.transform(new), unknown, atol=1e-4)
    with pytest.warns(UserWarning, match="forgets 2 codes"):
        model.set_params(ehrgraphbuilder__warm_start=False).fit(new)


@pytest.mark.parametrize("values", [True, False])
def test_an_unseen_code_is_taken_for_its_relatives(values):
    tree = {f"{family}{i}": family for family in "XY" for i in range(4)}
    ontology = sg.Ontology(pd.DataFrame({"code": [*tree], "parent": [*tree.values()]}))

    def cohort(codes):
        events = pd.DataFrame({"patient_id": range(len(codes)), "time": 0, "code": codes})
        pulse = events.assign(code="pulse", time=1, value=60.0)
        return sg.Histories(events[["patient_id"]], pd.concat([events, pulse]))

    train, new = cohort(["X0", "X1", "X2", "Y0", "Y1", "Y2"] * 4), cohort(["X3", "Y3"])
    model = gki({"ontology": ontology, "values": values}, max_epochs=3).fit(train)
    family = LogisticRegression().fit(model.transform(train), list("XXXYYY") * 4)
    assert family.predict(model.transform(new)).tolist() == ["X", "Y"]
    first, second = (
        clone(model).set_params(ehrgraphbuilder__ontology=None).fit(train).transform(new)
    )
    assert_allclose(first, second, atol=1e-6)


def test_large_graphs_make_smaller_batches(monkeypatch):
    monkeypatch.setattr(_epoch, "_BATCH_NODES", 1000)
    sizes = np.r_[np.full(6, 800), np.full(94, 10)]
    graphs = sg.GraphSet(sizes, 0 * sizes, [])
    batches = _epoch.Epoch(graphs, None, 128, None, np.random.RandomState(0)).batches()
    assert sorted(np.concatenate(batches)) == list(range(100))
    assert max(sizes[rows].sum() for rows in batches) <= 1000


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_moments_train_and_embed_on_a_gpu(ragged):
    model = gki(device="cuda").fit(ragged)
    on_gpu = model.transform(ragged)
    assert_allclose(
        model.set_params(gkiembedder__device="cpu").transform(ragged), on_gpu, atol=1e-5
    )


def test_with_many_codes_a_search_finds_the_patient_who_shares_rare_ones():
    rng = np.random.default_rng(0)
    rare = np.arange(300).reshape(50, 6)[np.arange(150) % 50]
    codes = np.c_[rare, 1000 + rng.integers(20, size=(150, 20))]
    events = pd.DataFrame({"patient_id": np.arange(150).repeat(26), "code": codes.ravel()})
    histories = sg.Histories(pd.DataFrame({"patient_id": range(150)}), events.assign(time=0))

    def precision(**params):
        # Fewer landmarks would leave the vector too short to tell fifty groups apart.
        vectors = gki(n_landmarks=16, **params).fit_transform(histories)
        return sg.PatientSearch(2).fit(vectors, np.arange(150) % 50).precision_at_k()

    assert precision() > 0.9
    assert precision(count_weight=0) < 0.3
