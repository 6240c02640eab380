"""Transformers that protect a patient table, its audit, and the private survival curve."""
