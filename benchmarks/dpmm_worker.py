"""Run dpmm's MST or AIM for synthetic.py. It has its own environment, as it needs NumPy 1."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from dpmm.pipelines import AIMPipeline, MSTPipeline

# The share of epsilon with which dpmm finds its bins, by its default.
BINNING = 0.1


def main(method, source, target):
    """Read a table with its domains, and write a synthetic one with the seconds that it took."""
    job = json.loads(Path(source).read_text())
    table, domains = pd.DataFrame(job["table"]), {}
    for name, domain in job["domains"].items():
        if "categories" in domain:
            table[name] = table[name].fillna("")
            domain = {"categories": [*domain["categories"], *[""] * bool(table[name].eq("").any())]}
        domains[name] = domain
    start = time.process_time()
    pipeline = {"MST": MSTPipeline, "AIM": AIMPipeline}[method](
        epsilon=job["epsilon"] * (1 - BINNING),
        proc_epsilon=job["epsilon"] * BINNING,
        delta=1e-6,
        n_jobs=1,
    )
    pipeline.fit(table, domain=domains, random_state=job["seed"])
    copy = pipeline.generate(len(table), random_state=job["seed"]).replace("", np.nan)
    found = {"seconds": time.process_time() - start, "table": copy.to_dict("list")}
    Path(target).write_text(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
