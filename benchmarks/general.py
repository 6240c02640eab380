"""Copies of a cohort by MST and AIM, which treat time as one more column. They are kept in out/."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from central import domains
from cohorts import load
from common import OUT, folds
from sksurv.util import Surv

FIVE_YEARS = 1826


def split(name, fold):
    """Return a fold's training rows, with follow-up ended at five years, and its test rows."""
    X, y, _ = load(name)
    train, test = list(folds(name).split(X, y))[fold]
    event, time = y["event"][train], y["time"][train]
    ended = Surv.from_arrays(event & (time <= FIVE_YEARS), np.minimum(time, FIVE_YEARS))
    return (X.iloc[train], ended), (X.iloc[test], y[test]), domains(X)


def general_copy(method, name, fold):
    """Return a method's copy at epsilon 1 and its processor seconds, or None without dpmm."""
    target = OUT / "general" / f"{name}-{fold}-{method}.json"
    if not target.exists():
        if "DPMM_PYTHON" not in os.environ:
            return None
        (X, y), _, public = split(name, fold)
        public |= {"time": (0, FIVE_YEARS), "event": ["no", "yes"]}
        table = X.assign(time=y["time"], event=np.where(y["event"], "yes", "no"))
        described = {
            column: {"categories": d} if isinstance(d, list) else {"lower": d[0], "upper": d[1]}
            for column, d in public.items()
        }
        for column, domain in public.items():
            if isinstance(domain, tuple):
                table[column] = table[column].clip(*domain)
        job = {"table": table.to_dict("list"), "domains": described, "epsilon": 1, "seed": fold}
        target.parent.mkdir(parents=True, exist_ok=True)
        (source := target.with_suffix(".job")).write_text(json.dumps(job))
        worker = Path(__file__).with_name("dpmm_worker.py")
        command = [os.environ["DPMM_PYTHON"], worker, method, source, target]
        subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    found = json.loads(target.read_text())
    X = pd.DataFrame(found["table"])
    y = Surv.from_arrays(X.pop("event") == "yes", X.pop("time").clip(0, FIVE_YEARS))
    # dpmm draws any number within a bin. A user would round those that must be whole.
    whole = [
        column
        for column, real in load(name).X.select_dtypes(float).items()
        if not real.mod(1).any()
    ]
    return X.round(dict.fromkeys(whole, 0)), y, found["seconds"]
