"""The channel's index.html: how to install, how the nightlies went, and what there is."""

import functools
from collections import defaultdict
from collections.abc import Mapping
from importlib.resources import files
from typing import TYPE_CHECKING, TypedDict

from condabuild_tools.channels.channel import PublishedFile, subdir_of
from condabuild_tools.channels.current import by_precedence, current_installs
from condabuild_tools.channels.index.own_pages import may_replace, signed
from condabuild_tools.channels.release_record import (
    Release,
    install_command,
    read_releases,
    variant_states,
)
from condabuild_tools.channels.stores.store import Store
from condabuild_tools.channels.yanks import Yanks, read_yanks, reasons_for
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report

if TYPE_CHECKING:
    from jinja2 import Template

PAGE_KEY = "index.html"
NIGHTLIES_SHOWN = 21
FILES_SHOWN = 12
_GENERATOR = b'<meta name="generator" content="recipes">'


class _PackageRow(TypedDict):
    name: str
    #: The newest, whose files are linked.
    version: str
    files: list[str]
    versions: int
    subdirs: list[str]
    size: int


def update_page(
    store: Store, name: str, channel_url: str, inventory: Mapping[str, PublishedFile], report: Report
) -> None:
    """Write the channel's index.html, unless the one that is there is someone's own work."""
    old = store.read(PAGE_KEY)
    if not may_replace(old, if_unsigned=_GENERATOR in (old or b"")):
        return
    try:
        releases = read_releases(store)
        yanks = read_yanks(store, inventory, releases)
    except RecipesError as error:
        report(Notice(f"the page shows no releases: {error}", warning=True))
        releases, yanks = [], {}
    if (new := signed(render_page(name, channel_url, inventory, releases, yanks))) != old:
        store.write({PAGE_KEY: new})


def render_page(
    name: str, channel_url: str, inventory: Mapping[str, PublishedFile], releases: list[Release], yanks: Yanks
) -> str:
    # A folder's path means nothing to a visitor; the page puts its own URL there.
    channel_url = channel_url if channel_url.startswith("http") else "CHANNEL_URL"
    current = [(release, each) for release, each in current_installs(releases, yanks) if not each.line]
    shown = {release.id for release, _ in current}
    latest = next((each for each in reversed(by_precedence(releases)) if each.id in shown), None)
    packages = _packages(inventory)
    commands = {
        install.variant: (release, install_command(install, [channel_url, *release.channels]))
        for release, install in current
        if install.label == release.main_installs()[install.variant].label
    }
    nightlies = [(release, variant_states(release)) for release in reversed(releases[-NIGHTLIES_SHOWN:])]
    return _template().render(
        name=name,
        channel_url=channel_url,
        latest=latest,
        commands=dict(sorted(commands.items())),
        yanked={release.id: reasons_for(release, yanks) for release in releases},
        nightlies=nightlies,
        variants=sorted({variant for _, states in nightlies for variant in states}),
        packages=packages,
    )


@functools.cache
def _template() -> "Template":
    import jinja2

    source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(source)


def _packages(inventory: Mapping[str, PublishedFile]) -> list[_PackageRow]:
    from rattler import Version

    by_name = defaultdict(list)
    for key, published in inventory.items():
        if published.visible:
            by_name[published.record["name"]].append((key, published.record))
    rows: list[_PackageRow] = []
    for name, entries in sorted(by_name.items()):
        versions = {record["version"] for _, record in entries}
        try:
            newest = max(versions, key=Version)
        except Exception:
            newest = max(versions)
        rows.append(
            {
                "name": name,
                "version": newest,
                "versions": len(versions),
                "subdirs": sorted({subdir_of(key) for key, _ in entries}),
                "size": sum(record.get("size", 0) for _, record in entries),
                "files": sorted(key for key, record in entries if record["version"] == newest)[:FILES_SHOWN],
            }
        )
    return rows
