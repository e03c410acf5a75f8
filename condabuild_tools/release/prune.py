"""Deletes this workspace's old sets, and nothing that a remaining package depends on."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from condabuild_tools.channels.channel import (
    Change,
    Channel,
    ChannelState,
    PublishedFile,
    make_change,
    subdir_of,
)
from condabuild_tools.channels.current import by_precedence, current_installs
from condabuild_tools.channels.index.repodata_patches import satisfies
from condabuild_tools.channels.ordering import leaving_order
from condabuild_tools.channels.ownership import Ownership
from condabuild_tools.channels.release_record import Release, VariantPlatform, live
from condabuild_tools.channels.yanks import Yanks, yanks_in
from condabuild_tools.core.events import Report
from condabuild_tools.core.specs import name_of
from condabuild_tools.release.environment_files import rewritten
from condabuild_tools.release.variant_marks import is_retired
from condabuild_tools.workspace.workspace import Workspace

_NIGHTLY_DATE = re.compile(r"dev(\d{8})")


@dataclass(frozen=True, kw_only=True)
class Pruning(Change):
    kept: Sequence[str] = ()
    #: The size of each file that is deleted, by key.
    sizes: Mapping[str, int] = field(default_factory=dict)
    #: Old files that stay because a remaining package, or another workspace's release, needs them.
    spared: Sequence[str] = ()
    #: Old nightly files that no record lists, and that were therefore left alone.
    unrecorded: Sequence[str] = ()
    #: The releases of other workspaces, which were left alone.
    others: Sequence[str] = ()


def prune(
    workspace: Workspace,
    channel: Channel,
    keep: int,
    *,
    unrecorded: bool = False,
    named: bool = False,
    all_workspaces: bool = False,
    coming: Release | None = None,
    room_for: Release | None = None,
    dry_run: bool,
    report: Report,
) -> Pruning:
    """Delete all but the last `keep` sets. Releases that have a name stay, unless `named` is set.

    `coming` is a release that a dry run would have published. `room_for` is one that is about to be.
    """
    ownership = Ownership(workspace, all_workspaces)

    def plan(state: ChannelState) -> Pruning:
        releases, inventory = state.releases, state.inventory
        if coming:
            releases = sorted(
                [*(each for each in releases if each.id != coming.id), coming], key=lambda each: each.order
            )
            packages = (file for file in coming.files if file.kind == "conda")
            inventory = inventory | {file.key: PublishedFile(file.record) for file in packages}
        making_room = set(room_for.variant_platforms if room_for else ())
        for each in live(releases):
            if room_for and each.id == room_for.id:
                making_room -= each.variant_platforms
        return _plan(
            ownership,
            releases,
            inventory,
            yanks_in(state),
            channel.url,
            keep,
            making_room,
            unrecorded=unrecorded,
            named=named,
        )

    return make_change(channel, plan, dry_run=dry_run, report=report)


def _plan(
    ownership: Ownership,
    all_releases: list[Release],
    inventory: Mapping[str, PublishedFile],
    yanks: Yanks,
    channel_url: str,
    keep: int,
    making_room: set[VariantPlatform],
    *,
    unrecorded: bool,
    named: bool,
) -> Pruning:
    ours = ownership.releases(all_releases)
    lasting = [each for each in ours if each.name and not named and each.state in ("live", "withdrawn")]
    releases = [each for each in ours if each not in lasting]
    others = [each for each in all_releases if each not in ours and each.state != "pruned"]
    pairs = _pairs_to_keep(ownership.workspace, releases, keep, making_room, inventory)
    for release, install in current_installs(releases, yanks):
        if release.name or install.line:
            pairs.setdefault(release.id, set()).add(install.variant_platform)
    whole = [release for release in live(releases) if release.id in pairs]
    if not whole:
        return Pruning(kept=[each.id for each in live(lasting)], others=[each.id for each in others])
    horizon = whole[-keep:][0]
    # A rollback may be undone, and a failure is worth seeing, for as long as the sets around them stay.
    untouched = [
        each for each in releases if each.state in ("withdrawn", "failed") and each.order > horizon.order
    ]

    wanted = {key for release in (*untouched, *lasting) for key in release.keys | release.takes}
    wanted |= {key for release in whole for key in _files_of(release, pairs[release.id])}
    sizes = {file.key: file.size for release in releases if not release.deleted for file in release.files}
    recorded = {key for release in all_releases for key in release.keys}
    strays = {
        key: published.record.get("size", 0)
        for key, published in inventory.items()
        if key not in recorded
        and (dated := _NIGHTLY_DATE.search(published.record["version"]))
        and dated[1] < whole[0].date
    }
    if unrecorded:
        sizes |= strays
    doomed = sizes.keys() - wanted
    spared = doomed & {key for release in others for key in release.keys | release.takes}
    spared |= _depended_on(doomed - spared, inventory)
    doomed -= spared

    documents: dict[str, str | None] = {}
    for release in (release for release in releases if release not in untouched):
        after = _trimmed(release, pairs.get(release.id, set()), doomed, [*whole, *lasting])
        if after != release:
            documents |= rewritten(release, after, channel_url, yanks)
    return Pruning(
        delete=leaving_order(doomed, inventory),
        documents=documents,
        kept=[each.id for each in live(ours) if each in whole or each in lasting],
        sizes={key: sizes[key] for key in sorted(doomed)},
        spared=sorted(spared),
        unrecorded=[] if unrecorded else sorted(strays),
        others=[each.id for each in others],
    )


def _pairs_to_keep(
    workspace: Workspace,
    releases: list[Release],
    keep: int,
    making_room: set[VariantPlatform],
    inventory: Mapping[str, PublishedFile],
) -> dict[str, set[VariantPlatform]]:
    """Return the (variant, platform) pairs to keep of each release.

    Each pair keeps the last sets that hold each recipe. A retired variant stays only in the newest sets.
    Nightlies, named releases and each maintenance line are counted apart.
    """
    pairs: dict[str, set[VariantPlatform]] = defaultdict(set)
    counts: Counter[tuple[object, ...]] = Counter()
    for age, release in enumerate(reversed(by_precedence(live(releases)))):
        for pair in release.variant_platforms:
            recipes = {
                job.recipe
                for job in release.jobs
                if job.status == "published" and _serves(job.variant_platform, {pair})
            }
            # The empty name counts all sets, so a recipe that was deleted leaves with them.
            names = ("", *recipes.intersection(workspace.recipes or recipes))
            places = [(pair, bool(release.name), release.line, name) for name in names]
            newer_sets = (
                age if is_retired(workspace, pair.variant) else min(counts[place] for place in places)
            )
            # The last set is never given up, so `keep: 1` needs room for two.
            if newer_sets < (max(keep - 1, 1) if pair in making_room else keep):
                pairs[release.id].add(pair)
                # A set that has lost a file, or had one yanked, does not use up a place.
                takes = (
                    key for each in release.installs if each.variant_platform == pair for key in each.takes
                )
                if all(key in inventory and inventory[key].visible for key in takes):
                    counts.update(places)
    return dict(pairs)


def _files_of(release: Release, pairs: set[VariantPlatform]) -> set[str]:
    jobs = (job for job in release.jobs if _serves(job.variant_platform, pairs) and job.status == "published")
    taken = (
        key for install in release.installs if install.variant_platform in pairs for key in install.takes
    )
    return {*(key for job in jobs for key in job.files), *taken}


def _serves(job_pair: VariantPlatform, pairs: set[VariantPlatform]) -> bool:
    return any(job_pair in (pair, (pair.variant, "noarch")) for pair in pairs)


def _depended_on(doomed: set[str], inventory: Mapping[str, PublishedFile]) -> set[str]:
    from rattler import Version

    records = {key: published.record for key, published in inventory.items() if published.visible}
    leaving: dict[str, list[str]] = defaultdict(list)
    staying: dict[tuple[str, str], list[str]] = defaultdict(list)
    for key, record in records.items():
        if key in doomed:
            leaving[record["name"]].append(key)
        else:
            staying[record["name"], subdir_of(key)].append(key)
    spared: set[str] = set()
    met: set[tuple[str, str]] = set()
    waiting = sorted(records.keys() - doomed)
    while waiting:
        key = waiting.pop()
        for spec in records[key].get("depends", []):
            name = name_of(spec)
            if name not in leaving or (spec, subdir_of(key)) in met:
                continue
            met.add((spec, subdir_of(key)))
            # Most specs fit nothing that leaves, and so need not be tried on all that stays.
            fitting = defaultdict(list)
            for other in leaving[name]:
                subdirs = {subdir_of(key), subdir_of(other)}
                shares_platform = len(subdirs) == 1 or "noarch" in subdirs
                if shares_platform and satisfies(records[other], spec):
                    fitting[subdir_of(other)].append(other)
            for subdir, keys in fitting.items():
                if spared.isdisjoint(keys) and not any(
                    satisfies(records[k], spec) for k in staying[name, subdir]
                ):
                    # Every build of the newest version that fits, so that no flavour is lost.
                    newest = max(Version(records[each]["version"]) for each in keys)
                    saved = [each for each in keys if Version(records[each]["version"]) == newest]
                    spared.update(saved)
                    waiting += saved
    return spared


def _trimmed(
    release: Release, pairs: set[VariantPlatform], doomed: set[str], whole: list[Release]
) -> Release | None:
    """Return the record of what is left, from which a later run can delete the remaining files."""
    if release.deleted:
        return None
    files = [file for file in release.files if file.key not in doomed]
    if pairs:
        if len(files) == len(release.files):
            return release
        jobs = [
            job for job in release.jobs if _serves(job.variant_platform, pairs) or job.status != "published"
        ]
        installs = [install for install in release.installs if install.variant_platform in pairs]
        pruned_for = sorted({*release.pruned_for, *release.variant_platforms} - pairs)
        update = {"files": files, "jobs": jobs, "installs": installs, "pruned_for": pruned_for}
        return release.model_copy(update=update)
    files = [file for file in files if not any(file.key in other.keys for other in whole)]
    return release.model_copy(update={"state": "pruned", "files": files, "installs": []}) if files else None
