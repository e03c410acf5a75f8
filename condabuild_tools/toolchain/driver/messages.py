"""What a build task and the `recipes` process tell each other. Both import this."""

from typing import TypedDict


class SolvedPackage(TypedDict):
    """One package in the answer to `solve`."""

    name: str
    version: str
    build: str
    fn: str


class PlannedOutput(TypedDict):
    """One package in the call `planned`, before it is built."""

    #: Its index.json.
    index: dict[str, object]
    run_exports: dict[str, list[str]]
    test_requires: list[str]
    #: Those of its test scripts, which say what interpreters they need.
    test_suffixes: list[str]


class Proceed(TypedDict):
    """The answer to `resolved`. A task that has nothing to build gets none, and is ended."""

    variables: dict[str, str]
    #: Set the environments and the source up, but run no script.
    provision_only: bool
