"""The channel's index.html: how to install, how the nightlies went, and what there is."""

import re
from collections import defaultdict
from collections.abc import Mapping
from importlib.resources import files
from typing import TypedDict

from condabuild_tools.channels.channel import PublishedFile, subdir_of
from condabuild_tools.channels.release_record import (
    Release,
    install_command,
    live,
    read_releases,
    variant_states,
)
from condabuild_tools.channels.stores.store import Store
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report

PAGE_KEY = "index.html"
NIGHTLIES_SHOWN = 21
FILES_SHOWN = 12

# Ours, and the listing that conda-index writes. Any other page is someone's own work.
_GENERATED = re.compile(rb'name="generator" content="recipes"|channeldata\.json|repodata\.json')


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
    if old is not None and not _GENERATED.search(old):
        return
    try:
        releases = read_releases(store)
    except RecipesError as error:
        report(Notice(f"the page shows no releases: {error}", warning=True))
        releases = []
    if (new := render_page(name, channel_url, inventory, releases).encode()) != old:
        store.write({PAGE_KEY: new})


def render_page(
    name: str, channel_url: str, inventory: Mapping[str, PublishedFile], releases: list[Release]
) -> str:
    import jinja2

    # A folder's path means nothing to a visitor; the page puts its own URL there.
    channel_url = channel_url if channel_url.startswith("http") else "CHANNEL_URL"
    latest = next(reversed(live(releases)), None)
    packages = _packages(inventory)
    commands = {}
    if latest:
        for variant, install in latest.main_installs().items():
            commands[variant] = install_command(install, [channel_url, *latest.channels])
    nightlies = [(release, variant_states(release)) for release in reversed(releases[-NIGHTLIES_SHOWN:])]
    source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(source).render(
        name=name,
        channel_url=channel_url,
        latest=latest,
        commands=commands,
        nightlies=nightlies,
        variants=sorted({variant for _, states in nightlies for variant in states}),
        packages=packages,
    )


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
