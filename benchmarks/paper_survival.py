"""The survival paper's graph models as it has them, beside their defaults, without privacy.

Give cohort names to run only those.
"""

import sys

import pandas as pd
from cohorts import EVALUATION, load
from common import markdown, run_study

from skgraph.study.plan._presets import PAPER


def main(names):
    """Print each model's AUC on each cohort."""
    models = [name for pair in PAPER.meant.items() for name in pair]
    aucs = {}
    for name in names:
        study = run_study(f"paper-{name}", name, load(name), models=models, privacy={})
        aucs[name] = study.summary()["none"]
    print(markdown(pd.DataFrame(aucs)))


if __name__ == "__main__":
    main(sys.argv[1:] or EVALUATION)
