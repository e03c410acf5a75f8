"""The commits between two commits of a repository, wherever that repository can be had."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.git import GitError, git, users_environment
from condabuild_tools.core.recipe_source import git_url, text_of
from condabuild_tools.fetching.git_refs import COMMIT
from condabuild_tools.fetching.git_source import GitSource
from condabuild_tools.planning.planner import make_plan
from condabuild_tools.planning.selection import Selection
from condabuild_tools.solving.services import Services

# A record comes from a channel, so it must not choose just any of git's transports.
_URL = re.compile(r"(https?|git|ssh|file)://|\w[\w.-]*@[\w.-]+:")
_NOT_JOINED = "the repository has no history that joins the two commits"


@dataclass(frozen=True)
class Commit:
    #: `+` if only the new side has it, `-` if only the old one.
    sign: str
    commit: str
    date: str
    author: str
    subject: str


def log_in(repository: Path, old: str, new: str) -> list[Commit]:
    """List the commits that only one side has, newest first. Raises GitError unless they are all there."""
    if not (COMMIT.fullmatch(old) and COMMIT.fullmatch(new)):
        raise GitError("the record names no commit")

    def ask(*arguments: str) -> str:
        return git(*arguments, env=users_environment(), cwd=repository)

    try:
        # In a shallow clone, the log of two commits that do not meet would end early without a word.
        ask("merge-base", old, new)
    except GitError:
        raise GitError(_NOT_JOINED) from None
    options = ("-z", "--left-right", "--no-show-signature", "--format=%m%n%H%n%cs%n%an%n%s")
    entries = (entry.split("\n", 4) for entry in ask("log", *options, f"{old}...{new}", "--").split("\0"))
    return [Commit("+" if side == ">" else "-", *rest) for side, *rest in entries if rest]


def source_log(recipe: str, place: str, old: str, new: str, services: Services) -> list[Commit]:
    """Find the log of a recipe's source, which a record calls `place`. Raises if there is none."""
    if (log := _from_cache(old, new, services)) is not None:
        return log
    if not _URL.match(place):
        return log_in(_folder_of(recipe, place, services), old, new)
    for commit in filter(COMMIT.fullmatch, (new, old)):
        # This brings the commit's history into the cache, from a mirror or from upstream.
        services.git.refs_of(GitSource(place, ref=commit, commit=commit))
        if (log := _from_cache(old, new, services)) is not None:
            return log
    raise RecipesError(_NOT_JOINED)


def _from_cache(old: str, new: str, services: Services) -> list[Commit] | None:
    for marker in services.cache.sources.glob("git/*.git/HEAD"):
        with contextlib.suppress(GitError):
            return log_in(marker.parent, old, new)
    return None


def _folder_of(recipe: str, name: str, services: Services) -> Path:
    """Find a source on this machine. A record holds only its folder's name, so ask the recipe."""
    if recipe in services.workspace.recipes:
        for job in make_plan(Selection(recipes=(recipe,)), services, online=False).jobs:
            for source in job.sources:
                folder = Path(git_url(source) or text_of(source, "path"))
                if job.recipe == recipe and folder.name == name and folder.is_dir():
                    return folder
    raise RecipesError(f"no recipe here leads to the folder {name}")
