"""The parts of rattler-build's JSON that are read, by the driver and by the `recipes` process."""

from typing import NotRequired, TypedDict

#: A spec, or a call such as {"pin_subpackage": {"name": "zlib", "exact": true}}.
Requirement = str | dict[str, dict[str, str | bool]]
VariantValue = str | bool | int


class IgnoredExports(TypedDict, total=False):
    by_name: list[str]
    from_package: list[str]


class Requirements(TypedDict, total=False):
    build: list[Requirement]
    host: list[Requirement]
    run: list[Requirement]
    run_constraints: list[Requirement]
    run_exports: dict[str, list[Requirement]]
    ignore_run_exports: IgnoredExports


class PythonTest(TypedDict, total=False):
    imports: list[str]
    pip_check: bool
    python_version: str | list[str]


class Test(TypedDict, total=False):
    """One entry of `tests`, as rendered and in a package's tests.yaml. One key gives its kind."""

    script: object
    #: In a package: the folder with the script's files.
    cwd: str
    requirements: dict[str, list[Requirement]]
    python: PythonTest
    perl: dict[str, list[str]]
    r: dict[str, list[str]]
    ruby: dict[str, list[str]]
    downstream: str
    package_contents: object


class BuildSection(TypedDict, total=False):
    string: str
    number: int
    noarch: str
    merge_build_and_host_envs: bool
    python: dict[str, object]


class Staging(TypedDict):
    """An output that is built once for those that inherit it, and gives no package."""

    name: str
    build: BuildSection
    requirements: NotRequired[Requirements]
    source: NotRequired[list[dict[str, object]]]


class Inheritance(TypedDict):
    cache_name: str
    inherit_run_exports: bool


class Recipe(TypedDict):
    context: NotRequired[dict[str, object]]
    package: dict[str, str]
    build: BuildSection
    source: NotRequired[list[dict[str, object]]]
    requirements: NotRequired[Requirements]
    tests: NotRequired[list[Test]]
    extra: NotRequired[dict[str, object]]
    staging_caches: NotRequired[list[Staging]]
    inherits_from: NotRequired[Inheritance]


class Configuration(TypedDict):
    target_platform: str
    #: The pins that the output uses, and the siblings that it pins exactly.
    variant: dict[str, VariantValue]
    subpackages: dict[str, dict[str, str]]


class FinalSpec(TypedDict, total=False):
    """It has `source` if the recipe wrote it so, and else `spec`."""

    source: str
    spec: str
    #: The package that exported it, if any.
    run_export: str


class SolvedRecord(TypedDict):
    name: str
    subdir: str
    fn: str
    url: str


class Environment(TypedDict):
    specs: list[FinalSpec]
    resolved: list[SolvedRecord]


class RunRequirements(TypedDict):
    depends: list[FinalSpec]
    constraints: list[FinalSpec]
    run_exports: NotRequired[dict[str, list[str]]]


class Dependencies(TypedDict):
    build: Environment | None
    host: Environment | None
    run: RunRequirements


class Output(TypedDict):
    """An entry of `--render-only`, and a package's rendered_recipe.yaml."""

    recipe: Recipe
    build_configuration: Configuration
    #: Only after a solve.
    finalized_dependencies: Dependencies
    #: Those of the staging output that it inherits, only in a package.
    finalized_cache_dependencies: NotRequired[Dependencies]


def specs_of(test: Test, section: str) -> list[str]:
    """List a test's requirements. Until its package is built, a pin stands for the name that it pins."""
    listed = test.get("requirements", {}).get(section, [])
    return [each if isinstance(each, str) else str(next(iter(each.values()))["name"]) for each in listed]
