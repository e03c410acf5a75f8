"""Publishing, decided by hash: the same bytes again succeed, and other bytes under a taken name never do."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from condabuild_tools.channels.channel import (
    Change,
    Channel,
    ChannelState,
    Upload,
    make_change,
    visible_records,
)
from condabuild_tools.channels.ordering import publishing_order
from condabuild_tools.channels.package_file import verify_package
from condabuild_tools.channels.targets import open_channel
from condabuild_tools.channels.wheel_file import verify_wheel
from condabuild_tools.channels.yanks_file import yanks_document
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.secrets import secrets_in
from condabuild_tools.core.versions import is_prerelease
from condabuild_tools.workspace.workspace import Workspace


@dataclass(frozen=True)
class Published:
    #: `SUBDIR/FILENAME`
    file: str
    path: Path
    sha256: str
    size: int
    #: `present`: the channel already had these bytes. `planned`: a dry run.
    status: Literal["published", "present", "planned"]


@dataclass(frozen=True, kw_only=True)
class Publication(Change):
    published: Sequence[Published] = ()


def publish(
    workspace: Workspace,
    target_name: str,
    packages: Sequence[Path],
    *,
    restore: bool = False,
    allow_prerelease: bool = False,
    dry_run: bool = False,
    report: Report,
    notes: Mapping[str, str] | None = None,
) -> list[Published]:
    """Publish files to a target. If any is corrupt, or its name has other bytes there, none is sent.

    Files that were rolled back are refused too, unless `restore` is set.
    """
    channel = open_channel(workspace, target_name, writing=not dry_run)
    if any(path.suffix != ".whl" for path in packages):
        unwelcome = wheels_left_out(channel, map(str, packages), report)
        packages = [path for path in packages if str(path) not in unwelcome]
    uploads = in_publishing_order(verify_packages(packages))
    if not allow_prerelease:
        refuse_prereleases(workspace, target_name, (_name_and_version(each) for each in uploads))
    return publish_uploads(channel, uploads, notes=notes, restore=restore, dry_run=dry_run, report=report)


def _name_and_version(upload: Upload) -> tuple[str, str]:
    if upload.record:
        return upload.record["name"], upload.record["version"]
    name, version, *_ = upload.path.name.split("-")
    return name, version


def publish_uploads(
    channel: Channel,
    uploads: Sequence[Upload],
    *,
    notes: Mapping[str, str] | None = None,
    restore: bool = False,
    dry_run: bool,
    report: Report,
) -> list[Published]:
    """Publish verified files in the order given, and return each one's status."""
    restored = [upload.key for upload in uploads] if restore else []

    def plan(state: ChannelState) -> Publication:
        state.check_additions(uploads, restored)
        published = statuses(state, uploads, dry_run=dry_run)
        documents: dict[str, str | None] = dict(notes or {})
        if restored and state.yanks_file.keys() & restored:
            documents |= yanks_document({k: v for k, v in state.yanks_file.items() if k not in restored})
        return Publication(add=uploads, restore=restored, documents=documents, published=published)

    return list(make_change(channel, plan, dry_run=dry_run, report=report).published)


def refuse_prereleases(workspace: Workspace, target: str, packages: Iterable[tuple[str, str]]) -> None:
    """Fail if the target is marked stable, and a name and version among `packages` is a .dev or rc."""
    if not workspace.target(target).stable:
        return
    if early := sorted({f"{name} {version}" for name, version in packages if is_prerelease(version)}):
        more = f" and {len(early) - 1} more" if len(early) > 1 else ""
        raise RecipesError(
            f"`{target}` is marked stable, and this would give its users the pre-release {early[0]}{more}",
            hint="If you mean that, add --allow-prerelease.",
        )


def wheels_left_out(channel: Channel, names: Iterable[str], report: Report) -> set[str]:
    """Return the wheels among `names` that the channel has no place for, and warn of them."""
    wheels = set() if channel.holds_other_files else {name for name in names if name.endswith(".whl")}
    if wheels:
        report(
            Notice(f"`{channel.name}` holds only conda packages, so the wheels are left out", warning=True)
        )
    return wheels


def verify_packages(packages: Sequence[Path]) -> list[Upload]:
    """Verify each package and wheel, and refuse two different files of one name."""
    secrets = secrets_in(os.environ)
    uploads: dict[str, Upload] = {}
    for path in dict.fromkeys(path.absolute() for path in packages):
        upload = verify_wheel(path) if path.suffix == ".whl" else verify_package(path, secrets)
        if uploads.setdefault(upload.key, upload).sha256 != upload.sha256:
            raise RecipesError(
                f"{uploads[upload.key].path} and {path} differ, but both would be {upload.key}",
                hint="Publish one of them, or give them different build strings.",
            )
    return list(uploads.values())


def statuses(state: ChannelState, uploads: Sequence[Upload], *, dry_run: bool) -> list[Published]:
    """Say for each upload whether the channel lists it already."""
    present = visible_records(state.find([upload.key for upload in uploads]))
    new: Literal["planned", "published"] = "planned" if dry_run else "published"
    return [
        Published(each.key, each.path, each.sha256, each.size, "present" if each.key in present else new)
        for each in uploads
    ]


def in_publishing_order(uploads: Sequence[Upload], first: Collection[str] = ()) -> list[Upload]:
    by_key = {upload.key: upload for upload in uploads}
    return [
        by_key[key] for key in publishing_order({key: each.record for key, each in by_key.items()}, first)
    ]
