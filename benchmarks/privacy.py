"""The paper's Tables IV to VII: AUC against k and against epsilon, under both protocols.

Give cohort names to run only those.
"""

import sys

from cohorts import EVALUATION, load
from common import both_protocols, markdown, run_study

MODELS = {
    "logistic": "logistic",
    "survival forest": "survival-forest",
    "random forest": "random-forest",
    "MLP": "mlp",
    "HinSAGE (G1)": "knowledge+hinsage",
    "SNF (G2)": "snf+graphsage",
    "cosine (G3)": "cosine+graphsage",
}
# The numeric columns. EBMT2 has none, so its age group stands in for the paper's age.
NOISED = {
    "BRCA": ["age_at_index", "age_at_diagnosis"],
    "EBMT2": ["age"],
    "CDR": ["age_at_initial_pathologic_diagnosis"],
    "SUPPORT2": [
        "age",
        "num.co",
        "diabetes",
        "dementia",
        "meanbp",
        "wblc",
        "hrt",
        "resp",
        "temp",
        "crea",
        "sod",
        "scoma",
    ],
}


def main(names):
    """Print a table for each cohort."""
    for name in names:
        cohort = load(name)
        privacy = {
            "k-anonymity": {"k": [3, 9, 30]},
            "laplace": {"epsilon": [2, 1, 0.5, 0.1], "columns": NOISED[name]},
        }
        study = run_study(f"privacy-{name}", name, cohort, models=MODELS, privacy=privacy)
        auc = both_protocols(study)
        everything = {"laplace": {"epsilon": [1], "columns": None}}
        study = run_study(f"privacy-{name}-all", name, cohort, models=MODELS, privacy=everything)
        auc["epsilon=1, all columns"] = both_protocols(study)["epsilon=1"]
        print(f"\n{name}: {len(cohort.y)} patients; noised: {', '.join(NOISED[name])}\n")
        print(markdown(auc.T), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or EVALUATION)
