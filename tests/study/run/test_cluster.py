"""Studies and grid searches on a real Dask cluster of two workers, on loopback."""

import logging

import cloudpickle
import joblib
import pandas as pd
import pytest
from faulty import Faulty, logged
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skgraph as sg
from skgraph.cli import main
from skgraph.study.run import _execute
from skgraph.utils import listening

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_pictures", "no_answers")]
distributed = pytest.importorskip("distributed")
LOOPBACK = {
    "host": "127.0.0.1",
    "protocol": "tcp",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
    "silence_logs": logging.CRITICAL,
}


@pytest.fixture(scope="module")
def client():
    # Two threads in each, and libraries told to use more: fits must neither mix nor spread.
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "2")
    with (
        pytest.MonkeyPatch.context() as patch,
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=2, env=threads, **LOOPBACK
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        for name in threads:
            patch.setenv(name, "1")
        yield client


def on_cluster(client):
    client.wait_for_workers(2, 120)
    return joblib.parallel_config(backend="dask", client=client)


def study(cohort, model):
    models = {"own": model, "network": "knowledge+hinsage:max_epochs=3"}
    models |= {name: f"{name}:n_estimators=3" for name in ("survival-forest", "random-forest")}
    privacy = {"k-anonymity": {"k": 5}, "laplace": {"epsilon": 4}}
    found = sg.privacy_study(
        *cohort, horizon=1096, models=models, privacy=privacy, cv=2, random_state=0
    )
    return found.results.drop(columns="fit_seconds")


def test_a_study_equals_the_local_one_although_a_worker_stops(client, cohort, tmp_path_factory):
    here, there = tmp_path_factory.mktemp("here"), tmp_path_factory.mktemp("there")
    with on_cluster(client):
        found = study(cohort, Faulty(str(there), exits_at=(4,)))
    assert_frame_equal(found, study(cohort, Faulty(str(here))), rtol=1e-6)
    processes, threads = map(set, zip(*logged(there), strict=True))
    assert len(processes) >= 2
    assert logged(here)[0][0] not in processes
    assert threads == {1}
    assert len(logged(there)) > len(logged(here))


def test_a_grid_search_equals_the_local_one(client, cohort):
    risk = sg.HorizonRisk(sg.HinSAGEClassifier(max_epochs=5, random_state=0), horizon=1096)
    pipeline = make_pipeline(sg.KAnonymizer(), sg.KnowledgeGraphBuilder(), risk)
    search = GridSearchCV(
        pipeline,
        {"kanonymizer__k": [3, 30]},
        cv=sg.SurvivalKFold(2, random_state=0),
        refit=False,
    )
    local = search.fit(*cohort).cv_results_["mean_test_score"]
    with on_cluster(client):
        assert_allclose(search.fit(*cohort).cv_results_["mean_test_score"], local, rtol=1e-6)


def test_the_command_takes_a_scheduler(client, tmp_path):
    client.wait_for_workers(2, 120)
    command = ["study", "--models", "logistic", "--privacy", "k-anonymity:k=9", "--folds", "2"]
    command += ["--quiet", "--out"]
    with distributed.get_task_stream(client) as ran:
        assert main([*command, str(tmp_path / "a"), "--scheduler", client.scheduler.address]) == 0
    # Two folds at two levels, and the check of the copy's conclusions.
    assert len(ran.data) == 2 * 2 + 1
    assert main([*command, str(tmp_path / "b"), "--jobs", "1"]) == 0
    tables = [pd.read_csv(tmp_path / n / "results.csv").drop(columns="fit_seconds") for n in "ab"]
    assert_frame_equal(*tables)


def test_a_cluster_of_one_thread_gets_the_work_forests_included(cohort):
    models = ["survival-forest:n_estimators=3", "random-forest:n_estimators=3"]
    with (
        distributed.Client(n_workers=1, threads_per_worker=1, processes=False, **LOOPBACK) as lone,
        joblib.parallel_config(backend="dask", client=lone),
    ):
        found = sg.privacy_study(*cohort, horizon=1096, models=models, privacy={}, cv=3)
        done = lone.run(lambda dask_worker: dask_worker.state.executed_count)
    assert (found.results["auc"].count(), *done.values()) == (6, 3)


def test_a_study_says_that_it_waits_and_sends_its_rows_once(monkeypatch):
    sizes, numbered = [], _execute._finished

    def measured(jobs, n_jobs):
        sizes.extend(len(cloudpickle.dumps(job)) for job in jobs)
        return numbered(jobs, n_jobs)

    monkeypatch.setattr(_execute, "_finished", measured)
    X, y = sg.make_cohort(3000, random_state=0)
    with (
        distributed.Client(n_workers=0, threads_per_worker=1, processes=False, **LOOPBACK) as late,
        joblib.parallel_config(backend="dask", client=late),
        # The worker comes only once the study has said that it is waiting.
        listening(lambda note: note.kind == "waiting" and late.cluster.scale(1)),
    ):
        found = sg.privacy_study(X, y, horizon=1096, models=["logistic"], privacy={}, cv=2)
        (held,) = late.run(lambda dask_worker: list(dask_worker.plugins)).values()
    assert found.results["auc"].count() == 2
    assert max(sizes) < len(cloudpickle.dumps(y)) / 4
    assert not [name for name in held if "skgraph" in name]
