import pytest

import skgraph as sg

GOOD = {"cohort": "a", "ledger": "none", "roles": {"protected": ["age"]}}
GOOD["method"] = {"name": "k-anonymity", "k": 5}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"method": None}, r"needs a name under \[method\]"),
        ({"method": {"k": 5}}, r"needs a name under \[method\]"),
        ({"method": "laplace"}, r"must be a section, written \[method\]"),
        ({"cohort": " "}, "cannot have cohort"),
        ({"budget": "1"}, "cannot have budget"),
        ({"budget": True}, "cannot have budget"),
        ({"budget": float("inf")}, "cannot have budget"),
        ({"max_suppressed": 1}, "cannot have max_suppressed"),
        ({"cohort": None, "cohrot": "a"}, "Did you mean 'cohort'"),
        ({"roles": {"protect": ["age"]}}, "Did you mean 'protected'"),
        ({"reading": {"decimal": ";"}}, r"\[reading\] cannot have decimal"),
        ({"horizon": 60}, r"'horizon', which belongs under \[outcome\]"),
        ({"reading": {"where": "sex=male"}}, "where must give each column its values"),
        ({"reading": {"where": {"sex": "male"}}}, "where names 'sex', which has no role"),
        ({"outcome": {"time": "age"}}, "both time and event"),
    ],
)
def test_a_fault_is_named_before_the_table_is_opened(change, said):
    config = {key: value for key, value in (GOOD | change).items() if value is not None}
    with pytest.raises(ValueError, match=said):
        sg.release("absent.csv", config, "out", dry_run=True)
