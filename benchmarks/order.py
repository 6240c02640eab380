"""Generated histories, whose outcome depends on order and timing but not on counts of codes."""

import pandas as pd
from common import markdown
from joblib import Parallel, delayed
from sklearn.metrics import roc_auc_score
from vectors import gki, logistic, search_scores, with_controls

import skgraph as sg


def measure(model):
    """Fit on 2,000 patients, and score on 5,000 others."""
    (train, y), (test, truth) = (sg.make_histories(n, random_state=n) for n in (2000, 5000))
    classifier = logistic().fit(model.fit_transform(train), y)
    vectors = model.transform(test)
    auc = roc_auc_score(truth, classifier.decision_function(vectors))
    return {"AUROC": auc} | search_scores(vectors, test.patients["condition"])


def main():
    """Print the table."""
    models = with_controls() | {f"GKI, {name}": gki(encoder=name) for name in ("gat", "gin")}
    rows = Parallel(-1)(delayed(measure)(model) for model in models.values())
    print(markdown(pd.DataFrame(rows, index=list(models))))


if __name__ == "__main__":
    main()
