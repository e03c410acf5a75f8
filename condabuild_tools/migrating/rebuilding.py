"""The jobs of a migration: their plan, their locks, and what of their packages is published."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from condabuild_tools.building.options import BuildOptions
from condabuild_tools.channels.targets import open_channel
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.events import Event, JobEnded, Notice, Report, silent
from condabuild_tools.core.files import write_atomically
from condabuild_tools.core.job import Job, Plan
from condabuild_tools.core.lock import Lock
from condabuild_tools.core.results import JobResult
from condabuild_tools.core.specs import name_of
from condabuild_tools.execution.local import run_locally
from condabuild_tools.migrating.migration import Migration
from condabuild_tools.migrating.published import conflict_in, pins_for
from condabuild_tools.migrating.starting import variants_to_move
from condabuild_tools.planning.planner import make_plan
from condabuild_tools.planning.selection import Selection
from condabuild_tools.release import existing
from condabuild_tools.solving.lock_file import format_lock, read_locks
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.workspace import Workspace


def whole_plan(migration: Migration, selection: Selection, services: Services, *, online: bool) -> Plan:
    """Plan the migration's recipes, and those with locks, which may hold its packages."""
    workspace = services.workspace
    own = {*migration.rebuilt, *(job_id.partition("/")[0] for job_id in migration.new_jobs)}
    own = own.intersection(workspace.recipes).difference(migration.excluded)
    variants = [workspace.variants[name] for name in migration.variants if name in workspace.variants]
    if selection.variants:
        variants = [each for each in variants_to_move(selection, workspace) if each in variants]
    if not (own and variants):
        return Plan(())
    locked = {name for name in workspace.recipes if _has_locks(name, workspace)}.difference(
        migration.excluded
    )
    # With none, the plan is for this machine's platform.
    buildable = [
        subdir
        for subdir in migration.platforms
        if any(selection.can_build(each, subdir) for each in variants)
    ]
    selection = replace(
        selection,
        recipes=tuple(sorted(own | locked)),
        variants=tuple(each.name for each in variants),
        platforms=selection.platforms or tuple(buildable),
        only_buildable=not selection.platforms,
    )
    try:
        return make_plan(selection, services, online=online)
    except InputError as error:
        # All that it affects is for other platforms.
        if error.message.startswith("nothing was selected"):
            return Plan(())
        raise


def warn_of_same_filenames(
    migration: Migration, selection: Selection, before: Services, after: Services
) -> None:
    """Variants that shared a package may now differ in it, as only some of them move."""
    usual = [each.name for each in Selection().chosen_variants(before.workspace)]
    together = replace(migration, variants=list(dict.fromkeys([*usual, *migration.variants])))

    def refusal(services: Services) -> InputError | None:
        try:
            whole_plan(
                together, replace(selection, variants=()), _reporting_to(silent, services), online=False
            )
        except InputError as error:
            return error
        return None

    if set(usual) - set(migration.variants) and (error := refusal(after)) and not refusal(before):
        before.report(Notice(f"{error}. {error.hint}", warning=True))


def check_builds_here(selection: Selection, resumed: Migration | None, workspace: Workspace) -> None:
    """Raises InputError for a chosen platform that the variants which move cannot be built for here."""
    variants = variants_to_move(selection, workspace)
    variants = [each for each in variants if not resumed or each.name in resumed.variants]
    for subdir in selection.chosen_platforms():
        hint = f"Edit the files with --no-build, commit them, and run the same command on {subdir}."
        selection.check_builds_here(subdir, variants, choices=variants, hint=hint)
        if selection.platforms and not any(each.supports(subdir) for each in variants):
            raise InputError(f"no variant that moves is for {subdir}", hint="Choose another --platform.")


def narrowed(plan: Plan, jobs: Sequence[Job]) -> Plan:
    """Keep these jobs, and what they need."""
    wanted = {job_id for job in jobs for job_id in (job.id, *job.needs)}
    return Plan(tuple(job for job in plan.runnable if job.id in wanted))


def update_locks(migration: Migration, plan: Plan, options: BuildOptions, services: Services) -> list[Path]:
    """Solve what the committed locks no longer cover, and return the files that changed."""
    workspace = services.workspace
    own = {job.id for job in plan.runnable if migration.includes(job)}
    jobs = [job for job in plan.runnable if own & {job.id, *job.needs} and _has_locks(job.recipe, workspace)]
    if not jobs:
        return []

    def report(event: Event) -> None:
        is_about_lock = isinstance(event, Notice) and "recipes lock --update" in event.text
        if not (is_about_lock or isinstance(event, JobEnded)):
            services.report(event)

    solving = replace(options, goal="solve", force=True)
    written = []
    # A job that cannot be solved keeps its lock, and fails when it is built.
    for result in run_locally(narrowed(plan, jobs), solving, _reporting_to(report, services)):
        file, lock = workspace.lock_file(result.job.id), result.record.lock
        is_wanted = result.job in jobs and (result.job.id in own or file.exists())
        if (
            is_wanted
            and result.succeeded
            and lock
            and not (file.exists() and _covers(read_locks([file]), lock))
        ):
            write_atomically(file, format_lock(result.job.id, lock))
            written.append(file)
    return written


def _covers(old: Lock, new: Lock) -> bool:
    def answers(lock: Lock) -> set[object]:
        return {
            (request, frozenset(package for package in each.packages if not package.is_local))
            for each in lock.environments
            for request in each.requests
        }

    return answers(new) <= answers(old)


def _has_locks(recipe: str, workspace: Workspace) -> bool:
    return any(workspace.lock_file(f"{recipe}/any").parent.glob("*.yaml"))


def without_published(migration: Migration, plan: Plan, targets: Sequence[str], services: Services) -> Plan:
    """Skip the jobs whose packages a target has. The others are built against those very files."""
    for target in targets:
        skipping, changed = existing.skip_existing(plan, target, services)
        own = {job.id: changed[job.id] for job in plan.jobs if job.id in changed and migration.includes(job)}
        if own:
            raise existing.changed_under_published_names(own)
        plan = replace(skipping, given={**plan.given, **skipping.given})
    return plan


def recording(migration: Migration, services: Services) -> Services:
    """Save each job's end as it comes, for a run that is killed and for a look from another terminal."""

    def report(event: Event) -> None:
        if isinstance(event, JobEnded):
            migration.note(event.job_id, event.status, event.reason)
            migration.save(services.workspace)
        services.report(event)

    return _reporting_to(report, services)


def _reporting_to(report: Report, services: Services) -> Services:
    other = copy.copy(services)
    other.report = report
    return other


def checked(migration: Migration, result: JobResult) -> JobResult:
    """Fail a job that was built, but against what the migration leaves behind."""
    job = result.job
    if result.status not in ("built", "cached") or not migration.includes(job):
        return result
    for artifact in result.record.artifacts:
        if spec := conflict_in(artifact.index, pins_for(job, migration.keys)):
            name = name_of(spec)
            hint = (
                f"List `{name}` under `host`, and lift any bound that excludes the new pin.\n"
                f"`--exclude {job.recipe}` leaves it out of the migration."
            )
            return JobResult(job, "failed", f"{artifact.name} still needs `{spec}`", hint, log=result.log)
    return result


def files_to_publish(
    migration: Migration, results: Sequence[JobResult], target: str, workspace: Workspace
) -> list[Path]:
    """A job that gained a Python makes its old packages again. The published ones stay."""
    kept = [key for each in results if each.job.recipe not in migration.numbers for key in each.record.files]
    present = open_channel(workspace, target).find(kept)
    left_out = {path for each in results for key, path in each.record.files.items() if key in present}
    return [path for path in existing.built_files(results) if path not in left_out]
