"""Fit hazardous's SurvivalBoost, with its defaults, to each fold that competing.py wrote."""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from hazardous import SurvivalBoost

folder, n_folds, times = Path(sys.argv[1]), int(sys.argv[2]), np.array(sys.argv[3:], float)
for i in range(n_folds):
    train, test = (pd.read_csv(folder / f"{name}{i}.csv") for name in ("train", "test"))
    y = pd.DataFrame({"event": train.pop("status"), "duration": train.pop("time")})
    start = time.process_time()
    model = SurvivalBoost(show_progressbar=False, random_state=0).fit(train, y)
    risks = model.predict_cumulative_incidence(test, times=times)[:, 1]
    seconds = np.full(len(times), time.process_time() - start)
    np.savetxt(folder / f"risks{i}.txt", np.vstack([seconds, risks]))
