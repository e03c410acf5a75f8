"""Which files are yanked, and why: by `channel yank`, or by a patch."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from condabuild_tools.channels.channel import ChannelState, PublishedFile, package_name_of
from condabuild_tools.channels.release_record import Release, ReleaseJob
from condabuild_tools.channels.stores.store import Store
from condabuild_tools.channels.yanks_file import Yanks as Yanks
from condabuild_tools.channels.yanks_file import read_yanks_file
from condabuild_tools.core.archive import is_package


def read_yanks(store: Store, inventory: Mapping[str, PublishedFile], releases: Sequence[Release]) -> Yanks:
    """Return the yanked packages, and the wheels that were made from them."""
    return all_yanks(read_yanks_file(store), inventory, releases)


def yanks_in(state: ChannelState) -> Yanks:
    return all_yanks(state.yanks_file, state.inventory, state.releases)


def all_yanks(in_file: Yanks, inventory: Mapping[str, PublishedFile], releases: Sequence[Release]) -> Yanks:
    by_patches = {key: each.yank_reason for key, each in inventory.items() if each.yank_reason is not None}
    yanks = {**by_patches, **in_file}
    wheels: dict[str, str] = {}
    for job in (
        job for release in releases for job in release.jobs if not yanks.keys().isdisjoint(job.files)
    ):
        for wheel in (key for key in job.files if key.endswith(".whl")):
            if reasons := [yanks[key] for key in _packages_behind(wheel, job) if key in yanks]:
                wheels[wheel] = reasons[0]
    return wheels | yanks


def _packages_behind(wheel: str, job: ReleaseJob) -> list[str]:
    """Return the job's packages of the wheel's name, or else those that no other wheel is named after."""
    projects = {key: canonicalize_name(package_name_of(key)) for key in job.files if is_package(Path(key))}
    with_wheels = {Path(key).parent.name for key in job.files if key.endswith(".whl")}
    namesakes = [key for key, project in projects.items() if project == Path(wheel).parent.name]
    return namesakes or [key for key, project in projects.items() if project not in with_wheels]


def reasons_for(release: Release, yanks: Yanks) -> list[str]:
    """Return why files of a release, or files that its installs took, were yanked."""
    return list(dict.fromkeys(yanks[key] for key in sorted(release.keys | release.takes) if key in yanks))
