"""What git knows of a workspace's past."""

from pathlib import Path

from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.process import output_of

_USUAL_BASES = ("origin/HEAD", "origin/main", "origin/master", "main", "master", "HEAD")


def _git(folder: Path, *arguments: str) -> str | None:
    try:
        return output_of(["git", *arguments], cwd=folder)
    except RecipesError:
        return None


def find_base(root: Path, revision: str | None) -> str | None:
    """The commit at which the work in hand left `revision`, or else the main branch; None outside git."""
    for candidate in [revision] if revision else _USUAL_BASES:
        if commit := _git(root, "merge-base", "--", candidate, "HEAD"):
            return commit.strip()
    if revision:
        hint = "Name a branch or commit. In CI, fetch the history too (`fetch-depth: 0`)."
        raise InputError(f"git finds no commit that `{revision}` and HEAD share", hint=hint)
    return None


def text_at(commit: str, file: Path) -> str | None:
    return _git(file.parent, "show", f"{commit}:./{file.name}")


def changed_files(commit: str, folder: Path) -> list[Path]:
    """Committed or not, new ones included."""
    tracked = _git(folder, "diff", "-z", "--name-only", "--no-renames", "--relative", commit, "--", ".")
    untracked = _git(folder, "ls-files", "-z", "--others", "--exclude-standard")
    return [folder / name for name in f"{tracked or ''}{untracked or ''}".split("\0") if name]
