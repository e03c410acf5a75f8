"""Looks inside built packages: what is wrong with one, and what changed between two."""
