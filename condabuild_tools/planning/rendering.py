"""Has conda-build or rattler-build render a recipe, unless the same was rendered before."""

import functools
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from condabuild_tools.core import platforms
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.events import JobOutput
from condabuild_tools.core.files import digest, read_json, read_text, remove, write_json
from condabuild_tools.core.job import Relabel, SourceChoice
from condabuild_tools.core.secrets import declare_secret, is_secret, mask, mask_data, secrets_in
from condabuild_tools.planning import text_checks, v1_sources
from condabuild_tools.planning.source_choices import job_sources
from condabuild_tools.planning.sources import JobSources
from condabuild_tools.planning.staging import CONFIG_FILE, stage, stage_config, staged_folder
from condabuild_tools.planning.text_checks import Fault, RecipeFaultError
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain import script_environment
from condabuild_tools.toolchain.driver_client import TaskError, driver_identity
from condabuild_tools.toolchain.environments import PINNING, provision
from condabuild_tools.workspace.recipes import Recipe

#: Raise it when staging changes what a render yields.
_RENDER_FORMAT = 2

Build = dict[str, Any]


@dataclass(frozen=True)
class RenderRequest:
    recipe: Recipe
    files: Mapping[str, str]
    subdir: str
    pins: Mapping[str, Any]
    env: Mapping[str, str]
    relabel: Relabel
    source_choices: tuple[SourceChoice, ...] = ()
    #: conda_build_config.yaml files that lose to the recipe's own, and ones that win over the pins.
    base_files: Sequence[Path] = ()
    variant_files: Sequence[Path] = ()
    machines: Sequence[str] = ()

    @property
    def build_subdir(self) -> str:
        return platforms.build_platform_for(self.subdir, self.machines)

    @functools.cached_property
    def own_config(self) -> str:
        return read_text(self.recipe.folder / CONFIG_FILE) if CONFIG_FILE in self.files else ""

    @functools.cached_property
    def passed_names(self) -> list[str]:
        named = text_checks.named_variables(self.recipe, self.own_config)
        return [name for name in named if name not in self.env]


def user_variables(names: Sequence[str], services: Services) -> dict[str, str]:
    """An untrusted recipe gets nothing of the user's environment, even if it asks."""
    for name in filter(is_secret, names):
        declare_secret(name)
    return {} if services.sandboxed else script_environment.passed_in(names)


def render(request: RenderRequest, services: Services) -> tuple[list[Build], list[Fault]]:
    """The builds that a recipe stands for, and warnings. Raises InputError for a recipe that is wrong."""
    variables = {**user_variables(request.passed_names, services), **request.env}
    configs = [read_text(file) for file in (*request.base_files, *request.variant_files)]
    identity = [_RENDER_FORMAT, driver_identity(), platforms.native(), request.recipe.name, request.files]
    identity += [request.subdir, request.pins, variables, configs, request.relabel, request.source_choices]
    identity.append(request.build_subdir)
    identity.append(services.sandboxed)
    memory = services.cache.renders / f"{digest(identity)[:32]}.json"
    rendered = read_json(memory)
    if (
        rendered
        and rendered["needs_source"]
        and rendered["read"] != _source_state(rendered, request, services)
    ):
        rendered = None
    if rendered is None:
        rendered = _render_afresh(request, variables, services)
        if rendered["needs_source"]:
            rendered["read"] = _source_state(rendered, request, services)
        # A secret that a recipe pastes into its text stays off the disk.
        if mask_data(rendered, secrets_in(variables)) == rendered:
            write_json(memory, rendered)
    faults = list(dict.fromkeys(_faults(request, rendered, variables, services)))
    if refusal := next((fault for fault in faults if fault.refuses), None):
        raise RecipeFaultError(refusal)
    return [build for build in rendered["builds"] if not build["skip"]], faults


def _source_state(rendered: Mapping[str, Any], request: RenderRequest, services: Services) -> str:
    """For a recipe that reads its source while it is rendered."""
    sources: list[Any] = next((build["sources"] for build in rendered["builds"] if not build["skip"]), [])
    return digest(_job_sources(sources, request, services).fingerprint(online=True))


def _job_sources(sources: list[Any], request: RenderRequest, services: Services) -> JobSources:
    entries = job_sources(sources, request.recipe, request.source_choices)
    return JobSources(entries, request.recipe, request.source_choices, services)


def _render_afresh(request: RenderRequest, variables: dict[str, str], services: Services) -> dict[str, Any]:
    recipe = request.recipe
    services.cache.work.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="render-", dir=services.cache.work)).resolve()

    def log(line: str) -> None:
        services.report(JobOutput(recipe.name, mask(line)))

    # conda-build fetches sources only after `place_sources`, so their handlers are added there.
    handlers: dict[str, Callable[..., Any]] = {}

    def place_sources(sources: list[Any]) -> Path | None:
        found = _job_sources(sources, request, services)
        found.place(folder)
        handlers.update(found.handlers(folder))
        return found.clobber_file(folder)

    handlers["place_sources"] = place_sources
    try:
        staged = stage(recipe, request.files, request.relabel, None, folder)
        base, files = (
            [stage_config(file, folder / f"{kind}-{n}-{CONFIG_FILE}") for n, file in enumerate(group)]
            for kind, group in (("base", request.base_files), ("extra", request.variant_files))
        )
        arguments = {
            "recipe": staged,
            "folder": folder,
            "subdir": request.subdir,
            "build_subdir": request.build_subdir,
            "pins": request.pins,
            "base": base,
            "files": files,
        }

        def run() -> dict[str, Any]:
            with services.driver.task(
                "render_v1" if recipe.is_v1 else "render",
                arguments,
                folder=folder,
                variables=variables,
                log=log,
                handlers=handlers,
                sandbox=services.sandbox,
            ) as task:
                answer: dict[str, Any] = task.run_to_end()
            return answer

        rendered = run()
        if recipe.is_v1 and v1_sources.has_sources_in_outputs(recipe.text):
            # Only now, so that an error names the line that the user wrote.
            file = staged / recipe.file.name
            file.write_text(v1_sources.with_marks(read_text(file)), encoding="utf-8")
            for build, marked in zip(rendered["builds"], run()["builds"], strict=True):
                build["sources"] = v1_sources.from_marks(marked["sources"])
    except TaskError as error:
        raise _explained(error, request, variables, folder) from None
    finally:
        remove(folder)
    for build in rendered["builds"]:
        # Recipes paste paths such as {{ PYTHON }} into their text, and this folder's name is random.
        build["text"] = digest(build.get("text", "").replace(folder.name, ""))
    return rendered


def _explained(
    error: TaskError, request: RenderRequest, variables: dict[str, str], folder: Path
) -> InputError:
    recipe = request.recipe
    text = error.message.replace(str(staged_folder(folder, recipe.name)), str(recipe.folder))
    text = re.sub(r"\AFailed to render jinja template in .*:\n", "", text)
    line, hint = None, "Run with -v to see all that the renderer said."
    if name := re.search(r"'(\w+)' is undefined|has no attribute '(\w+)'|undefined variable '(\w+)'", text):
        word = name[1] or name[2] or name[3]
        lines = enumerate(recipe.text.split("\n"), 1)
        line = next((n for n, each in lines if re.search(rf"\{{[{{%].*\b{word}\b", each)), None)
        if word in request.passed_names and word not in variables:
            text, hint = f"{word} is not set", f"Set {word} in the environment or under the variant's `env`."
        else:
            hint = f"Pin `{word}` in the variant, or set it in the recipe."
    elif number := re.search(r"\bline (\d+)|recipe\.yaml:(\d+)", text):
        line = int(number[1] or number[2])
    elif not recipe.is_v1:
        line = _line_of_wrong_jinja(recipe.text)
    return RecipeFaultError(Fault("render-error", recipe.file, line, text, hint))


def _line_of_wrong_jinja(text: str) -> int | None:
    """conda-build passes on Jinja's complaint without its line."""
    import jinja2

    try:
        jinja2.Environment().parse(text)
    except jinja2.TemplateSyntaxError as error:
        return error.lineno
    return None


def _faults(
    request: RenderRequest, rendered: Mapping[str, Any], variables: Mapping[str, str], services: Services
) -> Iterator[Fault]:
    recipe = request.recipe
    if recipe.is_v1:
        return
    defined = {*rendered["selectors"], *request.passed_names, *keys_in(request.own_config)}

    @functools.cache
    def defined_elsewhere() -> set[str]:
        every = (
            variant.on(subdir)
            for variant in services.workspace.variants.values()
            for subdir in platforms.KNOWN
        )
        return {name for each in every for name in (*each.pins, *each.env)} | conda_forge_keys(services)

    yield from text_checks.selector_faults(recipe.file, recipe.text, defined, defined_elsewhere)
    yield from text_checks.selector_faults(
        recipe.folder / CONFIG_FILE, request.own_config, defined, defined_elsewhere
    )
    yield from text_checks.float_faults(recipe)
    unset = [name for name in request.passed_names if name not in variables]
    for build in (build for build in rendered["builds"] if not build["skip"]):
        yield from text_checks.key_faults(recipe, build["unknown_keys"])
        values = [
            value
            for output in build["outputs"]
            for value in (output["name"], output["version"], output["build"])
        ]
        for table in (build["requirements"], *(output["requirements"] for output in build["outputs"])):
            values += [spec for specs in table.values() for spec in specs]
        values += [str(value) for source in build["sources"] for value in source.values()]
        # A script may say None of its own accord, so it counts only where a variable is pasted as it is.
        pasted = [name for name in unset if re.search(rf"\{{\{{[\w. ]+\(.{name}.\)\s*\}}\}}", recipe.text)]
        yield from text_checks.unset_faults(recipe, values, unset)
        yield from text_checks.unset_faults(recipe, build["scripts"], pasted)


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
