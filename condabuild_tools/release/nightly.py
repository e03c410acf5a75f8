"""Plans a nightly's jobs, and gathers what came of them, here or on other machines."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from condabuild_tools.channels.channel import Channel, Upload, filename_of
from condabuild_tools.channels.ownership import Ownership
from condabuild_tools.channels.package_file import verify_package
from condabuild_tools.channels.release_record import ReleaseJob, live, read_releases
from condabuild_tools.channels.wheel_file import verify_wheel
from condabuild_tools.core.archive import is_package, split_filename
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.events import Notice
from condabuild_tools.core.files import digest
from condabuild_tools.core.job import Job, Plan, Relabel
from condabuild_tools.core.recipe_source import text_of
from condabuild_tools.core.record import SourceRecord
from condabuild_tools.core.results import JobResult
from condabuild_tools.core.secrets import secrets_in
from condabuild_tools.fetching.git_source import GitSource
from condabuild_tools.planning.host_tools import check_can_build
from condabuild_tools.planning.plan_file import find_plans, read_plan
from condabuild_tools.planning.planner import make_plan
from condabuild_tools.planning.selection import Selection
from condabuild_tools.planning.source_records import source_records
from condabuild_tools.release.existing import with_skipped
from condabuild_tools.release.provenance import declared_inputs, inputs_hash
from condabuild_tools.release.publish_set import BuiltSet, earlier_run
from condabuild_tools.release.receipts import Receipt, receipt_of
from condabuild_tools.release.variant_marks import is_optional
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.workspace import Workspace

#: A receipt, and where each of its files is.
Delivery = tuple[Receipt, Mapping[str, Path]]


def plan_nightly(selection: Selection, services: Services, *, to_build: bool = True) -> Plan:
    """With no variant named: all that are not retired and that this machine has the tools for."""
    workspace = services.workspace
    if not selection.variants:
        able, lacking = [], {}
        for variant in replace(selection, variants=("*",)).chosen_variants(workspace):
            try:
                check_can_build(replace(selection, variants=(variant.name,)), workspace)
                able.append(variant.name)
            except InputError as error:
                lacking[variant.name] = error
        if not able:
            raise next(iter(lacking.values()))
        for name, cause in lacking.items():
            services.report(Notice(f"{name} is left out: {cause}", warning=True))
        selection = replace(selection, variants=tuple(able))
    if to_build:
        check_can_build(selection, workspace)
    return make_plan(replace(selection, is_for_a_set=True), services)


def default_name(
    packages: Collection[tuple[str, str]], date: str, channel: Channel, workspace: Workspace
) -> str:
    """Name a release after the version of its packages, or after its date if they have several."""
    # Such as a mutex package, whose version never moves.
    unmoving = {name for name, recipe in workspace.recipes.items() if not recipe.scope.nightly}
    versions = {version for name, version in packages if name not in unmoving}
    if len(versions) == 1:
        return versions.pop()
    releases = Ownership(workspace).releases(read_releases(channel.documents))
    for release in (each for each in reversed(live(releases)) if each.name):
        if set(packages) <= {(file.name, file.version) for file in release.files}:
            return release.name
    return f"release-{date}"


def without_published(plan: Plan, channel: Channel, date: str, name: str, services: Services) -> Plan:
    """Resumes also on a machine whose cache is empty."""
    ours = Ownership(services.workspace).releases(read_releases(channel.documents))
    earlier = earlier_run(ours, date, name, {job.recipe for job in plan.runnable})
    done = [job for job in (earlier.jobs if earlier else []) if job.status == "published"]
    published = {}
    for job in plan.runnable:
        if not (entries := [each for each in done if each.id == job.id]):
            continue
        variants = {each.variant for each in entries}
        files = sorted({key for each in entries for key in each.files})
        if (
            variants >= {job.variant, *job.shared_with}
            and all(need in published for need in job.needs)
            and entries[-1].inputs == inputs_hash(declared_inputs(job, services), job)
            and len(found := channel.find(files)) == len(files)
        ):
            published[job.id] = found
    reasons = dict.fromkeys(published, f"already in {channel.name}")
    return with_skipped(plan, reasons, published, channel, services)


def set_built_here(date: str, results: Sequence[JobResult], workspace: Workspace) -> BuiltSet:
    deliveries: dict[str, Delivery | None] = {}
    for result in (each for each in results if each.status != "skipped"):
        receipt = receipt_of(result, workspace)
        deliveries[result.job.id] = receipt, result.record.files
    jobs = [result.job for result in results if result.job.id in deliveries]
    return _built_set(date, jobs, deliveries, workspace)


def date_of(found: Sequence[tuple[Receipt, Path]]) -> str:
    dates = {receipt.date for receipt, _ in found}
    if len(dates) == 1 and (only := dates.pop()):
        return only
    raise _no_receipts(found)


def receipts_of(date: str | None, found: Sequence[tuple[Receipt, Path]]) -> list[tuple[Receipt, Path]]:
    """Keep the receipts of one nightly, or with no `date` the undated ones. Raises if there are none."""
    if fitting := [(receipt, folder) for receipt, folder in found if receipt.date == date]:
        return fitting
    raise _no_receipts(found)


def _no_receipts(found: Sequence[tuple[Receipt, Path]]) -> InputError:
    seen = ", ".join(sorted({receipt.date or "no date" for receipt, _ in found}))
    return InputError(
        f"the packages under --from were built for: {seen}" if seen else "there are no receipts under --from",
        hint="Have each runner run `recipes build --output-folder DIR`, and for a nightly add its --date.",
    )


def runners_plan(
    selection: Selection, folders: Sequence[Path], services: Services, *, dry_run: bool
) -> list[Job] | None:
    """Read the jobs of the plan that the runners had, unless the user chose jobs by hand."""
    date = selection.relabel.nightly_date
    if selection != Selection(relabel=Relabel(nightly_date=date)):
        return None
    for path in find_plans(folders):
        try:
            plan = read_plan(path, services.workspace.root)
        except InputError as error:
            services.report(Notice(f"{error}; it is not used", warning=True))
            continue
        if plan.date == date and (dry_run or not plan.is_partial):
            return plan.jobs
    return None


def expected_jobs(
    selection: Selection, found: Sequence[tuple[Receipt, Path]], services: Services
) -> list[Job]:
    """Plan what the runners should have built, where they had no plan in common."""
    selection = replace(selection, variants=selection.variants or ("*",))
    subdirs = {receipt.subdir for receipt, _ in found}
    for variant in selection.chosen_variants(services.workspace):
        subdirs.update(variant.inherited("platforms"))
    selection = replace(selection, platforms=selection.platforms or tuple(sorted(subdirs)))
    return make_plan(replace(selection, is_for_a_set=True), services, online=False).runnable


def match_plan(jobs: Sequence[Job], found: Sequence[tuple[Receipt, Path]]) -> list[tuple[Receipt, Path]]:
    """Mark as failed each receipt with other versions or commits than its job, as from an earlier plan."""
    by_id = {job.id: job for job in jobs}
    checked = []
    for receipt, folder in found:
        job = by_id.get(receipt.job)
        if job and receipt.status == "built" and (reason := _departure(receipt, job)):
            receipt = receipt.model_copy(update={"status": "failed", "reason": reason, "files": {}})
        checked.append((receipt, folder))
    return checked


def _departure(receipt: Receipt, job: Job) -> str | None:
    planned = {(output.name, output.version) for output in job.outputs}
    for file in map(Path, receipt.files):
        if is_package(file) and split_filename(file.name)[:2] not in planned:
            return f"{file.name} is not among the planned packages"
    for source, built in zip(job.sources, receipt.sources, strict=False):
        commit = text_of(source, "commit")
        if commit and built.get("commit", commit) != commit:
            return f"was built from commit {built['commit'][:12]}, not the planned {commit[:12]}"
    return None


def set_built_elsewhere(
    date: str, jobs: Sequence[Job], found: Sequence[tuple[Receipt, Path]], services: Services
) -> BuiltSet:
    """Match receipts with the planned jobs, so that a runner which delivered nothing is noticed."""
    by_id: dict[str, Delivery] = {}
    for receipt, folder in found:
        # Of a job that ran twice, the success counts.
        if receipt.status == "built" or receipt.job not in by_id:
            by_id[receipt.job] = receipt, {key: folder / key for key in receipt.files}
    deliveries: dict[str, Delivery | None] = {}
    for job in jobs:
        candidates = [by_id.pop(each) for each in (job.id, *job.shared_ids) if each in by_id]
        deliveries[job.id] = min(candidates, key=lambda each: each[0].status != "built", default=None)
    for job_id in by_id:
        services.report(Notice(f"{job_id} was built, but is not among the chosen jobs", warning=True))
    return _built_set(date, jobs, deliveries, services.workspace)


def _built_set(
    date: str, jobs: Sequence[Job], deliveries: Mapping[str, Delivery | None], workspace: Workspace
) -> BuiltSet:
    uploads: dict[str, Upload] = {}
    sources: dict[str, list[dict[str, str]]] = {}
    commits: dict[tuple[str, str], str] = {}
    entries = []
    for job in jobs:
        outcome: dict[str, object] = {"status": "missing", "reason": "no runner delivered it"}
        if delivery := deliveries[job.id]:
            receipt, paths = delivery
            try:
                _check_commits(job, receipt, commits)
                # Jobs of one multi-output recipe may each have built an output that they share.
                uploads |= {key: _verified(key, paths[key], receipt) for key in paths if key not in uploads}
                outcome = _outcome(receipt, uploads)
            except RecipesError as error:
                outcome = {
                    "status": "failed",
                    "reason": f"{error.file.name if error.file else ''} {error.message}".strip(),
                }
            known = sources.setdefault(job.recipe, [])
            known += [source for source in receipt.sources if source not in known]
        python = re.match(r"\d+\.\d+", job.pins.get("python", "")) if job.platform != "noarch" else None
        recipe = workspace.recipes.get(job.recipe)
        is_optional_recipe = recipe.scope.optional if recipe else job.optional
        identity = {
            "id": job.id,
            "recipe": job.recipe,
            "platform": job.platform,
            "python": python and python[0],
            "sources": _with_refs(job, delivery[0].sources if delivery else []),
        }
        for variant in (job.variant, *job.shared_with):
            optional = is_optional_recipe or is_optional(workspace, variant)
            entry = ReleaseJob.model_validate(
                {**identity, **outcome, "variant": variant, "optional": optional}
            )
            others = [key for key in entry.files if key.endswith(".whl") and key.split("/")[1] != variant]
            entries.append(entry.without(others))
    return BuiltSet(date, entries, list(uploads.values()), sources)


def _with_refs(job: Job, built: Sequence[SourceRecord]) -> list[SourceRecord]:
    """Describe a job's sources with the ref of each repository, by which a rerun finds its commit."""
    refs = iter(repository.ref for repository in map(GitSource.of, job.sources) if repository)
    records = built or source_records(job)
    return [{**each, "ref": ref} if "git" in each and (ref := next(refs, "")) else each for each in records]


def _check_commits(job: Job, receipt: Receipt, commits: dict[tuple[str, str], str]) -> None:
    """Refuse two commits of one source. A variant that asks for another tag has another source."""
    for asked, source in zip(job.sources, receipt.sources, strict=False):
        # A source that the plan gives by its commit alone was checked by `match_plan`.
        if (commit := source.get("commit")) and asked.keys() != {"commit"}:
            first = commits.setdefault(
                (job.recipe, digest({**asked, "commit": None, "patches": None})), commit
            )
            if first != commit:
                raise RecipesError(f"was built from commit {commit[:12]}, and other jobs from {first[:12]}")


def _verified(key: str, path: Path, receipt: Receipt) -> Upload:
    if not path.is_file():
        raise RecipesError("was not delivered", file=path)
    upload = verify_package(path, secrets_in(os.environ)) if is_package(path) else verify_wheel(path)
    if (upload.key, upload.sha256) != (key, receipt.files[key]):
        raise RecipesError("is not the file that was built and tested", file=path)
    return upload


def _outcome(receipt: Receipt, uploads: Mapping[str, Upload]) -> dict[str, object]:
    passed = {test.get("package") for test in receipt.tests if test.get("outcome") in ("passed", "flaky")}
    packages = {filename_of(key) for key in receipt.files if uploads[key].record}
    facts = receipt.model_dump(include={"status", "reason", "inputs", "undated_inputs", "tests"})
    return facts | {"files": sorted(receipt.files), "tested": bool(packages) and packages <= passed}
