"""A git source as either recipe format writes it."""

import re
from dataclasses import dataclass
from pathlib import Path

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.recipe_source import RecipeSource, git_url, text_of
from condabuild_tools.core.secrets import mask, without_credentials

# rattler-build renders `tag` and `branch` as `rev`.
_REF_KEYS = ("git_rev", "git_tag", "git_branch", "rev")
GIT_KEYS = ("git_url", "git", "git_depth", "depth", "lfs", "submodules", "expected_commit", *_REF_KEYS)


@dataclass(frozen=True)
class GitSource:
    url: str
    ref: str
    #: Empty until the plan has fixed it.
    commit: str = ""
    #: How many commits of history a build gets; 0 means all that lead to the commit.
    depth: int = 0
    lfs: bool = True
    submodules: bool = True

    @classmethod
    def of(cls, source: RecipeSource) -> "GitSource | None":
        url = git_url(source)
        if not url:
            return None
        ref = text_of(source, *_REF_KEYS) or "HEAD"
        depth = text_of(source, "git_depth", "depth") or "0"
        if not depth.removeprefix("-").isdecimal():
            raise InputError(f"the depth of {without_credentials(url)} is `{depth}`, which is not a number")
        return cls(
            url,
            ref,
            text_of(source, "commit"),
            max(0, int(depth)),
            # A recipe.yaml has to ask for LFS.
            lfs=bool(source.get("lfs", "git_url" in source)),
            submodules=bool(source.get("submodules", True)),
        )

    @property
    def public_url(self) -> str:
        return without_credentials(self.url)


def public_name(url: str) -> str:
    """A repository as a public record names it: with no folder of this machine and no credentials."""
    return mask(Path(url).name if Path(url).is_absolute() else re.sub(r"(?<=://)[^/@]+@", "", url))


def at_ref(source: RecipeSource, ref: str) -> RecipeSource:
    """The same git source at another branch, tag or commit."""
    dropped = (*_REF_KEYS, "commit", "expected_commit")
    kept = {key: value for key, value in source.items() if key not in dropped}
    return {**kept, "rev" if "git" in source else "git_rev": ref}
