"""Takes packages out of a channel's index with a reason, and keeps their files for locked environments."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from condabuild_tools.channels.channel import (
    Change,
    Channel,
    ChannelState,
    filename_of,
    make_change,
    subdir_of,
    visible_records,
)
from condabuild_tools.channels.current import current_installs
from condabuild_tools.channels.index.repodata_patches import satisfies
from condabuild_tools.channels.ordering import leaving_order, publishing_order
from condabuild_tools.channels.release_record import Release, find_release, live
from condabuild_tools.channels.stores.store import Store
from condabuild_tools.channels.yanks import all_yanks, yanks_in
from condabuild_tools.channels.yanks_file import yanks_document
from condabuild_tools.core import specs
from condabuild_tools.core.archive import PACKAGE_SUFFIXES
from condabuild_tools.core.errors import InputError, RecipesError, suggest
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.metadata import RepodataRecord
from condabuild_tools.core.versions import is_same
from condabuild_tools.core.wheel import WHEELS
from condabuild_tools.release.environment_files import environment_files

MAX_REASON = 500


@dataclass(frozen=True, kw_only=True)
class Yank(Change):
    #: The packages and wheels that it yanks, or brings back.
    files: Sequence[str]
    #: What users get afterwards.
    current: Sequence[Release]
    warnings: Sequence[str]


def yank(
    channel: Channel,
    wanted: Sequence[str],
    release_id: str | None,
    reason: str | None,
    *,
    dry_run: bool,
    report: Report,
) -> Yank:
    """Yank the packages that match specs or filenames, or those of a release. With no `reason`, undo that."""
    if not channel.can_withdraw:
        raise InputError(
            f"the server of `{channel.name}` cannot hide a file, so nothing can be yanked there",
            hint="Publish a fixed version, or delete the release with `recipes channel rollback --delete`.",
        )
    if reason and len(reason) > MAX_REASON:
        raise InputError(
            f"the reason has over {MAX_REASON} characters", hint="Shorten it, and link to the rest."
        )

    def plan(state: ChannelState) -> Yank:
        keys = _chosen(channel, state, wanted, release_id)
        keys |= _unrecorded_wheels(channel, state, keys)
        return _plan_undoing(channel, state, keys) if reason is None else _plan(channel, state, keys, reason)

    done = make_change(channel, plan, dry_run=dry_run, report=report)
    for warning in (*done.warnings, *([channel.withdrawal_warning()] if done.withdraw else [])):
        if warning:
            report(Notice(warning, warning=True))
    return done


def _plan(channel: Channel, state: ChannelState, keys: set[str], reason: str) -> Yank:
    visible = visible_records(state.inventory)
    in_file = {**state.yanks_file, **{key: reason or state.yanks_file.get(key, "") for key in keys}}
    warnings = [
        f"{key} stays, but only yanked packages satisfy its `{spec}`"
        for key, spec in _stranded(visible, keys)
    ]
    return _change(
        channel,
        state,
        keys,
        in_file,
        warnings,
        withdraw=leaving_order(keys & visible.keys(), state.inventory),
    )


def _plan_undoing(channel: Channel, state: ChannelState, keys: set[str]) -> Yank:
    by_patch = sorted(
        key for key in keys & state.inventory.keys() if state.inventory[key].yank_reason is not None
    )
    if by_patch:
        hint = f"Take the yank out of the patches file, and run `recipes channel index {channel.name}`."
        raise RecipesError(f"{by_patch[0]} is yanked by a patch", hint=hint)
    if not (keys := keys & state.yanks_file.keys()):
        raise RecipesError(f"none of these files is yanked from `{channel.name}`")
    rolled_back = {key for each in state.releases if each.state == "withdrawn" for key in each.keys}
    rolled_back = rolled_back.difference(*(each.keys for each in live(state.releases)))
    returning = {key: state.inventory[key].record for key in keys - rolled_back if key in state.inventory}
    in_file = {key: reason for key, reason in state.yanks_file.items() if key not in keys}
    warnings = [f"{key} stays hidden, as its release was rolled back" for key in sorted(keys & rolled_back)]
    return _change(channel, state, keys, in_file, warnings, restore=publishing_order(returning))


def _change(
    channel: Channel,
    state: ChannelState,
    keys: set[str],
    in_file: Mapping[str, str],
    warnings: Sequence[str],
    *,
    withdraw: Sequence[str] = (),
    restore: Sequence[str] = (),
) -> Yank:
    before, after = yanks_in(state), all_yanks(in_file, state.inventory, state.releases)
    files = keys | {key for key in {*before, *after} if before.get(key) != after.get(key)}
    documents = yanks_document(in_file)
    for release in (each for each in state.releases if each.takes & files):
        documents |= environment_files(release, channel.url, after)
    current = {
        release.id: release for release, each in current_installs(state.releases, after) if not each.line
    }
    return Yank(
        withdraw=withdraw,
        restore=restore,
        documents=documents,
        files=sorted(files),
        current=list(current.values()),
        warnings=warnings,
    )


def _chosen(channel: Channel, state: ChannelState, wanted: Sequence[str], release_id: str | None) -> set[str]:
    records = {key: published.record for key, published in state.inventory.items()}
    if release_id:
        release = find_release(state.releases, release_id, channel.name)
        # A file that did not change, such as a mutex package, still serves the other releases.
        own = release.built_keys.difference(*(each.keys for each in live(state.releases) if each != release))
        if not (records := {key: record for key, record in records.items() if key in own}):
            raise RecipesError(
                f"release {release.title} has no package that is its alone", hint="Name the packages."
            )
        if not wanted:
            return set(records)
    return {key for spec in wanted for key in _matching(channel, records, spec)}


def _matching(channel: Channel, records: Mapping[str, RepodataRecord], spec: str) -> list[str]:
    if spec.endswith(PACKAGE_SUFFIXES):
        found = [key for key in records if spec in (key, filename_of(key))]
    elif spec.strip().lower() == specs.name_of(spec):
        hint = f"Name a version, as in {spec}==1.1.0, or write '{spec} *'."
        raise InputError(f"`{spec}` would take every version of it", hint=hint)
    else:
        try:
            subdir = specs.parse(spec).subdir
        except ValueError as error:
            raise InputError(
                str(error), hint="Write it as for `conda install`, such as core==1.1.0."
            ) from None
        found = [
            key for key, each in records.items() if subdir in (None, subdir_of(key)) and satisfies(each, spec)
        ]
    if not found:
        known = {f"{record['name']}=={record['version']}" for record in records.values()}
        raise InputError(f"no package in `{channel.name}` matches `{spec}`", hint=suggest(spec, known))
    return found


def _unrecorded_wheels(channel: Channel, state: ChannelState, keys: Collection[str]) -> set[str]:
    """No release says which build such a wheel is from, so it goes once all builds of its version do."""
    if not channel.holds_other_files:
        return set()
    records = {key: published.record for key, published in state.inventory.items()}
    versions = {(records[key]["name"], records[key]["version"]) for key in keys}
    versions -= {
        (each["name"], each["version"])
        for key, each in visible_records(state.inventory).items()
        if key not in keys
    }
    wheels = {key for name, version in versions for key in _wheels_of(channel.documents, name, version)}
    return wheels.difference(*(release.keys for release in state.releases))


def _wheels_of(store: Store, name: str, version: str) -> Iterator[str]:
    for folder in (f"{WHEELS}/{variant}/{canonicalize_name(name)}" for variant in store.folders(WHEELS)):
        for filename in store.files(folder):
            found = re.fullmatch(r"[^-]+-([^-+]+).*\.whl", filename)
            if found and is_same(found[1], version):
                yield f"{folder}/{filename}"


def _stranded(visible: Mapping[str, RepodataRecord], leaving: set[str]) -> list[tuple[str, str]]:
    """Return each package that stays, with a requirement that only leaving packages satisfy."""
    names = {visible[key]["name"] for key in leaving & visible.keys()}
    providers = {key: record for key, record in visible.items() if record["name"] in names}
    stranded = []
    for key in sorted(visible.keys() - leaving):
        for spec in (each for each in visible[key].get("depends", []) if specs.name_of(each) in names):
            fitting = {
                other
                for other, record in providers.items()
                if subdir_of(key) in ("noarch", subdir_of(other)) or subdir_of(other) == "noarch"
                if satisfies(record, spec)
            }
            if fitting and fitting <= leaving:
                stranded.append((key, spec))
    return stranded
