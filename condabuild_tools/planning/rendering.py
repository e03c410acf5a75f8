"""Has conda-build or rattler-build render a recipe, unless the same was rendered before."""

import contextlib
import functools
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from condabuild_tools.core import platforms
from condabuild_tools.core.diagnostic import Diagnostic, DiagnosticError
from condabuild_tools.core.durations import format_duration
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.events import JobOutput
from condabuild_tools.core.files import digest, read_entry, read_text, remove, write_entry
from condabuild_tools.core.job import BuildFlags, Job, Relabel, SourceChoice
from condabuild_tools.core.process import TimeLimit, users_timeout
from condabuild_tools.core.recipe_source import RecipeSource
from condabuild_tools.core.secrets import mask, mask_data, secrets_in
from condabuild_tools.planning import text_checks, v1_sources
from condabuild_tools.planning.render_errors import explained
from condabuild_tools.planning.render_reads import ReadsRecorder, are_unchanged, user_variables
from condabuild_tools.planning.source_choices import job_sources
from condabuild_tools.planning.sources import JobSources
from condabuild_tools.planning.staging import stage, stage_config, staged_folder
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain.driver.messages import EXPERIMENTAL, Build, RenderResult, VariantConfig
from condabuild_tools.toolchain.driver_client import TaskError
from condabuild_tools.toolchain.environments import CONDA_BUILD, PINNING, provision
from condabuild_tools.toolchain.identity import PIPELINE_VERSION, identity_of
from condabuild_tools.workspace import near_misses
from condabuild_tools.workspace.recipes import CONFIG_FILE, Recipe, read_recipe_text

#: That of a cached render. Raise it when `RenderResult` changes shape.
_ENTRY_FORMAT = 8
#: For one render, not counting the time that it waits for its sources.
RENDER_SECONDS = 300
#: A shorter --timeout lowers that, but leaves conda-build time to start.
_LEAST_SECONDS = 20


@dataclass(frozen=True)
class RenderRequest:
    recipe: Recipe
    files: Mapping[str, str]
    subdir: str
    pins: VariantConfig
    env: Mapping[str, str]
    relabel: Relabel
    source_choices: tuple[SourceChoice, ...] = ()
    flags: BuildFlags = field(default_factory=BuildFlags)
    #: conda_build_config.yaml files that lose to the recipe's own.
    base_files: Sequence[Path] = ()
    #: One file of a feedstock's .ci_support/, which wins over the recipe's own and loses to `pins`.
    ci_file: Path | None = None
    #: Files that win over `pins`, but for the keys that the command line gave.
    variant_files: Sequence[Path] = ()
    given_keys: Sequence[str] = ()
    #: The platform that will build. Unset, it is this machine's if that can, or else `subdir`.
    built_on: str | None = None

    @classmethod
    def of_job(cls, job: Job, relabel: Relabel, choices: tuple[SourceChoice, ...]) -> "RenderRequest":
        """To render a planned job again, with its own pins alone."""
        recipe, pins = Recipe(job.recipe, job.recipe_file), dict(job.config)
        return cls(
            recipe,
            job.files,
            job.subdir,
            pins,
            job.env,
            relabel,
            choices,
            job.flags,
            built_on=job.build_subdir,
        )

    @property
    def layers(self) -> list[VariantConfig | Path]:
        """The pins and files that win over the recipe's own, weakest first."""
        layers: list[VariantConfig | Path] = [*filter(None, [self.ci_file]), self.pins, *self.variant_files]
        if self.variant_files and self.given_keys:
            layers.append({key: values for key, values in self.pins.items() if key in self.given_keys})
        return layers

    @property
    def build_subdir(self) -> str:
        return self.built_on or platforms.build_platform_for(self.subdir)

    @functools.cached_property
    def own_config(self) -> str:
        return read_recipe_text(self.recipe.folder / CONFIG_FILE) if CONFIG_FILE in self.files else ""

    @functools.cached_property
    def passed_names(self) -> list[str]:
        named = text_checks.named_variables(self.recipe, self.own_config, self.pins)
        return [name for name in named if name not in self.env]


def render(request: RenderRequest, services: Services) -> tuple[RenderResult, list[Diagnostic]]:
    """Render a recipe, and return the result with its warnings. Raises InputError for a wrong recipe."""
    variables = {**user_variables(request.passed_names, services), **request.env}
    file = services.cache.renders / f"{_cache_key(request, variables, services.sandboxed)}.json"
    rendered = _cached(file, request, services)
    if rendered is None:
        rendered = _render_afresh(request, variables, services)
        if rendered["reads_source"]:
            rendered["source_hash"] = _source_hash(rendered, request, services)
        # A secret that a recipe pastes into its text stays off the disk.
        if mask_data(rendered, secrets_in(variables)) == rendered and not rendered["reads"]["unrepeatable"]:
            write_entry(file, _ENTRY_FORMAT, rendered)
    diagnostics = list(dict.fromkeys(_diagnostics(request, rendered, variables, services)))
    if request.ci_file:
        # What its own CI leaves unset is meant to be.
        diagnostics = [each for each in diagnostics if each.rule != "unset-selector"]
    if refusal := next((diagnostic for diagnostic in diagnostics if diagnostic.fails), None):
        raise DiagnosticError(refusal)
    return rendered, diagnostics


def _cache_key(request: RenderRequest, variables: Mapping[str, str], sandboxed: bool) -> str:
    inputs = {
        "pipeline": PIPELINE_VERSION,
        "toolchain": identity_of(CONDA_BUILD, platforms.native()),
        "platforms": [platforms.native(), request.build_subdir, request.subdir],
        "recipe": [request.recipe.name, request.recipe.file.name],
        "files": request.files,
        "base": [read_text(file) for file in request.base_files],
        "layers": [read_text(each) if isinstance(each, Path) else each for each in request.layers],
        "given": request.given_keys,
        "appended and clobbered": {name: given.text for name, given in request.flags.files.items()},
        "variables": variables,
        "relabel": request.relabel,
        "sources": request.source_choices,
        "sandboxed": sandboxed,
    }
    return digest(inputs)[:32]


def _cached(file: Path, request: RenderRequest, services: Services) -> RenderResult | None:
    """Return the cached render, unless it read something that has changed since."""
    entry = read_entry(file, _ENTRY_FORMAT)
    if entry is None:
        return None
    rendered = cast(RenderResult, entry)
    if not are_unchanged(rendered["reads"], services):
        return None
    if rendered["reads_source"] and rendered["source_hash"] != _source_hash(rendered, request, services):
        return None
    return rendered


def _source_hash(rendered: RenderResult, request: RenderRequest, services: Services) -> str:
    """Hash the sources of a recipe that reads them while it is rendered."""
    distinct = {json.dumps(build["sources"]): build["sources"] for build in rendered["builds"]}
    with users_timeout(services.timeout):
        return digest(
            [_job_sources(each, request, services).fingerprint(online=True) for each in distinct.values()]
        )


def _job_sources(sources: Sequence[RecipeSource], request: RenderRequest, services: Services) -> JobSources:
    entries = job_sources(sources, request.recipe, request.source_choices)
    return JobSources(entries, request.recipe, request.source_choices, services)


def _render_afresh(request: RenderRequest, variables: dict[str, str], services: Services) -> RenderResult:
    recipe = request.recipe
    services.cache.work.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="render-", dir=services.cache.work)).resolve()

    def log(line: str) -> None:
        services.report(JobOutput(recipe.name, mask(line)))

    recorder = ReadsRecorder(variables, services)
    if recipe.is_v1 and EXPERIMENTAL in variables:
        recorder.reads["unrepeatable"] = "may read files through rattler-build's experimental functions"
    seconds = min(RENDER_SECONDS, max(services.timeout or RENDER_SECONDS, _LEAST_SECONDS))
    too_slow = f"was not rendered within {format_duration(seconds)}"
    hint = "Look for an endless loop in it, or in a setup.py that it loads."
    limit = TimeLimit(seconds, InputError(too_slow, file=recipe.file, hint=hint))
    # conda-build fetches sources only after `place_sources`, so their handlers are added there.
    handlers: dict[str, Callable[..., Any]] = {**recorder.handlers, "recipe_in_source": lambda: None}
    staged = staged_folder(folder, recipe.file)
    configs: dict[Path, Path] = {}

    @contextlib.contextmanager
    def fetching() -> Iterator[None]:
        with limit.lifted(), users_timeout(services.timeout):
            yield

    @fetching()
    def place_sources(sources: Sequence[RecipeSource]) -> Path | None:
        found = _job_sources(_relative(sources, staged), request, services)
        found.place(folder)
        handlers.update({name: fetching()(each) for name, each in found.handlers(folder).items()})
        return found.clobber_file(folder)

    handlers["place_sources"] = place_sources
    try:
        stage(recipe, request.files, request.relabel, request.flags, None, folder)
        files = (each for each in (*request.base_files, *request.layers) if isinstance(each, Path))
        copies = {
            file: stage_config(file, folder / f"{number}-{CONFIG_FILE}") for number, file in enumerate(files)
        }
        configs = {copy: file for file, copy in copies.items()}
        configs |= {staged / name: given.path for name, given in request.flags.files.items()}
        arguments = {
            "recipe": staged,
            "folder": folder,
            "subdir": request.subdir,
            "build_subdir": request.build_subdir,
            "given_keys": request.given_keys,
            "base": [copies[file] for file in request.base_files],
            "layers": [copies[each] if isinstance(each, Path) else each for each in request.layers],
        }

        def run() -> RenderResult:
            # Outside the limit, as these may have to install the toolchain.
            sandbox, _ = services.sandbox, services.driver.prefix
            with (
                limit,
                services.driver.task(
                    "render_v1" if recipe.is_v1 else "render",
                    arguments,
                    folder=folder,
                    variables=variables,
                    log=log,
                    handlers=handlers,
                    sandbox=sandbox,
                    needs_conda_build=not recipe.is_v1 or bool(copies or request.own_config),
                ) as task,
            ):
                answer: RenderResult = task.run_to_end()
            return answer

        rendered = run()
        if recipe.is_v1 and v1_sources.has_sources_in_outputs(recipe.text):
            # Only now, so that an error names the line that the user wrote.
            file = staged / recipe.staged_name
            file.write_text(v1_sources.with_marks(read_text(file)), encoding="utf-8")
            for build, marked in zip(rendered["builds"], run()["builds"], strict=True):
                build["sources"] = v1_sources.from_marks(marked["sources"])
    except TaskError as error:
        unset = set(request.passed_names) - variables.keys()
        raise explained(error, recipe, staged, configs, unset) from None
    finally:
        remove(folder)
    for build in rendered["builds"]:
        # Recipes paste paths such as {{ PYTHON }} into their text, and this folder's name is random.
        named = recorder.files_named_in(json.loads(build["text"]), folder)
        build["text"] = digest(build["text"].replace(folder.name, "") + "".join(named))
        build["sources"] = _relative(build["sources"], staged)
    rendered["reads"] = recorder.reads
    return rendered


def _relative(sources: Sequence[RecipeSource], staged: Path) -> list[RecipeSource]:
    """Make what the recipe wrote as `{{ RECIPE_DIR }}/path` relative. The staged copy is about to go."""
    folder = re.escape(json.dumps(str(staged))[1:-1])
    relative: list[RecipeSource] = json.loads(re.sub(f"(file://)?{folder}", ".", json.dumps(sources)))
    return relative


def _diagnostics(
    request: RenderRequest, rendered: RenderResult, variables: Mapping[str, str], services: Services
) -> Iterator[Diagnostic]:
    recipe = request.recipe
    if not recipe.folder.is_relative_to(services.workspace.root / "recipes"):
        yield from near_misses.beside(recipe)
    if reason := rendered["reads"]["unrepeatable"]:
        message = f"it {reason}, so it is rendered on every run"
        hint = "It is built again if the result differs."
        yield Diagnostic("uncached-render", recipe.file, None, message, hint, fails=False)
    if recipe.is_v1:
        yield from text_checks.unused_script_diagnostics(recipe, request.files)
        yield from text_checks.computed_variable_diagnostics(recipe)
        return
    own = rendered["own_pins"].get("target_platform", [])
    if others := [each for each in own if each != request.subdir]:
        message = f"`target_platform` is {', '.join(own)} here, but this job is for {request.subdir}"
        hint = f"Add --platform {others[0]} to build for that."
        yield Diagnostic("other-platform", recipe.folder / CONFIG_FILE, None, message, hint, fails=False)
    defined = {*rendered["selectors"], *request.passed_names, *keys_in(request.own_config)}

    @functools.cache
    def defined_elsewhere() -> set[str]:
        every = (
            variant.on(subdir)
            for variant in services.workspace.variants.values()
            for subdir in platforms.KNOWN
        )
        return {name for each in every for name in (*each.pins, *each.env)} | conda_forge_keys(services)

    switches = rendered["platform_switches"]
    for file, text in ((recipe.file, recipe.text), (recipe.folder / CONFIG_FILE, request.own_config)):
        yield from text_checks.selector_diagnostics(file, text, switches, defined, defined_elsewhere)
    yield from text_checks.float_diagnostics(recipe)
    unset = [name for name in request.passed_names if name not in variables]
    for build in rendered["builds"]:
        yield from text_checks.key_diagnostics(recipe, build["unknown_keys"])
        # A script may say None of its own accord, so it counts only where a variable is pasted as it is.
        pasted = [name for name in unset if re.search(rf"\{{\{{[\w. ]+\(.{name}.\)\s*\}}\}}", recipe.text)]
        yield from text_checks.unset_diagnostics(recipe, _rendered_values(build), unset)
        yield from text_checks.unset_diagnostics(recipe, build["scripts"], pasted)


def _rendered_values(build: Build) -> list[str]:
    """List a build's names, versions, requirements and sources: where an unset variable would show."""
    values = []
    for output in build["outputs"]:
        values += [output["name"], output["version"], output["build"]]
    for requirements in (build["requirements"], *(output["requirements"] for output in build["outputs"])):
        for specs in requirements.values():
            values += specs
    for source in build["sources"]:
        values += map(str, source.values())
    return values


def keys_in(config_text: str) -> set[str]:
    return set(re.findall(r"^(\w+)\s*:", config_text, re.MULTILINE))


def conda_forge_keys(services: Services) -> set[str]:
    try:
        prefix = provision(PINNING, services.cache, services.report, services.toolchain_channel)
    except RecipesError:
        return set()
    files = (
        Path(parent, name) for parent, _, names in os.walk(prefix) for name in names if name.endswith(".yaml")
    )
    return {key for file in files for key in keys_in(file.read_text(errors="replace"))}
