"""The papers' settings against dense versions of their equations, and the routes to them."""

import ast
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skgraph as sg
from skgraph.cli import main
from skgraph.registry._papers import PAPER

PAGE = Path(__file__).parents[1] / "docs" / "methods" / "papers.md"
N_TRAIN = 100
SMALL = {"hidden_size": 8, "n_landmarks": 6, "random_state": 0, "device": "cpu"}


@pytest.mark.parametrize("name", PAPER)
def test_the_page_names_every_parameter_that_a_paper_changes(name):
    made, usual = sg.create(f"paper-{name}"), sg.create(name)
    assert type(made) is type(usual)
    defaults = usual.get_params()
    changed = {key for key, value in clone(made).get_params().items() if value != defaults[key]}
    assert changed == set(PAPER[name])
    (section,) = (part for part in PAGE.read_text().split("\n## ")[1:] if f"paper-{name}" in part)
    written = dict(re.findall(r"`(\w+)=([^`]+)`", section))
    assert {key: ast.literal_eval(written[key]) for key in changed} == PAPER[name]


def test_a_papers_setting_can_be_changed_by_name():
    made = sg.create("paper-gki", encoder="gat", gamma=2)
    assert (made.encoder, made.gamma, made.pooling) == ("gat", 2, "sum")


def points(width=24):
    rng = np.random.default_rng(0)
    return (rng.normal(size=(120, width)) + np.arange(120)[:, None] % 2 * 3).astype(np.float32)


def all_links(builder, X):
    """Return the links of the training rows, and under them those of the new rows."""
    graphs = builder.fit_transform(X[:N_TRAIN]), builder.transform(X[N_TRAIN:])
    return np.vstack([links.toarray() for graph in graphs for links in graph.links.values()])


def algorithm_1(views, k=20, mu=0.5):
    """Return the mean of the views' P, with the `k` largest in each row."""
    total = 0
    for view in views:
        squared = cdist(view, view[:N_TRAIN], "sqeuclidean")
        np.fill_diagonal(squared, np.inf)
        gaps = squared - squared.min(axis=1, keepdims=True)
        W = np.exp(-gaps / (4 * mu * np.sort(gaps)[:, :k].mean(axis=1, keepdims=True)))
        total = total + W / (2 * W.sum(axis=1, keepdims=True))
    P = total / len(views)
    return P * (np.sort(P)[:, [-k]] <= P)


def above_threshold(X):
    linked = 1 - cdist(X, X[:N_TRAIN], "cosine") > 0.7
    np.fill_diagonal(linked, False)
    return linked


@pytest.mark.parametrize("n_views", [1, 2, 4])
def test_g2_is_the_plain_mean_of_algorithm_1(n_views):
    X = points()
    views = np.arange(X.shape[1]).reshape(n_views, -1).tolist()
    builder = sg.create("paper-snf", views=views, encoder=FunctionTransformer())
    expected = algorithm_1(np.hsplit(X, n_views))
    assert_array_equal(all_links(builder, X), expected > 0)
    if n_views > 1:
        assert_allclose(all_links(builder.set_params(weighted=True), X), 2 * expected, atol=1e-6)


def test_the_plain_mean_breaks_ties_alike_in_any_batch(cohort):
    X = cohort[0][["sex", "stage", "diagnosis"]]
    builder = sg.create("paper-snf", views=[["sex", "stage"], ["diagnosis"]]).fit(X[:290])
    (together,) = builder.transform(X[290:]).links.values()
    for row in range(10):
        (alone,) = builder.transform(X[290 + row :][:1]).links.values()
        assert_array_equal(alone.toarray()[0], together.toarray()[row])


def test_g3_links_every_pair_above_the_threshold():
    found = all_links(sg.create("paper-cosine", encoder=FunctionTransformer()), points())
    assert_array_equal(found, above_threshold(points()))
    assert found.sum(axis=1).max() > sg.CosineGraphBuilder().max_neighbors


def mean_over(linked, h):
    """Equation 3."""
    return linked @ h / np.maximum(linked.sum(axis=1, keepdims=True), 1)


def linear(model, name, x):
    bias = model.weights_.get(f"{name}.bias", np.zeros((1, 1)))
    return x @ model.weights_[f"{name}.weight"].squeeze(1) + bias[0]


def figure_3(model, embedding):
    """Return the probabilities of the fully connected network. Balanced classes have no prior."""
    return softmax(linear(model, "output", linear(model, "dense", embedding).clip(0)), axis=1)


@pytest.mark.parametrize(
    ("builder", "graph"),
    [("paper-snf", lambda X: algorithm_1([X]) > 0), ("paper-cosine", above_threshold)],
)
def test_graphsage_is_the_unweighted_mean_and_a_dense_network(builder, graph):
    X = points()
    model = sg.create("paper-graphsage", max_epochs=3, random_state=0)
    steps = make_pipeline(sg.create(builder, encoder=FunctionTransformer()), model)
    steps.fit(X[:N_TRAIN], X[:N_TRAIN, 0] > 3)
    heard = np.hstack([X, mean_over(graph(X), X[:N_TRAIN])])[N_TRAIN:]
    expected = figure_3(model, linear(model, "first.0", heard).clip(0))
    assert_allclose(steps.predict_proba(X[N_TRAIN:]), expected, atol=1e-5)


def test_hinsage_on_the_graph_of_patients_and_diagnoses(cohort):
    X, y = cohort[0][["age", "sex", "diagnosis"]].dropna(), cohort[1]
    builder = sg.KnowledgeGraphBuilder(["diagnosis"])
    model = sg.create("paper-hinsage", max_epochs=3, random_state=0)
    steps = make_pipeline(builder, model).fit(X[:N_TRAIN], y["event"][:N_TRAIN])
    has = X[["diagnosis"]].to_numpy() == np.array(builder.concepts_["diagnosis"], object)
    own, cancers = builder.encoder_.transform(X), np.eye(has.shape[1])
    patients = linear(model, "first.0", np.hstack([own, mean_over(has, cancers)])).clip(0)
    seen = mean_over(has[:N_TRAIN].T, own[:N_TRAIN])
    cancers = linear(model, "first.1", np.hstack([cancers, seen])).clip(0)
    heard = linear(model, "later.0.0.relations.0", mean_over(has, cancers))
    expected = figure_3(model, (linear(model, "later.0.0.own", patients) + heard).clip(0))
    assert_allclose(steps.predict_proba(X[N_TRAIN:]), expected[N_TRAIN:], atol=1e-5)


def visits():
    """Return histories with visits of up to nine events, some twice, and codes of one patient."""
    rng = np.random.default_rng(0)
    rows = [
        (patient, day, f"code {rng.integers(40)}", rng.random())
        for patient in range(6)
        for day in rng.choice(50, 3, replace=False)
        for _ in range(rng.integers(4, 10))
    ]
    events = pd.DataFrame(rows, columns=["patient_id", "time", "code", "value"])
    patients = {"patient_id": range(6), "sex": ["female", "male"] * 3, "age": range(40, 70, 5)}
    return sg.Histories(pd.DataFrame(patients), events)


def patient_graph(histories, patient, vocabulary):
    """Return X and A, in which A[i, j] is the edge from j to i."""
    events = histories.events[histories.events["patient_id"] == patient]
    own = histories.patients.iloc[patient]
    names = [f"patient: {own['sex']}", *events["code"]]
    time = events["time"].to_numpy(float)
    visit = np.unique(time, return_inverse=True)[1]
    A = np.zeros((len(names), len(names)))
    A[1:, 0] = own["age"] * (visit == 0)
    A[1:, 1:] = (time[:, None] - time) * (visit[:, None] == visit + 1)
    return np.array([[name == code for code in vocabulary] for name in names], float), A


def prelu(x, slope):
    return np.where(x > 0, x, slope * x)


def sparsemax(scores):
    ordered = -np.sort(-scores)
    thresholds = (ordered.cumsum(axis=1) - 1) / np.arange(1, scores.shape[1] + 1)
    return (scores - thresholds.max(axis=1, keepdims=True)).clip(0)


def views_of(embedder, X, A):
    """Equations 1 to 13: the nodes' two views, the graph's two, and the clustering loss."""
    w = embedder.weights_
    # Every node is one-hot, so a vector that all of them share is part of the first map.
    first = np.zeros((X.shape[1], embedder.hidden_size)) + w["inputs.degrees"][0]
    first[embedder._fitted.coding.codes] += w["inputs.codes"][1:]
    A = A + np.eye(len(A))
    A = A / np.sqrt(np.outer(A.sum(axis=1), A.sum(axis=1)))
    h, sums, clustering = X, [], 0
    for i, W in enumerate([first, w["layers.1.linear.weight"].T]):
        h = A @ h @ W + w[f"layers.{i}.convolution.bias"]
        h = prelu(h, w[f"layers.{i}.activation.weight"])
        C = w[f"layers.{i}.landmarks"]
        clustering += np.linalg.norm(h - sparsemax(h @ C.T) @ C)
        nodes = np.exp(-cdist(h, C)), np.exp(-np.arccos(1 - cdist(h, C, "cosine")))
        sums.append([view.sum(axis=0) for view in nodes])
    return nodes, np.array(sums), clustering


def dense_views(steps, histories):
    graphs = (patient_graph(histories, i, steps[0].vocabulary_) for i in range(len(histories)))
    return [views_of(steps[1], X, A) for X, A in graphs]


def papers_gki(max_epochs):
    embedder = sg.create("paper-gki", max_epochs=max_epochs, **SMALL)
    return make_pipeline(sg.create("paper-ehr"), embedder)


def test_gkis_vectors_are_equations_1_to_13_on_the_whole_graph():
    steps = papers_gki(2).fit(visits())
    expected = [sums.ravel() for _, sums, _ in dense_views(steps, visits())]
    assert_allclose(steps.transform(visits()), expected, rtol=1e-5)


def test_gkis_loss_is_equations_14_to_17():
    start = papers_gki(0).fit(visits())
    w = start[1]._fitted.heads

    def projected(head, x):
        for i in (0, 2):
            x = x @ w[f"{head}.{i}.weight"].T + w[f"{head}.{i}.bias"]
            x = prelu(x, w[f"{head}.{i + 1}.weight"])
        return x @ w[f"{head}.4.weight"].T + w[f"{head}.4.bias"]

    def contrast(p, q, candidates):
        logits = (1 - cdist(p, [q, *candidates], "cosine")) / 0.01
        return np.sum(logsumexp(logits[:, 1:], axis=1) - logits[:, 0])

    found = dense_views(start, visits())
    g = np.array(
        [[projected("graph_head", sums[:, v].ravel()) for v in (0, 1)] for _, sums, _ in found]
    )
    total = 0
    for i, (nodes, _, clustering) in enumerate(found):
        total += clustering
        for own, other in ((0, 1), (1, 0)):
            total += contrast(projected("node_heads.1", nodes[own]), g[i, other], g[:, other])
            others = np.delete(g.reshape(-1, g.shape[2]), 2 * i + own, axis=0)
            total += contrast([g[i, own]], g[i, other], others)
    # The first step's loss is that of the starting weights, as a mean over the batch.
    (first,) = papers_gki(1).fit(visits())[1].history_
    assert first["train_loss"] * len(found) == pytest.approx(total, rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("out", ["v.csv", "v.parquet"])
def test_the_commands_keep_the_sums_and_search_by_inner_product(out, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    histories = visits()
    histories.events.to_csv("e.csv", index=False)
    histories.patients.to_csv("p.csv", index=False)
    sums = make_pipeline(
        sg.create("paper-ehr"), sg.create("paper-gki", max_epochs=1, random_state=0)
    )
    sums = sums.fit_transform(histories)
    products = sums @ sums[0]
    order = [i for i in np.argsort(-products) if i]
    assert order != [i for i in np.argsort(cdist(sums[:1], sums, "cosine")[0]) if i]

    def run(command):
        assert main(shlex.split(command)) == 0
        return capsys.readouterr().out

    def assert_nearest(flags):
        rows = [line.split(",") for line in run(f"similar {out} --patient 0 {flags}").split()[1:]]
        assert [int(row[1]) for row in rows] == order
        assert_allclose([float(row[2]) for row in rows], products[order], rtol=1e-5)

    embed = f"embed e.csv --patients p.csv --quiet --out {out}"
    run(f"{embed} --preset paper --epochs 1 --save-model m.skops")
    assert_nearest("")
    run(f"{embed} --model m.skops")
    assert_nearest("--query e.csv --query-patients p.csv --model m.skops")


def test_unscaled_vectors_need_their_record():
    with sg.collect_notes():
        vectors, model = sg.embed(visits(), preset="paper", epochs=0)
    assert len(sg.similar(vectors, 0)) == 5
    with pytest.raises(ValueError, match="511 values, but skgraph embed wrote 512"):
        sg.similar(vectors.iloc[:, 1:], 0)
    vectors.loc["Total"] = vectors.sum().round(3)
    with pytest.raises(ValueError, match="'Total' is the sum of the others"):
        sg.similar(vectors, 0)
    vectors.attrs = {}
    with pytest.raises(ValueError, match="paper preset have other lengths, and need their record"):
        sg.similar(vectors, 0)
    with pytest.raises(ValueError, match="preset` is for training"):
        sg.embed(visits(), preset="paper", model=model)
    with sg.collect_notes() as notes:
        sg.embed(visits(), preset="paper", embedder="gki:encoder=gat", epochs=0)
    assert sum("write paper-gki" in str(note) for note in notes) == 1
    with pytest.raises(ValueError, match="preset` must be"):
        sg.embed(visits(), preset="decision")


@pytest.mark.slow
def test_an_evaluation_learns_from_the_papers_sums(monkeypatch):
    seen = []

    def learner(X, y, patients, new, weight):
        seen.append((patients, X))
        return np.arange(new.shape[0]) / new.shape[0]

    for name in ("logistic", "boosting"):
        monkeypatch.setattr(f"skgraph.embedding.evaluation._contenders.{name}", learner)
    histories, _ = sg.make_histories(80, n_events=6, random_state=0)
    with sg.collect_notes():
        result = sg.evaluate(histories, outcome="died", preset="paper", epochs=0, folds=2)
    assert result.scores.index[0] == "paper-gki"
    patients, X = seen[0]
    steps = make_pipeline(
        sg.create("paper-ehr"), sg.create("paper-gki", max_epochs=0, random_state=0)
    )
    sums = steps.fit_transform(histories[np.isin(histories.groups, patients)])
    assert_allclose(X * X.shape[1] ** 0.5, (sums - sums.mean(axis=0)) / sums.std(axis=0), atol=1e-4)
