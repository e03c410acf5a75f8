"""Runs on the toolchain's Python, and alone imports conda-build.

It is loaded there as the top-level package `driver`, so it imports nothing else of ours.
"""
