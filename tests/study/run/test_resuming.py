"""A study shares what it can, resumes where it stopped, and survives a fit's failure."""

import importlib

import numpy as np
import pytest
from faulty import Faulty, logged
from pandas.testing import assert_frame_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skgraph as sg
from skgraph.cli import main
from skgraph.study.run import _fold as _fit

pytestmark = pytest.mark.usefixtures("blank_pictures", "no_answers")


@pytest.fixture
def run(cohort, tmp_path):
    def run(X=cohort[0], y=cohort[1], model=None, **options):
        options = {
            "horizon": 1096,
            "models": {"own": model or Faulty(str(tmp_path))},
            "privacy": {"k-anonymity": {"k": 5}},
            "cv": 2,
            "random_state": 0,
            "checkpoint": tmp_path / "fits",
        } | options
        return sg.privacy_study(X, y, **options)

    return run


def scores(study):
    return study.results.drop(columns="fit_seconds")


@pytest.mark.slow
def test_an_interrupted_study_resumes(run, tmp_path):
    model = Faulty(str(tmp_path), interrupts_at=(4,))
    with pytest.raises(KeyboardInterrupt):
        run(model=model)
    resumed = run(model=model)
    assert len(logged(tmp_path)) == 5
    assert "6 of 8 fits were taken from an earlier, equal run." in resumed.notes
    assert_frame_equal(scores(resumed), scores(run(checkpoint=None)), check_exact=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "n_new"),
    [
        (lambda X, y, folder: {}, 0),
        (lambda X, y, folder: {"X": X.copy(), "n_jobs": 1, "verbose": 1}, 0),
        (lambda X, y, folder: {"privacy": {"k-anonymity": {"k": [9, 5]}}}, 2),
        (
            lambda X, y, folder: {
                "privacy": {"k-anonymity": {"k": 5, "quasi_identifiers": ["age"]}}
            },
            2,
        ),
        (lambda X, y, folder: {"X": X.assign(age=X["age"] + (X.index == 7))}, 4),
        (lambda X, y, folder: {"X": X.assign(sex=X["sex"].mask(X.index == 7))}, 4),
        (lambda X, y, folder: {"y": np.r_[y[1::-1], y[2:]]}, 4),
        (lambda X, y, folder: {"horizon": 1000}, 4),
        (lambda X, y, folder: {"random_state": 1}, 4),
        (lambda X, y, folder: {"cv": sg.SurvivalKFold(2, random_state=5)}, 4),
        (lambda X, y, folder: {"model": Faulty(folder, C=2.0)}, 4),
    ],
)
def test_only_equal_fits_are_reused(run, cohort, tmp_path, change, n_new):
    X, y = cohort[0][["age", "sex"]], cohort[1]
    run(X)
    run(**{"X": X} | change(X, y, str(tmp_path)))
    assert len(logged(tmp_path)) == 4 + n_new


@pytest.mark.slow
def test_changed_code_or_a_changed_file_is_not_reused(run, tmp_path, monkeypatch):
    privacy = {"k-anonymity": {"k": 5, "hierarchies": {"sex": tmp_path / "sex.csv"}}}
    for group in ("any", "all"):
        (tmp_path / "sex.csv").write_text(f"female;{group}\nmale;any\n")
        run(privacy=privacy)
    assert len(logged(tmp_path)) == 6
    fit = Faulty.fit
    monkeypatch.setattr(Faulty, "fit", lambda self, X, y, sample_weight=None: fit(self, X, y))
    run(privacy=privacy)
    assert len(logged(tmp_path)) == 10


@pytest.mark.slow
def test_any_edit_to_an_estimators_file_is_seen(run, tmp_path, monkeypatch):
    source = "import faulty\nLIMIT = {}\nclass Own(faulty.Faulty): pass\n"
    (tmp_path / "own_model.py").write_text(source.format(1))
    monkeypatch.syspath_prepend(tmp_path)
    model = importlib.import_module("own_model").Own(str(tmp_path))
    for limit, n_fits in ((1, 4), (1, 4), (2, 8)):
        (tmp_path / "own_model.py").write_text(source.format(limit))
        run(model=model)
        assert len(logged(tmp_path)) == n_fits


@pytest.mark.slow
def test_a_damaged_fit_is_done_again(run, tmp_path):
    first = run()
    path = next(path for path in (tmp_path / "fits").iterdir() if '"own"' in path.read_text())
    path.write_text(path.read_text()[:50])
    assert_frame_equal(scores(run()), scores(first))
    assert len(logged(tmp_path)) == 5


def test_a_checkpoint_needs_a_seed(run):
    with pytest.raises(ValueError, match="whole number as random_state"):
        run(random_state=None)


@pytest.mark.slow
def test_the_command_resumes_and_then_tidies_up(tmp_path, monkeypatch):
    command = ["study", "--models", "logistic", "--privacy", "none", "--jobs", "1"]
    command += ["--out", str(tmp_path)]
    measure, calls = _fit.Fold.measure, iter(range(9))

    def interrupted(*args):
        if next(calls) == 3:
            raise KeyboardInterrupt
        return measure(*args)

    monkeypatch.setattr(_fit.Fold, "measure", interrupted)
    assert (main(command), main(command)) == (130, 0)
    assert "3 of 5 fits were taken" in sg.StudyResult.read(tmp_path).notes[-1]
    assert {path.name for path in tmp_path.iterdir()} == {
        "results.csv",
        "auc.png",
        "study.json",
        "report.html",
    }


@pytest.mark.slow
def test_a_fit_that_kills_its_worker_loses_no_other(run, tmp_path, cohort):
    models = {"fatal": Faulty(str(tmp_path), exits_at=range(99)), "logistic": "logistic"}
    split = [(np.arange(200), np.arange(200, 300))]
    with pytest.warns(UserWarning, match="1 of 2 fits failed, first with Its worker process died"):
        found = run(models=models, privacy={}, cv=split, n_jobs=2)
    assert found.results["auc"].notna().tolist() == [False, True]
    assert len(list((tmp_path / "fits").iterdir())) == 1


def test_a_privatizer_that_fails_on_one_fold_loses_no_other(run, cohort):
    X = cohort[0].assign(sex=cohort[0]["sex"].mask(cohort[0].index == 0, "other"))
    splits = [(np.arange(200, 300), np.arange(200)), (np.arange(200), np.arange(200, 300))]
    privacy = {"k-anonymity": {"k": 5, "hierarchies": {"sex": {"female": "any", "male": "any"}}}}
    with pytest.warns(UserWarning, match="1 of 4 fits failed.*does not list 'other'"):
        assert run(X, cv=splits, privacy=privacy).results["auc"].count() == 3


@pytest.mark.slow
def test_each_table_and_graph_is_made_once(run, monkeypatch):
    made = []
    for owner, name in ((sg.KAnonymizer, "fit"), (sg.CosineGraphBuilder, "learn")):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, real=real: made.append(a[0]) or real(*a))
    run(models=[f"cosine+graphsage:max_epochs={n}" for n in range(3)], checkpoint=None)
    # The privatizer is also tried once beforehand, and checked once on the whole cohort.
    assert sum(isinstance(step, sg.KAnonymizer) for step in made) == 1 + 2 + 1
    assert sum(isinstance(step, sg.CosineGraphBuilder) for step in made) == 4


@pytest.mark.slow
def test_a_model_that_writes_to_its_input_harms_no_other(run):
    inner = make_pipeline(StandardScaler(copy=False), sg.create("logistic"))
    models = {"writes": make_pipeline(sg.TableEncoder(), sg.HorizonRisk(inner, horizon=1096))}
    both = run(models=models | {"plain": "logistic"}, checkpoint=None).summary()
    assert_frame_equal(both[1:], run(models={"plain": "logistic"}, checkpoint=None).summary())
