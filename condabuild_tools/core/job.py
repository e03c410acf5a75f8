"""A Plan of Jobs: everything that was decided before any work starts."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from condabuild_tools.core import platforms
from condabuild_tools.core.files import digest
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.recipe_source import RecipeSource, with_places
from condabuild_tools.core.specs import matches, name_of, version_in
from condabuild_tools.core.versions import as_released, nightly_date_of, undated

#: Starts a source's relative path, which could otherwise be taken for a URL.
RELATIVE = "./"


@dataclass(frozen=True)
class Constraint:
    spec: str
    #: `file:line` of the variant that brought it.
    origin: str
    #: Stands in for a pin that the recipe's own bound would escape, so it binds only where pins do.
    from_pin: bool = False

    @property
    def name(self) -> str:
        return name_of(self.spec)


@dataclass(frozen=True)
class Output:
    """A package as rendered. Its build string can still change when run exports are known."""

    name: str
    version: str
    build: str
    subdir: str
    #: By section: build, host, run and test, and a meta.yaml's `downstreams` if it has any.
    requirements: Mapping[str, list[str]]
    #: The pins that it uses.
    pins: Mapping[str, str]

    @property
    def dist(self) -> str:
        return f"{self.subdir}/{self.name}-{self.version}-{self.build}"


@dataclass(frozen=True)
class Relabel:
    """Changes to what a recipe's packages are called, not to what they are built from."""

    version: str | None = None
    #: Turns any version into VERSION.devYYYYMMDD.
    nightly_date: str | None = None
    build_number: int | None = None
    #: What stands before `.dev` in the place of a version that would not go up: 1.0.post1 for 1.0.
    raised: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class GivenFile:
    """A file that the command line names, with its text so that it travels with the job."""

    path: Path
    text: str


LOWEST_ZSTD_LEVEL, HIGHEST_ZSTD_LEVEL = -7, 22


@dataclass(frozen=True)
class BuildFlags:
    """conda-build's flags that change a package or its checks. None leaves the choice to a feedstock."""

    append_file: GivenFile | None = None
    clobber_file: GivenFile | None = None
    extra_meta: Mapping[str, str] = field(default_factory=dict)
    #: `conda` or `tar.bz2`.
    package_format: str | None = None
    error_overlinking: bool | None = None
    error_overdepending: bool = False
    #: None for our own settings.
    zstd_compression_level: int | None = None

    @property
    def files(self) -> dict[str, GivenFile]:
        """By the name of the recipe's own file that each takes the place of."""
        given = {"recipe_append.yaml": self.append_file, "recipe_clobber.yaml": self.clobber_file}
        return {name: file for name, file in given.items() if file}


@dataclass(frozen=True)
class SourceChoice:
    """What --source (`path`) or --ref (`ref`) puts in the place of one of a recipe's sources."""

    path: Path | None = None
    ref: str = ""
    #: Which source, from 0. Choices without one take the sources in order.
    position: int | None = None
    #: Whether it is the branch that a row of releases.yaml follows, and not the user's word.
    is_from_release: bool = False


@dataclass(frozen=True)
class RequiredTool:
    """A tool of the machine that the job needs. The fields are those of a variant's `host_tools`."""

    version: str
    command: list[str]
    pattern: str
    root_env: str | None
    search: list[str]
    version_file: str | None = None
    always: bool = False
    image: str | None = None


@dataclass(frozen=True)
class WheelRequest:
    """The wheels that the job is to make: by default none. The fields are those of a recipe's `wheel`."""

    variants: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    requires: list[str] | None = None


def subdir_in(job_id: str) -> str | None:
    """The platform that a job is for. A noarch job has none, unless its package is for that one alone."""
    return next((part for part in job_id.split("/")[2:] if part in platforms.KNOWN), None)


@dataclass(frozen=True)
class Job:
    id: str
    recipe: str
    #: Its meta.yaml or recipe.yaml.
    recipe_file: Path
    variant: str
    #: The subdir that its host environment is for, also when its packages are noarch.
    subdir: str
    build_subdir: str
    outputs: tuple[Output, ...] = ()
    #: The requirements of the recipe as a whole, by section.
    requirements: Mapping[str, list[str]] = field(default_factory=dict)
    #: The conda_build_config.yaml that yields this job alone.
    config: Mapping[str, Any] = field(default_factory=dict)
    #: The pins that the recipe uses, and where the workspace sets each.
    pins: Mapping[str, str] = field(default_factory=dict)
    pin_origins: Mapping[str, str] = field(default_factory=dict)
    constraints: tuple[Constraint, ...] = ()
    virtual_packages: Mapping[str, str] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    #: Variables taken from the user's environment. Only names: the values may be secrets.
    passed_env: tuple[str, ...] = ()
    host_tools: Mapping[str, RequiredTool] = field(default_factory=dict)
    #: The images that its build and its tests run in, with their digests once those are known.
    container: str = ""
    test_container: str = ""
    #: The image that a CI service started for the whole job, in the place of those.
    runner_image: str = ""
    #: The rendered `source` entries, with local paths made absolute, `source_choices` applied, and the
    #: `commit` of each git source once it is known.
    sources: tuple[RecipeSource, ...] = ()
    source_choices: tuple[SourceChoice, ...] = ()
    #: Whether the recipe reads its source while it is rendered.
    reads_source: bool = False
    relabel: Relabel = field(default_factory=Relabel)
    flags: BuildFlags = field(default_factory=BuildFlags)
    #: For each package of its own or of its needs that a nightly raised, the version that its recipe states.
    stated_versions: Mapping[str, str] = field(default_factory=dict)
    #: The hash of each of the recipe's files, and of the recipe as rendered.
    files: Mapping[str, str] = field(default_factory=dict)
    rendered: str = ""
    #: The variant's and the recipe's rules together, as `AuditRules` reads them.
    audit: Mapping[str, Any] = field(default_factory=dict)
    #: Commands, by a glob of the packages that they test.
    gpu_tests: Mapping[str, list[str]] = field(default_factory=dict)
    wheel: WheelRequest = field(default_factory=WheelRequest)
    optional: bool = False
    #: Seconds for all of it, from the solve to the last test.
    timeout: float | None = None
    test_retries: int = 0
    #: Every job whose packages this one may install, directly or not.
    needs: tuple[str, ...] = ()
    #: Further variants that yield the very same packages.
    shared_with: tuple[str, ...] = ()
    #: Their constraints. Only the solve can show that its environments keep to those as well.
    shared_constraints: tuple[Constraint, ...] = ()
    #: Why it will not run.
    skip: str | None = None
    #: Why it will fail: a version that it needs could not be read, so its own are not real.
    error: str | None = None

    @property
    def platform(self) -> str:
        is_noarch = self.outputs and all(output.subdir == "noarch" for output in self.outputs)
        return "noarch" if is_noarch else self.subdir

    @property
    def is_v1(self) -> bool:
        """Whether it is a recipe.yaml, which rattler-build builds."""
        return self.recipe_file.name != "meta.yaml"

    @property
    def used_pins(self) -> set[str]:
        """The pins that the recipe or any of its outputs uses."""
        return {*self.pins, *(key for output in self.outputs for key in output.pins)}

    @property
    def wheel_variants(self) -> list[str]:
        """Those of its variants that get wheels. Only Linux has a tool here to embed libraries."""
        if not self.platform.startswith(("noarch", "linux-")):
            return []
        patterns = self.wheel.variants
        variants = (self.variant, *self.shared_with)
        return [name for name in variants if any(fnmatchcase(name, pattern) for pattern in patterns)]

    @property
    def python_ids(self) -> list[str]:
        """For a job that builds its outputs for each Python, the ids that a job for one Python would have."""
        pins = (output.pins["python"] for output in self.outputs if "python" in output.pins)
        tags = () if "python" in self.pins else dict.fromkeys(map(python_tag, pins))
        parts = self.id.split("/")
        return ["/".join([*parts[:3], tag, *parts[3:]]) for tag in tags]

    @property
    def former_ids(self) -> list[str]:
        """The ids that earlier releases gave its work. A recipe.yaml with several outputs was one job."""
        if not self.is_v1 or (self.platform == "noarch" and subdir_in(self.id)):
            return self.python_ids
        whole = "/".join(self.id.split("/")[:3])
        with_python = [f"{whole}/{python_tag(self.pins['python'])}"] if "python" in self.pins else []
        return [*self.python_ids, *(each for each in (whole, *with_python) if each != self.id)]

    @property
    def shared_ids(self) -> list[str]:
        """The ids that it has where one of the variants that share it is planned alone."""
        recipe, _, *rest = self.id.split("/")
        return ["/".join([recipe, variant, *rest]) for variant in self.shared_with]

    def relative_to(self, root: Path) -> "Job":
        """Make its paths under `root` relative, so that it can run in a copy of that folder."""

        def relative(place: str) -> str:
            path = Path(place)
            return RELATIVE + path.relative_to(root).as_posix() if path.is_relative_to(root) else place

        return self._with_places(relative, Path(relative(str(self.recipe_file))))

    def under(self, root: Path) -> "Job":
        """Make its relative paths absolute: the inverse of `relative_to`."""

        def absolute(place: str) -> str:
            return str(root / place) if place.startswith(RELATIVE) else place

        return self._with_places(absolute, root / self.recipe_file)

    def _with_places(self, move: Callable[[str], str], recipe_file: Path) -> "Job":
        sources = tuple(with_places(source, move) for source in self.sources)
        return replace(self, recipe_file=recipe_file, sources=sources)

    def stated_version(self, name: str, version: str) -> str:
        """Return the version that a package has in its recipe, if this job's nightly dated it."""
        is_dated = self.relabel.nightly_date and nightly_date_of(version) == self.relabel.nightly_date
        return self.stated_versions.get(name, undated(version)) if is_dated else version

    def would_take_undated(self, spec: str, version: str) -> bool:
        """Say whether a spec matches a package of this nightly at the version that its recipe states."""
        if not self.relabel.nightly_date or nightly_date_of(version) != self.relabel.nightly_date:
            return False
        stated = self.stated_version(name_of(spec), version)
        return matches(spec, stated) or matches(as_released(spec), stated)

    def specs(self, *sections: str) -> list[str]:
        """What the recipe and its outputs require in these sections."""
        tables = (self.requirements, *(output.requirements for output in self.outputs))
        return list(dict.fromkeys(s for table in tables for key in sections for s in table.get(key, ())))


@dataclass(frozen=True)
class Plan:
    #: Each after all that it needs.
    jobs: tuple[Job, ...]
    #: By job id, packages that stand in for a skipped job's, for the jobs that need it.
    given: Mapping[str, tuple[Artifact, ...]] = field(default_factory=dict)

    @property
    def runnable(self) -> list[Job]:
        return [job for job in self.jobs if not job.skip]


def python_tag(pin: str) -> str:
    """The part of a job's id that names its Python, such as `py3.12`."""
    # conda-forge tells builds of one version apart by a suffix: `3.13.* *_cp313t`.
    flavour = "t" if pin.endswith("t") else "-pypy" if "pypy" in pin else ""
    return f"py{version_in(pin)}{flavour}"


def pin_tag(key: str, value: object, *, exact: bool = False) -> str:
    """The part of a job's id that names a pin, such as `zlib=1.3`. No two values share an `exact` one."""
    spelt = re.sub(r"[^A-Za-z0-9_.+-]+", "_", str(value))
    return f"{key}={spelt}-{digest(value)[:6]}" if exact and spelt != str(value) else f"{key}={spelt}"


SECTIONS = ("build", "host", "run", "test")
