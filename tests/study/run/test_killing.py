import subprocess
import sys
import time

import psutil
import pytest


@pytest.mark.slow
def test_the_workers_end_with_a_killed_study(tmp_path):
    command = (
        "-m skgraph study --models logistic --privacy none --repeats 100 --jobs 2 --quiet --out out"
    )
    with subprocess.Popen([sys.executable, *command.split()], cwd=tmp_path) as study:
        while not list(tmp_path.glob("out/*/fit-*.json")):
            assert study.poll() is None
            time.sleep(0.1)
        workers = psutil.Process(study.pid).children(recursive=True)
        study.kill()
    assert len(workers) >= 2

    def is_alive(worker):
        try:
            return worker.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for _ in range(300):
        left = list(filter(is_alive, workers))
        if not left:
            break
        time.sleep(0.1)
    for worker in left:
        worker.kill()
    assert left == []
