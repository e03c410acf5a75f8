"""A PEP 503 index for each variant, which follows the files under wheels/VARIANT/PROJECT/."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from email.message import Message
from html import escape
from typing import NotRequired, TypedDict
from urllib.parse import quote

from condabuild_tools.channels.channel import PublishedFile
from condabuild_tools.channels.documents import encode_document
from condabuild_tools.channels.index.own_pages import may_replace, signed
from condabuild_tools.channels.index.typed_documents import read_typed
from condabuild_tools.channels.release_record import Release, live, read_releases
from condabuild_tools.channels.stores.store import Store
from condabuild_tools.channels.wheel_file import check_wheel
from condabuild_tools.channels.yanks import Yanks, read_yanks
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.files import sha256_of
from condabuild_tools.core.specs import name_of
from condabuild_tools.core.wheel import WHEELS

#: What was read from each wheel, so that none is read twice, and the pages that were written.
STATE_KEY = ".recipes/wheels.json"


class IndexedWheel(TypedDict):
    requires_python: str
    #: The projects that it requires, apart from those of its extras. The first release did not keep them.
    requires: NotRequired[list[str]]
    sha256: str
    #: Its size and time of change when it was read.
    file: list[float]


class _WheelState(TypedDict, total=False):
    files: dict[str, IndexedWheel]
    pages: list[str]


def update_wheel_index(store: Store, inventory: Mapping[str, PublishedFile], report: Report) -> None:
    """Rewrite the pages. Call it with the store locked, once the files and release records are in place."""
    state = read_typed(store, STATE_KEY, _WheelState) or {}
    wheels = dict(_wheels_in(store, state.get("files", {}), report))
    if not wheels and not state:
        return
    withdrawn, yanks = _withdrawn_and_yanked(store, inventory, report)
    pages = render_pages({key: wheels[key] for key in wheels.keys() - withdrawn}, yanks)
    earlier, written = set(state.get("pages", [])), []
    for folder in (*pages, *sorted(earlier - pages.keys(), reverse=True)):
        if not may_replace(store.read_folder_page(folder), if_unsigned=folder in earlier):
            text = f"{folder}/index.html is not ours, so it stays; delete it to have the wheels listed"
            report(Notice(text, warning=True))
        elif folder in pages:
            store.write_folder_page(folder, signed(pages[folder]))
            written.append(folder)
        else:
            store.write_folder_page(folder, None)
    if (new := {"files": wheels, "pages": sorted(written)}) != state:
        store.write({STATE_KEY: encode_document(new).encode()})


def indexed_wheels(store: Store) -> dict[str, IndexedWheel]:
    """Return what was read from each sound wheel, by key."""
    return (read_typed(store, STATE_KEY, _WheelState) or {}).get("files", {})


def withdrawn_keys(releases: Sequence[Release]) -> set[str]:
    """Return the files that only rolled-back releases have."""
    withdrawn = {key for release in releases if release.state == "withdrawn" for key in release.keys}
    return withdrawn.difference(*(release.keys for release in live(releases)))


def render_pages(wheels: Mapping[str, IndexedWheel], yanks: Yanks) -> dict[str, str]:
    """Return the pages by folder. A project's page comes before the page that links to it."""
    files: dict[str, list[str]] = defaultdict(list)
    projects: dict[str, dict[str, str]] = defaultdict(dict)
    for key, wheel in sorted(wheels.items()):
        _, variant, project, filename = key.split("/")
        python = wheel["requires_python"] and f' data-requires-python="{escape(wheel["requires_python"])}"'
        yank = f' data-yanked="{escape(yanks[key])}"' if key in yanks else ""
        # S3 reads a bare `+` as a space.
        link = f'<a href="{quote(filename)}#sha256={wheel["sha256"]}"{python}{yank}>{escape(filename)}</a>'
        files[f"{WHEELS}/{variant}/{project}"].append(link)
        projects[f"{WHEELS}/{variant}"][project] = f'<a href="{quote(project)}/">{escape(project)}</a>'
    listings = {**files, **{folder: list(links.values()) for folder, links in projects.items()}}
    return {folder: _page(folder.rpartition("/")[2], links) for folder, links in listings.items()}


def _page(title: str, links: list[str]) -> str:
    head = '<meta charset="utf-8"><meta name="pypi:repository-version" content="1.0">'
    body = "".join(f"{link}<br>\n" for link in links)
    return (
        f"<!DOCTYPE html>\n<html>\n<head>{head}<title>{escape(title)}</title></head>\n"
        f"<body>\n{body}</body>\n</html>\n"
    )


def _wheels_in(
    store: Store, known: Mapping[str, IndexedWheel], report: Report
) -> Iterator[tuple[str, IndexedWheel]]:
    for variant in store.folders(WHEELS):
        for project in store.folders(f"{WHEELS}/{variant}"):
            folder = f"{WHEELS}/{variant}/{project}"
            for name, entry in store.files(folder).items():
                key, stamp = f"{folder}/{name}", [entry.size, entry.modified]
                if key in known and known[key].get("file") == stamp:
                    yield key, known[key]
                elif name.endswith(".whl") and (wheel := _read(store, key, stamp, report)):
                    yield key, wheel


def _read(store: Store, key: str, stamp: list[float], report: Report) -> IndexedWheel | None:
    with store.as_file(key) as copy:
        try:
            metadata = check_wheel(copy)
            return {
                "requires_python": metadata.get("Requires-Python", ""),
                "requires": _required_projects(metadata),
                "sha256": sha256_of(copy),
                "file": stamp,
            }
        except RecipesError as error:
            report(Notice(f"{key} {error.message}; it is left out of the index", warning=True))
            return None


def _required_projects(metadata: Message) -> list[str]:
    from packaging.utils import canonicalize_name

    requirements = (str(line).partition(";") for line in metadata.get_all("Requires-Dist", []))
    return sorted(
        {canonicalize_name(name_of(spec)) for spec, _, marker in requirements if "extra" not in marker}
    )


def _withdrawn_and_yanked(
    store: Store, inventory: Mapping[str, PublishedFile], report: Report
) -> tuple[set[str], Yanks]:
    try:
        releases = read_releases(store)
        yanks = read_yanks(store, inventory, releases)
    except RecipesError as error:
        report(Notice(f"wheels that were rolled back or yanked cannot be told apart: {error}", warning=True))
        return set(), {}
    return withdrawn_keys(releases), yanks
