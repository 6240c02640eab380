"""Results at a limit or in words keep their meaning, and bands and grades stay categories."""

import numpy as np
import pandas as pd
import pytest

import skgraph as sg
from skgraph.files import (
    EACH_OWN,
    has_words_apart,
    parse_amounts,
    parse_feature,
    parse_follow_up,
    words_apart,
)


def column(*cells):
    return pd.Series(cells, range(2, len(cells) + 2), name="result")


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *{"<0.1": 0.05, "< 0,1": 0.05, "<.01": 0.005, "<5": 4.5, "less than 5": 4.5}.items(),
        *{">89": 90, "\uff1e89": 90, ">1.5": 1.6, ">1 000": 1001, "<-3": -3.5, ">0": 1}.items(),
        *{"90+": 90, "90 or older": 90, "<=5": 5, "≤ 5": 5, "≥2,5": 2.5}.items(),
        *{"Negative": 0, "not detected": 0}.items(),
    ],
)
def test_a_cell_has_one_value_whatever_stands_beside_it(cell, value):
    for others in [(), ("12", "<7", None), ("0.25", ">200", "unknown")]:
        with sg.collect_notes():
            numbers, unparsed = parse_amounts(column(cell, *others), EACH_OWN)
        assert numbers.iloc[0] == value
        assert unparsed.empty


def test_the_note_states_the_rule_and_counts_the_cells():
    with sg.collect_notes() as notes:
        ages = parse_feature(column("61", ">89", None, "48", "90+"), None)
    np.testing.assert_array_equal(ages, [61, 90, np.nan, 48, 90])
    assert [(note.kind, note.count) for note in notes] == [("limits", 2)]
    assert ">89 as 90" in str(notes[0])
    assert "first on line 3" in str(notes[0])


@pytest.mark.parametrize(
    "cells",
    [
        ("<40", "40-49", "50+"),
        ("<65", ">=65"),
        ("0", "<20", "≥20"),
        ("<40", "40", ">40"),
        ("0", "1-19", "20+"),
        ("1+", "2+", "3+"),
        ("0", "1+", "2+", "3+"),
        ("negative", "trace", "1+", "2+"),
        ("positive", "negative"),
    ],
)
def test_bands_grades_and_words_stay_categories(cells):
    with sg.collect_notes() as notes:
        assert parse_feature(column(*cells), None).tolist() == list(cells)
    assert "limits" not in [note.kind for note in notes]
    assert not has_words_apart(column(*cells), None)


@pytest.mark.parametrize("odd", ["haemolysed", "1+", "<5 mg", "5-7", "<>5"])
def test_other_text_among_amounts_is_named(odd):
    with pytest.raises(ValueError, match=r"1 cell does not.*first on line 6") as error:
        parse_feature(column("<0.1", "<0.1", "<0.1", "12.5", odd), None)
    assert repr(odd) in str(error.value)


def test_a_limit_does_not_hide_an_unclear_mark():
    with pytest.raises(ValueError, match="may set off decimals or thousands"):
        parse_feature(column("12", "340", ">1,000"), None)
    with sg.collect_notes():
        assert parse_feature(column("12.5", "340", ">1,000"), None).iloc[-1] == 1001


def test_words_among_amounts_get_a_column():
    cells = column("250", "POS", "negative", "<20", "equivocal", None)
    assert has_words_apart(cells, None)
    with sg.collect_notes() as notes:
        numbers, words = words_apart(cells, None)
    np.testing.assert_array_equal(numbers, [250, 1, 0, 19.5, np.nan, np.nan])
    assert words[:5].tolist() == ["a number", "positive", "negative", "a number", "equivocal"]
    assert words.isna().iloc[-1]
    assert [note.count for note in notes] == [1, 1, 2]


def test_a_time_beyond_a_limit_is_censored_there():
    events = column(1.0, 1.0, 0.0, 2.0, 1.0)
    with sg.collect_notes() as notes:
        times, events, _ = parse_follow_up(column("12", ">60", "30+", ">60", "<1"), events, None)
    assert times.tolist() == [12, 60, 30, 60, 0.5]
    assert events.tolist() == [1, 0, 0, 0, 1]
    assert "with 2 whose event came after it" in str(notes[0])


@pytest.mark.parametrize(("limit", "side"), [(">60", "later"), ("<30", "earlier")])
def test_an_event_that_cannot_be_put_in_order_is_refused(limit, side):
    with pytest.raises(ValueError, match=f"line 3, but other patients have {side} times"):
        parse_follow_up(column("12", limit, "80"), column(1.0, 1.0, 0.0), None)


def test_a_test_that_was_mostly_not_done_does_not_become_categories():
    cells = column(*["not done"] * 30, *map(str, np.arange(20) + 0.5))
    with pytest.raises(ValueError, match=r"30 cells do not: 'not done'.*na_values"):
        parse_feature(cells, None)


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ",")])
def test_predict_reads_limits_and_words_as_fit_did(tmp_path, separator, mark):
    X, y = sg.make_cohort(300, random_state=0)
    amounts = np.random.default_rng(0).uniform(0.1, 500, 300).round(1)
    marker = pd.Series(amounts).astype(str).mask(amounts < 50, "<0.1").str.replace(".", mark)
    marker[:120] = np.where(y["event"][:120] ^ (np.arange(120) % 4 == 0), "Positive", "neg")
    age = X["age"].round().astype(int).astype(str).mask(X["age"] > 75, ">75")
    table = pd.DataFrame({"age": age.to_numpy(), "marker": marker, "dead": y["event"]})
    table["days"] = np.ceil(y["time"]).astype(int)
    table.to_csv(path := tmp_path / "cohort.csv", sep=separator, index=False)
    outcome = {"time": "days", "event": "dead"}
    with sg.collect_notes():
        read, y = sg.read_table(path, **outcome)
        fitted = sg.fit(path, horizon=1096, **outcome)
        risks = sg.predict(fitted, path)["risk"].to_numpy()
        alone = [sg.predict(fitted, table[i : i + 1])["risk"].item() for i in (0, 200)]
    assert read["age"].max() == 76
    np.testing.assert_allclose(risks, fitted.model.predict(read), atol=1e-6)
    np.testing.assert_allclose(alone, risks[[0, 200]])
    assert risks[marker == "Positive"].mean() > risks[marker == "neg"].mean() + 0.1
