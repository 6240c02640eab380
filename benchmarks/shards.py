"""Time and memory of ``skgraph embed`` on MEDS: the demo, and ever more shards, on one thread.

Give numbers of shards to run only those, and 0 for the demo.
"""

import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from cohorts import data
from common import alone

from skgraph.cli import main as command

# With this many stays, a shard has half a million events.
STAYS = 1140


def write_shards(folder, n_shards):
    """Fill shards with PhysioNet's stays, over and over, under new identifiers."""
    events = pd.read_parquet(data("ehr", "physionet2012", "events.parquet"))
    stay, ids = pd.factorize(events["patient_id"])
    table = events[["time", "code"]].assign(numeric_value=events["value"])
    for i in range(n_shards):
        own = (stay - i * STAYS) % len(ids)
        shard = table.assign(subject_id=own + i * STAYS)[own < STAYS]
        shard.to_parquet(Path(folder, f"{i:03}.parquet"), index=False)


def embed(source, index_time):
    """Train and embed with the command's defaults, and return the seconds."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        flags = ["--format=meds", f"--index-time={index_time}", f"--out={folder}/vectors.parquet"]
        if command(["embed", str(source), *flags, "--quiet"]):
            raise RuntimeError("embed failed")
        return time.perf_counter() - start


def main(*sizes):
    """Run each job in a process of its own."""
    for n_shards in map(int, sizes or (0, 6, 60)):
        with tempfile.TemporaryDirectory() as folder:
            if n_shards:
                alone(write_shards, folder, n_shards)
            source = folder if n_shards else data("ehr", "mimic-iv-demo-meds")
            seconds, peak = alone(embed, source, "none")
        print(f"{n_shards} shards: {seconds:.0f} s; peak {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
