"""Builds a published package again from its record, and compares the bytes."""
