"""Which files are yanked, and why: by `channel yank`, or by a patch."""

from collections.abc import Mapping, Sequence

from condabuild_tools.channels.channel import ChannelState, PublishedFile
from condabuild_tools.channels.release_record import Release
from condabuild_tools.channels.stores.store import Store
from condabuild_tools.channels.yanks_file import Yanks as Yanks
from condabuild_tools.channels.yanks_file import read_yanks_file


def read_yanks(store: Store, inventory: Mapping[str, PublishedFile], releases: Sequence[Release]) -> Yanks:
    """Return the yanked packages, and the wheels of their jobs."""
    return all_yanks(read_yanks_file(store), inventory, releases)


def yanks_in(state: ChannelState) -> Yanks:
    return all_yanks(state.yanks_file, state.inventory, state.releases)


def all_yanks(in_file: Yanks, inventory: Mapping[str, PublishedFile], releases: Sequence[Release]) -> Yanks:
    by_patches = {key: each.yank_reason for key, each in inventory.items() if each.yank_reason is not None}
    yanks = {**by_patches, **in_file}
    wheels: dict[str, str] = {}
    for job in (job for release in releases for job in release.jobs):
        if reasons := [yanks[key] for key in job.files if key in yanks and not key.endswith(".whl")]:
            wheels |= {key: reasons[0] for key in job.files if key.endswith(".whl")}
    return wheels | yanks


def reasons_for(release: Release, yanks: Yanks) -> list[str]:
    """Return why files of a release, or files that its installs took, were yanked."""
    return list(dict.fromkeys(yanks[key] for key in sorted(release.keys | release.takes) if key in yanks))
