"""Tests a package file in fresh environments."""
