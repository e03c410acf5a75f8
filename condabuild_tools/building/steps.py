"""The steps of a job that need its build directory, up to its finished packages."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from condabuild_tools.building.build_paths import clear_for_tests
from condabuild_tools.building.engines.engine import Engine, EngineOutput, built_files
from condabuild_tools.building.finishing import (
    Finish,
    PayloadEdits,
    refuse_leaks,
    rewrite,
    with_relative_paths,
)
from condabuild_tools.building.inputs import key_of, solved_inputs
from condabuild_tools.building.package_format import convert_to_tar_bz2
from condabuild_tools.building.prepare import PreparedJob
from condabuild_tools.building.provenance import provenance_of, repositories_in_workspace
from condabuild_tools.building.solve_history import SolveHistory
from condabuild_tools.core.archive import PROVENANCE_JSON
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import remove
from condabuild_tools.core.job import Job
from condabuild_tools.core.lock import Lock
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.process import Log
from condabuild_tools.core.provenance import Provenance
from condabuild_tools.core.record import BuildRecord
from condabuild_tools.core.secrets import secret_pins, secrets_in
from condabuild_tools.planning.collapsing import check_shared_solve
from condabuild_tools.planning.host_tools import tool_variables
from condabuild_tools.planning.staging import stage_job
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.solving.resolver import Resolver
from condabuild_tools.solving.run_requirements import final_index
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain.environments import program_in


def set_up(
    prepared: PreparedJob, known: Lock | None, folder: Path, log: Log, services: Services, cpu_count: int
) -> BuildDirectory:
    """Stage the recipe in `folder`. `known` answers requests for environments before the solver is asked."""
    job, options = prepared.job, prepared.options
    stage_job(job, folder)
    resolver = Resolver(
        services, job, prepared.dependencies, known=known, strict=options.locked, as_of=options.as_of
    )
    roots = tuple(tool.root for tool in prepared.tools)
    build_dir = BuildDirectory(services, resolver, folder, log, {**prepared.variables}, roots)
    build_dir.use_container(prepared.containers.build)
    build_dir.variables |= tool_variables(prepared.tools, build_dir.variables) | {"CPU_COUNT": str(cpu_count)}
    return build_dir


def lock(prepared: PreparedJob, build_dir: BuildDirectory, history: SolveHistory) -> BuildRecord:
    """Fix the environments that the engine asked for. They complete the inputs, and so give the key."""
    resolver = build_dir.resolver
    solved = history.settle(resolver.lock, resolver.has_solved)
    check_shared_solve(prepared.job, solved)
    # Recorded now, so that a build which fails is tried again with the same packages.
    history.record(solved, resolver.has_solved)
    return with_lock(prepared, solved, build_dir)


def with_lock(prepared: PreparedJob, solved: Lock, build_dir: BuildDirectory) -> BuildRecord:
    build_dir.variables["SOURCE_DATE_EPOCH"] = str(_package_time(solved))
    inputs = {**prepared.record.inputs, **solved_inputs(prepared.job, solved, prepared.dependencies)}
    return replace(prepared.record, inputs=inputs, lock=solved, key=key_of(inputs))


def _package_time(solved: Lock) -> int:
    """The time that a job's packages carry. A lock fixes it, and so their bytes."""
    return int(os.environ.get("SOURCE_DATE_EPOCH") or solved.solved.timestamp())


def download(solved: Lock, build_dir: BuildDirectory) -> None:
    """Fetch the packages of the build and host environments, and list them in the log."""
    for role in ("build", "host"):
        build_dir.log(
            f"--- {role}: " + ", ".join(f"{p.name} {p.version} {p.build}" for p in solved.packages(role))
        )
    build_dir.download(solved.packages("build", "host"))


def describe(prepared: PreparedJob, record: BuildRecord, build_dir: BuildDirectory) -> Provenance:
    """Fetch the locked packages, and write down what the job is about to be built from."""
    assert record.lock
    download(record.lock, build_dir)
    return provenance_of(prepared, record, build_dir)


def build(
    prepared: PreparedJob,
    record: BuildRecord,
    provenance: Provenance,
    engine: Engine,
    build_dir: BuildDirectory,
    cpu_count: Callable[[], int],
) -> BuildRecord:
    """Have the engine build, and finish what it wrote."""
    assert record.lock
    # Asked this late because the jobs that started with this one and had nothing to do are gone by now.
    build_dir.variables["CPU_COUNT"] = str(cpu_count())
    output = engine.build(record.lock)
    _finish(prepared.job, output, provenance, build_dir)
    artifacts = _checked(prepared, build_dir)
    clear_for_tests(build_dir.folder, build_dir.services)
    return replace(
        record, artifacts=artifacts, compiler_cache=output.compiler_cache, compilations=output.compilations
    )


def _finish(job: Job, output: EngineOutput, provenance: Provenance, build_dir: BuildDirectory) -> None:
    """Give each package its narrowed requirements, its time, its record and its Python metadata."""
    files = [file for file in built_files(build_dir.folder) if file.suffix == ".conda"]
    projects, edits = provenance.projects, dict.fromkeys(files, PayloadEdits())
    if job.relabel.nightly_date or job.relabel.version:
        from condabuild_tools.building.python_metadata import relabelling_of

        projects, edits = relabelling_of(files, job, projects, build_dir.services)
    added = {PROVENANCE_JSON: provenance.model_copy(update={"projects": projects}).to_bytes()}
    repositories = repositories_in_workspace(job, build_dir.services)
    if output.git_info:
        added["info/git"] = with_relative_paths(output.git_info, repositories).encode(
            errors="surrogateescape"
        )
    finish = Finish(
        change_index=lambda index: final_index(index, job, build_dir.resolver.local),
        moment=int(build_dir.variables["SOURCE_DATE_EPOCH"]),
        channels=sorted({each.channel for each in provenance.packages("build", "host") if not each.is_local}),
        repositories=repositories,
        added=added,
        extra_meta=job.flags.extra_meta,
        origins=output.origins,
        zstd_level=job.flags.zstd_compression_level,
        needs_compressing=output.needs_compressing,
        needs_dating=output.needs_dating,
        zstd=program_in(build_dir.services.driver.prefix, "zstd"),
        threads=int(build_dir.variables["CPU_COUNT"]),
    )
    for file in files:
        rewrite(file, finish, edits[file])
        if job.flags.package_format == "tar.bz2":
            convert_to_tar_bz2(file)


def _checked(prepared: PreparedJob, build_dir: BuildDirectory) -> tuple[Artifact, ...]:
    """Search each package for secrets. They come back in the order of the recipe's outputs."""
    job, files = prepared.job, built_files(build_dir.folder)
    secrets = secrets_in(prepared.variables) | prepared.sources.credentials() | secret_pins(job.config)
    try:
        for file in files:
            refuse_leaks(file, secrets)
    except RecipesError:
        remove(build_dir.folder)
        raise
    artifacts = [Artifact.from_file(file) for file in files]
    names = [each.name for each in job.outputs]
    if missing := set(names) - {artifact.name for artifact in artifacts}:
        raise RecipesError(f"the build ended without a package for {', '.join(sorted(missing))}")
    artifacts.sort(key=lambda artifact: names.index(artifact.name) if artifact.name in names else len(names))
    return tuple(artifacts)
