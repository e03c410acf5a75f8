"""Servers that index for themselves."""
