"""How fresh, how large and how complete a channel is."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from condabuild_tools.channels.channel import Channel, visible_records
from condabuild_tools.channels.current import current_installs
from condabuild_tools.channels.ownership import Ownership
from condabuild_tools.channels.release_record import Release, VariantPlatform, live, read_releases
from condabuild_tools.channels.yanks import Yanks, read_yanks
from condabuild_tools.release.variant_marks import is_optional, is_retired
from condabuild_tools.workspace.workspace import Workspace

GAP_DAYS = 30


@dataclass(frozen=True)
class VariantPlatformStatus:
    variant: str
    platform: str
    release: str
    age_seconds: int
    #: Whether its age can raise an alarm: not that of an optional or retired variant, or a lower release.
    required: bool
    name: str
    #: What users of a maintenance line ask for, such as `1.0`.
    line: str
    packages: list[str]


@dataclass(frozen=True)
class ChannelStatus:
    files: int
    size: int
    #: Of the newest release, or else of the newest package. None for an empty channel.
    age_seconds: int | None
    releases: Sequence[Release]
    lanes: Sequence[VariantPlatformStatus]
    #: Dates with no release, since the oldest that is kept.
    gaps: Sequence[str]
    yanked: Yanks

    def too_old(self, limit: timedelta) -> list[str]:
        if self.age_seconds is None:
            return [
                "every release is yanked" if live(self.releases) else "nothing with a date has been published"
            ]
        seconds = limit.total_seconds()
        stale = [pair for pair in self.lanes if pair.required and pair.age_seconds > seconds]
        alarms = [f"{each.variant}/{each.platform} is {format_age(each.age_seconds)} old" for each in stale]
        if not alarms and self.age_seconds > seconds:
            return [f"the newest package is {format_age(self.age_seconds)} old"]
        return alarms


def format_age(seconds: int) -> str:
    if seconds < 2 * 3600:
        return f"{seconds // 60} min"
    return f"{seconds // 3600} h" if seconds < 3 * 86400 else f"{seconds // 86400} days"


def channel_status(workspace: Workspace, channel: Channel) -> ChannelStatus:
    """Measure a channel's size and age, and find the recent dates that have no release."""
    now = datetime.now(UTC)
    releases, inventory = read_releases(channel.documents), channel.inventory()
    files = (file for release in releases if not release.deleted for file in release.files)
    sizes = {file.key: file.size for file in files if file.kind != "conda"}
    sizes |= {key: published.record.get("size", 0) for key, published in inventory.items()}
    yanks = {
        key: reason
        for key, reason in sorted(read_yanks(channel.documents, inventory, releases).items())
        if key in sizes
    }
    lanes = _lanes(workspace, releases, yanks, now)
    if live(releases):
        ages = [lane.age_seconds for lane in lanes]
    else:
        stamps = filter(None, (record.get("timestamp") for record in visible_records(inventory).values()))
        # Old packages state seconds, newer ones milliseconds.
        ages = [int(now.timestamp() - (stamp / 1000 if stamp > 1e11 else stamp)) for stamp in stamps]
    gaps = _gaps([release for release in releases if not release.name])
    return ChannelStatus(
        len(sizes), sum(sizes.values()), min(ages, default=None), releases, lanes, gaps, yanks
    )


def _lanes(
    workspace: Workspace, releases: list[Release], yanks: Yanks, now: datetime
) -> list[VariantPlatformStatus]:
    current: dict[tuple[VariantPlatform, str, str], set[str]] = {}
    for release, each in current_installs(releases, yanks):
        current.setdefault((each.variant_platform, each.line_name, release.id), set()).update(each.packages)
    by_id = {release.id: release for release in releases}
    nightlies = {release.id for release in Ownership(workspace).releases(releases) if not release.name}
    lanes: list[VariantPlatformStatus] = []
    for (pair, line, release_id), packages in current.items():
        release = by_id[release_id]
        is_first = all((lane.variant, lane.platform) != pair for lane in lanes)
        is_excused = line or is_optional(workspace, pair.variant) or is_retired(workspace, pair.variant)
        required = (is_first or release.id in nightlies) and not is_excused
        lanes.append(
            VariantPlatformStatus(
                *pair, release.id, _age(release, now), required, release.name, line, sorted(packages)
            )
        )
    return lanes


def _gaps(nightlies: Sequence[Release]) -> list[str]:
    if not (good := live(nightlies)):
        return []
    served = {date for release in good for date in (release.date, *release.unchanged_on)}
    last = _midnight(max(nightlies[-1].date, *served))
    days = (f"{last - timedelta(days=back):%Y%m%d}" for back in reversed(range(GAP_DAYS)))
    return [day for day in days if day > good[0].date and day not in served]


def _age(release: Release, now: datetime) -> int:
    """Return the seconds since a release's date, or since the last night that found it up to date.

    Publishing or promoting it later makes it no younger.
    """
    date, moment = max([release.date, *release.unchanged_on]), release.last_checked or release.created
    made = min(datetime.fromisoformat(moment), _midnight(date) + timedelta(days=1))
    return int((now - made).total_seconds())


def _midnight(date: str) -> datetime:
    return datetime.strptime(date, "%Y%m%d").replace(tzinfo=UTC)
