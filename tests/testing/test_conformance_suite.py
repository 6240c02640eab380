"""Each check fails on a component that is broken in its way, and passes on the sound one."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import SkipTestWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils import check_random_state
from sksurv.linear_model import CoxPHSurvivalAnalysis

import skgraph as sg
from skgraph.testing import _suite, check_component, parametrize_with_checks

X, Y = sg.make_cohort(120, missing=0.05, random_state=0)


def failures(*args, **kwargs):
    with pytest.raises(AssertionError) as caught:
        check_component(*args, **kwargs)
    return str(caught.value)


@pytest.fixture
def only(monkeypatch):
    """Return a function that narrows the suite to the check with which a message begins."""
    checks = _suite._checks

    def only(said):
        name = said.partition(":")[0]
        monkeypatch.setattr(
            _suite, "_checks", lambda *given: [own for own in checks(*given) if own.name == name]
        )

    return only


class Noise(sg.BasePrivatizer):
    """Laplace noise on age, which is sound unless given a fault."""

    def __init__(self, epsilon=1.0, fault=None, random_state=None):
        self.epsilon = epsilon
        self.fault = fault
        self.random_state = random_state

    def learn(self, table, y):
        seed = 7 if self.fault == "fixed seed" else self.random_state
        is_kept = seed is not None or self.fault == "kept stream"
        self.rng_ = np.random.default_rng(seed) if is_kept else None
        is_void = self.random_state is not None and self.fault != "silent seed"
        protected, unprotected = self.split_columns(["age"])
        return sg.Guarantee(
            claim="DP",
            protected=protected,
            unprotected=unprotected[self.fault == "unlisted" :],
            epsilon=self.epsilon,
            void_reasons=("seeded",) * is_void,
        )

    def protect(self, table):
        rng, age = self.rng_ or np.random.default_rng(), table["age"]
        age = age if self.fault == "missing shows" else age.fillna(50)
        age = age if self.fault == "unclipped" else age.clip(30, 90)
        age = rng.permutation(age) if self.fault == "shuffled" else age
        scale = 60 / self.epsilon / (2 if self.fault == "half noise" else 1)
        scale = np.ptp(age) / self.epsilon if self.fault == "batch range" else scale
        return {"age": age + rng.laplace(0, scale, len(age))}

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.non_deterministic = self.fault != "untagged"
        return tags


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("half noise", "check_epsilon: fit_transform spends an epsilon of at least 1."),
        ("batch range", "check_epsilon: transform spends"),
        ("unclipped", "outside the table's range"),
        ("missing shows", "with and without missing values"),
        ("fixed seed", "check_noise_is_fresh: Without a seed, two fits"),
        ("kept stream", "check_noise_is_fresh: Without a seed, two copies in worker processes"),
        ("silent seed", "check_noise_is_fresh: With a seed"),
        ("shuffled", "check_rows_preserved: The values do not stay"),
        ("untagged", "check_batch_independence"),
        ("unlisted", "check_guarantee_stated: The guarantee must list each column"),
    ],
)
def test_broken_noise(fault, said):
    found = failures(Noise(fault=fault), X, Y)
    assert said in found
    assert found.count("\n- ") == 1


def test_sound_noise_passes_and_a_vast_epsilon_is_not_vouched_for():
    assert {"check_epsilon", "check_noise_is_fresh"} <= set(check_component(Noise(), X, Y))
    with pytest.warns(SkipTestWarning, match="too large to test"):
        assert "check_epsilon" not in check_component(Noise(20), X, Y)


class SharedNoise(Noise):
    def learn(self, table, y):
        protected, unprotected = self.split_columns(["marker", "noise"])
        scope = {"protected": protected, "unprotected": unprotected}
        return sg.Guarantee(**vars(super().learn(table, y)) | scope)

    def protect(self, table):
        values = table[["marker", "noise"]].fillna(0).clip(-1, 1)
        shape = (len(values), 1 if self.fault else 2)
        return values + (self.rng_ or np.random.default_rng()).laplace(0, 4 / self.epsilon, shape)


@pytest.mark.slow
def test_noise_that_columns_share_is_found(only):
    assert "check_epsilon" in check_component(SharedNoise(), X, Y)
    only("check_epsilon")
    assert "check_epsilon: fit_transform spends" in failures(SharedNoise(fault="shared"), X, Y)


@pytest.mark.slow
def test_wide_domains_and_a_limit_on_epsilon_are_no_fault(only):
    class Limited(sg.LaplacePrivatizer):
        def fit(self, X, y=None):
            if self.epsilon > 10:
                raise ValueError("Too much.")
            return super().fit(X)

    params = {"columns": ["marker"], "domains": {"marker": (-1000, 1000)}}
    assert "check_rows_preserved" in check_component(sg.LaplacePrivatizer(**params), X, Y)
    only("check_rows_preserved")
    assert check_component(Limited(**params), X, Y) == ["check_rows_preserved"]


class Overspending(sg.LaplacePrivatizer):
    def _noised(self, X):
        for name, channel in self._channels.items():
            self._channels[name] = dataclasses.replace(channel, epsilon=self.epsilon)
        return super()._noised(X)


@pytest.mark.slow
@pytest.mark.parametrize("columns", [["age", "marker"], None])
def test_an_epsilon_spent_on_each_column_is_found(columns, only):
    only("check_epsilon")
    found = failures(Overspending(columns=columns, domains="from_data"), X, Y)
    assert "check_epsilon: fit_transform spends" in found


class Anonymizer(sg.KAnonymizer):
    def __init__(self, k=5, fault=None):
        super().__init__(k)
        self.fault = fault

    def fit(self, X, y=None):
        self.fitted_rows_ = X.index
        self.sound_ = sg.KAnonymizer(self.k).fit(X)
        super().fit(X)
        if self.fault == "overstated":
            self.guarantee_ = sg.Guarantee(**vars(self.guarantee_) | {"k": self.k + 1})
        if self.fault == "unstated":
            del self.guarantee_
        if self.fault == "false scope":
            scope = {"protected": tuple(X)[1:], "unprotected": ("age",)}
            self.guarantee_ = sg.Guarantee(**vars(self.guarantee_) | scope)
        return self

    def transform(self, X):
        table = self.sound_.transform(X)
        if self.fault == "new rows raw":
            table["age"] = table["age"].where(X.index.isin(self.fitted_rows_), X["age"])
        changed = {
            "drops": table[X["age"].notna()],
            "sorts": table.sort_values("age"),
            "resets": table.reset_index(drop=True),
            "raw": X,
        }
        return changed.get(self.fault, table)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("overstated", "check_k_anonymity: On a fitted table of"),
        ("new rows raw", "check_k_anonymity: A new patient gets values"),
        ("unstated", "check_guarantee_stated: A fitted privacy method or private model has"),
        ("false scope", "check_guarantee_stated: It changes columns that it calls unprotected"),
        ("raw", "check_guarantee_stated: It leaves the protected columns raw"),
        ("drops", "check_rows_preserved: 30 rows went in"),
        ("sorts", "check_rows_preserved: A privacy step returns"),
        ("resets", "check_rows_preserved: A privacy step returns"),
    ],
)
def test_broken_anonymity(fault, said, only):
    only(said)
    assert said in failures(Anonymizer(fault=fault), X, Y)


class Builder(sg.BaseGraphBuilder):
    """Link every patient to a few training patients, who are drawn at random."""

    takes = "numbers"

    def __init__(self, fault=None, random_state=None):
        self.fault = fault
        self.random_state = random_state

    def fit_transform(self, X, y=None):
        features = sg.check_table(self, X, reset=True).to_numpy(float, copy=True)
        seed = self.random_state
        if self.fault == "global stream":
            np.random.seed(seed)  # noqa: NPY002
        if self.fault == "torch stream":
            torch.rand(1)
        if self.fault == "remembers":
            seed = self.n_fits_ = getattr(self, "n_fits_", 0) + 1
        rng = np.random.default_rng() if self.fault == "unseeded" else check_random_state(seed)
        self.hubs_ = rng.random(len(features)) < 0.2
        if self.fault == "writes":
            X[0, 0] += 1
        if self.fault == "lambda":
            self.scale_ = lambda x: x
        edges = self.hubs_ & ~np.eye(len(features), dtype=bool)
        self.graph_ = sg.CohortGraph.from_edges(features, edges)
        if self.fault == "loops":
            return self.graph_.link(features, np.eye(len(features)))
        return self.graph_[::-1] if self.fault == "reversed" else self.graph_

    def transform(self, X):
        features = sg.check_table(self, X, reset=False).to_numpy(float)
        if self.fault == "batch mean":
            features = features - features.mean(axis=0)
        links = sparse.csr_array(np.tile(self.hubs_, (len(features), 1)))
        return features if self.fault == "array" else self.graph_.link(features, links)

    def __getstate__(self):
        state = dict(super().__getstate__())
        if self.fault == "forgets" and "hubs_" in state:
            state["hubs_"] = ~self.hubs_
        return state


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("array", "check_container: It should give: patient graph, but it gives: numbers"),
        ("loops", "check_container: In fit_transform, patients are their own neighbours"),
        ("reversed", "check_rows_preserved: fit_transform gives other rows"),
        ("batch mean", "check_batch_independence"),
        ("writes", "check_input_unchanged: fit changed its input"),
        ("unseeded", "check_seeding: Two fits differ"),
        ("global stream", "check_seeding: It used or seeded the global random stream of NumPy"),
        ("torch stream", "check_seeding: It used or seeded the global random stream of torch"),
        ("remembers", "check_seeding: A second fit"),
        ("lambda", "check_pickling: It cannot be pickled"),
        ("forgets", "check_pickling: Its output changes"),
    ],
)
def test_broken_builders(fault, said, only):
    only(said)
    assert said in failures(Builder(fault))


@parametrize_with_checks([Builder()])
def test_the_sound_builder_passes(check):
    check()


class Counting(sg.BaseGraphBuilder):
    takes, gives = "histories", "graph set"

    def __init__(self, fault=None):
        self.fault = fault

    def fit_transform(self, X, y=None):
        return self.transform(X)

    def transform(self, X):
        events = X.events if self.fault == "later events" else X.known().events
        counts = events["patient_id"].value_counts().reindex(X.patients["patient_id"], fill_value=0)
        codes = X.patients["died"].astype(int) if self.fault == "outcome" else counts
        return sg.GraphSet(np.ones(len(X)), np.zeros(len(X)), [], codes=codes)


@pytest.mark.slow
def test_a_builder_that_sees_only_the_past():
    assert "check_future_unseen" in check_component(Counting())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "said"), [("later events", "events and"), ("outcome", "the out")]
)
def test_a_builder_that_sees_the_future(fault, said, only):
    only("check_future_unseen")
    assert f"check_future_unseen: Its output depends on {said}" in failures(Counting(fault))


class Unweighted(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y)


class Reversed(LogisticRegression):
    def predict_proba(self, X):
        return super().predict_proba(X)[:, ::-1]


@pytest.mark.parametrize("model", [Unweighted(), Reversed()])
def test_a_classifier_that_ignores_weights_or_swaps_classes(model):
    numbers = sg.TableEncoder().fit_transform(X)
    assert "check_weights_count" in check_component(
        LogisticRegression(class_weight="balanced"), numbers, Y
    )
    assert "check_weights_count: More weight" in failures(model, numbers, Y)


class Careless(BaseEstimator):
    def __init__(self, fault=None):
        self.fault = fault

    def __sklearn_tags__(self):
        return sg.with_traits(super().__sklearn_tags__(), follow_up=["entry"])

    def fit(self, X, y, sample_weight=None):
        if self.fault == "ignored" or (self.fault == "entry" and "entry" in y.dtype.names):
            sample_weight = None
        elif self.fault == "zero" and sample_weight is not None:
            sample_weight = sample_weight + 0.1
        self.forest_ = sg.SurvivalForest(5, random_state=0).fit(X, y, sample_weight)
        return self

    def predict_survival_function(self, X, return_array=False, *, times=None):
        return self.forest_.predict_survival_function(X, return_array, times=times)


@pytest.mark.parametrize(
    ("fault", "said"),
    [("ignored", "The mean risk"), ("entry", "The mean risk"), ("zero", "The outcome of a row")],
)
def test_a_survival_model_that_is_careless_with_weights(fault, said, only):
    only("check_weights_honoured")
    assert "check_weights_honoured" in check_component(Careless())
    assert f"check_weights_honoured: {said}" in failures(Careless(fault))


def test_a_survival_model_may_refuse_weights(only):
    only("check_weights_honoured")
    assert check_component(CoxPHSurvivalAnalysis(alpha=1)) == ["check_weights_honoured"]


def test_a_private_model_must_refuse_weights(only):
    class Lax(sg.PrivateHinSAGEClassifier):
        def fit(self, X, y, sample_weight=None):
            return super().fit(X, y)

    only("check_weights_refused")
    assert "check_weights_refused: It takes" in failures(Lax(max_epochs=0))


def test_a_sample_of_the_wrong_kind_is_explained():
    with pytest.raises(TypeError, match="takes a patient graph, so pass one"):
        check_component("graphsage", X, Y)
    assert "pass a sample of them" in failures("k-anonymity:quasi_identifiers=age")


class Rising(sg.SurvivalForest):
    def predict_survival_function(self, X, return_array=False, *, times=None):
        return 1 - super().predict_survival_function(X, return_array, times=times)


class Ranked(LogisticRegression):
    def predict_proba(self, X):
        return pd.DataFrame(super().predict_proba(X)).rank(pct=True).to_numpy()


class Logits(LogisticRegression):
    def predict_proba(self, X):
        return np.log(super().predict_proba(X))


class Busy(BaseEstimator):
    def __init__(self, k=5):
        self.k = k + 1

    def fit(self, X, y):
        return self


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "said"),
    [
        (Rising(3), "check_risk: A survival curve rises"),
        (Logits(), "check_risk: ValueError: The fitted Logits gives probabilities that are"),
        (
            KNeighborsClassifier(),
            "check_risk: TypeError: KNeighborsClassifier takes no sample_weight",
        ),
        (Ranked(), "check_batch_independence"),
        (Ranked(), "check_methods_subset_invariance"),
        (Busy(), "check_estimator_cloneable"),
    ],
)
def test_broken_models(model, said, only):
    only(said)
    assert said in failures(model)


def test_an_expected_failure_must_fail_and_exist():
    expected = {"check_batch_independence": "it centres each batch"}
    with pytest.raises(ValueError, match="Did you mean 'check_seeding'"):
        check_component(Builder(), expected_failures={"check_seed": ""})
    assert "Expected to fail" in failures(Builder(), expected_failures=expected)
    expected["check_rows_preserved"] = "likewise"
    assert "check_seeding" in check_component(Builder("batch mean"), expected_failures=expected)


def read(path):
    return sg.read_table(path, time="days", event="dead")


def read_and_write(path):
    found = read(path)
    pd.read_csv(path).to_csv(path, index=False, sep=";")
    return found


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reader", "said"),
    [
        (lambda path: read(path)[0], "check_reader_output: A reader returns"),
        (lambda path: (read(path)[0][1:], read(path)[1]), "119 rows, and y has 120"),
        (lambda path: (pd.read_csv(path), read(path)[1]), "among the features, as 'days'"),
        (lambda path: (read(path)[0].sample(frac=1), read(path)[1]), "Two readings differ"),
        (read_and_write, "check_reader_repeats: It changed what it read"),
        (lambda path: (X, Y), "check_reader_refuses: It reads input that is absent"),
    ],
)
def test_broken_readers(reader, said, tmp_path):
    path = tmp_path / "registry.csv"
    X.assign(days=Y["time"].round(), dead=Y["event"])[Y["time"] > 0].to_csv(path, index=False)
    assert len(check_component(read, path)) == 3
    assert said in failures(reader, path)
