"""Installs the pinned conda environments, and runs conda-build inside them."""
