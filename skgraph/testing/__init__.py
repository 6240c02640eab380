"""The conformance suite, which skgraph's own components and those of plugins pass alike."""

from ._suite import check_component, parametrize_with_checks

__all__ = ["check_component", "parametrize_with_checks"]
