from skgraph.testing import parametrize_with_checks


@parametrize_with_checks(["mdav:k=3"])
def test_conformance(check):
    check()
