"""Turns one recipe, under one variant and platform, into its jobs."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from condabuild_tools.core import platforms, specs
from condabuild_tools.core.diagnostic import Diagnostic
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.job import (
    Constraint,
    Job,
    Output,
    Relabel,
    RequiredTool,
    SourceChoice,
    WheelRequest,
    python_tag,
)
from condabuild_tools.core.versions import undated
from condabuild_tools.planning.collapsing import script_text
from condabuild_tools.planning.global_pinning import base_files
from condabuild_tools.planning.nightly_versions import raised_versions
from condabuild_tools.planning.rendering import RenderRequest, render
from condabuild_tools.planning.selection import Selection
from condabuild_tools.planning.source_choices import job_sources
from condabuild_tools.planning.source_versions import version_on_branch
from condabuild_tools.planning.staging import recipe_files
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain.driver.messages import Build, VariantConfig
from condabuild_tools.workspace.recipes import EXPERIMENTAL, Recipe, RecipeSettings
from condabuild_tools.workspace.releases import NotInReleaseError, VersionSet, version_pin
from condabuild_tools.workspace.variants import Resolved, Variant
from condabuild_tools.workspace.yaml_file import Boolean, Document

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


class _UnsupportedError(Exception):
    """The cell has no jobs, for the reason given."""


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
    except (_UnsupportedError, NotInReleaseError) as reason:
        return [cell.skipped(str(reason))], []


def _release_of(cell: Cell, selection: Selection, labels: Relabel, services: Services) -> VersionSet | None:
    recipe, variant = cell.recipe, services.workspace.variants[cell.variant]
    if not recipe.supports(variant.name):
        raise _UnsupportedError(f"the recipe supports only {', '.join(recipe.scope.variants)}")
    if not variant.supports(cell.subdir):
        raise _UnsupportedError(f"the variant is only for {', '.join(variant.inherited('platforms'))}")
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
            raise _UnsupportedError(jobs[0].skip if member == cell.recipe else f"{name} is skipped")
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
    settings = _settings(cell, release, on_branches, selection, services)
    request = _request(cell, files, settings, release, selection, labels, services)
    rendered, warnings = render(request, services)
    jobs = []
    for build in rendered["builds"]:
        job = _job(cell, build, request, settings, variant)
        bound, escaped = _bind_escaping_pins(job, settings, recipe)
        job = replace(job, passed_env=tuple(sorted({*job.passed_env, *rendered["reads"]["variables"]})))
        jobs.append(
            replace(job, constraints=(*job.constraints, *bound), reads_source=rendered["reads_source"])
        )
        warnings += escaped
    if recipe.is_v1:
        jobs = _with_each_output_once(jobs)
    return jobs or [cell.skipped(SKIPS_ITSELF)], warnings


def _with_each_output_once(jobs: list[Job]) -> list[Job]:
    """Leave an output to the first job that has it. Two builds of it could not both be published."""
    taken: list[Output] = []
    kept = []
    for job in jobs:
        if own := tuple(output for output in job.outputs if output not in taken):
            kept.append(replace(job, outputs=own))
        taken += own
    return kept


def render_request(cell: Cell, selection: Selection, services: Services) -> RenderRequest:
    """Return what the cell's jobs were rendered from."""
    files, labels = recipe_files(cell.recipe, services), selection.relabel
    release = _release_of(cell, selection, labels, services)
    on_branches, _ = _versions_on_branches(cell, files, release, selection, labels, services)
    settings = _settings(cell, release, on_branches, selection, services)
    return _request(cell, files, settings, release, selection, labels, services)


def _request(
    cell: Cell,
    files: Mapping[str, str],
    settings: Resolved,
    release: VersionSet | None,
    selection: Selection,
    labels: Relabel,
    services: Services,
) -> RenderRequest:
    recipe, variant = cell.recipe, services.workspace.variants[cell.variant]
    pins: VariantConfig = {**settings.pins, "variant_name": [variant.name]}
    if recipe.is_v1:
        pins |= {key: [_typed(value) for value in values] for key, values in settings.pins.items()}
    if settings.zip_keys:
        pins["zip_keys"] = settings.zip_keys
    return RenderRequest(
        recipe,
        files,
        cell.subdir,
        pins,
        settings.env,
        labels if recipe.scope.nightly else replace(labels, nightly_date=None),
        _source_choices(recipe, release, selection),
        base_files=base_files(variant, services),
        variant_files=selection.variant_files,
        machines=selection.machines,
    )


def _settings(
    cell: Cell,
    release: VersionSet | None,
    on_branches: Mapping[str, str],
    selection: Selection,
    services: Services,
) -> Resolved:
    """Return the variant's settings, with the release's pins and the Pythons that were asked for."""
    settings = services.workspace.variants[cell.variant].on(cell.subdir)
    if cell.recipe.scope.experimental:
        settings = replace(settings, env={**settings.env, EXPERIMENTAL: "true"})
    pythons = settings.pins.get("python", [])
    if release:
        settings = _pinned(settings, release.pins(on_branches), release.origin)
        if supported := release.row.python:
            shared = [each for each in pythons if _version(each) in supported]
            # The variant's own entries are kept where they will do, since other pins may be zipped with them.
            asks_for_others = not set(selection.pythons) <= set(map(_version, shared))
            pythons = supported if asks_for_others else shared or supported[-1:]
            settings = _with_pythons(settings, pythons, release.origin)
    if selection.pythons:
        chosen = [each for each in pythons or selection.pythons if _version(each) in selection.pythons]
        if not chosen and cell.recipe not in selection.chosen_recipes(services.workspace):
            # It is only needed, perhaps by a release's member, whose row can offer more Pythons.
            return settings
        if not chosen:
            raise _UnsupportedError(f"it has Python {', '.join(pythons)} ({settings.pin_origins['python']})")
        settings = _with_pythons(settings, chosen, "--python")
    return settings


def _typed(pin: str) -> str | bool:
    return pin.lower() == "true" if isinstance(pin, Boolean) else pin


def _version(pin: str) -> str:
    return pin.split()[0].removesuffix(".*")


def _pinned(settings: Resolved, pins: Mapping[str, list[str]], origin: str) -> Resolved:
    groups = [[key for key in group if key not in pins] for group in settings.zip_keys]
    return replace(
        settings,
        pins={**settings.pins, **pins},
        pin_origins={**settings.pin_origins, **dict.fromkeys(pins, origin)},
        zip_keys=[group for group in groups if len(group) > 1],
    )


def _with_pythons(settings: Resolved, pythons: list[str], origin: str) -> Resolved:
    """Narrow the settings to these Pythons. Pins that are zipped with Python keep the matching rows."""
    listed = settings.pins.get("python", [])
    if not set(pythons) <= set(listed):
        return _pinned(settings, {"python": pythons}, origin)
    rows = [position for position, each in enumerate(listed) if each in pythons]
    group = next((group for group in settings.zip_keys if "python" in group), ["python"])
    return replace(
        settings, pins={**settings.pins, **{key: [settings.pins[key][row] for row in rows] for key in group}}
    )


def _job(cell: Cell, build: Build, request: RenderRequest, settings: Resolved, variant: Variant) -> Job:
    recipe = cell.recipe
    own = _recipe_settings(recipe, build["settings"])
    asked = (name for name in build["script_env"] if "=" not in name and name not in settings.env)
    job = replace(
        cell.skipped(""),
        skip=None,
        build_subdir=request.build_subdir,
        outputs=tuple(Output(**output) for output in build["outputs"]),
        requirements=build["requirements"],
        config=build["config"],
        pins=build["pins"],
        pin_origins=settings.pin_origins,
        constraints=settings.constraints,
        virtual_packages=settings.virtual_packages,
        env=settings.env,
        passed_env=tuple(sorted({*request.passed_names, *asked})),
        host_tools={
            name: RequiredTool(**tool.model_dump())
            for name, tool in settings.host_tools.items()
            if name in own.host_tools
        },
        sources=job_sources(build["sources"], recipe, request.source_choices),
        source_choices=request.source_choices,
        relabel=request.relabel,
        files=request.files,
        rendered=build["text"],
        audit=settings.audit.overruled_by(own.audit).model_dump(exclude_defaults=True),
        gpu_tests=own.gpu_tests,
        wheel=WheelRequest(**own.wheel.model_dump()) if own.wheel else WheelRequest(),
        optional=own.optional or variant.inherited("optional"),
        timeout=own.timeout,
        test_retries=own.test_retries,
    )
    wanted = request.relabel.version
    if (
        wanted
        and not request.relabel.raised
        and not any(output.version.startswith(wanted) for output in job.outputs)
    ):
        hint = "Write its version on one line, as `version: ...` under `package:`."
        raise InputError(f"--version {wanted} could not be applied", file=recipe.file, hint=hint)
    return replace(job, id=_job_id(job, build["axes"]))


def _job_id(job: Job, axes: Mapping[str, str]) -> str:
    parts = [job.recipe, job.variant, job.platform]
    if "python" in job.pins and job.platform != "noarch":
        parts.append(python_tag(job.pins["python"]))
    implied = {"python", "target_platform"}
    pythons = job.config.get("python", [])
    if len(parts) > 3 and len(set(pythons)) == len(pythons):
        # The Python's tag already tells the values of the keys that are zipped with it.
        for group in job.config.get("zip_keys", []):
            if "python" in group:
                implied.update(group)
    for key, value in axes.items():
        if key not in implied:
            parts.append(f"{key}={re.sub(r'[^A-Za-z0-9_.+-]+', '_', str(value))}")
    return "/".join(parts)


def _recipe_settings(recipe: Recipe, data: object) -> RecipeSettings:
    def lines_under(value: object, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str | int, ...], int]]:
        if not isinstance(value, dict):
            return
        for key, each in value.items():
            if line := recipe.line_of("recipes", *keys, key):
                yield (*keys, key), line
            yield from lines_under(each, (*keys, key))

    try:
        return Document(recipe.file, data).validate(RecipeSettings)
    except InputError:
        return Document(recipe.file, data, dict(lines_under(data, ()))).validate(RecipeSettings)


def _bind_escaping_pins(
    job: Job, settings: Resolved, recipe: Recipe
) -> tuple[list[Constraint], list[Diagnostic]]:
    """Make a constraint of each pin that a requirement escapes, or warn where that cannot be done.

    conda-build applies a pin only to a bare name, so `mkl >=2020` would escape `mkl: 2022.2`.
    """
    section = "host" if job.specs("host") else "build"
    own = {output.name for output in job.outputs}
    used = job.used_pins
    constraints, warnings = [], []
    for spec in job.specs(section):
        name = specs.name_of(spec)
        key = name.replace("-", "_")
        values = settings.pins.get(key, [])
        if not values or key in used or name in own or spec == name:
            continue
        fitting = [value for value in values if value[:1].isdigit() and specs.matches(spec, _version(value))]
        repeats_the_pin = len(values) == 1 and _version(values[0]) in spec
        if fitting and (len(values) == 1 or job.platform == "noarch"):
            constraints.append(
                Constraint(specs.as_prefix(f"{name} {fitting[-1]}"), settings.pin_origins[key], True)
            )
        elif job.platform != "noarch" and not repeats_the_pin:
            message = f"`{spec}` escapes the pin `{key}: {', '.join(values)}` of {settings.pin_origins[key]}"
            hint = f"Also list a bare `{name}` to build with the pin."
            line = recipe.line_of(section, containing=name)
            warnings.append(Diagnostic("escaped-pin", recipe.file, line, message, hint, fails=False))
    return list(dict.fromkeys(constraints)), warnings
