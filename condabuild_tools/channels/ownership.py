"""Tells this workspace's releases and patches from those of others that share the channel."""

import platform
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from condabuild_tools.channels.release_record import Release, WorkspaceId, live
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import digest
from condabuild_tools.core.git import GitError, git, users_environment
from condabuild_tools.workspace.workspace import Workspace

_REMOTE = re.compile(
    r"remote\.(?P<name>\S+)\.url (?:(?:https?|ssh|git)://(?:[^/]*@)?(?P<host>[^/:]+)(?::\d*)?/"
    r"|(?:[^/\s:]*@)?(?P<ssh_host>[^/\s:]+):(?!//)/?)(?P<path>.+?)(?:\.git)?/?"
)


@dataclass(frozen=True)
class Ownership:
    workspace: Workspace
    #: Count everything as ours, as `--all-workspaces` asks.
    everything: bool = False

    @cached_property
    def id(self) -> WorkspaceId:
        folder = digest([platform.node(), self.workspace.root])[:16]
        return self._repositories.get("origin", WorkspaceId()).model_copy(update={"folder": folder})

    def owns(self, author: WorkspaceId | None, recipes: Collection[str], variants: Collection[str]) -> bool:
        """Say whether this workspace is the author of something that was made with these recipes."""
        if self.everything:
            return True
        if author is None:
            return self._has(recipes)
        if self._is_stranger(author):
            return False
        if author.repository and self.id.repository:
            # The same path on another host may be a mirror or a stranger, and a branch another team's.
            is_elsewhere = author.host and self.id.host and author.host != self.id.host
            is_unrelated = (
                recipes and self.workspace.recipes and self.workspace.recipes.keys().isdisjoint(recipes)
            )
            if author.repository == self.id.repository and not (is_elsewhere or is_unrelated):
                return True
        elif author.folder == self.id.folder:
            return True
        known = self.workspace.variants or variants
        return self._has(recipes) and all(variant in known for variant in variants)

    def releases(self, releases: Sequence[Release]) -> list[Release]:
        """Return those that are ours."""
        return [
            each
            for each in releases
            if self.owns(
                each.workspace, {job.recipe for job in each.jobs}, {job.variant for job in each.jobs}
            )
        ]

    def refuse_later_in_doubt(self, chosen: Release, releases: Sequence[Release], hint: str) -> None:
        """Fail if a later release may be ours too: deleting a recipe makes ours look like another's."""
        recipes, ours = {job.recipe for job in chosen.jobs}, self.releases(releases)
        for each in live(releases):
            if each in ours or self._is_stranger(each.workspace) or each.order <= chosen.order:
                continue
            if recipes <= {job.recipe for job in each.jobs}:
                raise RecipesError(
                    f"release {each.id} is later than {chosen.id} and has its recipes, but may be another "
                    "workspace's",
                    hint=hint,
                )

    def _is_stranger(self, author: WorkspaceId | None) -> bool:
        # A fork has the repository under another name than `origin`.
        known = {each.repository for each in self._repositories.values()}
        return bool(author and author.repository and self.id.repository and author.repository not in known)

    def _has(self, recipes: Collection[str]) -> bool:
        return bool(recipes) and all(recipe in self.workspace.recipes for recipe in recipes)

    @cached_property
    def _repositories(self) -> dict[str, WorkspaceId]:
        """For each git remote on a server, hashes of its host, and of its path with the workspace's place."""
        root, listing = self.workspace.root, ""
        if not (top := next((each for each in (root, *root.parents) if (each / ".git").exists()), None)):
            return {}
        # git also fails if there is no remote.
        with suppress(GitError):
            question = ("config", "--local", "--get-regexp", r"^remote\..*\.url$")
            listing = git("--git-dir", top / ".git", *question, env=users_environment())
        place = root.relative_to(top).as_posix()
        repositories = {}
        for found in filter(None, map(_REMOTE.fullmatch, listing.splitlines())):
            host = (found["host"] or found["ssh_host"]).lower()
            repositories[found["name"]] = WorkspaceId(
                repository=digest([found["path"].lower(), place])[:16],
                host=digest(host)[:16] if "." in host else "",
            )
        return repositories
