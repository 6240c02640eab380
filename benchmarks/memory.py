"""Time and memory on large sets of histories, on one thread."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from cohorts import data
from common import alone
from pyarrow import csv

import skgraph as sg

COPIES = 1000
TABLES = ("patients", "admissions", "diagnoses_icd", "procedures_icd", "prescriptions")


def embedding(n_patients, n_events):
    """Generate histories, build their graphs, train and embed, with everything kept in memory."""
    histories, _ = sg.make_histories(n_patients, n_events=n_events, random_state=0)
    times = [time.perf_counter()]
    graphs = sg.EHRGraphBuilder().fit_transform(histories)
    times.append(time.perf_counter())
    embedder = sg.GKIEmbedder(device="cpu", random_state=0).fit(graphs)
    times.append(time.perf_counter())
    vectors = embedder.transform(graphs)
    built, fitted, embedded = np.diff([*times, time.perf_counter()])
    return (
        f"{graphs}: built in {built:.0f} s, {len(embedder.history_)} epochs in {fitted:.0f} s, "
        f"{vectors.shape} embedded in {embedded:.0f} s"
    )


def enlarge_demo(folder):
    """Write copies of the MIMIC-IV demo, each with identifiers and dates of its own."""
    for name in TABLES:
        table = pd.read_csv(data("ehr", "mimic-iv-demo", "hosp", f"{name}.csv.gz"), dtype=str)
        ids = table.filter(["subject_id", "hadm_id"]).astype(int) * COPIES
        dates = table.filter(regex="time$|date$|^dod$").astype("datetime64[s]")
        with Path(folder, f"{name}.csv").open("wb") as file:
            for i in range(COPIES):
                copy = table.assign(**(ids + i), **(dates + np.timedelta64(i, "D")))
                options = csv.WriteOptions(include_header=i == 0)
                csv.write_csv(pa.Table.from_pandas(copy), file, options)


def reading(folder):
    """Read a folder in MIMIC-IV's layout."""
    start = time.perf_counter()
    histories = sg.read_mimic(folder)
    size = sum(path.stat().st_size for path in Path(folder).iterdir())
    return f"{histories}: read from {size / 1e9:.1f} GB in {time.perf_counter() - start:.0f} s"


def main():
    """Run each job in a process of its own."""
    with tempfile.TemporaryDirectory() as tmp:
        alone(enlarge_demo, tmp)
        for job in [(reading, tmp), (embedding, 100_000, 100)]:
            print("{}; peak {:.0f} MB".format(*alone(*job)), flush=True)


if __name__ == "__main__":
    main()
