"""All that decides a job's packages. Its hash is the cache key, and its differences are the reasons."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from condabuild_tools.core.files import digest
from condabuild_tools.core.job import SECTIONS, BuildFlags, Job
from condabuild_tools.core.lock import Lock
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.recipe_source import text_of
from condabuild_tools.core.record import Inputs
from condabuild_tools.core.specs import name_of
from condabuild_tools.planning.collapsing import pins_in_scripts
from condabuild_tools.planning.host_tools import FoundTool
from condabuild_tools.toolchain.environments import CONDA_BUILD, TOOLS
from condabuild_tools.toolchain.identity import PIPELINE_VERSION, identity_of
from condabuild_tools.workspace.recipes import Recipe

_REASONS_SHOWN = 3


def own_inputs(
    job: Job,
    engine: str,
    sources: Mapping[str, str],
    variables: Mapping[str, str],
    tools: Sequence[FoundTool],
) -> Inputs:
    """Collect the inputs that are known without solving."""
    recipe_folder = job.recipe_file.parent
    inputs = _file_inputs(job)
    for name, checksum in sources.items():
        inputs[f"source: {name}"] = checksum
    inputs |= _pin_inputs(job) | _flag_inputs(job.flags)
    for name, value in variables.items():
        inputs[f"variable: {name}"] = digest([job.recipe, value])[:32]
    for tool in tools:
        inputs[f"host tool: {tool.name}"] = f"{tool.version} ({digest(tool.banner)[:8]})"
    if job.container:
        inputs["setting: container"] = job.container
    if job.runner_image:
        inputs["setting: the runner's image"] = job.runner_image
    for output in job.outputs:
        inputs[f"version: {output.name}"] = output.version
    inputs["rendering: the rendered recipe"] = job.rendered
    # The packages record both.
    inputs["rendering: the recipe's name or relabelling"] = digest([job.recipe, asdict(job.relabel)])[:32]
    if Recipe(job.recipe, job.recipe_file).has_another_name:
        inputs["rendering: which file is the recipe"] = job.recipe_file.name
    inputs["setting: engine"] = "rattler-build" if job.is_v1 else engine
    inputs["setting: platform"] = f"{job.subdir} on {job.build_subdir}"
    inputs["setting: pipeline version"] = str(PIPELINE_VERSION)
    inputs["setting: toolchain"] = identity_of(CONDA_BUILD, job.build_subdir)
    for own_tool in TOOLS:
        # An engine with an environment of its own has a tool of its name.
        if own_tool.name == inputs["setting: engine"]:
            inputs["setting: toolchain"] += f" with {identity_of(own_tool, job.build_subdir)}"
    given = [(choice.position, choice.path) for choice in job.source_choices if choice.path]
    for number, (position, path) in enumerate(given):
        if path.is_relative_to(recipe_folder):
            which = "" if (number, position) == (0, None) else f" {number} {position}"
            inputs[f"setting: --source{which}"] = path.relative_to(recipe_folder).as_posix()
    if moment := os.environ.get("SOURCE_DATE_EPOCH"):
        inputs["setting: SOURCE_DATE_EPOCH"] = moment
    return inputs


def needed_versions(job: Job, dependencies: Sequence[Artifact]) -> dict[str, str]:
    """List the workspace's packages that a relabelled job may pin its requirements to."""
    if not (job.relabel.nightly_date or job.relabel.version):
        return {}
    return {each.name: str(each.index["version"]) for each in dependencies}


def _file_inputs(job: Job) -> Inputs:
    """List the hashes of the files in the recipe's folder. Those under a `source: path` count as source."""
    recipe_folder = job.recipe_file.parent
    paths = [Path(text_of(source, "path")) for source in job.sources if source.get("path")]
    inside = [path.relative_to(recipe_folder) for path in paths if path.is_relative_to(recipe_folder)]
    starts = tuple(f"{path.as_posix()}/" if path.parts else "" for path in inside)
    inputs: Inputs = {}
    for name, checksum in job.files.items():
        is_source = name != job.recipe_file.name and f"{name}/".startswith(starts)
        inputs[f"{'source' if is_source else 'recipe'}: {name}"] = checksum
    return inputs


def _flag_inputs(flags: BuildFlags) -> Inputs:
    inputs = {f"recipe: {name}": digest(given.text)[:32] for name, given in flags.files.items()}
    inputs |= {f"extra meta: {key}": digest(value)[:8] for key, value in flags.extra_meta.items()}
    if flags.zstd_compression_level is not None:
        inputs["setting: --zstd-compression-level"] = str(flags.zstd_compression_level)
    switches = {
        "--package-format tar.bz2": flags.package_format == "tar.bz2",
        "--error-overlinking": flags.error_overlinking,
        "--error-overdepending": flags.error_overdepending,
    }
    return inputs | {f"setting: {flag}": "on" for flag, is_on in switches.items() if is_on}


def _pin_inputs(job: Job) -> Inputs:
    """List the pins that the recipe, its scripts or its outputs use."""
    pins: dict[str, object] = {**pins_in_scripts(job), **job.pins}
    only_in_outputs = {key for output in job.outputs for key in output.pins} - job.pins.keys()
    for key in ("pin_run_as_build", "ignore_version", *sorted(only_in_outputs)):
        pins[key] = job.config.get(key)
    return {f"pin: {key}": _plain(value) for key, value in pins.items() if value}


def solved_inputs(job: Job, lock: Lock, dependencies: Sequence[Artifact]) -> Inputs:
    """List the packages that the build sees, and the constraints that narrow its run requirements."""
    inputs: Inputs = {}
    hashes = {dependency.package.filename: dependency.sha256 for dependency in dependencies}
    for package in sorted(lock.packages("build", "host"), key=lambda each: (each.subdir, each.filename)):
        if not package.is_local or package.filename in hashes:
            key = f"{'dependency' if package.is_local else 'package'}: {package.name}"
            value = f"{package.version} {package.build} {hashes.get(package.filename) or package.hash}"
            inputs[key] = f"{inputs[key]}, {value}" if key in inputs else value
    concerned = {name_of(spec) for spec in job.specs(*SECTIONS[:3])} | {p.name for p in lock.packages("run")}
    for name in concerned:
        if bounds := [each.spec for each in job.constraints if each.name == name and not each.from_pin]:
            inputs[f"constraint: {name}"] = ", ".join(bounds)
    return inputs


def key_of(inputs: Inputs) -> str:
    return digest(inputs)[:32]


def why(old: Inputs, new: Inputs) -> str:
    """Say how two sets of inputs differ: `source changed: src/dot.c; mkl 2022.1 -> 2022.2`."""
    changed = [key for key in {**new, **old} if old.get(key) != new.get(key)]
    # The rendered recipe follows from the rest, so it is named only where nothing else explains it.
    changed = [key for key in changed if not key.startswith("rendering")] or changed[:1]
    # Packages come and go in the wake of one that moved.
    changed.sort(key=lambda key: key.startswith("package") and (key not in old or key not in new))
    reasons = [_reason(key, old.get(key), new.get(key)) for key in changed]
    more = f"; and {len(reasons) - _REASONS_SHOWN} more" if len(reasons) > _REASONS_SHOWN else ""
    return "; ".join(reasons[:_REASONS_SHOWN]) + more


def _reason(key: str, old: str | None, new: str | None) -> str:
    kind, _, name = key.partition(": ")
    verb = "added" if old is None else "removed" if new is None else "changed"
    if old is None or new is None or kind in ("recipe", "source", "variable", "extra meta", "rendering"):
        return f"{kind} {verb}: {name}"
    if kind in ("package", "dependency"):
        (old_version, old_build, *_), (version, build, *_) = old.split(), new.split()
        if old_version != version:
            return f"{name} {old_version} -> {version}"
        return f"{name} {version} {old_build} -> {build}" if old_build != build else f"{name} was rebuilt"
    return f"{name} {old} -> {new}" if kind == "setting" else f"{kind} {name}: {old} -> {new}"


def _plain(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
