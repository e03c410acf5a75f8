"""Holds a channel's state and journal to their types, so that a damaged one is refused before it is used.

pydantic would drop or refuse what other tools put into a record, and reads no `typing.TypedDict` on 3.11.
"""

import functools
from contextlib import suppress
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints, is_typeddict

from condabuild_tools.channels.documents import corrupt, read_document
from condabuild_tools.channels.index.repodata_patches import Patch, PatchJson
from condabuild_tools.channels.stores.store import Store
from condabuild_tools.core.metadata import RepodataRecord

Typed = TypeVar("Typed")

#: The keys of a record that we compute with.
_NEEDED_IN_RECORD = {"name": str, "version": str, "build": str, "size": int}
_USED_IN_RECORD: dict[str, Any] = {
    "build_number": int,
    "timestamp": float,
    **dict.fromkeys(("subdir", "sha256", "md5"), str),
    **dict.fromkeys(("depends", "constrains"), list[str]),
    **dict.fromkeys(("run_exports", "extra_depends"), dict[str, list[str]]),
}
_types_of = functools.cache(get_type_hints)


def read_typed(store: Store, key: str, kind: type[Typed]) -> Typed | None:
    """Read a document whose type is a TypedDict. Keys that a later version adds are kept."""
    document = read_document(store, key)
    try:
        if document is not None:
            _check(document, kind, key)
    except ValueError as error:
        raise corrupt(store, key, str(error).partition("\n")[0]) from error
    return cast(Typed | None, document)


def _check(value: Any, kind: Any, name: str) -> None:
    outer, inner = get_origin(kind) or kind, get_args(kind)
    if outer is UnionType:
        _check_any_of(value, inner, name)
    elif not isinstance(
        value, dict if is_typeddict(kind) else {tuple: list, float: int | float}.get(outer, outer)
    ):
        raise ValueError(f"`{name}` is of the wrong type")
    elif kind is RepodataRecord:
        _check_record(value, name)
    elif is_typeddict(kind):
        _check_keys(value, _types_of(kind), kind.__required_keys__)
    elif kind == PatchJson:
        Patch.model_validate(value)
    elif outer is dict:
        for key, each in value.items():
            _check(each, inner[1], key)
    elif outer is list:
        for each in value:
            _check(each, inner[0], name)
    elif outer is tuple:
        for each, own_kind in zip(value, inner, strict=True):
            _check(each, own_kind, name)


def _check_any_of(value: Any, kinds: tuple[Any, ...], name: str) -> None:
    for kind in kinds[1:]:
        with suppress(ValueError):
            return _check(value, kind, name)
    return _check(value, kinds[0], name)


def _check_keys(value: dict[str, Any], kinds: dict[str, Any], required: Any) -> None:
    for key, kind in kinds.items():
        if key in value:
            _check(value[key], kind, key)
        elif key in required:
            raise ValueError(f"`{key}` is missing")


def _check_record(record: dict[str, Any], name: str) -> None:
    """A file that is no conda package has an empty record."""
    if not record:
        return
    import msgpack
    from rattler import Version

    # Other tools write null for a key that they do not have.
    for key in [key for key in _USED_IN_RECORD if record.get(key, True) is None]:
        del record[key]
    _check_keys(record, _NEEDED_IN_RECORD | _USED_IN_RECORD, _NEEDED_IN_RECORD)
    if record.get("build_number", 0) < 0 or record["size"] < 0:
        raise ValueError(f"`{name}` has a negative build number or size")
    try:
        Version(record["version"])
        msgpack.packb(record)
    except Exception as error:
        raise ValueError(f"`{name}`: {error}") from error
