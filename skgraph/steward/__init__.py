"""Releasing a protected table, and keeping count of what has been released."""
