"""Merges a recipe's build number by rule. Both sides raise it, and text alone would clash or repeat one."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from condabuild_tools.authoring.imports.merging import File, Merge, Tree, merge
from condabuild_tools.authoring.recipe_edit import (
    NotWrittenError,
    build_number,
    version_definition,
    with_build_number,
)
from condabuild_tools.workspace.recipes import RECIPE_FILES


def merge_recipes(base: Tree, local: Tree, upstream: Tree, scratch: Path) -> Merge:
    """A number that was raised here gives way to a new version's, and else goes up once more."""
    for name in (name for name in RECIPE_FILES if name in base and name in local and name in upstream):
        with suppress(NotWrittenError, UnicodeDecodeError):
            old, ours, theirs = (tree[name].content.decode() for tree in (base, local, upstream))
            if build_number(ours) == build_number(old):
                continue
            merged = merge(
                base, {**local, name: _numbered(local[name], build_number(old))}, upstream, scratch
            )
            if version_definition(theirs) in (version_definition(old), version_definition(ours)):
                number = max(build_number(ours) + 1, build_number(theirs))
                merged.tree[name] = _numbered(merged.tree[name], number)
            return merged
    return merge(base, local, upstream, scratch)


def _numbered(file: File, number: int) -> File:
    return replace(file, content=with_build_number(file.content.decode(), number).encode())
