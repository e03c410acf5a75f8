"""Finds the commit that a git source's branch or tag stands at, once for each run."""

import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from condabuild_tools.core.concurrency import Once
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.files import digest, read_json, write_json
from condabuild_tools.core.git import GitError, git, init
from condabuild_tools.core.secrets import without_credentials
from condabuild_tools.fetching.mirrors import Mirrors
from condabuild_tools.workspace.cache import Cache

FORMAT = 1
COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# An abbreviated commit, what `git describe` prints, or a walk such as v1.0~2.
_NEEDS_HISTORY = re.compile(r"[0-9a-fA-F]{4,64}|.+-g[0-9a-f]{4,}|.+[~^].*")


class NoSuchRefError(RecipesError):
    """The repository answered, and has nothing of that name."""


@dataclass(frozen=True)
class Revision:
    """What a repository said of a ref."""

    commit: str
    #: The branch whose tip it is, if it was asked for as one.
    branch: str
    #: For each of the repository's tags, its object and the commit that it leads to.
    tags: Mapping[str, list[str]]
    #: Whether it is expected to stand elsewhere tomorrow, as a tag or a commit is not.
    moves: bool

    def to_json(self) -> dict[str, object]:
        return {"format": FORMAT, **asdict(self)}

    @classmethod
    def from_json(cls, data: object) -> "Revision | None":
        """None for a damaged record, or one of another format."""
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            return None
        try:
            revision = cls(data["commit"], data["branch"], data["tags"], data["moves"])
            objects = [revision.commit, *(each for pair in revision.tags.values() for each in pair)]
            return revision if all(map(COMMIT.fullmatch, objects)) else None
        except (KeyError, TypeError, AttributeError):
            return None


def key_of(url: str, ref: str) -> str:
    """The name under which a cache, a mirror or a CI plan records a ref."""
    return digest([without_credentials(url), ref])[:32]


def spellings(ref: str, revision: Revision) -> dict[str, Revision]:
    """Each ref that a mirror can answer once it has this one: its commit, and a tag's other names."""
    found = {revision.commit: replace(revision, branch="", moves=False)}
    tag = ref.removeprefix("refs/").removeprefix("tags/")
    if tag in revision.tags and not revision.moves:
        found |= dict.fromkeys([tag, f"tags/{tag}", f"refs/tags/{tag}"], revision)
    return {**found, ref: revision}


def unreachable_hint(mirrors: Mirrors) -> str:
    hint = "Check the URL and the network, or give a checkout: --source RECIPE=PATH."
    if mirrors.are_configured:
        return f"{hint}\nNo source mirror has this ref at this depth; `recipes fetch --to` adds it."
    return hint


def is_local(url: str) -> bool:
    return Path(url).is_absolute() or url.startswith("file:")


class GitRefs:
    def __init__(self, cache: Cache, mirrors: Mirrors, env: Mapping[str, str], report: Report) -> None:
        self._cache = cache
        self._mirrors = mirrors
        self._env = env
        self._report = report
        self._revisions: Once[Revision] = Once()
        self._listings: Once[dict[str, str]] = Once()
        self._looked_up: set[str] = set()
        #: Whether even a tag that a mirror has is looked up at upstream, as when a mirror is being filled.
        self.asks_upstream_first = False

    def revision(self, url: str, ref: str) -> Revision:
        """Ask the mirrors and the repository. Every later call gets the same answer, or the same error."""
        key = key_of(url, ref)
        found = self._revisions.get(key, lambda: self._look_up(url, ref))
        self._looked_up.add(key)
        return found

    def known_revision(self, url: str, ref: str) -> Revision | None:
        """As `revision`, but without the network: a remote ref is as it was last seen, if ever."""
        if is_local(url) or key_of(url, ref) in self._looked_up:
            return self.revision(url, ref)
        return self._last_seen(url, ref)

    def _memory(self, url: str, ref: str) -> Path:
        return self._cache.hashes / f"git-ref-{key_of(url, ref)}.json"

    def _last_seen(self, url: str, ref: str) -> Revision | None:
        return Revision.from_json(read_json(self._memory(url, ref)))

    def _look_up(self, url: str, ref: str) -> Revision:
        mirrored = None if is_local(url) else self._in_mirrors(url, ref)
        try:
            is_settled = mirrored and not mirrored.moves and not self.asks_upstream_first
            found = mirrored if mirrored and is_settled else self._ask_upstream(url, ref)
        except GitError as error:
            shown, fallback = without_credentials(url), mirrored or self._last_seen(url, ref)
            if fallback is None or is_local(url):
                hint = error.hint or unreachable_hint(self._mirrors)
                raise RecipesError(f"cannot reach {shown}: {error.message}", hint=hint) from error
            how = "as the mirror has it" if mirrored else "as last seen"
            self._report(Notice(f"cannot reach {shown}; using {ref} {how}", warning=True))
            found = fallback
        if mirrored and not mirrored.moves and mirrored.commit != found.commit:
            moved = f"from {mirrored.commit[:12]} to {found.commit[:12]}"
            self._report(Notice(f"{ref} of {without_credentials(url)} has moved {moved}", warning=True))
        if found != self._last_seen(url, ref):
            write_json(self._memory(url, ref), found.to_json())
        return found

    def _in_mirrors(self, url: str, ref: str) -> Revision | None:
        records = self._mirrors.records(f"git/refs/{key_of(url, ref)}.json")
        return next(filter(None, map(Revision.from_json, records)), None)

    def _ask_upstream(self, url: str, ref: str) -> Revision:
        # Only branches and tags: a forge also lists every pull request.
        listing = self._listings.get(url, lambda: self._list(url, "--heads", "--tags"))
        tags = {
            name.removeprefix("refs/tags/"): [target, listing.get(name + "^{}", target)]
            for name, target in listing.items()
            if name.startswith("refs/tags/") and not name.endswith("^{}")
        }
        if COMMIT.fullmatch(ref):
            # It may be the hash of an annotated tag.
            commit = next((peeled for target, peeled in tags.values() if target == ref), ref)
            return Revision(commit, "", tags, moves=False)
        if tag := tags.get(ref) or tags.get(ref.removeprefix("refs/").removeprefix("tags/")):
            return Revision(tag[1], "", tags, moves=False)
        # conda-build checks out of a clone, where a branch is also called origin/NAME.
        for branch in (ref.removeprefix("refs/heads/"), ref.removeprefix("origin/")):
            if tip := listing.get(f"refs/heads/{branch}"):
                return Revision(tip, branch, tags, moves=True)
        if _NEEDS_HISTORY.fullmatch(ref):
            commit = self._in_history(url, ref, next(iter(listing.values()), ""))
            return Revision(commit, "", tags, moves=not commit.startswith(ref.lower()))
        others = self._list(url, "--symref", pattern=ref)
        if other := others.get(ref) or others.get(f"refs/{ref}"):
            default_branch = others.get("symref HEAD", "") if ref == "HEAD" else ""
            return Revision(other, default_branch.removeprefix("refs/heads/"), tags, moves=True)
        raise _no_such(url, ref)

    def _list(self, url: str, *options: str, pattern: str = "") -> dict[str, str]:
        """The object of each ref by its full name, and as `symref NAME` the ref that a symbolic one names."""
        # In no repository, or git would use the settings and credentials of the one that we are run in.
        printed = git(
            "--git-dir", os.devnull, "ls-remote", *options, "--", url, *filter(None, [pattern]), env=self._env
        )
        listing = {}
        for line in printed.splitlines():
            target, name = line.split("\t")
            listing[f"symref {name}" if target.startswith("ref: ") else name] = target.removeprefix("ref: ")
        return listing

    def _in_history(self, url: str, ref: str, any_commit: str) -> str:
        """No server expands a short hash, so fetch the commits alone, without their files."""
        if (seen := self._last_seen(url, ref)) and not seen.moves:
            return seen.commit
        with tempfile.TemporaryDirectory() as scratch:
            init(Path(scratch), any_commit)
            git("--git-dir", scratch, "remote", "add", "--mirror=fetch", "--", "origin", url)
            wanted = ("refs/heads/*:refs/heads/*", "refs/tags/*:refs/tags/*")
            fetch = ("fetch", "--quiet", "--update-shallow", "--filter=tree:0", "origin", *wanted)
            git("--git-dir", scratch, *fetch, env=self._env)
            if default_branch := self._list(url, "--symref", pattern="HEAD").get("symref HEAD"):
                git("--git-dir", scratch, "symbolic-ref", "HEAD", default_branch)
            try:
                peeled = f"{ref}^{{commit}}"
                return git("--git-dir", scratch, "rev-parse", "--verify", "--end-of-options", peeled).strip()
            except GitError:
                raise _no_such(url, ref) from None


def _no_such(url: str, ref: str) -> NoSuchRefError:
    shown = without_credentials(url)
    hint = f"`git ls-remote --heads --tags {shown}` lists what it has."
    return NoSuchRefError(f"{shown} has no branch, tag or commit `{ref}`", hint=hint)
