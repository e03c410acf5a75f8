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
            was, mine, new = map(version_definition, (old, ours, theirs))
            is_untouched = (mine, build_number(ours)) == (was, build_number(old))
            # Where the versions conflict, the number is the user's to settle with them.
            if is_untouched or (mine != was and new not in (was, mine)):
                continue
            neutral = {**local, name: _numbered(local[name], build_number(old))}
            merged = merge(base, neutral, upstream, scratch)
            if new in (was, mine):
                number = max(build_number(ours) + 1, build_number(theirs))
                merged.tree[name] = _numbered(merged.tree[name], number)
            return merged
    return merge(base, local, upstream, scratch)


def _numbered(file: File, number: int) -> File:
    return replace(file, content=with_build_number(file.content.decode(), number).encode())
