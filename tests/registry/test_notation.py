import pytest
from hypothesis import given
from hypothesis import strategies as st

from skgraph.registry._notation import parse_chain, parse_spec, split


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3", 3),
        ("3,9,30", [3, 9, 30]),
        ("2, 0.5,1e-3", [2, 0.5, 0.001]),
        ("1e+3", 1000.0),
        ("True", True),
        ("none", None),
        ("from_data", "from_data"),
        ("[age]", ["age"]),
        ("[]", []),
        ("(64,32)", (64, 32)),
        ("[[age,num.co],[tumour size]]", [["age", "num.co"], ["tumour size"]]),
        ("[Crohn's,ER+,weight (kg)]", ["Crohn's", "ER+", "weight (kg)"]),
        ("'007',\"a,b:c+d]\",'none'", ["007", "a,b:c+d]", "none"]),
        ("{age:(18,95), sex:[f,m]}", {"age": (18, 95), "sex": ["f", "m"]}),
    ],
)
def test_values(text, expected):
    first, second = parse_chain(f"a-b:x={text}:y=1 + c")
    assert repr(first.params) == repr({"x": expected, "y": 1})
    assert (first.name, second) == ("a-b", ("c", {}))


@given(
    st.recursive(
        st.integers() | st.floats(allow_nan=False) | st.none() | st.text("a1 ,:+=[)}"),
        lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text("a:,"), inner),
        max_leaves=6,
    )
)
def test_python_literals_read_back(value):
    first, _ = split(f"a:x={value!r}+b,c", ",")
    assert parse_chain(first) == [("a", {"x": value}), ("b", {})]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a:3,9", "expected parameter=value"),
        ("a:k=", "expected parameter=value"),
        ("a:k=1:k=2", "sets k twice"),
        ("a:k=3,noise=fit", "with a colon, not a comma"),
        ("a:k=[3", "closing ] is missing"),
        ("a:k=[3)", "closes no bracket"),
        ("a:k={age}", "Expected {key:value"),
    ],
)
def test_mistakes(text, said):
    with pytest.raises(ValueError, match=said):
        parse_spec(text)
