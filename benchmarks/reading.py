"""Time and memory of reading a table, beside pandas.read_csv; and of an audit and a release.

``--limits`` reads a table at each stated limit instead. ``--against FOLDER`` also times the audit
and the release with the skgraph in that folder, such as a checkout of an earlier release.
"""

import argparse
import contextlib
import io
import multiprocessing
import resource
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

REPEATS, GENES = 3, 20_000
OUTCOME = {"time": "days", "event": "status"}
DOMAINS = {"age": (18, 95), "sex": ["female", "male"], "bmi": (10, 60)}
RELEASES = {
    "release, k = 10": ({"name": "k-anonymity", "k": 10}, ["age", "sex", "region", "stage", "bmi"]),
    "release, noise": (
        {"name": "laplace", "epsilon": 4, "domains": DOMAINS, "nullable": ["bmi"]},
        list(DOMAINS),
    ),
}


def registry(n_rows):
    """Return an identifier, three categories, three numbers and an outcome, with some gaps."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "patient_id": [f"P{i:08}" for i in rng.permutation(n_rows)],
            "age": rng.integers(18, 95, n_rows),
            "sex": rng.choice(["female", "male"], n_rows),
            "stage": rng.choice(["I", "II", "III", "IV", None], n_rows),
            "region": rng.choice([f"region {letter}" for letter in "abcdefghijkl"], n_rows),
            "bmi": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(26, 4, n_rows).round(1)),
            "marker": rng.lognormal(size=n_rows).round(4),
            "days": rng.integers(1, 4000, n_rows),
            "status": rng.integers(0, 2, n_rows),
        }
    )


def write(path, n_rows, n_genes=0, style="plain"):
    """Write a registry, or an outcome and many numbers."""
    table = registry(n_rows)
    if n_genes:
        genes = np.random.default_rng(0).normal(size=(n_rows, n_genes)).round(4)
        if style == "text":
            genes = np.array(["AA", "AG", "GG"], object)[np.digitize(genes, [0, 1])]
        table = table[["patient_id", *OUTCOME.values()]].join(pd.DataFrame(genes).add_prefix("g"))
    if style == "as R writes it":
        table.to_csv(path, index=False, na_rep="NA", quoting=2)
        path.write_bytes(path.read_bytes().replace(b'"NA"', b"NA"))
    elif style == "decimal commas":
        table.to_csv(path, index=False, sep=";", decimal=",")
    elif style == "a cell of two lines":
        table.assign(region=table["region"].mask(table.index == 5, "a\nb")).to_csv(
            path, index=False
        )
    else:
        options = csv.WriteOptions(quoting_style="none", quoting_header="none")
        csv.write_csv(pa.Table.from_pandas(table), path, options)
    if style == "a ragged row":
        path.write_bytes(path.read_bytes() + b",,\n")


def job(name, path, checkout=None, **options):
    """Return the processor seconds of one call, and the MB by which it raised the peak."""
    sys.path[:0] = filter(None, [checkout])
    import skgraph as sg
    from skgraph.cli import main

    def release(file):
        method, protected = RELEASES[name]
        others = [c for c in registry(1).columns[1:] if c not in protected]
        roles = {"identifier": ["patient_id"], "protected": protected, "unprotected": others}
        with tempfile.TemporaryDirectory() as folder:
            config = {"cohort": "a", "ledger": f"{folder}/ledger", "budget": 9, "outcome": OUTCOME}
            config |= {"roles": roles, "method": method}
            sg.release(file, config, f"{folder}/out", new_ledger=True)

    def audit(file):
        flags = "--quasi-identifiers age,sex,region --sensitive stage,bmi --id patient_id"
        with contextlib.redirect_stdout(io.StringIO()):
            assert main(["audit", str(file), *flags.split()]) == 0

    run = {
        "pandas": lambda file, **own: pd.read_csv(file, **own),
        "read_table": lambda file, **own: sg.read_table(file, **OUTCOME, **own),
        "audit": audit,
    }.get(name, release)
    warnings.simplefilter("ignore")
    # A small file first, so that no import is timed.
    run(path.with_name("small.csv"))
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    run(path, **options)
    seconds = time.process_time() - start
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3


def apart(function, *arguments, **options):
    """Call a function in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments, **options).result()


def beside_pandas(path):
    """Print the median time and memory of each table, and their ratios to pandas'."""
    named = {"features": [f"g{i}" for i in range(GENES)]}
    styles = ("plain", "as R writes it", "decimal commas", "a cell of two lines", "a ragged row")
    cases = [(f"1,000,000 x 9, {style}", (10**6, 0, style), {}) for style in styles]
    cases += [("1,000 x 20,000", (1000, GENES), {}), ("the same, all named", (1000, GENES), named)]
    cases += [("1,000 x 20,000, text", (1000, GENES, "text"), {})]
    for title, shape, options in cases:
        apart(write, path, *shape)
        theirs = {"sep": ";", "decimal": ","} if "commas" in title else {}
        pairs = [
            (apart(job, "read_table", path, **options), apart(job, "pandas", path, **theirs))
            for _ in range(REPEATS)
        ]
        (seconds, size), (their_seconds, their_size) = np.median(pairs, axis=0)
        print(
            f"| {title} | {seconds:.2f} s | {their_seconds:.2f} s | {seconds / their_seconds:.1f} "
            f"| {size:.0f} MB | {their_size:.0f} MB | {size / their_size:.1f} |",
            flush=True,
        )


def commands(path, checkout):
    """Print the time of an audit and two releases of 200,000 patients."""
    apart(write, path, 200_000)
    for name in ("audit", *RELEASES):
        seconds = np.median([apart(job, name, path)[0] for _ in range(REPEATS)])
        other = apart(job, name, path, checkout)[0] if checkout else np.nan
        against = f" {other:.1f} s | {other / seconds:.1f} |" * bool(checkout)
        print(f"| {name} | {seconds:.1f} s |{against}", flush=True)


def limits(path):
    """Print the cost of the longest and the widest table that may be read."""
    for n_rows, n_genes in ((20 * 10**6 - 100, 0), (6600, GENES)):
        apart(write, path, n_rows, n_genes)
        seconds, size = apart(job, "read_table", path)
        shape = f"{n_rows:,} x {n_genes or 9:,}, {path.stat().st_size / 1e6:.0f} MB"
        print(f"| {shape} | {seconds:.0f} s | {size / 1e3:.1f} GB |", flush=True)


def main():
    """Run each job in a process of its own."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against")
    parser.add_argument("--limits", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        apart(write, Path(folder, "small.csv"), 500)
        if given.limits:
            return limits(Path(folder, "table.csv"))
        beside_pandas(Path(folder, "table.csv"))
        commands(Path(folder, "table.csv"), given.against)


if __name__ == "__main__":
    main()
