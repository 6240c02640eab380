"""The study of accuracy against privacy."""
