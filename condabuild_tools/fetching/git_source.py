"""A git source as either recipe format writes it."""

from dataclasses import dataclass

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.secrets import without_credentials
from condabuild_tools.fetching.downloads import Source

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
    def of(cls, source: Source) -> "GitSource | None":
        url = git_url(source)
        if not url:
            return None
        ref = next((str(source[key]) for key in _REF_KEYS if source.get(key)), "HEAD")
        depth = source.get("git_depth") or source.get("depth") or 0
        if not str(depth).removeprefix("-").isdecimal():
            raise InputError(f"the depth of {without_credentials(url)} is `{depth}`, which is not a number")
        return cls(
            url,
            ref,
            source.get("commit", ""),
            max(0, int(depth)),
            # A recipe.yaml has to ask for LFS.
            lfs=bool(source.get("lfs", "git_url" in source)),
            submodules=bool(source.get("submodules", True)),
        )

    @property
    def public_url(self) -> str:
        return without_credentials(self.url)


def git_url(source: Source) -> str | None:
    url: str | None = source.get("git_url") or source.get("git")
    return url


def at_ref(source: Source, ref: str) -> Source:
    """The same git source at another branch, tag or commit."""
    dropped = (*_REF_KEYS, "commit", "expected_commit")
    kept = {key: value for key, value in source.items() if key not in dropped}
    return {**kept, "rev" if "git" in source else "git_rev": ref}
