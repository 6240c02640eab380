"""Readers, the default cohort and a synthetic one."""
