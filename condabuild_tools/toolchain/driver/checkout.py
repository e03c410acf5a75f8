"""Checks a git source out through a shared mirror. No recipe takes part, so it may use the network."""

from typing import Any

from conda_build.source import git_source

from .link import Link


def run(link: Link, *, source: dict[str, Any], mirrors: str, destination: str) -> None:
    git_source(source, mirrors, destination, verbose=True)
