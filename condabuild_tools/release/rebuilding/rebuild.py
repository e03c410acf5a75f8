"""Builds a package again. Nothing comes from the build cache or a lock file, and nothing goes into them."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from condabuild_tools.building import build_paths, steps
from condabuild_tools.building.engines import engine_for
from condabuild_tools.building.job_log import JobLog
from condabuild_tools.building.options import BuildOptions
from condabuild_tools.building.prepare import PreparedJob, prepare
from condabuild_tools.core import archive, platforms
from condabuild_tools.core.concurrency import locked
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.events import JobEnded, JobStage, Notice
from condabuild_tools.core.files import copy_atomically, remove, sha256_of
from condabuild_tools.core.package import Artifact, Package
from condabuild_tools.core.provenance import Provenance, read_provenance
from condabuild_tools.execution.local import cores
from condabuild_tools.release.rebuilding import work_folder
from condabuild_tools.release.rebuilding.differences import FileDifference, file_differences
from condabuild_tools.release.rebuilding.published import Published
from condabuild_tools.release.rebuilding.recorded_job import (
    Wanted,
    changes_since,
    recorded_job,
    with_packaged_pins,
)
from condabuild_tools.solving.resolver import NotLockedError
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.recipes import Recipe


@dataclass
class Outcome:
    """It is filled as the rebuild runs, so that a failure still tells what is known."""

    package: Path
    sha256: str
    #: None unless the build got that far.
    identical: bool | None = None
    rebuilt: Path | None = None
    rebuilt_sha256: str = ""
    log: Path | None = None
    #: What was not as the record has it.
    changes: list[str] = field(default_factory=list)
    #: The variables that the recipe takes from the user. Their values were not recorded.
    unrecorded: list[str] = field(default_factory=list)
    #: Where each of the workspace's packages came from, by filename.
    dependencies: dict[str, str] = field(default_factory=dict)
    differences: list[FileDifference] = field(default_factory=list)
    #: If it is not identical: a release that published it, and the workspace's commit at that time.
    release: str = ""
    commit: str = ""


def record_in(file: Path) -> Provenance:
    if not archive.is_package(file):
        hint = "Name a .conda or .tar.bz2 file. A wheel is made from one, so rebuild that."
        raise InputError("is not a conda package", file=file, hint=hint)
    record = read_provenance(file)
    if record is None:
        raise InputError(
            "has no record of how it was built: another tool or an earlier version of `recipes` made it",
            file=file,
            hint="Build its recipe with `recipes build`, and compare the two with `recipes diff`.",
        )
    if record.build_platform != platforms.native():
        hint = f"Rebuild it on {record.build_platform}."
        raise InputError(
            f"was built on {record.build_platform}, not {platforms.native()}", file=file, hint=hint
        )
    return record


class Rebuild:
    def __init__(self, file: Path, compiler_cache: str, services: Services) -> None:
        self._file = file
        self._record = record_in(file)
        self._folder = build_paths.folder_named_in(file)
        self._options = BuildOptions(
            compiler_cache=compiler_cache, reuses_compilations=False, test=False, locked=True
        )
        self._services = services
        self._published = Published(file, services)
        self._package = Artifact.from_file(file).package
        self._state = services.workspace.job_state(f"rebuild/{archive.stem(self._package.filename)}")
        #: By the hash that the record gives them.
        self._dependencies: dict[str, Artifact] = {}
        self._rebuilt: list[Artifact] = []
        unrecorded = sorted(name for name, checksum in self._record.variables.items() if not checksum)
        self.outcome = Outcome(file, sha256_of(file), unrecorded=unrecorded)

    def mounting_command(self) -> list[str]:
        """See `work_folder.mounting_command`. Whoever gets one is to start again under it."""
        return work_folder.mounting_command(self._folder.parent, self._services) if self._folder else []

    def run(self, recipe: str | None, sources: Sequence[Path]) -> None:
        """Fill `outcome`. `recipe` and `sources` are the user's word on where those are now."""
        outcome = self.outcome
        wanted = Wanted(self._package.filename, self._record, self._folder, sources)
        try:
            with locked(self._state):
                built = self._build(wanted, self._recipe(recipe or self._record.recipe))
                self._compare(_nearest(built, self._package))
        finally:
            remove(self._state / "dependencies")
            if not outcome.identical and (release := self._published.release()):
                outcome.release, outcome.commit = release.title, release.commit

    def _recipe(self, name_or_path: str) -> Recipe:
        try:
            return self._services.workspace.recipe(name_or_path)
        except InputError as error:
            error.hint = "Run this in the workspace that built the package, or give --recipe PATH."
            raise

    def _compare(self, built: Artifact) -> None:
        outcome = self.outcome
        assert built.path
        outcome.rebuilt, outcome.rebuilt_sha256 = built.path, built.sha256
        outcome.identical = built.sha256 == outcome.sha256
        if not outcome.identical:
            outcome.differences = file_differences(self._file, built.path)

    def _build(self, wanted: Wanted, recipe: Recipe) -> list[Artifact]:
        record, services, is_the_file = wanted.record, self._services, wanted.record is self._record
        _check_channels(record, services)
        job = replace(recorded_job(wanted, recipe, services), recipe=record.recipe)
        if is_the_file:
            job = with_packaged_pins(job, self._file)
        used = [each.package for each in record.packages("build", "host") if each.is_local and each.hash]
        dependencies = [self._dependency(package) for package in used]
        prepared = prepare(
            job, _with_stand_ins(dependencies, record), wanted.options(self._options), services
        )
        for change in changes_since(record, prepared):
            self._note(change if is_the_file else f"{record.recipe}: {change}")

        place = self._state if is_the_file else self._state / "dependencies"
        self.outcome.log = self._state / "build.log"
        with work_folder.claimed(wanted.folder, job.id, services) as folder:
            if wanted.folder and folder != wanted.folder:
                self._note(f"it was built in {wanted.folder}, which cannot be used here")
            elif not wanted.folder and is_the_file:
                self._note("it does not say which folder it was built in")
            log = JobLog(job.id, self.outcome.log, folder.parent, prepared.variables, services.report)
            with (
                contextlib.closing(log),
                build_paths.fresh(folder, services, keep_for=None),
                log.timing(None),
            ):
                built = [_copied(each, place) for each in _run(prepared, record, folder, log, services)]
        services.report(JobEnded(job.id, "built", ""))
        return built

    def _dependency(self, package: Package) -> Artifact:
        if package.hash not in self._dependencies:
            found = self._published.find(package, self._state / "dependencies")
            self.outcome.dependencies[package.filename] = f"from {found[1]}" if found else "rebuilt"
            artifact = Artifact.from_file(found[0]) if found else self._rebuilt_dependency(package)
            if artifact.sha256 != package.hash:
                self._note(f"{package.filename} came out with other bytes; rebuild its own file to see why")
            self._dependencies[package.hash] = artifact
        return self._dependencies[package.hash]

    def _rebuilt_dependency(self, package: Package) -> Artifact:
        # One job can have made several of them.
        if done := next((each for each in self._rebuilt if each.sha256 == package.hash), None):
            return done
        # It is taken out, so that a record which names itself cannot loop.
        dependency = self._record.dependencies.pop(package.hash, None)
        if dependency is None:
            hint = "Put it beside the package, or name its channel under `targets` in channels.yaml."
            raise RecipesError(
                f"{package.filename} was not found, and has no record to rebuild it from", hint=hint
            )
        self._services.report(Notice(f"{package.filename} was not found, so it is rebuilt first"))
        folder = self._folder.with_name(dependency.folder) if self._folder and dependency.folder else None
        wanted = Wanted(package.filename, dependency.record, folder)
        built = self._build(wanted, self._recipe(dependency.record.recipe))
        self._rebuilt += built
        return _nearest(built, package)

    def _note(self, change: str) -> None:
        self.outcome.changes.append(change)
        self._services.report(Notice(f"not as recorded: {change}", warning=True))


def _run(
    prepared: PreparedJob, recorded: Provenance, folder: Path, log: JobLog, services: Services
) -> Sequence[Artifact]:
    """The steps of a job from its solve to its finished packages, with the record as its lock."""
    build_dir = steps.set_up(prepared, recorded.lock, folder, log, services, cores())
    with contextlib.closing(engine_for(prepared, build_dir)) as engine:
        services.report(JobStage(prepared.job.id, "solving"))
        try:
            engine.solve()
        except NotLockedError as error:
            raise RecipesError(f"the recipe's requirements are not those recorded: {error.message}") from None
        record = steps.with_lock(prepared, build_dir.resolver.lock, build_dir)
        # The run requirements are not solved, nor their packages at hand, so the record speaks for those.
        as_recorded = {"constraints", "needs", "projects", "source_date_epoch"}
        provenance = steps.describe(prepared, record, build_dir).model_copy(
            update={name: getattr(recorded, name) for name in as_recorded}
        )
        services.report(JobStage(prepared.job.id, "building"))
        with build_dir.borrowed.watching():
            build_dir.variables["SOURCE_DATE_EPOCH"] = str(recorded.time)
            return steps.build(prepared, record, provenance, engine, build_dir, cores).artifacts


def _check_channels(record: Provenance, services: Services) -> None:
    used = {each.channel for each in record.packages("build", "host") if not each.is_local}
    if missing := sorted(used - {source.name for source in services.sources}):
        raise InputError(
            f"{record.recipe} was built with packages from `{missing[0]}`, which is not among the sources",
            hint="Add that channel with -c, or under `sources` in channels.yaml.",
        )


def _with_stand_ins(dependencies: Sequence[Artifact], record: Provenance) -> list[Artifact]:
    """Add the packages that were needed only to run it. A nightly's requirements name their versions."""
    names = {each.name for each in dependencies}
    others = (
        Artifact({"name": name, "version": version, "build": "0", "build_number": 0})
        for name, version in record.needs.items()
        if name not in names
    )
    return [*dependencies, *others]


def _copied(artifact: Artifact, folder: Path) -> Artifact:
    assert artifact.path
    copy = folder / artifact.package.subdir / artifact.path.name
    copy_atomically(artifact.path, copy)
    return replace(artifact, path=copy)


def _nearest(built: Sequence[Artifact], package: Package) -> Artifact:
    """Pick the same file of a job's outputs, or else the one of the same name."""
    return max(built, key=lambda each: (each.package.filename == package.filename, each.name == package.name))
