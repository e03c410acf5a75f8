"""What changed in a workspace since a git revision."""

from pathlib import Path

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.git import GitError, git, users_environment

_USUAL_BASES = ("origin/HEAD", "origin/main", "origin/master", "main", "master", "HEAD")


def merge_base(root: Path, revision: str) -> str:
    """Find the commit at which HEAD left `revision`."""
    try:
        return _git(root, "merge-base", "--end-of-options", revision, "HEAD").strip()
    except GitError as error:
        raise InputError(
            f"git finds no commit that `{revision}` and HEAD share: {error.message}",
            hint="Name a branch or commit. In a shallow clone, fetch the history too (`fetch-depth: 0`).",
        ) from error


def find_base(root: Path, revision: str | None) -> str | None:
    """Find the merge base with `revision`, or else with the main branch. None outside git."""
    if revision:
        return merge_base(root, revision)
    for candidate in _USUAL_BASES:
        try:
            return merge_base(root, candidate)
        except InputError:
            continue
    return None


def changed_files(commit: str, folder: Path) -> list[Path]:
    """List the files under `folder` that differ from `commit`, whether committed, edited or new."""
    names = _git(folder, "diff", "-z", "--name-only", "--no-renames", "--relative", commit, "--", ".")
    names += _git(folder, "ls-files", "-z", "--others", "--exclude-standard")
    return [folder / name for name in names.split("\0") if name]


def top_folder(folder: Path) -> Path:
    return Path(_git(folder, "rev-parse", "--show-toplevel").removesuffix("\n")).resolve()


def text_at(commit: str, file: Path) -> str | None:
    """Read a file as it was at `commit`. None if that commit does not have it."""
    try:
        return _git(file.parent, "show", f"{commit}:./{file.name}").replace("\r\n", "\n")
    except GitError:
        return None


def files_at(commit: str, folder: Path) -> list[Path]:
    """List what `folder` held at `commit`."""
    names = _git(folder, "ls-tree", "--name-only", "-z", commit)
    return [folder / name for name in names.split("\0") if name]


def _git(folder: Path, *arguments: str) -> str:
    return git(*arguments, env=users_environment(), cwd=folder)
