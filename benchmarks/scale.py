"""Time, size and memory of the forest and of SNF on large generated cohorts, on one thread."""

import pickle
import resource
import time
from concurrent.futures import ProcessPoolExecutor

from threadpoolctl import threadpool_limits

import skgraph as sg

VIEWS = [["age", "sex"], ["marker", "stage"], ["noise", "diagnosis"]]


def forest(n_rows, split, n_trees):
    """Fit a forest, and score it on 5,000 other patients."""
    X, y = sg.make_cohort(n_rows + 5000, random_state=0)
    X = sg.TableEncoder().fit_transform(X)
    model = sg.SurvivalForest(n_trees, split=split, random_state=0)
    start = time.perf_counter()
    model.fit(X[:n_rows], y[:n_rows])
    seconds = time.perf_counter() - start
    return (
        f"forest, split={split}, {n_rows} rows, {n_trees} trees: {seconds:.2f} s, "
        f"{len(pickle.dumps(model)) / 1e6:.1f} MB pickled, "
        f"concordance {model.score(X[n_rows:], y[n_rows:]):.3f}"
    )


def fusion(n_rows):
    """Fuse three views."""
    X, _ = sg.make_cohort(n_rows, random_state=0)
    start = time.perf_counter()
    sg.SNFGraphBuilder(VIEWS).fit(X)
    return f"SNF, {n_rows} rows, 3 views: {time.perf_counter() - start:.0f} s"


def measured(job, *arguments):
    """Run a job, and add the peak memory of its process, which Linux counts in kilobytes."""
    with threadpool_limits(1):
        line = job(*arguments)
    return f"{line}; peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB"


def main():
    """Run each job in a process of its own."""
    jobs = [
        (forest, 5000, "logrank", 10),
        (forest, 5000, "scores", 10),
        (forest, 50_000, "scores", 100),
        (fusion, 20_000),
    ]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for job in jobs:
            print(pool.submit(measured, *job).result(), flush=True)


if __name__ == "__main__":
    main()
