"""`nightly --if-changed`: a night on which no input changed is noted in the last nightly's record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from condabuild_tools.channels.channel import Change, Channel, ChannelState, make_change
from condabuild_tools.channels.ownership import Ownership
from condabuild_tools.channels.release_record import Release
from condabuild_tools.core.job import Plan
from condabuild_tools.release.provenance import declared_inputs, undated_hash
from condabuild_tools.release.publish_set import BuiltSet, now
from condabuild_tools.solving.services import Services

#: The `undated_inputs` of each job, by its id and a variant that it serves.
UndatedInputs = Mapping[tuple[str, str], str]


@dataclass(frozen=True, kw_only=True)
class _QuietNight(Change):
    since: Release | None = None


def inputs_of_plan(plan: Plan, services: Services) -> UndatedInputs:
    hashes = {
        job.id: undated_hash(declared_inputs(job, services), job, services.workspace) for job in plan.runnable
    }
    return {
        (job.id, variant): hashes[job.id]
        for job in plan.runnable
        for variant in (job.variant, *job.shared_with)
    }


def inputs_of_set(built: BuiltSet) -> UndatedInputs:
    return {(job.id, job.variant): job.undated_inputs for job in built.jobs}


def unchanged_since(
    inputs: UndatedInputs, date: str, channel: Channel, services: Services, *, dry_run: bool
) -> Release | None:
    """If no job has changed since its last nightly, note the date there and return the latest of those."""
    ownership = Ownership(services.workspace)

    def plan(state: ChannelState) -> _QuietNight:
        last = _last_nightlies(inputs, date, ownership.releases(state.releases))
        documents: dict[str, str | None] = {}
        for release in last:
            update = {"unchanged_on": sorted({*release.unchanged_on, date}), "last_checked": now()}
            documents |= release.model_copy(update=update).document()
        return _QuietNight(documents=documents, since=last[-1] if last else None)

    return make_change(channel, plan, dry_run=dry_run, report=services.report).since


def _last_nightlies(inputs: UndatedInputs, date: str, releases: Sequence[Release]) -> list[Release]:
    """Return the releases that last had the jobs, or none if a job has changed.

    One that was rolled back counts, or the same fault would be published again the next night.
    """
    nightlies = [each for each in releases if each.state in ("live", "withdrawn") and not each.name]
    last = {(job.id, job.variant): (release, job) for release in nightlies for job in release.jobs}
    ids = set()
    for place, tonight in inputs.items():
        if place not in last or not tonight:
            return []
        release, job = last[place]
        if job.undated_inputs != tonight or release.date >= date:
            return []
        ids.add(release.id)
    return [each for each in nightlies if each.id in ids]
