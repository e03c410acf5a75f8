"""Merges upstream's changes into an edited folder. git does the merge, in a repository of its own."""

import codecs
import os
import re
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from condabuild_tools.core.git import GitError, git

_LOCAL, _UPSTREAM = "local", "upstream"
#: Where a file cannot hold both versions, upstream's gets this suffix.
UPSTREAM_SUFFIX = ".upstream"
_MARKER = re.compile(rb"(?m)^>{7} upstream\b")
# A recipe's own .gitattributes must not change its files on the way through git.
_ATTRIBUTES = "* -text -ident -filter !eol !merge !working-tree-encoding !conflict-marker-size\n"
_SETTINGS = ("user.name=recipes", "user.email=recipes@localhost", "merge.directoryRenames=false")
#: Why git left a file unmerged, by the letters that `git status` gives it.
_CONFLICTS = {
    "UD": "upstream deleted it, and your edited version is kept",
    "DU": "you deleted it, and upstream's changed version is back",
    "UU": "you and upstream changed the same lines",
    "AA": "you and upstream each have a version of your own",
}


@dataclass(frozen=True)
class File:
    #: For a link, where it leads.
    content: bytes
    is_executable: bool = False
    is_link: bool = False


#: By path, with forward slashes.
Tree = dict[str, File]


@dataclass(frozen=True)
class Merge:
    tree: Tree
    #: What is left to decide, by path.
    conflicts: dict[str, str]


def read_tree(folder: Path, without: Collection[str] = ()) -> Tree:
    tree = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in (*folders, *files) if name != ".git"):
            name = path.relative_to(folder).as_posix()
            if path.is_symlink():
                tree[name] = File(os.fsencode(path.readlink()), is_link=True)
            elif path.is_file() and name not in without:
                tree[name] = File(path.read_bytes(), bool(path.stat().st_mode & 0o100))
    return tree


def unresolved(tree: Tree) -> list[str]:
    """Return the files in which an earlier merge's conflicts still stand."""
    return sorted(
        name
        for name, file in tree.items()
        if _MARKER.search(file.content)
        or (name.endswith(UPSTREAM_SUFFIX) and name.rpartition(".")[0] in tree)
    )


def merge(base: Tree, local: Tree, upstream: Tree, scratch: Path) -> Merge:
    # An editor or a checkout on Windows may have changed every line's end, which is no edit.
    restyled = {name for name in local.keys() & base.keys() if _is_restyled(local[name], base[name])}
    plain = {name: _plain(file) if name in restyled else file for name, file in local.items()}
    merged = _merge_with_git(base, plain, upstream, Path(tempfile.mkdtemp(dir=scratch)))
    for name in restyled & merged.tree.keys():
        is_unchanged = merged.tree[name] == plain[name]
        merged.tree[name] = local[name] if is_unchanged else _styled_like(local[name], merged.tree[name])
    return merged


def write_changes(folder: Path, before: Tree, after: Tree) -> None:
    """Write every new version out before the first file is replaced, so that a full disk changes nothing."""
    changed = {name: file for name, file in after.items() if before.get(name) != file}
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as partial:
        _write_tree(Path(partial), changed)
        for name in before.keys() - after.keys():
            (folder / name).unlink()
            for parent in Path(name).parents[:-1]:
                if not any((folder / parent).iterdir()):
                    (folder / parent).rmdir()
        for name in changed:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            Path(partial, name).replace(folder / name)


def _merge_with_git(base: Tree, local: Tree, upstream: Tree, folder: Path) -> Merge:
    def run(*words: str) -> str:
        return git(*(word for each in _SETTINGS for word in ("-c", each)), *words, cwd=folder)

    def commit(tree: Tree, branch: str, *parent: str) -> None:
        run("checkout", "--quiet", "-b", branch, *parent)
        run("rm", "--quiet", "-r", "--ignore-unmatch", ".")
        _write_tree(folder, tree)
        run("add", "--all", "--force")
        run("commit", "--quiet", "--allow-empty", f"--message={branch}")

    run("init", "--quiet", "--template=", "--initial-branch=none")
    _write_tree(folder / ".git", {"info/attributes": File(_ATTRIBUTES.encode())})
    commit(base, "base")
    commit(upstream, _UPSTREAM, "base")
    commit(local, _LOCAL, "base")
    try:
        run("merge", "--no-commit", "--no-ff", _UPSTREAM)
    except GitError:
        if not run("ls-files", "--unmerged"):
            raise
    tree, conflicts = read_tree(folder), {}
    for entry in filter(None, run("status", "--porcelain", "--no-renames", "-z").split("\0")):
        state, name = entry[:2], entry[3:]
        if "U" not in state and state not in ("AA", "DD"):
            continue
        conflicts[name] = _CONFLICTS.get(state, "you and upstream moved or replaced it differently")
        if state in ("UU", "AA") and name in upstream and not _MARKER.search(tree[name].content):
            tree[name + UPSTREAM_SUFFIX] = upstream[name]
            conflicts[name] = f"you and upstream changed it, and upstream's is in {name}{UPSTREAM_SUFFIX}"
    return Merge(tree, conflicts)


def _write_tree(folder: Path, tree: Mapping[str, File]) -> None:
    for name, file in tree.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if file.is_link:
            path.symlink_to(os.fsdecode(file.content))
            continue
        path.write_bytes(file.content)
        if file.is_executable:
            path.chmod(path.stat().st_mode | 0o111)


def _plain(file: File) -> File:
    return replace(file, content=file.content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n"))


def _is_restyled(local: File, base: File) -> bool:
    is_text = b"\0" not in local.content + base.content
    return is_text and _plain(base) == base and _plain(local) != local


def _styled_like(local: File, merged: File) -> File:
    content = _plain(merged).content
    if b"\r\n" in local.content:
        content = content.replace(b"\n", b"\r\n")
    mark = codecs.BOM_UTF8 if local.content.startswith(codecs.BOM_UTF8) else b""
    return replace(merged, content=mark + content)
