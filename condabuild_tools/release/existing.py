"""Skips the jobs whose packages a channel already has, and notices those whose inputs have changed since."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict, cast

from condabuild_tools.building.inputs import why
from condabuild_tools.building.job_cache import last_artifacts, last_build
from condabuild_tools.channels.channel import Channel, PublishedFile
from condabuild_tools.channels.documents import encode_document, read_document
from condabuild_tools.channels.targets import open_channel
from condabuild_tools.core.archive import PACKAGE_SUFFIXES
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice
from condabuild_tools.core.files import digest, sha256_of
from condabuild_tools.core.job import Job, Plan
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.record import Inputs
from condabuild_tools.core.results import JobResult
from condabuild_tools.release.provenance import comparable, declared_inputs
from condabuild_tools.solving.services import Services


class _Note(TypedDict, total=False):
    """What is kept beside the release records about a job that was published outside a release."""

    job: str
    #: The SHA-256 of each package, by its key.
    files: dict[str, str]
    wheels: list[str]
    inputs: Inputs


def skip_existing(plan: Plan, target: str, services: Services) -> tuple[Plan, dict[str, str]]:
    """Skip the jobs whose packages are published. Also return, by job id, what has changed since."""
    channel = open_channel(services.workspace, target)
    files_by_job: dict[str, dict[str, PublishedFile]] = {}
    reasons, changed = {}, {}
    for job in plan.runnable:
        note = cast(_Note, read_document(channel.documents, _note_key(job)) or {})
        if not (published := _published_files(job, channel, note.get("files", {}))):
            continue
        wheels = channel.find(note.get("wheels", [])) if channel.holds_other_files else {}
        files_by_job[job.id], reasons[job.id] = published | wheels, f"already in {channel.name}"
        if (then := _inputs_of_published(job, published, note, services)) is None:
            reasons[job.id] += ", from inputs that were not recorded"
        elif difference := why(then, declared_inputs(job, services)):
            changed[job.id] = difference
            reasons[job.id] += f", but from other inputs ({difference})"
    return with_skipped(plan, reasons, files_by_job, channel, services), changed


def changed_under_published_names(changed: Mapping[str, str]) -> RecipesError:
    lines = [f"{job_id}: {difference}" for job_id, difference in changed.items()]
    return RecipesError(
        "\n".join(["these jobs have changed, but their packages' names are already published:", *lines]),
        hint="Raise the build number, or users will never get the change.",
    )


def with_skipped(
    plan: Plan,
    reasons: Mapping[str, str],
    files_by_job: Mapping[str, Mapping[str, PublishedFile]],
    channel: Channel,
    services: Services,
) -> Plan:
    """Mark jobs as skipped, and download their published files for the jobs that need them."""
    needed = {need for job in plan.runnable if job.id not in reasons for need in job.needs}
    given = {
        job_id: _fetched_with_wheels(channel, files_by_job[job_id], services)
        for job_id in needed & reasons.keys()
    }
    jobs = (replace(job, skip=reasons[job.id]) if job.id in reasons else job for job in plan.jobs)
    return replace(plan, jobs=tuple(jobs), given=given)


def input_notes(results: Sequence[JobResult]) -> dict[str, str]:
    """Return documents to publish with the packages, from which another machine can tell changed inputs."""
    notes = {}
    for result in (each for each in results if each.status in ("built", "cached")):
        files = {
            f"{each.package.subdir}/{each.package.filename}": each.sha256 for each in result.record.artifacts
        }
        note: _Note = {
            "job": result.job.id,
            "files": files,
            "wheels": [each.key for each in result.record.wheels],
            "inputs": comparable(result.record.inputs, result.job),
        }
        notes[_note_key(result.job)] = encode_document(note)
    return notes


def built_files(results: Sequence[JobResult]) -> list[Path]:
    """List the jobs' packages and wheels. Where several jobs built one output, the first counts."""
    built = (result for result in reversed(results) if result.status != "skipped")
    return list({key: path for result in built for key, path in result.record.files.items()}.values())


def _note_key(job: Job) -> str:
    return f".recipes/inputs/{digest(sorted(output.dist for output in job.outputs))[:32]}.json"


def _published_files(job: Job, channel: Channel, noted: Mapping[str, str]) -> dict[str, PublishedFile]:
    """Return a job's published files, or none unless all are there. `noted` has their final names."""
    choices = [[key] for key in noted] or [
        [output.dist + suffix for suffix in PACKAGE_SUFFIXES] for output in job.outputs
    ]
    published = channel.find([key for keys in choices for key in keys])
    found = [
        next((key for key in keys if key in published and published[key].visible), "") for keys in choices
    ]
    return {key: published[key] for key in found} if all(found) else {}


def _inputs_of_published(
    job: Job, published: Mapping[str, PublishedFile], note: _Note, services: Services
) -> Inputs | None:
    hashes = {key: each.record.get("sha256") for key, each in published.items()}
    if note.get("files") == hashes and isinstance(inputs := note.get("inputs"), dict):
        return comparable(inputs, job)
    # Published as plain files: this workspace may still remember building them.
    built = {each.sha256 for each in last_artifacts(job, services.workspace) or ()}
    if built == set(hashes.values()) and (last := last_build(job, services.workspace)):
        return comparable(last["inputs"], job)
    return None


def _fetched_with_wheels(
    channel: Channel, files: Mapping[str, PublishedFile], services: Services
) -> tuple[Artifact, ...]:
    """Download packages, and put their wheels beside them for the test of a dependent's wheel."""
    wheels = [key for key in files if key.endswith(".whl")]
    artifacts = [
        _fetched(channel, key, published, services) for key, published in files.items() if key not in wheels
    ]
    for folder in (each.path.parent.parent for each in artifacts if each.path):
        for key in (key for key in wheels if not (folder / key).is_file()):
            channel.download(key, folder / key)
    return tuple(artifacts)


def _fetched(channel: Channel, key: str, published: PublishedFile, services: Services) -> Artifact:
    expected = published.record.get("sha256")
    path = services.cache.sources / "published" / digest(expected or published.record)[:16] / key
    if not path.is_file() or sha256_of(path) != expected:
        services.report(Notice(f"fetching {key} from {channel.name}"))
        channel.download(key, path)
    artifact = Artifact.from_file(path)
    if artifact.sha256 != (expected or artifact.sha256):
        raise RecipesError(
            f"{key} in `{channel.name}` does not have the bytes that its index states",
            hint=f"Run `recipes channel verify {channel.name}`.",
        )
    return artifact
