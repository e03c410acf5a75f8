"""A source is read only where it changed, and no change is missed."""

import os
import time

import pytest

from condabuild_tools.planning import tree_hashes
from condabuild_tools.workspace.cache import Cache


@pytest.fixture
def tree(tmp_path):
    for name in ("top", "a/one", "a/two words", "a/b/three"):
        (tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tree" / name).write_text(name)
    return tmp_path / "tree"


def hashed(tree, cache="cache"):
    return tree_hashes.hash_tree(tree, Cache(tree.parent / cache), frozenset())


def rewrite_unseen(file):
    before = file.stat()
    file.write_text(file.read_text().upper())
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


EDITS = {
    "the same size and time": lambda tree: rewrite_unseen(tree / "a/one"),
    "a mode": lambda tree: (tree / "a/one").chmod(0o755),
    "a name": lambda tree: (tree / "a/one").rename(tree / "a/zero"),
    "a new file": lambda tree: (tree / "a/new").touch(),
    "a folder's last file": lambda tree: (tree / "a/b/three").unlink(),
    "a link": lambda tree: (tree / "a/link").symlink_to("one"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_what_is_remembered_hides_no_change(tree, monkeypatch, edit):
    monkeypatch.setattr(tree_hashes, "_SETTLED_NS", 20_000_000)
    time.sleep(0.05)
    before = hashed(tree)
    EDITS[edit](tree)
    assert before != hashed(tree) == hashed(tree, "empty cache")


def test_only_new_and_recent_files_are_read(tree, monkeypatch):
    read, sha256_of = [], tree_hashes.sha256_of
    monkeypatch.setattr(tree_hashes, "sha256_of", lambda file: read.append(file.name) or sha256_of(file))
    hashed(tree)
    monkeypatch.setattr(tree_hashes, "_SETTLED_NS", -(10**9))
    hashed(tree)
    assert len(read) == 8
    (tree / "a/new").touch()
    hashed(tree)
    assert read[8:] == ["new"]
