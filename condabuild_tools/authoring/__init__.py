"""Writes and keeps recipes: new, import, export, bump, lint and check."""
