"""What the driver and the `recipes` process tell each other. Both import this."""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

PROTOCOL = 1
#: The byte that asks the server for a task. With no streams attached, it only has the imports made.
WITH_CONDA_BUILD, WITHOUT_CONDA_BUILD = b"c", b"-"
#: rattler-build's own switch for its experimental features.
EXPERIMENTAL = "RATTLER_BUILD_EXPERIMENTAL"

#: One key's value in a conda_build_config.yaml: a pin's values, the groups of `zip_keys`, or a table such
#: as `pin_run_as_build`. Only for a recipe.yaml are there values other than text.
PinValue = str | Sequence[str | bool | int] | list[list[str]] | dict[str, str | dict[str, str]]
VariantConfig = dict[str, PinValue]
#: Specs by section: build, host, run and test.
Requirements = dict[str, list[str]]


class TaskRequest(TypedDict):
    """The first message to a task."""

    protocol: int
    task: str
    #: The keywords for the task's `run` function.
    arguments: Mapping[str, object]
    env: dict[str, str]
    cwd: str


class Mistake(TypedDict):
    """Where a file is wrong."""

    #: The staged file; None for the recipe itself.
    file: str | None
    #: What selectors and Jinja had made of it by then, and the line in that, from 0.
    text: str
    line: int


class Failure(TypedDict):
    """The last message of a task that raised an exception."""

    error: str
    #: The exception's name.
    kind: str
    mistake: NotRequired[Mistake]
    #: The recipe's line, if rattler-build names one.
    line: NotRequired[int | None]


class RenderedOutput(TypedDict):
    """One package of a rendered build."""

    name: str
    version: str
    build: str
    subdir: str
    requirements: Requirements
    pins: dict[str, str]


class UnknownKey(TypedDict):
    """A key of a meta.yaml that conda-build ignores."""

    path: list[str]
    #: The real key that it resembles, if any.
    nearest: str | None


class Build(TypedDict):
    """A recipe rendered for one value of each axis. It becomes one job."""

    #: The conda_build_config.yaml that yields this build alone.
    config: VariantConfig
    #: The pins that tell it from the recipe's other builds.
    axes: dict[str, str]
    pins: dict[str, str]
    requirements: Requirements
    #: The entries under `source`, as the recipe wrote them.
    sources: Sequence[Mapping[str, object]]
    #: What stands under `extra: recipes:`, not yet validated.
    settings: object
    script_env: list[str]
    #: The lines of its inline build and test scripts.
    scripts: list[str]
    unknown_keys: list[UnknownKey]
    #: The rendered recipe, as JSON. The `recipes` process keeps only its hash.
    text: str
    outputs: list[RenderedOutput]


class Reads(TypedDict):
    """What a render was seen to read, beyond the recipe, its pins and its sources."""

    #: A hash of each, by its name or absolute path.
    variables: dict[str, str]
    files: dict[str, str]
    #: What else it does, if that has no hash: "reads the clock".
    unrepeatable: str


class RenderResult(TypedDict):
    """The result of the tasks `render` and `render_v1`."""

    #: Without those that the recipe skips.
    builds: list[Build]
    #: All layers of pins, merged.
    pins: VariantConfig
    #: Whether the recipe reads its source while it is rendered.
    reads_source: bool
    #: The names that its selectors can use.
    selectors: list[str]
    #: Those of them that only the platform makes true or false, such as `win` and `x86_64`.
    platform_switches: dict[str, bool]
    #: The pins of its own conda_build_config.yaml and variants.yaml alone.
    own_pins: dict[str, list[str]]
    #: Added by the `recipes` process: a hash of the source that was read, and what else was.
    source_hash: NotRequired[str]
    reads: NotRequired[Reads]


class SolveRequest(TypedDict):
    """One question to the solver process."""

    #: Repodata files: that of the workspace's packages, and those of the channels in order of priority.
    local: str
    channels: list[str]
    wanted: list[str]
    constraints: list[str]
    #: The name, version and build of each virtual package.
    virtual: list[list[str]]
    add_pip: bool


class SolveAnswer(TypedDict, total=False):
    """It has one of the two keys."""

    #: Each package's channel, as a position from 0 for `local`, and its filename.
    packages: list[tuple[int, str]]
    problem: str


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
    #: The words that put a script into the job's container.
    launcher: list[str]
    #: Set the environments and the source up, but run no script.
    provision_only: bool
