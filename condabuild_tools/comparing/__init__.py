"""Builds a recipe with the unmodified engine as well, and compares the results."""
