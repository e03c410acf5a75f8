"""Nightly sets: the gate that they pass, and promoting, rolling back and pruning them."""
