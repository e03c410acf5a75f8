"""The page's tables of all packages and of all yanks, whether or not a release has them."""

from collections import defaultdict
from dataclasses import dataclass

from condabuild_tools.channels.channel import subdir_of
from condabuild_tools.channels.index.page_parts.contents import Contents
from condabuild_tools.channels.index.page_parts.downloads import Download
from condabuild_tools.core.metadata import RepodataRecord

FILES_SHOWN = 12


@dataclass(frozen=True)
class PackageRow:
    name: str
    #: The highest, whose files are linked.
    version: str
    files: list[Download]
    more_files: int
    versions: int
    subdirs: list[str]
    size: int


def package_rows(contents: Contents) -> list[PackageRow]:
    by_name: dict[str, dict[str, RepodataRecord]] = defaultdict(dict)
    for key, published in sorted(contents.inventory.items()):
        if published.visible:
            by_name[published.record["name"]][key] = published.record
    return [_row(name, records) for name, records in sorted(by_name.items())]


def yank_rows(contents: Contents) -> dict[str, list[str]]:
    """Return the keys of the yanked files, by reason."""
    rows = defaultdict(list)
    for key, reason in sorted(contents.yanks.items()):
        if key in contents.inventory or key in contents.wheels:
            rows[reason].append(key)
    return rows


def _row(name: str, records: dict[str, RepodataRecord]) -> PackageRow:
    from rattler import Version

    versions = sorted({record["version"] for record in records.values()})
    try:
        highest = max(versions, key=Version)
    except Exception:
        # Another tool may have indexed a version that conda cannot read.
        highest = versions[-1]
    files = [
        Download(key, each.get("size", 0)) for key, each in records.items() if each["version"] == highest
    ]
    return PackageRow(
        name=name,
        version=highest,
        files=files[:FILES_SHOWN],
        more_files=len(files[FILES_SHOWN:]),
        versions=len(versions),
        subdirs=sorted(set(map(subdir_of, records))),
        size=sum(record.get("size", 0) for record in records.values()),
    )
