"""What the page is made from. Nothing here depends on the clock, so one channel gives one page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from condabuild_tools.channels.channel import PublishedFile
from condabuild_tools.channels.current import Current, by_precedence, current_installs
from condabuild_tools.channels.index.wheel_index import IndexedWheel, indexed_wheels
from condabuild_tools.channels.release_record import Release, live, read_releases
from condabuild_tools.channels.stores.store import Store
from condabuild_tools.channels.yanks import Yanks, read_yanks
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report

#: A folder's path means nothing to a visitor. The page's script puts the page's own URL in place of this.
URL_PLACEHOLDER = "CHANNEL_URL"


@dataclass(frozen=True)
class Project:
    """Releases with packages in common. Several workspaces in one channel each have current releases."""

    #: The release with the highest versions among those that users get.
    latest: Release
    installs: list[Current]


@dataclass(frozen=True)
class Contents:
    url: str
    inventory: Mapping[str, PublishedFile]
    #: Oldest first.
    releases: Sequence[Release]
    yanks: Yanks
    wheels: Mapping[str, IndexedWheel]

    @cached_property
    def projects(self) -> list[Project]:
        """Those with something to install, the most recently released first."""
        groups: list[list[Current]] = []
        for current in current_installs(self.releases, self.yanks):
            if group := next((each for each in groups if _belongs(current, each)), None):
                group.append(current)
            else:
                groups.append([current])
        rank = {release.id: position for position, release in enumerate(by_precedence(self.releases))}
        projects = [
            Project(max((each for each, _ in group), key=lambda each: rank[each.id]), group)
            for group in groups
        ]
        return sorted(projects, key=lambda project: project.latest.order, reverse=True)

    @cached_property
    def descriptions(self) -> dict[str, str]:
        """The newest description of each variant."""
        return {name: text for each in live(self.releases) for name, text in each.descriptions.items()}


def _belongs(current: Current, group: Sequence[Current]) -> bool:
    """Say whether an install shares a package with a project that has none yet for the same choices."""
    _, install = current
    is_taken = any((each.label, each.line_name) == (install.label, install.line_name) for _, each in group)
    return not is_taken and any(set(install.packages) & set(each.packages) for _, each in group)


def read_contents(
    store: Store, channel_url: str, inventory: Mapping[str, PublishedFile], report: Report
) -> Contents:
    url = channel_url.rstrip("/") if channel_url.startswith(("http://", "https://")) else URL_PLACEHOLDER
    try:
        releases = read_releases(store)
        return Contents(
            url, inventory, releases, read_yanks(store, inventory, releases), indexed_wheels(store)
        )
    except RecipesError as error:
        report(Notice(f"the page shows no releases: {error}", warning=True))
        return Contents(url, inventory, [], {}, {})
