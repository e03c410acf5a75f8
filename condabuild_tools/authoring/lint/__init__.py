"""Finds what is wrong with a recipe before it is built."""
