"""Makes an earlier release the one that users get."""

from collections.abc import Sequence
from dataclasses import dataclass

from condabuild_tools.channels.channel import Change, Channel
from condabuild_tools.channels.ordering import leaving_order, publishing_order
from condabuild_tools.channels.release_record import Release, live, read_releases
from condabuild_tools.core.errors import InputError, RecipesError, suggest
from condabuild_tools.release.environment_files import rewritten


@dataclass(frozen=True)
class Rollback:
    to: Release
    withdrawn: Sequence[Release]
    change: Change


def plan_rollback(channel: Channel, release_id: str | None, *, delete: bool = False) -> Rollback:
    """Work out the change that returns to a release, by default the one before the newest.

    Later releases leave the index but keep their files, so naming one of them rolls forward again.
    """
    if not channel.can_withdraw and not delete:
        raise InputError(
            f"the server of `{channel.name}` cannot hide a file, so a rollback cannot be undone there",
            hint="Add --delete to delete the later releases.",
        )
    releases = read_releases(channel.documents)
    goal = _goal(channel, releases, release_id)
    packages = [file.key for file in goal.files if file.kind == "conda"]
    published = channel.find(packages)
    if gone := [key for key in packages if key not in published]:
        raise RecipesError(f"release {goal.id} is no longer whole: {gone[0]} is gone", hint="Choose another.")

    later = [release for release in live(releases) if release.order > goal.order]
    staying = [goal, *(release for release in live(releases) if release.order < goal.order)]
    needed = {key for release in staying for install in release.installs for key in install.takes}
    needed |= {key for release in staying for key in release.keys}
    unwanted = (file for release in later for file in release.files if delete or file.kind == "conda")
    leaving = leaving_order({file.key for file in unwanted} - needed, channel.inventory())
    documents: dict[str, str | None] = {**goal.model_copy(update={"state": "live"}).document()}
    for release in later:
        after = None if delete else release.model_copy(update={"state": "withdrawn"})
        documents |= rewritten(release, after, channel.url)
    change = Change(
        withdraw=[] if delete else leaving,
        delete=leaving if delete else [],
        restore=publishing_order(
            {key: published[key].record for key in packages if not published[key].visible}
        ),
        documents=documents,
    )
    return Rollback(goal, later, change)


def _goal(channel: Channel, releases: list[Release], release_id: str | None) -> Release:
    if release_id is None:
        if len(live(releases)) < 2:
            raise RecipesError(f"`{channel.name}` has no earlier release to return to")
        return live(releases)[-2]
    usable = {release.id: release for release in releases if release.state in ("live", "withdrawn")}
    if release_id not in usable:
        raise InputError(
            f"`{channel.name}` has no whole release {release_id}", hint=suggest(release_id, usable)
        )
    return usable[release_id]
