"""The options that choose jobs and say how to build them, shared by every command that takes them."""

import functools
import re
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

import click

from condabuild_tools.building.options import COMPILER_CACHES, ENGINES, BuildOptions
from condabuild_tools.cli import pin_options
from condabuild_tools.cli.executor_option import executor_option
from condabuild_tools.cli.session import note_recipes
from condabuild_tools.core.durations import parse_duration
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.image_names import image_name
from condabuild_tools.core.job import BuildFlags, GivenFile, Relabel, SourceChoice

if TYPE_CHECKING:
    from condabuild_tools.cli.session import Session
    from condabuild_tools.execution.cluster import Cluster
    from condabuild_tools.planning.selection import Selection
    from condabuild_tools.solving.services import Services

Decorator = Callable[[Any], Any]


class JobFlags(TypedDict, total=False):
    """The values of the options below. A command has those of the groups that it uses."""

    variants: tuple[str, ...]
    pythons: tuple[str, ...]
    platforms: tuple[str, ...]
    changed_since: str | None
    release: str | None
    no_deps: bool
    sources: list[tuple[str, SourceChoice]]
    refs: list[tuple[str, SourceChoice]]
    version: str | None
    build_number: int | None
    variant_files: tuple[Path, ...]
    exclusive_files: tuple[Path, ...]
    pins: pin_options.Pins
    numpys: tuple[str, ...]
    append_file: GivenFile | None
    clobber_file: GivenFile | None
    extra_meta: dict[str, str]
    package_format: pin_options.PackageFormat
    zstd_compression_level: int | None
    error_overlinking: bool | None
    error_overdepending: bool
    channels: tuple[str, ...]
    override_channels: bool
    sandbox: bool
    container: str | None
    test_container: str | None
    locked: bool
    refresh: bool
    as_of: datetime | None
    jobs: int | None
    engine: str
    compiler_cache: str
    force: bool
    no_test: bool
    timeout: float | None
    test_retries: int | None
    executor: "Cluster | None"


def completing(kind: str) -> Callable[..., list[str]]:
    """Shell completion from the workspace's `recipes`, `variants` or `targets`."""

    def complete(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
        from condabuild_tools.workspace.workspace import Workspace

        try:
            workspace = Workspace.find(context.find_root().params.get("folder") or Path.cwd())
            names = workspace.channels.targets if kind == "targets" else getattr(workspace, kind)
        except RecipesError:
            return []
        return [name for name in names if name.startswith(typed)]

    return complete


def _version(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    if value is not None and not re.fullmatch(r"[A-Za-z0-9][\w.+!]*", value, re.ASCII):
        raise click.BadParameter("a conda version has only letters, digits and `._+!`")
    return value


def _source_choices(
    context: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> list[tuple[str, SourceChoice]]:
    """Read each RECIPE=VALUE or RECIPE:NUMBER=VALUE of --source or --ref."""
    choices = []
    for value in values:
        parts = re.fullmatch(r"([^=]+?)(?::([1-9]\d{0,3}))?=(.+)", value)
        if not parts:
            raise click.BadParameter(f"write it as {parameter.metavar}")
        position = int(parts[2]) - 1 if parts[2] else None
        if parameter.name == "sources":
            choice = SourceChoice(path=Path(parts[3]).expanduser().resolve(), position=position)
        elif re.search(r"^-|[\s*?\[\\:]", parts[3]):
            raise click.BadParameter(f"`{parts[3]}` is not the name of a branch, tag or commit")
        else:
            choice = SourceChoice(ref=parts[3], position=position)
        choices.append((parts[1], choice))
    return choices


def _stack(*decorators: Decorator) -> Decorator:
    return lambda function: functools.reduce(lambda made, each: each(made), reversed(decorators), function)


_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
_many = functools.partial(click.option, multiple=True)
_config_files = functools.partial(_many, metavar="FILE", type=_FILE, callback=pin_options.config_files)
_given_file = functools.partial(click.option, metavar="FILE", type=_FILE, callback=pin_options.given_file)

recipe_names = click.argument(
    "recipes", metavar="[RECIPE]...", nargs=-1, callback=note_recipes, shell_complete=completing("recipes")
)
recipe_name = click.argument("recipe", callback=note_recipes, shell_complete=completing("recipes"))

#: Those that a plain engine can be given as well.
choosing_pins = _stack(
    _many(
        "--variant",
        "variants",
        metavar="GLOB",
        shell_complete=completing("variants"),
        help="Variants to use; or a pin, as KEY=VALUE,VALUE.",
    ),
    _many("--python", "pythons", metavar="X.Y", callback=pin_options.dotted, help="Only these Pythons."),
    _many("--numpy", "numpys", metavar="X.Y", callback=pin_options.dotted, help="Pin NumPy."),
    click.option(
        "--variants",
        "pins",
        metavar="YAML",
        callback=pin_options.pins_from_yaml,
        help="Pins that win over all others, such as '{mkl: [2024, 2025]}'.",
    ),
    _config_files("-m", "variant_files", help="Pins that win over the variant's."),
    _config_files("-e", "exclusive_files", help="Pins that lose to the recipe's own."),
    click.option(
        "--release",
        metavar="NAME",
        help="A row of recipes/releases.yaml. By default the newest, or `main` for a nightly.",
    ),
    click.option("--no-deps", is_flag=True, help="Take other recipes' packages from the source channels."),
    _many("-c", "--channel", "channels", metavar="CHANNEL", help="A source before those in channels.yaml."),
    click.option("-O", "--override-channels", is_flag=True, help="Use only the sources that -c names."),
)
_changing_packages = _stack(
    _given_file("--append-file", help="Sections to add to those of a meta.yaml."),
    _given_file("--clobber-file", help="Keys that replace those of a meta.yaml."),
    _many("--extra-meta", metavar="KEY=VALUE", callback=pin_options.extra_meta, help="Add it to about.json."),
    click.option(
        "--package-format",
        metavar="FORMAT",
        callback=pin_options.package_format,
        help="conda, conda:LEVEL or tar.bz2.",
    ),
    click.option(
        "--zstd-compression-level",
        metavar="LEVEL",
        callback=pin_options.zstd_level,
        help="Compress a .conda as the engines do at this level.",
    ),
    click.option(
        "--error-overlinking/--no-error-overlinking",
        default=None,
        help="Fail if a linked library is in no run requirement.",
    ),
    click.option("--error-overdepending", is_flag=True, help="Fail if a required library is not linked."),
)
choosing_jobs = _stack(
    choosing_pins,
    _many("--platform", "platforms", metavar="SUBDIR", help="Platforms to build for; this one by default."),
    click.option("--changed-since", metavar="REV", help="Only what changed since REV, and its dependents."),
    _many(
        "--source",
        "sources",
        metavar="RECIPE=PATH",
        callback=_source_choices,
        help="A checkout or archive to build; RECIPE:2=PATH for its second source.",
    ),
    _many(
        "--ref",
        "refs",
        metavar="RECIPE=REF",
        callback=_source_choices,
        help="A branch, tag or commit of its git source.",
    ),
    click.option("--version", metavar="VERSION", callback=_version, help="Give the packages this version."),
    click.option("--build-number", type=click.IntRange(0), metavar="N", help="Give them this build number."),
    _changing_packages,
    click.option(
        "--container", metavar="IMAGE", type=image_name, help="Run scripts in this image; or `none`."
    ),
    click.option(
        "--test-container", metavar="IMAGE", type=image_name, help="Run the tests in another image."
    ),
    click.option("--sandbox", is_flag=True, help="Do not trust the recipes: no network, secrets or home."),
)
solving_jobs = _stack(
    click.option("--locked", is_flag=True, help="Use exactly the locked packages, or fail."),
    click.option("--refresh", is_flag=True, help="Solve again although the last solve is recent."),
    click.option(
        "--as-of", metavar="DATE", type=click.DateTime(["%Y-%m-%d", "%Y%m%d"]), help="Solve as of a day."
    ),
    click.option(
        "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Jobs at a time; by cores and memory."
    ),
)
testing_jobs = _stack(
    click.option(
        "--timeout",
        metavar="DURATION",
        type=parse_duration,
        help="Fail a job that takes longer, such as 45m.",
    ),
    click.option(
        "--test-retries",
        metavar="N",
        type=click.IntRange(0),
        help="Run failed tests up to N more times; one that then passes is flaky.",
    ),
)
building_jobs = _stack(
    solving_jobs,
    click.option("--engine", type=click.Choice(ENGINES), default="mamba", help="What builds a meta.yaml."),
    click.option(
        "--compiler-cache", type=click.Choice(COMPILER_CACHES), default="ccache", help="ccache by default."
    ),
    click.option("--force", is_flag=True, help="Build even what is cached."),
    click.option("--no-test", is_flag=True, help="Do not run the tests."),
    testing_jobs,
    executor_option,
)


def _build_flags(given: JobFlags) -> BuildFlags:
    package_format = given.get("package_format", pin_options.PackageFormat())
    levels = {package_format.zstd_level, given.get("zstd_compression_level")} - {None}
    if len(levels) > 1:
        raise click.UsageError("--package-format and --zstd-compression-level name different levels")
    return BuildFlags(
        append_file=given.get("append_file"),
        clobber_file=given.get("clobber_file"),
        extra_meta=given.get("extra_meta", {}),
        package_format=package_format.name,
        error_overlinking=given.get("error_overlinking"),
        error_overdepending=given.get("error_overdepending", False),
        zstd_compression_level=next(iter(levels), None),
    )


def selection_from(recipes: tuple[str, ...], given: JobFlags) -> "Selection":
    from condabuild_tools.planning.selection import Selection

    sources: dict[str, tuple[SourceChoice, ...]] = {}
    for name, choice in (*given.get("sources", ()), *given.get("refs", ())):
        sources[name] = (*sources.get(name, ()), choice)
    pins = given["pins"] | pin_options.pins_from_pairs([each for each in given["variants"] if "=" in each])
    if given["numpys"]:
        pins["numpy"] = list(given["numpys"])
    if given["pythons"] and "python" in pins:
        raise click.UsageError("--python cannot go with another pin of `python`")
    cluster = given.get("executor")
    return Selection(
        recipes,
        variants=tuple(each for each in given["variants"] if "=" not in each),
        pythons=given["pythons"],
        platforms=given.get("platforms", ()),
        machines=cluster.platforms if cluster else (),
        changed_since=given.get("changed_since"),
        release=given["release"],
        no_deps=given["no_deps"],
        variant_files=given["variant_files"],
        exclusive_files=given["exclusive_files"],
        pins=pins,
        flags=_build_flags(given),
        container=given.get("container"),
        test_container=given.get("test_container"),
        sources=sources,
        relabel=Relabel(version=given.get("version"), build_number=given.get("build_number")),
    )


def options_from(given: JobFlags, **fixed: Any) -> BuildOptions:
    """Turn the flags into options. Those in `fixed` are the command's own, and win."""
    as_of = given.get("as_of")
    if given.get("locked") and (given.get("refresh") or as_of):
        raise click.UsageError("--locked solves nothing, so it cannot go with --refresh or --as-of")
    options = BuildOptions(
        engine=given.get("engine", BuildOptions.engine),
        compiler_cache=given.get("compiler_cache", BuildOptions.compiler_cache),
        force=given.get("force", False),
        locked=given.get("locked", False),
        refresh=given.get("refresh", False),
        test=not given.get("no_test"),
        as_of=as_of.date() if as_of else None,
        timeout=given.get("timeout"),
        test_retries=given.get("test_retries"),
    )
    return replace(options, **fixed)


def services_from(session: "Session", given: JobFlags) -> "Services":
    from condabuild_tools.solving.services import Services
    from condabuild_tools.workspace.cache_usage import in_use
    from condabuild_tools.workspace.project import Project

    workspace = session.workspace
    if given.get("sandbox") and (given.get("container") or given.get("test_container")):
        raise click.UsageError("a container cannot go with --sandbox, which is also `check`'s default")
    if given["override_channels"]:
        if not given["channels"]:
            raise click.UsageError("--override-channels needs at least one -c CHANNEL")
        workspace = replace(workspace, channels=workspace.channels.model_copy(update={"sources": []}))
    channels = given["channels"]
    if isinstance(workspace, Project):
        # conda-build's name for its own output.
        channels = tuple(str(workspace.output_folder) if each == "local" else each for each in channels)
    # The packages are copied and published from the cache after the services have closed.
    click.get_current_context().with_resource(in_use(workspace.cache))
    return Services(
        workspace,
        session.report,
        channels=channels,
        sandboxed=given.get("sandbox", False),
        timeout=given.get("timeout"),
    )
