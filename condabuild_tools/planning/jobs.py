"""Turns one recipe, under one variant and platform, into its jobs."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from condabuild_tools.core import platforms
from condabuild_tools.core.diagnostic import Diagnostic
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.job import (
    BuildFlags,
    Job,
    Output,
    Relabel,
    SourceChoice,
)
from condabuild_tools.core.versions import undated
from condabuild_tools.planning.cell_pins import UnsupportedError, cell_settings
from condabuild_tools.planning.collapsing import script_text
from condabuild_tools.planning.feedstock import (
    CiConfig,
    axes_of,
    chosen_configs,
    ci_configs,
    platform_of,
    with_feedstock_flags,
)
from condabuild_tools.planning.global_pinning import base_files, config_files
from condabuild_tools.planning.nightly_versions import raised_versions
from condabuild_tools.planning.pin_warnings import overridden_pins, stale_pins
from condabuild_tools.planning.rendered_jobs import rendered_jobs
from condabuild_tools.planning.rendering import RenderRequest, render
from condabuild_tools.planning.selection import Selection
from condabuild_tools.planning.source_versions import version_on_branch
from condabuild_tools.planning.staging import recipe_files
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain.driver.messages import VariantConfig
from condabuild_tools.workspace.recipes import Recipe
from condabuild_tools.workspace.releases import NotInReleaseError, VersionSet, version_pin
from condabuild_tools.workspace.variants import Resolved, Variant
from condabuild_tools.workspace.yaml_file import Boolean

SKIPS_ITSELF = "the recipe skips it"
_NEWER_THAN_ANY = "999.0.0"


@dataclass(frozen=True)
class Cell:
    """One recipe under one variant and platform."""

    recipe: Recipe
    variant: str
    subdir: str

    def holds(self, job: Job) -> bool:
        is_of_variant = self.variant in (job.variant, *job.shared_with)
        return is_of_variant and (job.recipe, job.subdir) == (self.recipe.name, self.subdir)

    def skipped(self, reason: str) -> Job:
        job_id = f"{self.recipe.name}/{self.variant}/{self.subdir}"
        build_subdir = platforms.build_platform_for(self.subdir)
        return Job(
            job_id, self.recipe.name, self.recipe.file, self.variant, self.subdir, build_subdir, skip=reason
        )


def jobs_of(
    cell: Cell, files: Mapping[str, str], selection: Selection, labels: Relabel, services: Services
) -> tuple[list[Job], list[Diagnostic]]:
    """Return the cell's jobs, or one that is skipped, and the warnings from rendering them."""
    try:
        release = _release_of(cell, selection, labels, services)
        on_branches, error = _versions_on_branches(cell, files, release, selection, labels, services)
        jobs, warnings = _jobs(cell, files, release, on_branches, selection, labels, services)
        if selection.published is not None and (
            raised := raised_versions(jobs, selection.published, services)
        ):
            stated = {each.name: undated(each.version) for job in jobs for each in job.outputs}
            labels = replace(labels, raised=raised)
            jobs, warnings = _jobs(cell, files, release, on_branches, selection, labels, services)
            stated = {name: version for name, version in stated.items() if version in raised}
            jobs = [replace(job, stated_versions=stated) for job in jobs]
        return [replace(job, error=error) for job in jobs], warnings
    except (UnsupportedError, NotInReleaseError) as reason:
        return [cell.skipped(str(reason))], []


def _release_of(cell: Cell, selection: Selection, labels: Relabel, services: Services) -> VersionSet | None:
    recipe, variant = cell.recipe, services.workspace.variants[cell.variant]
    if not recipe.supports(variant.name):
        raise UnsupportedError(f"the recipe supports only {', '.join(recipe.scope.variants)}")
    if not variant.supports(cell.subdir):
        raise UnsupportedError(f"the variant is only for {', '.join(variant.inherited('platforms'))}")
    releases = services.workspace.releases
    return releases.chosen(recipe.name, variant.name, selection.release, nightly=bool(labels.nightly_date))


def _versions_on_branches(
    cell: Cell,
    files: Mapping[str, str],
    release: VersionSet | None,
    selection: Selection,
    labels: Relabel,
    services: Services,
) -> tuple[dict[str, str], str | None]:
    """Read, from their branches, the versions of the release's members that the recipe names.

    Returns those, and the reason if one could not be read.
    """
    if release is None or not release.row.branches:
        return {}, None
    text = script_text(cell.recipe.folder, files)
    # A member is rendered at some version to learn where its source is.
    provisional = dict.fromkeys(release.row.branches, _NEWER_THAN_ANY)
    versions, problem = {}, None
    for name in (name for name in release.row.branches if version_pin(name) in text):
        member = cell.recipe if name == cell.recipe.name else services.workspace.recipe(name)
        jobs, _ = _jobs(
            replace(cell, recipe=member),
            recipe_files(member, services),
            release,
            provisional,
            selection,
            Relabel(nightly_date=labels.nightly_date),
            services,
        )
        if jobs[0].skip:
            raise UnsupportedError(jobs[0].skip if member == cell.recipe else f"{name} is skipped")
        try:
            versions[name] = version_on_branch(jobs[0], release.row.version_file, services)
        except InputError:
            raise
        except RecipesError as error:
            versions[name], problem = _NEWER_THAN_ANY, f"the version of {name} cannot be read: {error}"
    return versions, problem


def _source_choices(
    recipe: Recipe, release: VersionSet | None, selection: Selection
) -> tuple[SourceChoice, ...]:
    chosen = selection.sources.get(recipe.name, ())
    branch = release.row.branches.get(recipe.name) if release else None
    if branch and not any(choice.ref and not choice.position for choice in chosen):
        return (SourceChoice(ref=branch, is_from_release=True), *chosen)
    return chosen


def _jobs(
    cell: Cell,
    files: Mapping[str, str],
    release: VersionSet | None,
    on_branches: Mapping[str, str],
    selection: Selection,
    labels: Relabel,
    services: Services,
) -> tuple[list[Job], list[Diagnostic]]:
    recipe, variant = cell.recipe, services.workspace.variants[cell.variant]
    configs = _ci_configs(cell, selection, services)
    requests = _requests(cell, files, configs, release, on_branches, selection, labels, services)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        renders = list(pool.map(lambda each: render(each[0], services), requests))
    ci_axes = axes_of(configs)
    jobs: list[Job] = []
    warnings: list[Diagnostic] = []
    for (request, settings), (rendered, diagnostics) in zip(requests, renders, strict=True):
        found, escaped = rendered_jobs(rendered, request, settings, variant, ci_axes)
        warnings += [*diagnostics, *escaped]
        jobs += [new for job in found for new in _if_new(job, jobs, request)]
    used = {key for job in jobs for key in job.used_pins} - {*selection.given_keys, "target_platform"}
    own = {key: values for key, values in renders[0][0]["own_pins"].items() if key in used}
    pins = {key: values for key, values in variant.on(cell.subdir).pins.items() if key in used}
    warnings += overridden_pins(recipe, own, configs, variant.name, pins)
    warnings += stale_pins(recipe, {key: own[key] for key in own if key not in pins}, configs)
    if recipe.is_v1:
        jobs = _with_each_output_once(jobs)
    return jobs or [cell.skipped(SKIPS_ITSELF)], warnings


def _if_new(job: Job, others: Sequence[Job], request: RenderRequest) -> list[Job]:
    """Two CI files give one id where pins override, or the job's id leaves out, what they differ in."""
    twins = [each for each in others if each.id == job.id]
    if not (twins and request.ci_file):
        return [job]
    return [] if twins[0].outputs == job.outputs else [replace(job, id=f"{job.id}/{request.ci_file.stem}")]


def _with_each_output_once(jobs: list[Job]) -> list[Job]:
    """Leave an output to the first job that has it. Two builds of it could not both be published."""
    taken: list[Output] = []
    kept = []
    for job in jobs:
        if own := tuple(output for output in job.outputs if output not in taken):
            kept.append(replace(job, outputs=own))
        taken += own
    return kept


def render_requests(cell: Cell, selection: Selection, services: Services) -> list[RenderRequest]:
    """Return what the cell's jobs were rendered from."""
    files, labels = recipe_files(cell.recipe, services), selection.relabel
    release = _release_of(cell, selection, labels, services)
    on_branches, _ = _versions_on_branches(cell, files, release, selection, labels, services)
    configs = _ci_configs(cell, selection, services)
    requests = _requests(cell, files, configs, release, on_branches, selection, labels, services)
    return [request for request, _ in requests]


def _ci_configs(cell: Cell, selection: Selection, services: Services) -> list[CiConfig]:
    """List the feedstock's files for the platform, or those of them that -m names."""
    if not services.workspace.variants[cell.variant].inherited("ci_support"):
        return []
    configs = ci_configs(cell.recipe, cell.subdir, services)
    return [each for each in configs if each.file in selection.variant_files] or configs


def _requests(
    cell: Cell,
    files: Mapping[str, str],
    configs: Sequence[CiConfig],
    release: VersionSet | None,
    on_branches: Mapping[str, str],
    selection: Selection,
    labels: Relabel,
    services: Services,
) -> list[tuple[RenderRequest, Resolved]]:
    """Return one request, or for a feedstock one for each CI file that is wanted."""
    workspace, recipe = services.workspace, cell.recipe
    variant = workspace.variants[cell.variant]
    settings = cell_settings(recipe, variant, cell.subdir, release, on_branches, selection, workspace)
    built_on = variant.build_platform(cell.subdir, selection.machines)
    if platforms.system_of(built_on) != "linux":
        settings = settings.with_containers("", "")
    settings = settings.with_containers(selection.container, selection.test_container)
    # A CI file holds all that its feedstock takes from the global pinning.
    base = config_files(variant, workspace) if configs else base_files(variant, services)
    request = RenderRequest(
        recipe,
        files,
        cell.subdir,
        _pins(settings, recipe, variant),
        settings.env,
        labels if recipe.scope.nightly else replace(labels, nightly_date=None),
        _source_choices(recipe, release, selection),
        _flags(recipe, selection, services),
        base_files=[*base, *selection.exclusive_files],
        variant_files=_without_other_ci_files(
            selection.variant_files, lambda file: platform_of(file) == cell.subdir
        ),
        given_keys=selection.given_keys,
        built_on=built_on,
    )
    return [
        (_for_ci_file(request, config.file, _pins(own, recipe, variant)), own)
        for config, own in chosen_configs(configs, settings, selection.given_keys)
    ] or [(request, settings)]


def _for_ci_file(request: RenderRequest, file: Path, pins: VariantConfig) -> RenderRequest:
    others = _without_other_ci_files(request.variant_files, file.__eq__)
    return replace(request, ci_file=file, pins=pins, variant_files=others)


def _without_other_ci_files(files: Sequence[Path], is_own: Callable[[Path], bool]) -> Sequence[Path]:
    """Each CI file that -m names is a build of its own, and not a layer over the others."""
    if not any(map(is_own, files)):
        return files
    return [file for file in files if is_own(file) or not platform_of(file)]


def _pins(settings: Resolved, recipe: Recipe, variant: Variant) -> VariantConfig:
    pins: VariantConfig = {**settings.pins, "variant_name": [variant.name]}
    if recipe.is_v1:
        pins |= {key: [_typed(value) for value in values] for key, values in settings.pins.items()}
    if settings.zip_keys:
        pins["zip_keys"] = settings.zip_keys
    return pins


def _flags(recipe: Recipe, selection: Selection, services: Services) -> BuildFlags:
    flags = selection.flags
    if flags.files and recipe not in selection.chosen_recipes(services.workspace):
        flags = replace(flags, append_file=None, clobber_file=None)
    if flags.files and recipe.is_v1:
        hint = "Edit the recipe, or give --variants, --version or --source."
        raise InputError("rattler-build has no --append-file or --clobber-file", file=recipe.file, hint=hint)
    flags = with_feedstock_flags(flags, recipe, services)
    return replace(flags, zstd_compression_level=None) if flags.package_format == "tar.bz2" else flags


def _typed(pin: str) -> str | bool:
    return pin.lower() == "true" if isinstance(pin, Boolean) else pin
