"""The environment.yml files that install exactly one release."""

import json
from collections.abc import Sequence

from condabuild_tools.channels.channel import Change, Channel, ChannelState, filename_of
from condabuild_tools.channels.release_record import Install, Release
from condabuild_tools.channels.yanks import Yanks, yanks_in
from condabuild_tools.core import specs
from condabuild_tools.core.archive import split_filename


def environment_files(release: Release, channel_url: str, yanks: Yanks) -> dict[str, str]:
    if release.deleted:
        return {}
    places = {f"{variant}/environment.yml": install for variant, install in release.main_installs().items()}
    for install in release.installs:
        if sum(each.variant == install.variant for each in release.installs) > 1:
            places[f"{install.variant}/environment-{'-'.join(install.label.split('/')[1:])}.yml"] = install
    channels = [channel_url, *release.channels, "nodefaults"]
    return {
        f"{release.folder}/{place}": _text(release, each, channels, yanks) for place, each in places.items()
    }


def rewritten(
    old: Release, new: Release | None, channel_url: str, yanks: Yanks | None = None
) -> dict[str, str | None]:
    """Return the documents to write and delete so that `new` replaces `old`, with its record last."""
    documents: dict[str, str | None] = dict.fromkeys(environment_files(old, channel_url, {}))
    if new:
        documents |= environment_files(new, channel_url, yanks or {})
    return documents | dict.fromkeys(old.document()) | (new.document() if new else {})


def yank_notes(releases: Sequence[Release], channel_url: str, yanks: Yanks) -> dict[str, str | None]:
    """Return the environment files of the releases that took a yanked file."""
    spoiled = (each for each in releases if not each.takes.isdisjoint(yanks))
    return {
        key: text for each in spoiled for key, text in environment_files(each, channel_url, yanks).items()
    }


def plan_refresh(channel: Channel, state: ChannelState) -> Change:
    """Rewrite the environment files that are behind the yanks, as after a patch was added or taken out."""
    yanks = yanks_in(state)
    files = (environment_files(release, channel.url, yanks) for release in state.releases)
    documents = {key: text for each in files for key, text in each.items()}
    return Change(
        documents={
            key: text for key, text in documents.items() if channel.documents.read(key) != text.encode()
        }
    )


def _text(release: Release, install: Install, channels: Sequence[str], yanks: Yanks) -> str:
    exact = ["=".join(split_filename(filename_of(key))) for key in install.takes]
    pinned = {specs.name_of(spec) for spec in exact}
    dependencies = [*exact, *(spec for spec in install.specs if specs.name_of(spec) not in pinned)]
    # A JSON string is a YAML string, whatever it holds.
    lines = [
        f"# Release {release.id}, for {install.label}.",
        *(
            f"# YANKED, so this file no longer installs: {filename_of(key)} {json.dumps(yanks[key])}"
            for key in install.takes
            if key in yanks
        ),
        f"name: {json.dumps(f'{install.variant}-{release.id}')}",
        "channels:",
        *(f"  - {json.dumps(channel)}" for channel in channels),
        "dependencies:",
        *(f"  - {json.dumps(spec)}" for spec in dependencies),
    ]
    return "\n".join(lines) + "\n"
