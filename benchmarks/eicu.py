"""Death in hospital, and search by admission diagnosis, on the eICU demo."""

import numpy as np
import pandas as pd
from common import OUT, markdown
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from vectors import (
    baseline,
    gki,
    is_admission_entry,
    logistic,
    read_eicu,
    rivals,
    search_scores,
    with_controls,
    without,
)


def held_out_risks(model, histories, y, train, test, seed):
    """Fit everything, the embedding included, on the training rows alone."""
    model = clone(model)
    seeded = [name for name in model.get_params() if name.endswith("embedder__random_state")]
    model.set_params(**dict.fromkeys(seeded, seed))
    classifier = logistic().fit(model.fit_transform(histories[train]), y[train])
    return classifier.predict_proba(model.transform(histories[test]))[:, 1]


def deaths(histories):
    """Return each model's AUROC over ten folds, and GKI's lead with a 95% interval."""
    y = histories.patients["died"].to_numpy()
    folds = list(StratifiedKFold(10, shuffle=True, random_state=0).split(y, y))
    models = with_controls(count_weight=0) | rivals() | {"age": baseline(codes=False)}
    aucs = {}
    for name, model in models.items():
        risks = Parallel(-1)(
            delayed(held_out_risks)(model, histories, y, *fold, i) for i, fold in enumerate(folds)
        )
        aucs[name] = [roc_auc_score(y[test], r) for (_, test), r in zip(folds, risks, strict=True)]
    aucs = pd.DataFrame(aucs)
    OUT.mkdir(exist_ok=True)
    aucs.to_csv(OUT / "eicu-folds.csv")
    leads = aucs.rsub(aucs["GKI"], axis=0)
    # Student's t for nine degrees of freedom.
    return pd.DataFrame(
        {"AUROC": aucs.mean(), "GKI's lead": leads.mean(), "±": 2.262 * leads.sem()}
    )


def search(histories, left_out):
    """Return each model's precision for the admission diagnosis, without some events."""
    histories, labels = without(histories, left_out), histories.patients["admission_diagnosis"]
    models = with_controls() | {"GKI, no counts": gki(count_weight=0)}
    models |= {"TF-IDF": baseline(age=False)} | rivals()
    vectors = Parallel(-1)(delayed(model.fit_transform)(histories) for model in models.values())
    table = pd.DataFrame([search_scores(found, labels) for found in vectors], index=list(models))
    sizes = labels.value_counts()
    table.loc["chance"] = np.sum(sizes * (sizes - 1)) / (sizes.sum() * (sizes.sum() - 1))
    return table


def main():
    """Print the tables."""
    histories = read_eicu()
    print(markdown(deaths(histories)), flush=True)
    events = histories.events
    left_out = {
        "admission entry": is_admission_entry(events),
        "diagnoses": events["kind"] == "diagnosis",
    }
    tables = [search(histories, rows).add_suffix(f", no {name}") for name, rows in left_out.items()]
    print(markdown(pd.concat(tables, axis=1)))


if __name__ == "__main__":
    main()
