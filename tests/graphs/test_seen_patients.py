"""A builder tells its training patients from strangers, and counts are learnt in parts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from stays import START, stays

import skgraph as sg
from skgraph.containers import marks_of, share_seen


def share(builder, histories):
    return share_seen(builder.seen_, marks_of(histories.known()))


def test_training_patients_are_noticed_at_any_time_and_strangers_are_not():
    histories = stays(400, hours=4)
    builder = sg.EHRGraphBuilder().fit_parts([histories[:100], histories[100:200]])
    times = [START + pd.Timedelta(hours=hours) for hours in (3, 4)]
    labels = pd.DataFrame({"patient_id": np.repeat(range(20), 2), "index_time": times * 20})
    assert share(builder, histories.at(labels)) == 1
    assert share(builder, histories) == pytest.approx(0.5, abs=0.07)
    assert share(builder, histories[200:]) == 0
    # Another hospital has the same numbers, times and codes.
    assert share(builder, stays(200, hours=4, seed=1)) == 0
    # Many a stranger matches too, so a match names nobody.
    assert 0.18 < int.from_bytes(builder.seen_[0]).bit_count() / (8 * len(builder.seen_[0])) < 0.25
    builder.set_params(warm_start=True).fit(histories[200:])
    assert share(builder, histories[:30]) == share(builder, histories[-30:]) == 1


def test_new_pseudonyms_hide_nobody_whose_first_events_are_their_own():
    def renamed(histories):
        tables = histories.patients, histories.events
        return sg.Histories(*(own.assign(patient_id=own["patient_id"] + 999) for own in tables))

    histories = stays(40, hours=6)
    assert share(sg.EHRGraphBuilder().fit(histories), renamed(histories)) == 1
    # Two registries' patients may well have the same one code.
    events = pd.DataFrame({"patient_id": range(120), "time": 0, "code": list(range(40)) * 3})
    short = sg.Histories(events[["patient_id"]], events)
    assert share(sg.EHRGraphBuilder().fit(short), renamed(short)) == 0


def test_the_marks_that_saved_models_hold_stay_the_same():
    events = pd.DataFrame({"patient_id": 7, "time": ["2020-01-02", "2021-03-04"], "code": "pH"})
    histories = sg.Histories(events[["patient_id"]][:1], events.assign(value=[7.2, None]))
    assert marks_of(histories).tolist() == [6173292576863274701]


def test_counts_learn_from_parts_what_they_learn_from_the_whole():
    histories, _ = sg.make_histories(40, n_events=8, random_state=0)
    whole = sg.HistoryCounts().fit(histories)
    parts = sg.HistoryCounts().fit_parts([histories[:15], histories[15:]])
    assert (parts.codes_, parts.seen_) == (whole.codes_, whole.seen_)
    assert share(parts, histories) == 1
    # The last column is the age, whose percentiles are merged only roughly.
    found, expected = (own.transform(histories).toarray() for own in (parts, whole))
    assert_allclose(found[:, :-1], expected[:, :-1])
    assert_allclose(found[:, -1], expected[:, -1], atol=0.1)
