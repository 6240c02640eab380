"""Time and memory of ``skgraph embed`` and ``evaluate`` on ever more MEDS shards, on one thread.

Name a job and numbers of shards to run only those, as in ``shards.py embed 0 6``. For ``embed``, 0
is the demo. The job ``whole`` is ``evaluate``, made to read all the shards at once.
"""

import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from cohorts import data
from common import alone

from skgraph.cli import main as command

# With this many stays, a shard has half a million events.
STAYS = 1140
SHARDS = {"embed": (0, 6, 60), "evaluate": (6, 18), "whole": (18,)}


def write_shards(folder, n_shards):
    """Fill shards with PhysioNet's stays, over and over, under new identifiers."""
    events = pd.read_parquet(data("ehr", "physionet2012", "events.parquet"))
    stay, ids = pd.factorize(events["patient_id"])
    table = events[["time", "code"]].assign(numeric_value=events["value"])
    for i in range(n_shards):
        own = (stay - i * STAYS) % len(ids)
        shard = table.assign(subject_id=own + i * STAYS)[own < STAYS]
        shard.to_parquet(Path(folder, f"{i:03}.parquet"), index=False)


def timed(*words):
    """Run a command on MEDS, and return its processor seconds."""
    start = time.process_time()
    if command([*map(str, words), "--format=meds", "--quiet"]):
        raise RuntimeError(f"{words[0]} failed")
    return time.process_time() - start


def embed(source, n_shards, out):
    """Train and embed with the command's defaults."""
    return timed("embed", source, "--index-time=none", f"--out={out}/vectors.parquet")


def evaluate(source, n_shards, out):
    """Score a fifth of the stays, without training. The stays repeat, so no AUROC is fair."""
    folder = data("ehr", "physionet2012")
    ids = pd.read_parquet(folder / "events.parquet", columns=["patient_id"])["patient_id"].unique()
    patients = pd.read_csv(folder / "patients.csv", index_col="patient_id")
    numbers = np.arange(n_shards * STAYS)
    labels = patients.loc[ids[numbers % len(ids)], ["index_time", "died"]]
    labels = labels.assign(patient_id=numbers, split=np.where(numbers % 5, "train", "held_out"))
    labels.to_csv(Path(out, "labels.csv"), index=False)
    flags = [f"--labels={out}/labels.csv", "--outcome=died", "--epochs=0", "--n-labels=100"]
    return timed("evaluate", source, *flags, f"--out={out}/evaluation")


def whole(*given):
    """Evaluate, with parts so large that one holds every shard."""
    with mock.patch("skgraph.readers.histories._shards._PART_EVENTS", 10**12):
        return evaluate(*given)


def main(job, *sizes):
    """Run a job on each number of shards, in a process of its own."""
    for n_shards in map(int, sizes or SHARDS[job]):
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as out:
            if n_shards:
                alone(write_shards, folder, n_shards)
            source = folder if n_shards else data("ehr", "mimic-iv-demo-meds")
            seconds, peak = alone(globals()[job], source, n_shards, out)
        print(f"{job}, {n_shards} shards: {seconds:.0f} s; peak {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    for arguments in [sys.argv[1:]] if sys.argv[1:] else [[job] for job in SHARDS]:
        main(*arguments)
