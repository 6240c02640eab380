"""Builders of patient graphs, on NumPy and SciPy alone."""
