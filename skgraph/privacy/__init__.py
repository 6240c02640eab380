"""Transformers that protect a patient table."""
