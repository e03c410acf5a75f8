"""Finds the programs and SDKs that conda cannot supply, and checks their versions."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from condabuild_tools.core import specs
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.job import Job, RequiredTool
from condabuild_tools.planning.selection import Selection
from condabuild_tools.planning.tool_search import InContainer, Machine, System
from condabuild_tools.toolchain import script_environment
from condabuild_tools.workspace.recipes import Recipe
from condabuild_tools.workspace.variants import Variant
from condabuild_tools.workspace.workspace import Workspace

if TYPE_CHECKING:
    from condabuild_tools.containers.container import Container


@dataclass(frozen=True)
class FoundTool:
    name: str
    version: str
    root: Path
    #: None for a tool that is known by its `version_file`.
    program: Path | None
    root_env: str | None
    #: All that it printed of its version, which is what the cache key holds.
    banner: str


def tool_variables(tools: Sequence[FoundTool], given: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that lead a script to these tools. A PATH among those `given` is extended."""
    variables: dict[str, str] = {}
    for tool in tools:
        if tool.program:
            path = variables.get("PATH") or given.get("PATH", os.environ["PATH"])
            variables["PATH"] = os.pathsep.join([str(tool.program.parent), path])
        if tool.root_env:
            variables[tool.root_env] = str(tool.root)
    return variables


def find_tool(name: str, declared: RequiredTool, container: "Container | None" = None) -> FoundTool:
    """Raises InputError, saying what was found, what is needed and how to point to it."""
    marker, variable = declared.version_file or declared.command[0], declared.root_env
    wanted = specs.as_prefix(f"{name} {declared.version}")
    try:
        specs.parse(wanted)
    except ValueError:
        message = f"needs {name} `{declared.version}`, which is not a version spec"
        raise InputError(message, hint="In the variant's `host_tools`, write one such as 11.6.*") from None
    system, seen = InContainer(container) if container else Machine(), []
    for root, how in _roots(declared, system):
        program = None if declared.version_file else system.which(str(root / marker))
        text = system.read(root / marker) if declared.version_file else None
        if not (program or text):
            seen.append(f"none in {root} ({how})")
            continue
        banner = system.banner(program, *declared.command[1:]) if program else str(text)
        if isinstance(banner, RecipesError):
            seen.append(f"one that does not run ({how}): {banner}")
            continue
        version = re.search(declared.pattern, banner)
        if version and specs.matches(wanted, version[1]):
            return FoundTool(name, version[1], root, Path(program) if program else None, variable, banner)
        seen.append(f"{name} {version[1] if version else 'of no known version'} at {program or root} ({how})")
    message = f"needs {name} {declared.version}, but found {'; '.join(seen) or 'none'}"
    places = " or ".join(declared.search) or "a folder on PATH"
    if container:
        raise InputError(f"in its image, {message}", hint=f"Use an image that has it in {places}.")
    pointer = f"Set {variable} to the folder that holds its {marker}, or install" if variable else "Install"
    hint = f"{pointer} it in {places}."
    if declared.image and sys.platform == "linux":
        hint += f" Or take it from an image: add `--container {declared.image}`."
    raise InputError(message, hint=hint)


def _roots(declared: RequiredTool, system: System) -> Iterator[tuple[Path, str]]:
    """A root that the user points to is the only one tried: another would be a surprise."""
    if (variable := declared.root_env) and (chosen := system.variables.get(variable)):
        yield Path(chosen).absolute(), f"${variable}"
        return
    yield from ((Path(root).expanduser(), "the variant's search") for root in declared.search)
    if declared.version_file:
        return
    relative = Path(declared.command[0])
    if found := system.which(relative.name):
        yield system.resolve(found).parents[len(relative.parts) - 1], "PATH"


def machine_variables(job: Job) -> set[str]:
    """The variables that describe a machine, such as PATH and CUDA_HOME, unless the variant sets them."""
    roots = {tool.root_env for tool in job.host_tools.values() if tool.root_env}
    return {*roots, *script_environment.ALLOWED} - job.env.keys()


def check_can_build(selection: Selection, workspace: Workspace) -> None:
    """Refuse what this machine cannot build, before anything is rendered or downloaded."""
    if selection.machines:
        return
    variants = selection.chosen_variants(workspace)
    for subdir in selection.chosen_platforms():
        hint = f"Build it on {subdir}. `recipes plan --platform {subdir} --solve` works from here."
        selection.check_builds_here(subdir, variants, choices=workspace.variants.values(), hint=hint)
        # With --changed-since, only the plan knows which recipes will be built.
        if not selection.changed_since:
            for variant in variants:
                # An image is searched once its job has pulled it.
                if variant.on(subdir).with_containers(selection.container, None).container:
                    continue
                for recipe in selection.chosen_recipes(workspace):
                    _check_tools(recipe, variant, subdir)


def _check_tools(recipe: Recipe, variant: Variant, subdir: str) -> None:
    if not (variant.supports(subdir) and recipe.supports(variant.name)):
        return
    for name, declared in variant.on(subdir).host_tools.items():
        if declared.always or name in recipe.scope.host_tools:
            try:
                find_tool(name, RequiredTool(**declared.model_dump()))
            except InputError as error:
                error.message = f"{recipe.name} under {variant.name} {error.message}"
                raise
