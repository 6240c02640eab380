"""evaluate with an embedder from elsewhere, and on a dataset in shards."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from stays import SMALL, START, stays, write_shards

import skgraph as sg
from skgraph.cli import main
from skgraph.embedding import _parts
from skgraph.embedding.evaluation import _contenders
from skgraph.readers.histories import _meds, _shards

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def quick_learners(monkeypatch):
    monkeypatch.setattr(_contenders, "_PENALTIES", np.array([3.0]))
    monkeypatch.setattr(_contenders, "boosting", _contenders.logistic)


@pytest.fixture(scope="module")
def elsewhere():
    histories = stays(40, hours=3, seed=1)
    return histories, embed(histories).model


def halves(n_patients):
    """Return stays of which the second half is held out."""
    histories = stays(n_patients, hours=3)
    histories.patients["split"] = np.repeat(["train", "held_out"], n_patients // 2)
    return histories


def embed(*given, **options):
    with sg.collect_notes():
        return sg.embed(*given, **options or {"embedder": SMALL, "epochs": 0})


def evaluate(*given, **options):
    with sg.collect_notes():
        usual = {"outcome": "died", "embedder": SMALL, "epochs": 0}
        return sg.evaluate(*given, **usual | options)


def test_a_given_embedder_stays_frozen_and_changes_no_rival(elsewhere):
    histories = halves(40)
    result = evaluate(histories, model=elsewhere[1], epochs=1)
    alone = evaluate(histories, epochs=1).predictions
    assert result.scores.index.tolist() == ["given", "gki", "untrained", "counts", "boosting"]
    pd.testing.assert_frame_equal(result.predictions.drop(columns="given"), alone)
    aurocs = result.scores["auroc"]
    assert_allclose(result.scores["lead"], aurocs["given"] - aurocs)
    vectors = embed(histories, model=elsewhere[1]).vectors.to_numpy()
    model = LogisticRegression(C=3).fit(vectors[:20], histories.patients["died"][:20])
    assert_allclose(result.predictions["given"], model.predict_proba(vectors[20:])[:, 1], atol=1e-4)


def test_the_command_says_what_the_embedder_knows_and_when_it_loses(elsewhere, tmp_path, capsys):
    histories = halves(200)
    events = histories.events.astype({"code": str})
    # The signs that show the illness have other names here, or another unit.
    events["code"] = events["code"].replace({"a": "A1", "b": "B1"})
    events["value"] *= np.where(events["code"] == "c", 100, 1)
    events["unit"] = events["unit"].mask(events["code"] == "d", "mmol/L")
    events.to_csv(tmp_path / "events.csv", index=False)
    histories.patients.to_csv(tmp_path / "patients.csv", index=False)
    sg.save(elsewhere[1], tmp_path / "model.skops")
    command = (
        f"evaluate {tmp_path}/events.csv --patients {tmp_path}/patients.csv --out {tmp_path}/out "
        f"--outcome died --model {tmp_path}/model.skops --embedder {SMALL} --epochs 0"
    )
    assert main(command.split()) == 0
    result = sg.Evaluation.read(tmp_path / "out")
    unknown = events["code"].str.endswith("1").mean()
    for said in (capsys.readouterr().err, " ".join(result.model_notes), result.to_html()):
        assert f"{unknown:.0%} of the events have a code that the model does not know" in said
        assert "lab: d in mmol/l" in said
        assert "lie outside the range that the model learnt" in said
    assert "'lab: c' lie outside" in result.cautions[-1]
    many = pd.concat([result.predictions] * 2).assign(patient_id=range(200))
    verdicts = replace(result, predictions=many).verdicts()
    assert verdicts[0].startswith("The given embedder is behind an untrained local embedder: -0.")
    assert "you do better without the given embedder" in verdicts[-1]


def test_an_embedder_is_not_tested_on_its_own_patients(elsewhere):
    histories, model = elsewhere
    labels = histories.patients[["patient_id", "died"]].assign(
        index_time=START + pd.Timedelta(hours=2.5)
    )
    for given in (None, labels):
        with pytest.raises(ValueError, match=r"learnt from about \d+% of the patients to be scor"):
            evaluate(histories, given, model=model)
    # It may have learnt from the training split.
    histories = halves(40)
    unseen, known = evaluate(histories, model=embed(histories).model).model_notes
    assert "shows no sign of having learnt" in unseen
    assert known == "The model knows the code of 100.0% of the events."
    older = copy.deepcopy(model)
    del older[0].seen_
    assert "does not record whether" in evaluate(histories, model=older).model_notes[0]


def test_shards_give_the_figures_of_the_whole_and_hide_the_scored(elsewhere, tmp_path, monkeypatch):
    histories = halves(40)
    dataset = write_shards(histories, tmp_path, ["train"] * 2)
    events = elsewhere[0].events.drop(columns="kind")
    model = embed(sg.Histories(elsewhere[0].patients, events.assign(kind=events["code"]))).model
    labels = histories.patients[["patient_id", "index_time", "died", "split"]]
    labels = pd.concat([labels, labels.assign(index_time=START + pd.Timedelta(hours=2))])
    labels = labels.sample(frac=1, random_state=0).reset_index(drop=True)
    labels.loc[:4, "died"] = np.nan
    options = {"format": "meds", "model": model, "n_labels": [20]}
    whole = evaluate(dataset, labels, **options)
    monkeypatch.setattr(_shards, "_PART_EVENTS", 1)
    reads, batches = [], _meds._batches
    monkeypatch.setattr(_meds, "_batches", lambda *given: reads.extend(given[1]) or batches(*given))
    fitted = []

    def noted(fit):
        def fit_parts(self, parts):
            fitted.extend((set(part.groups), "died" in part.patients) for part in parts)
            return fit(self, parts)

        return fit_parts

    for cls in (sg.EHRGraphBuilder, sg.HistoryCounts):
        monkeypatch.setattr(cls, "fit_parts", noted(cls.fit_parts))
    found = evaluate(dataset, labels, **options)
    assert len(reads) == 2
    rows, expected = found.predictions, whole.predictions
    assert rows["patient_id"].tolist() == [own for own in labels["patient_id"][5:] if own >= 20]
    pd.testing.assert_frame_equal(rows.loc[:, :"given"], expected.loc[:, :"given"], atol=1e-4)
    of_given = [own.curve.query("model == 'given'").loc[:, :"upper"] for own in (found, whole)]
    pd.testing.assert_frame_equal(*of_given, atol=1e-3)
    # The percentiles of what is fitted here are merged from the parts.
    assert_allclose(rows["counts"], expected["counts"], atol=0.05)
    assert fitted == [(set(range(first, 20, 2)), False) for first in (0, 1)] * 2


def test_a_note_on_parts_stays_grave_and_keeps_its_cells_out_of_a_report():
    def load(i):
        sg.utils.tell(sg.Note("odd", f"{i} values are odd", cells=": Jane Doe.", grave=True))
        return stays(2, hours=1)[i]

    with sg.collect_notes() as notes:
        list(_parts.Parts([lambda: load(0), lambda: load(1)]))
    assert str(notes[0]).startswith("0 values are odd: Jane Doe. 1 more parts")
    assert (notes[0].sentence, notes[0].grave) == ("0 values are odd.", True)
