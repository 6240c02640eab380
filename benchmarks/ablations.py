"""The GKI paper's Figures 6 and 7 on the eICU demo: encoder, landmarks and pseudo-inverse."""

import pandas as pd
from common import markdown
from joblib import Parallel, delayed
from vectors import (
    gki,
    is_admission_entry,
    prediction_scores,
    read_eicu,
    search_scores,
    without,
)

VARIANTS = {
    **{
        f"{encoder}, {n} landmarks": {"encoder": encoder, "n_landmarks": n}
        for encoder in ("gcn", "gat", "gin")
        for n in (32, 128, 256)
    },
    "gcn, 128 landmarks, pseudo-inverse": {"pseudo_inverse": True},
}


def measure(histories, params):
    """Return a variant's scores, trained and untrained, from one training on every patient."""
    patients, row = histories.patients, {}
    for suffix, epochs in (("", {}), (", untrained", {"max_epochs": 0})):
        model = gki(**params | epochs, count_weight=0)
        vectors = model.fit_transform(histories)
        scores = prediction_scores(vectors, patients["died"], n_repeats=1)
        scores["P@10"] = search_scores(vectors, patients["admission_diagnosis"])["P@10"]
        row |= {name + suffix: score for name, score in scores.items()}
        if model[-1].history_:
            row["last loss"] = model[-1].history_[-1]["train_loss"]
    return row


def main():
    """Print the table."""
    histories = read_eicu()
    histories = without(histories, is_admission_entry(histories.events))
    rows = Parallel(-1)(delayed(measure)(histories, params) for params in VARIANTS.values())
    print(markdown(pd.DataFrame(rows, index=list(VARIANTS))))


if __name__ == "__main__":
    main()
