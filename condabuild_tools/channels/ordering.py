"""The order in which files may appear in a channel, or leave it, when they cannot all do so at once."""

from collections.abc import Collection, Iterable, Mapping

from condabuild_tools.channels.channel import PublishedFile
from condabuild_tools.core.metadata import RepodataRecord
from condabuild_tools.core.specs import name_of


def publishing_order(records: Mapping[str, RepodataRecord], first: Collection[str] = ()) -> list[str]:
    """Sort keys so that dependencies come first, and a specialised build before the general one.

    A CPU build that showed first would be taken by GPU users too. The specialised one is that with its key
    in `first`, or else that with more virtual packages and other requirements.
    """
    required = {key: [name_of(spec) for spec in record.get("depends", [])] for key, record in records.items()}
    needs: dict[str, set[str]] = {}
    for key, record in records.items():
        needs.setdefault(record.get("name", ""), set()).update(required[key])
    depth: dict[str, int] = {}

    def depth_of(name: str) -> int:
        if name not in depth:
            # Set before descending, which ends a cycle.
            depth[name] = 0
            depth[name] = 1 + max(map(depth_of, sorted(needs[name] & needs.keys())), default=0)
        return depth[name]

    def rank(key: str) -> tuple[int, bool, int, int, str]:
        virtual = sum(name.startswith("__") for name in required[key])
        return depth_of(records[key].get("name", "")), key not in first, -virtual, -len(required[key]), key

    return sorted(records, key=rank)


def leaving_order(keys: Iterable[str], inventory: Mapping[str, PublishedFile]) -> list[str]:
    """Sort keys so that a package leaves before those that it depends on."""
    return publishing_order({key: inventory[key].record if key in inventory else {} for key in keys})[::-1]
