"""Reads and validates the user's files, and owns every path."""
