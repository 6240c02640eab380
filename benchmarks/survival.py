"""The survival networks beside their baselines, peers and controls, at 500 patients and at all.

Name parts to run only those. ``accuracy`` needs the benchmark extra. Each score is kept in ``out/``
as it is found, so delete those files to measure afresh.
"""

import copy
import sys
import time
import warnings

import numpy as np
import pandas as pd
import torch
from accuracy import Rewired
from codes import msk
from cohorts import DEVELOPMENT, EVALUATION, THREE_YEARS, Cohort, data, load
from common import OUT, folds, markdown
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sksurv.ensemble import GradientBoostingSurvivalAnalysis
from sksurv.linear_model.coxph import BreslowEstimator

import skgraph as sg
from skgraph.models.sage._ranks import Ranks
from skgraph.survival import horizon_auc, only_to_predict, risks_of
from skgraph.survival.metrics import integrated_brier

FEW = 500
# The ten horizons, as multiples of a cohort's own.
SPAN = np.arange(5, 15) / 10
BASELINES = ["logistic", "Cox"]
TUNED = ["logistic, tuned", "Cox, tuned"]


class DeepSurv(BaseEstimator):
    """torchsurv's Cox loss on one hidden layer, which stops early on a fifth of the rows."""

    def __init__(self, random_state=0):
        self.random_state = random_state

    def fit(self, X, y):
        """Train, and estimate the baseline hazard."""
        from torchsurv.loss.cox import neg_partial_log_likelihood

        torch.manual_seed(self.random_state)
        x, (event, ends) = torch.tensor(X).float(), map(torch.tensor, sg.check_outcome(y))
        layers = torch.nn.Linear(X.shape[1], 32), torch.nn.ReLU(), torch.nn.Dropout(0.2)
        module = torch.nn.Sequential(*layers, torch.nn.Linear(32, 1))
        optimizer = torch.optim.Adam(module.parameters(), 0.003, weight_decay=1e-3)
        held, used = torch.randperm(len(x)).tensor_split([len(x) // 5])

        def loss(rows):
            ratios = module(x[rows])
            return neg_partial_log_likelihood(ratios, event[rows], ends[rows].float(), "breslow")

        losses = []
        while len(losses) < 200 and (not losses or len(losses) - np.argmin(losses) <= 10):
            module.train()
            for rows in used[torch.randperm(len(used))].tensor_split(max(len(used) // 256, 2)):
                optimizer.zero_grad()
                loss(rows).backward()
                optimizer.step()
            module.eval()
            losses.append(loss(held).item())
            if losses[-1] == min(losses):
                self.module_ = copy.deepcopy(module)
        self.baseline_ = BreslowEstimator().fit(self.predict(X), *sg.check_outcome(y))
        return self

    def predict(self, X):
        """Return the log hazard ratios."""
        return self.module_(torch.tensor(X).float()).detach().numpy().ravel().astype(float)

    def predict_survival_function(self, X):
        """Return a step function for each patient."""
        return self.baseline_.get_survival_function(self.predict(X))


class Ranked(TransformerMixin, BaseEstimator):
    """The survival networks' ranks and bends, for another model."""

    def fit(self, X, y=None):
        """Find the measurements."""
        self.ranks_ = Ranks.of(X)
        return self

    def transform(self, X):
        """Rank them."""
        return self.ranks_.features(X)


def models(horizon, seed):
    """Return the steps of each model by name. A search looks only at the training rows."""

    def network(**params):
        return sg.HinSAGESurvival(random_state=seed, **params)

    def tuned_cox():
        grid, cv = {"alpha": [1, 10, 100]}, sg.SurvivalKFold(3, random_state=seed)
        return GridSearchCV(sg.CoxModel(), grid, scoring=sg.horizon_brier_scorer(horizon), cv=cv)

    dense = sg.TableEncoder(sparse_output=False)
    grid = {"C": [0.03, 0.3, 3]}
    tuned = GridSearchCV(sg.create("logistic"), grid, scoring="neg_log_loss", cv=3)
    knowledge, cosine = sg.KnowledgeGraphBuilder(), sg.CosineGraphBuilder()
    return {
        "logistic": [sg.TableEncoder(), sg.create("logistic")],
        "Cox": [sg.CoxModel()],
        "logistic, tuned": [sg.TableEncoder(), tuned],
        "Cox, tuned": [tuned_cox()],
        "logistic, with ranks": [dense, Ranked(), sg.create("logistic")],
        "HinSAGEClassifier": [knowledge, sg.HinSAGEClassifier(random_state=seed)],
        "GraphSAGEClassifier": [cosine, sg.GraphSAGEClassifier(random_state=seed)],
        "HinSAGESurvival": [knowledge, network()],
        "HinSAGESurvival, no edges": [knowledge, Rewired(), network()],
        "HinSAGESurvival, no ranks": [knowledge, network(ranks=False)],
        "GraphSAGESurvival": [cosine, sg.GraphSAGESurvival(random_state=seed)],
        "torchsurv": [dense, DeepSurv(seed)],
        "boosting": [dense, GradientBoostingSurvivalAnalysis(random_state=seed)],
    }


def scored(name, cohort, train, test, seed, whole):
    """Return a model's AUC at the horizon, its integrated Brier score if `whole`, and its time."""
    X, y, horizon = cohort
    *steps, last = models(horizon, seed)[name]
    # Ten fits of a network or of a search would take ten times as long, and only the AUC is given.
    is_curve = whole and not (name.endswith("Classifier") or name == "logistic, tuned")
    times = list(SPAN * horizon) if is_curve else [horizon]
    start = time.process_time()
    # As in a study, Cox's model skips the imputation that only its reported ratios need.
    with only_to_predict():
        model = make_pipeline(*steps, sg.RiskCurve(last, times=times)).fit(X.iloc[train], y[train])
    risks = risks_of(model, X.iloc[test])
    return {
        "seconds": time.process_time() - start,
        "auc": horizon_auc(y[test], risks[:, times.index(horizon)], horizon),
        "brier": integrated_brier(y[test], risks, times) if is_curve else np.nan,
    }


def measured(part, cohorts, names, splitter, whole):
    """Return the scores of each model on each fold, from its training part and from 500 of it."""
    path, rows = OUT / f"survival-{part}.csv", []
    OUT.mkdir(exist_ok=True)
    if path.exists():
        rows = pd.read_csv(path, dtype={"size": str}).to_dict("records")
    done = {(row["model"], row["cohort"], row["size"]) for row in rows}
    for name in names:
        for title, cohort in cohorts.items():
            rng = np.random.default_rng(0)
            splits = {"all": list(splitter(title).split(cohort.X, cohort.y))}
            splits[str(FEW)] = [(rng.permutation(old)[:FEW], new) for old, new in splits["all"]]
            if len(splits["all"][0][0]) <= FEW:
                del splits["all"]
            for size in [size for size in splits if (name, title, size) not in done]:
                for fold, split in enumerate(splits[size]):
                    where = {"model": name, "cohort": title, "size": size, "fold": fold}
                    rows.append(where | scored(name, cohort, *split, fold, whole))
                pd.DataFrame(rows).to_csv(path, index=False)
    return pd.DataFrame(rows).query("model in @names")


def show(scores):
    """Print each size's AUCs, with their mean and least lead over the better baseline."""
    for size, own in scores.groupby("size"):
        means = own.groupby(["model", "cohort"], sort=False)[["auc", "brier", "seconds"]].mean()
        auc = means["auc"].unstack(sort=False)
        lead = auc - auc.loc[BASELINES].max()
        leads = {"lead": lead.mean(axis=1), "least": lead.min(axis=1)}
        if set(TUNED) <= set(auc.index):
            leads["over tuned"] = (auc - auc.loc[BASELINES + TUNED].max()).mean(axis=1)
        table = auc.assign(**{key: value.map("{:+.3f}".format) for key, value in leads.items()})
        overall = means.groupby("model", sort=False).mean()
        table["Brier"] = overall["brier"].map("{:.4f}".format)
        table["seconds"] = overall["seconds"].map("{:.1f}".format)
        print(f"\n{size} patients\n{markdown(table)}", flush=True)


def accuracy():
    """Print the scores on the evaluation cohorts and MSK-IMPACT."""
    cohorts = {name: load(name) for name in EVALUATION} | {"MSK": Cohort(*msk()[:3])}
    names = [name for name in models(1, 0) if name != "GraphSAGEClassifier"]
    show(measured("accuracy", cohorts, names, folds, whole=True))


def many_types(n=7000):
    """Generate patients of 30 tumour types, whose hazards differ widely."""
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(3, 33)
    kind = rng.choice(30, n, p=shares / shares.sum())
    subtype = 4 * kind + rng.choice(4, n, p=[0.6, 0.25, 0.1, 0.05])
    stage = rng.choice(8, n, p=np.array([4, 2, 3, 1, 2, 1, 1, 2]) / 16)
    age = rng.normal(60, 13, n)
    effect = rng.normal(0, 1, 30)[kind] + rng.normal(0, 0.25, 120)[subtype]
    effect += 0.2 * stage * rng.gamma(4, 0.25, 30)[kind] + 0.025 * (age - 60)
    death, lost = rng.exponential(8000 * np.exp(-effect)), rng.exponential(1500, n)
    X = pd.DataFrame({"type": kind, "subtype": subtype, "stage": stage}).astype("category")
    X = X.assign(site=pd.Categorical(rng.integers(6, size=n)), age=age)
    return Cohort(X, sg.make_outcome(death < lost, np.ceil(np.minimum(death, lost))), THREE_YEARS)


def development():
    """Print the AUCs of the classifiers and the survival networks where defaults are chosen."""
    cohorts = {name: load(name) for name in DEVELOPMENT} | {"types": many_types()}
    for name, features, event, end, horizon in [
        ("rotterdam", "age meno size grade nodes pgr er hormon chemo", "death", "dtime", 1096),
        ("mgus2", "age sex hgb creat mspike", "death", "futime", 36),
        ("ebmt4", "year agecl proph match", "srv.s", "srv", 1096),
    ]:
        table = pd.read_csv(data("survival", f"{name}.csv"))
        y = sg.make_outcome(table[event], table[end])
        cohorts[name] = Cohort(table[features.split()], y, horizon)
    networks = [name for name in models(1, 0) if "SAGE" in name and "," not in name]
    splitter = sg.SurvivalKFold(3, random_state=0)
    show(measured("development", cohorts, BASELINES + networks, lambda _: splitter, whole=False))


def horizons():
    """Print the time to fit and predict ten horizons, over that for one."""
    X, y, horizon = load("SUPPORT2")
    for n, repeats in {FEW: 5, 4000: 1}.items():
        for name in ("HinSAGESurvival", "HinSAGEClassifier"):
            seconds = {1: [], 10: []}
            for count in [1, 10] * (repeats if name.endswith("Classifier") else 5):
                builder, network = models(horizon, 0)[name]
                curve = sg.RiskCurve(network, times=SPAN[-count:] * horizon)
                start = time.process_time()
                risks_of(make_pipeline(builder, curve).fit(X[:n], y[:n]), X[-n:])
                seconds[count].append(time.process_time() - start)
            one, ten = map(np.median, seconds.values())
            print(f"{name}, {n} patients: {one:.2f} s, and {ten / one:.2f} times that", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ["development", "accuracy", "horizons"]:
        globals()[part]()
