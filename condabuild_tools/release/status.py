"""How fresh, how large and how complete a channel is."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from condabuild_tools.channels.channel import Channel, visible_records
from condabuild_tools.channels.current import current_installs
from condabuild_tools.channels.release_record import Release, live, read_releases
from condabuild_tools.release.variant_marks import is_optional, is_retired
from condabuild_tools.workspace.workspace import Workspace

GAP_DAYS = 30


@dataclass(frozen=True)
class VariantPlatformStatus:
    variant: str
    platform: str
    release: str
    age_seconds: int
    #: False for an optional or retired variant, whose age raises no alarm.
    required: bool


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

    def too_old(self, limit: timedelta) -> list[str]:
        if self.age_seconds is None:
            return ["nothing with a date has been published"]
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
    lanes = [
        VariantPlatformStatus(
            *pair,
            release.id,
            _age(release, now),
            required=not is_optional(workspace, pair.variant) and not is_retired(workspace, pair.variant),
        )
        for pair, release in sorted(
            {each.variant_platform: release for release, each in current_installs(releases, ())}.items()
        )
    ]
    if not (good := live(releases)):
        stamps = [
            record["timestamp"] for record in visible_records(inventory).values() if record.get("timestamp")
        ]
        # Old packages state seconds, newer ones milliseconds.
        ages = [int(now.timestamp() - (stamp / 1000 if stamp > 1e11 else stamp)) for stamp in stamps]
        return ChannelStatus(len(sizes), sum(sizes.values()), min(ages, default=None), releases, [], [])
    last = _midnight(releases[-1].date)
    days = (f"{last - timedelta(days=back):%Y%m%d}" for back in reversed(range(GAP_DAYS)))
    gaps = [day for day in days if day > good[0].date and all(release.date != day for release in good)]
    return ChannelStatus(len(sizes), sum(sizes.values()), _age(good[-1], now), releases, lanes, gaps)


def _age(release: Release, now: datetime) -> int:
    """Return the seconds since a release's date, even if it was published or promoted later."""
    made = min(datetime.fromisoformat(release.created), _midnight(release.date) + timedelta(days=1))
    return int((now - made).total_seconds())


def _midnight(date: str) -> datetime:
    return datetime.strptime(date, "%Y%m%d").replace(tzinfo=UTC)
