"""Git sources for every engine: fixes their commits, fetches them, and checks them out."""

import contextlib
import os
import re
import shlex
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TypeVar

from condabuild_tools.core.concurrency import locked
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.files import (
    MAX_DEPTH,
    confined,
    digest,
    link_or_copy,
    mark_used,
    remove,
    write_json,
)
from condabuild_tools.core.git import (
    GitError,
    Refs,
    git,
    make_repository,
    plain_environment,
    users_environment,
)
from condabuild_tools.core.recipe_source import RecipeSource
from condabuild_tools.fetching.git_refs import (
    COMMIT,
    GitRefs,
    Revision,
    is_local,
    key_of,
    spellings,
    unreachable_hint,
)
from condabuild_tools.fetching.git_source import GitSource, public_name
from condabuild_tools.fetching.git_store import GitStore
from condabuild_tools.fetching.mirrors import Mirrors
from condabuild_tools.toolchain.environments import GIT_LFS, program_in, provision
from condabuild_tools.workspace.cache import Cache

_REMOTE = re.compile(r"(https?|git|ssh)://|[\w.-]+@[\w.-]+:")

Result = TypeVar("Result")


class _DamagedStoreError(RecipesError):
    """A store was found damaged and has been removed, so another attempt will fetch it again."""

    def __init__(self, message: str, store: Path) -> None:
        super().__init__(message, hint="Check the disk that holds the cache.")
        self.store = store


@dataclass(frozen=True)
class _Fetched:
    """A repository of a source: the source itself, or a submodule at any level."""

    #: Where it lies in the checkout.
    path: Path
    source: GitSource
    store: GitStore
    refs: Refs


class GitSources:
    def __init__(
        self,
        cache: Cache,
        mirrors: Mirrors,
        report: Report,
        *,
        sandboxed: bool,
        toolchain_channel: str | None,
    ) -> None:
        self._cache = cache
        self._mirrors = mirrors
        self._report = report
        self._sandboxed = sandboxed
        self._toolchain_channel = toolchain_channel
        # An untrusted recipe's sources are fetched with none of the user's credentials.
        self._env = plain_environment() if sandboxed else users_environment()
        self.refs = GitRefs(cache, mirrors, self._env, report)
        self._held: dict[tuple[str, str | None], str] = {}
        self._reported: set[tuple[str, str]] = set()
        self._shown: dict[str, tuple[str, Collection[str]]] = {}

    def show_only(self, commit: str, branch: str, tags: Collection[str]) -> None:
        """Have a source at this commit be on `branch` and show no other tags, as an earlier build saw it."""
        self._shown[commit] = branch, tags

    def hold(self, repository: str, ref: str | None, commit: str) -> None:
        """Take a branch, or with no `ref` any, to be at `commit`. `repository` is a `public_name`."""
        self._held[repository, ref] = commit

    def pinned(self, entry: RecipeSource, *, online: bool) -> RecipeSource:
        """The entry with its `commit`, if it is a git source. When not `online`, that may be unknown."""
        source = GitSource.of(entry)
        if source is None or source.commit:
            return entry
        if revision := self._revision(source, online=online):
            commit = revision.commit
        elif COMMIT.fullmatch(source.ref):
            commit = source.ref
        else:
            return entry
        if not commit.startswith(expected := str(entry.get("expected_commit", ""))):
            raise RecipesError(
                f"{source.ref} of {source.public_url} is the commit {commit}, not the recipe's {expected}",
                hint="If you trust the change, set `expected_commit` to it.",
            )
        return {**entry, "commit": commit}

    def visible_refs(self, source: GitSource, *, online: bool) -> str | None:
        """A hash of the branches and tags that a build would see; None if only the network could tell."""
        if source.depth == 1:
            # With no history, the listing says it all, and nothing need be fetched.
            revision = self._revision(source, online=online)
            return digest(asdict(_refs_in({source.commit}, source, revision))) if revision else None
        if not (online or is_local(source.url) or self._store(source).has_commit):
            return None
        fetched = self._mending(lambda: self._fetch(source, online=online))
        if not fetched:
            return None
        return digest([[each.path, asdict(each.refs), each.store.boundary()] for each in fetched])

    def refs_of(self, source: GitSource) -> Refs:
        """The branch and the tags that a checkout of the source shows."""
        (fetched,) = self._mending(lambda: self._fetch(replace(source, submodules=False), online=True))
        return fetched.refs

    def read(self, source: GitSource, name: str) -> str | None:
        """A file of the source's commit, if it has one of that name. No submodule is fetched."""

        def read() -> str | None:
            (fetched,) = self._fetch(replace(source, submodules=False), online=True)
            with self._using(fetched):
                return fetched.store.read(name)

        return self._mending(read)

    def check_out(self, source: GitSource, folder: Path) -> list[tuple[str, Path]]:
        """Make the new `folder` a checkout. Returns the URL and relative path of each repository in it."""
        return self._mending(lambda: self._check_out(source, folder))

    def _check_out(self, source: GitSource, folder: Path) -> list[tuple[str, Path]]:
        remove(folder)
        repositories = []
        for each in self._fetch(source, online=True):
            place = confined(folder / each.path, folder)
            with self._using(each):
                each.store.add_tags(each.refs.tags, self._mirrors)
                make_repository(place, each.store.path, each.refs, each.source.url, copy=self._sandboxed)
                if lfs_objects := self._lfs_objects(each):
                    for file in lfs_objects.values():
                        link_or_copy(
                            file, place / ".git" / file.relative_to(each.store.path), copy=self._sandboxed
                        )
                    for key, value in self.lfs_settings().items():
                        git("config", key, value, cwd=place)
                git("reset", "--quiet", "--hard", cwd=place)
            if (head := git("rev-parse", "HEAD", cwd=place).strip()) != each.source.commit:
                raise RecipesError(
                    f"the checkout of {each.source.public_url} is at {head}, not at its commit"
                )
            repositories.append((each.source.public_url, each.path))
        return repositories

    def lfs_settings(self) -> dict[str, str]:
        """The git settings that turn LFS pointers into files, wherever git-lfs is installed."""
        program = shlex.quote(self._lfs_program().as_posix())
        return {
            "filter.lfs.process": f"{program} filter-process",
            "filter.lfs.required": "true",
            # Or git-lfs installs hooks that fail unless it is on PATH.
            "core.hooksPath": os.devnull,
        }

    def copy_to_mirror(self, source: GitSource, mirror: Path) -> None:
        self._mending(lambda: self._copy_to_mirror(source, mirror))

    def _copy_to_mirror(self, source: GitSource, mirror: Path) -> None:
        for each in self._fetch(source, online=True):
            with self._using(each):
                each.store.add_tags(each.refs.tags, self._mirrors)
                each.store.copy_to_mirror(mirror, each.refs.tags, self._lfs_objects(each))
            if _needs_listing(each.source, each.path):
                url, asked = each.source.url, each.source.ref
                for ref, revision in spellings(asked, self.refs.revision(url, asked)).items():
                    record = {**revision.to_json(), "url": each.source.public_url, "ref": ref}
                    write_json(mirror / "git" / "refs" / f"{key_of(url, ref)}.json", record)

    def _revision(self, source: GitSource, *, online: bool) -> Revision | None:
        look_up = self.refs.revision if online else self.refs.known_revision
        revision, name = look_up(source.url, source.ref), public_name(source.url)
        if revision and revision.commit in self._shown:
            branch, tags = self._shown[revision.commit]
            return replace(
                revision, branch=branch, tags={n: t for n, t in revision.tags.items() if n in tags}
            )
        held = self._held.get((name, source.ref)) or self._held.get((name, None))
        if not (revision and revision.moves and held) or held == revision.commit:
            return revision
        if (name, source.ref) not in self._reported:
            self._reported.add((name, source.ref))
            text = f"{source.ref} of {name} stays at this date's {held[:12]}; --new-commits takes its tip"
            self._report(Notice(text))
        return replace(revision, commit=held)

    def _store(self, source: GitSource) -> GitStore:
        """Whole histories of one URL share a store. A cut one has its own, so that it stays as it was cut."""
        cut = [source.commit, source.depth] if source.depth else []
        name = digest([source.public_url, self._sandboxed, *cut])[:24]
        return GitStore(self._cache.sources / "git" / f"{name}.git", source, self._env)

    def _fetch(self, source: GitSource, *, online: bool, path: Path = Path()) -> list[_Fetched]:
        """The source and its submodules, each after its parent."""
        revision = self._revision(source, online=online) if _needs_listing(source, path) else None
        store = self._store(source)
        with self._holding(source, store):
            if not store.has_commit:
                if not (online or is_local(source.url)):
                    return []
                self._report(Notice(f"Fetching {source.public_url} at {source.commit[:12]}"))
                store.fetch(self._mirrors)
            elif is_local(source.url) and not source.depth and store.boundary():
                store.deepen()
            mark_used(store.path)
            fetched = [_Fetched(path, source, store, _refs_in(store.history(), source, revision))]
            submodules = list(store.submodules()) if source.submodules else []
        for name, submodule in submodules:
            self._check_submodule(source, submodule, path / name)
            fetched += self._fetch(submodule, online=online, path=path / name)
        return fetched

    def _check_submodule(self, parent: GitSource, submodule: GitSource, path: Path) -> None:
        """As git does, keep a repository from elsewhere from reading one on this machine."""
        if self._sandboxed:
            is_allowed = submodule.url.startswith(("http://", "https://"))
        else:
            is_allowed = bool(_REMOTE.match(submodule.url)) or (
                is_local(parent.url) and is_local(submodule.url)
            )
        if not is_allowed:
            raise RecipesError(
                f"the submodule {path} of {parent.public_url} may not be read from {submodule.public_url}",
                hint="Only a local repository may have local submodules. The sandbox needs HTTP or HTTPS.",
            )
        if len(path.parts) > MAX_DEPTH:
            raise RecipesError(f"a submodule of {parent.public_url} lies over {MAX_DEPTH} folders deep")

    def _mending(self, action: Callable[[], Result]) -> Result:
        """Start again after each damaged store, of which a source with submodules may have several."""
        removed = set()
        while True:
            try:
                return action()
            except _DamagedStoreError as error:
                if error.store in removed:
                    raise
                removed.add(error.store)

    @contextlib.contextmanager
    def _holding(self, source: GitSource, store: GitStore) -> Iterator[None]:
        """Lock the store, and say which source a failure of git is about. A damaged store is removed."""
        with locked(store.path):
            try:
                yield
            except (GitError, OSError) as error:
                message = f"cannot get the commit {source.commit[:12]} of {source.public_url}: {error}"
                if store.is_damaged():
                    self._report(
                        Notice(f"{source.public_url} is damaged in the cache, so it is fetched again")
                    )
                    remove(store.path)
                    raise _DamagedStoreError(message, store.path) from error
                if isinstance(error, OSError):
                    raise
                raise RecipesError(message, hint=error.hint or unreachable_hint(self._mirrors)) from error

    @contextlib.contextmanager
    def _using(self, fetched: _Fetched) -> Iterator[None]:
        """Hold a store that was fetched earlier, which another job may have removed since."""
        with self._holding(fetched.source, fetched.store):
            if not fetched.store.has_commit:
                fetched.store.fetch(self._mirrors)
            yield

    def _lfs_objects(self, fetched: _Fetched) -> Mapping[str, Path]:
        """Fetch the commit's LFS files, if it has any."""
        if not (fetched.source.lfs and fetched.store.uses_lfs()):
            return {}
        fetched.store.add_lfs_objects(self._lfs_program(), self._mirrors)
        return fetched.store.lfs_objects(self._lfs_program())

    def _lfs_program(self) -> Path:
        if found := shutil.which("git-lfs"):
            return Path(found)
        return program_in(provision(GIT_LFS, self._cache, self._report, self._toolchain_channel), "git-lfs")


def _needs_listing(source: GitSource, path: Path) -> bool:
    """A submodule with no history gets no tags, which spares asking each server for them on every run."""
    return not (source.depth and path.parts)


def _refs_in(history: set[str], source: GitSource, revision: Revision | None) -> Refs:
    if revision is None:
        return Refs(source.commit, "", {})
    tags = {name: target for name, (target, commit) in revision.tags.items() if commit in history}
    return Refs(source.commit, revision.branch, tags)
