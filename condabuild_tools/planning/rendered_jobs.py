"""Makes a job of each build that an engine rendered."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from condabuild_tools.core.diagnostic import Diagnostic
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.job import BuildFlags, Job, Output, RequiredTool, WheelRequest
from condabuild_tools.planning.job_ids import with_ids
from condabuild_tools.planning.pin_warnings import bind_escaping_pins
from condabuild_tools.planning.rendering import RenderRequest
from condabuild_tools.planning.source_choices import job_sources
from condabuild_tools.toolchain.driver.messages import Build, RenderResult, VariantConfig
from condabuild_tools.workspace.audit_rules import AuditRules
from condabuild_tools.workspace.recipes import Recipe, RecipeSettings
from condabuild_tools.workspace.variants import Resolved, Variant
from condabuild_tools.workspace.yaml_file import Document


def rendered_jobs(
    rendered: RenderResult,
    request: RenderRequest,
    settings: Resolved,
    variant: Variant,
    ci_axes: Sequence[str],
) -> tuple[list[Job], list[Diagnostic]]:
    """`ci_axes` are the keys that tell a feedstock's CI files apart."""
    builds, warnings = [], []
    for build in rendered["builds"]:
        job = _job(build, request, settings, variant)
        bound, escaped = bind_escaping_pins(job, settings, request.recipe)
        warnings += escaped
        of_the_file = {
            key: job.config[key][0] for key in sorted(ci_axes) if len(job.config.get(key, ())) == 1
        }
        job = replace(
            job,
            passed_env=tuple(sorted({*job.passed_env, *rendered["reads"]["variables"]})),
            constraints=(*job.constraints, *bound),
            reads_source=rendered["reads_source"],
        )
        builds.append((job, of_the_file | build["axes"]))
    return with_ids(builds), warnings


def _job(build: Build, request: RenderRequest, settings: Resolved, variant: Variant) -> Job:
    recipe = request.recipe
    own = _recipe_settings(recipe, build["settings"])
    audit = settings.audit.overruled_by(own.audit)
    if recipe.is_v1:
        audit = audit.merged(_linking_rules(request.flags))
    asked = (name for name in build["script_env"] if "=" not in name and name not in settings.env)
    job = Job(
        id="",
        recipe=recipe.name,
        recipe_file=recipe.file,
        variant=variant.name,
        subdir=request.subdir,
        build_subdir=request.build_subdir,
        outputs=tuple(Output(**output) for output in build["outputs"]),
        requirements=build["requirements"],
        config=build["config"],
        pins=build["pins"],
        pin_origins=settings.pin_origins,
        constraints=settings.constraints,
        virtual_packages={**_cuda_driver(build["config"]), **settings.virtual_packages},
        env=settings.env,
        passed_env=tuple(sorted({*request.passed_names, *asked})),
        host_tools={
            name: RequiredTool(**tool.model_dump())
            for name, tool in settings.host_tools.items()
            if tool.always or name in own.host_tools
        },
        container=settings.container,
        test_container=settings.container_of_tests,
        sources=job_sources(build["sources"], recipe, request.source_choices),
        source_choices=request.source_choices,
        relabel=request.relabel,
        flags=request.flags,
        files=request.files,
        rendered=build["text"],
        audit=audit.model_dump(exclude_defaults=True),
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
    return job


def _cuda_driver(config: VariantConfig) -> dict[str, str]:
    """A job for one CUDA version is solved as on a machine whose driver supports that."""
    for key in ("cuda_compiler_version", "cuda_version"):
        match config.get(key):
            case [str() | int() as pin] if version := re.match(r"\d+(\.\d+)?", str(pin)):
                return {"__cuda": version[0]}
    return {}


def _linking_rules(flags: BuildFlags) -> AuditRules:
    """rattler-build has no flags for these checks, so the audit makes them."""
    overlinking = ["missing-library", "indirect-library"] if flags.error_overlinking else []
    return AuditRules(fail_on=[*overlinking, *(["unused-requirement"] if flags.error_overdepending else [])])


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
