"""A recipe's sources: what exactly they are now, and how they get into a job's folder."""

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from condabuild_tools.core import process
from condabuild_tools.core.concurrency import locked
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.events import Notice
from condabuild_tools.core.files import (
    confined,
    copy_atomically,
    digest,
    local_path,
    read_json,
    remove,
    sha256_of,
    write_json,
)
from condabuild_tools.planning import downloads
from condabuild_tools.planning.downloads import Source, filename_of, hashes_of, urls_of
from condabuild_tools.planning.staging import check_trusted_path, staged_folder, write_config
from condabuild_tools.planning.tree_hashes import hash_tree
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.recipes import Recipe

_KEPT_WITH_OVERRIDE = ("patches", "folder", "target_directory")
_REVISION_KEYS = ("git_rev", "git_tag", "git_branch", "rev", "tag", "branch")
_MOVING = "a repository with no fixed revision"
_DESCRIBES = r"GIT_(DESCRIBE|BUILD_STR)|git describe|scm|versioneer|vcs"
_COMMIT = re.compile(r"[0-9a-f]{40}")
_GIT_ACCESS = ("HOME", "SSH_AUTH_SOCK", "GIT_SSH_COMMAND", "GIT_ASKPASS", "GIT_CONFIG_GLOBAL")


def git_url(source: Source) -> str | None:
    url: str | None = source.get("git_url") or source.get("git")
    return url


def localised(sources: Sequence[Source], recipe: Recipe, override: Path | None) -> tuple[Source, ...]:
    """With local paths made absolute, and `override` in place of the first source."""

    def absolute(place: str) -> str:
        if place.startswith("file://"):
            place = str(local_path(place))
        elif "://" in place or re.match(r"[\w.-]+@[\w.-]+:", place):
            return place
        return os.path.normpath(recipe.folder / Path(place).expanduser())

    result = [
        {
            **source,
            **{key: absolute(source[key]) for key in ("path", "git_url", "git") if source.get(key)},
            **({"url": absolute(source["url"])} if isinstance(source.get("url"), str) else {}),
        }
        for source in sources
    ]
    if override:
        kept = {key: value for key, value in (result or [{}])[0].items() if key in _KEPT_WITH_OVERRIDE}
        result[:1] = [{**kept, "path" if override.is_dir() or recipe.is_v1 else "url": str(override)}]
    return tuple(result)


def pin_commit(source: Source, services: Services, *, online: bool) -> Source:
    """Name the commit that a git source's branch or tag stands at; as last seen when not `online`."""
    url = git_url(source)
    revision = str(next((source[key] for key in _REVISION_KEYS if source.get(key)), "HEAD"))
    if not url or "commit" in source:
        return source
    memory = services.cache.hashes / f"git-{digest([url, revision])[:24]}.json"
    commit = revision if _COMMIT.fullmatch(revision) else read_json(memory)
    if commit != revision and (online or Path(url).is_absolute()):
        try:
            commit = _commit_at(url, revision)
            write_json(memory, commit)
        except RecipesError as error:
            if not commit:
                raise RecipesError(
                    error.message, hint="Or give a checkout with --source RECIPE=PATH."
                ) from error
            services.report(Notice(f"cannot reach {url}; using {revision} as last seen", warning=True))
    return {**source, "commit": commit} if commit else source


def _commit_at(url: str, revision: str) -> str:
    listing = process.output_of(["git", "ls-remote", "--", url, revision, f"{revision}^{{}}"])
    commits = {name: commit for commit, name in (line.split("\t") for line in listing.splitlines())}
    names = (f"refs/tags/{revision}^{{}}", f"refs/tags/{revision}", f"refs/heads/{revision}", revision)
    # What is no branch or tag is an abbreviated commit, which does not move.
    return next((commits[name] for name in names if name in commits), revision)


class JobSources:
    def __init__(
        self, sources: Sequence[Source], recipe: Recipe, override: Path | None, services: Services
    ) -> None:
        self._sources = sources
        self._recipe = recipe
        self._services = services
        self._hashed: dict[str, str] = {}
        for source in sources[bool(override) :]:
            self._check_allowed(source)

    def fingerprint(self, *, online: bool) -> dict[str, str]:
        """By name, a hash of each part of the sources that lies outside the recipe's folder."""
        found: dict[str, str] = {}
        for source in self._sources:
            if path := self._local_path(source):
                if not path.is_relative_to(self._recipe.folder):
                    found |= self._hash_local(path, source)
            elif url := git_url(source):
                found[url] = pin_commit(source, self._services, online=online).get(
                    "commit", "not yet fetched"
                )
                if re.search(_DESCRIBES, self._recipe.text):
                    found[f"the tags of {url}"] = self._tags(url, online=online)
            elif urls_of(source) and not hashes_of(source) and online:
                file = downloads.fetch(source, self._services.cache, self._services.report, again=True)
                found[filename_of(source)] = sha256_of(file)
            elif {"hg_url", "svn_url"} & source.keys() and not (
                source.get("hg_tag") or source.get("svn_rev")
            ):
                found[_MOVING] = self._hashed.get(_MOVING, os.urandom(8).hex())
        self._hashed = self._hashed or found
        return found

    def place(self, folder: Path) -> None:
        """Copy local sources into the job's folder, so that an edit during the build changes nothing."""
        for position, source in enumerate(self._sources):
            if (path := self._local_path(source)) and not path.is_relative_to(self._recipe.folder):
                self._copy(path, confined(self._place_of(path, folder, position), folder))
        if not self.fingerprint(online=False).items() <= self._hashed.items():
            raise RecipesError("the source changed while the job was starting", hint="Run it again.")

    def entries(self, folder: Path) -> list[Source]:
        """The recipe's `source` section as the engine is to see it."""
        placed: list[Source] = []
        for position, source in enumerate(self._sources):
            entry = {key: value for key, value in source.items() if key not in ("commit", "path_via_symlink")}
            if path := self._local_path(source):
                entry["path" if "path" in source else "url"] = str(self._place_of(path, folder, position))
            elif _COMMIT.fullmatch(source.get("commit", "")) and not {"git_depth", "depth"} & source.keys():
                entry = {key: value for key, value in entry.items() if key not in _REVISION_KEYS}
                entry["rev" if "git" in source else "git_rev"] = source["commit"]
            placed.append(entry)
        return placed

    def clobber_file(self, folder: Path) -> Path | None:
        """What tells conda-build of `entries`, if they differ from the recipe's."""
        if not any(self._local_path(source) or git_url(source) for source in self._sources):
            return None
        return write_config(folder / "sources.yaml", {"source": self.entries(folder)})

    def handlers(self, folder: Path, log: process.Log) -> dict[str, Callable[..., Any]]:
        """For the driver's calls. Their arguments come from the recipe's process, and are not trusted."""

        def download(source: Source) -> list[str]:
            self._check_allowed(source, folder)
            file = downloads.fetch(source, self._services.cache, self._services.report)
            copy = confined(folder / "sources" / "downloads" / filename_of(source), folder)
            copy_atomically(file, copy)
            return [str(copy), copy.name]

        def checkout(source: Source, destination: str) -> str | None:
            self._check_allowed(source, folder)
            self._checkout(source, confined(Path(destination), folder), log)
            return shutil.which("git")

        return {"download": download, "checkout": checkout}

    def _checkout(self, source: Source, destination: Path, log: process.Log) -> None:
        mirrors = self._services.cache.sources / "git" / digest(source["git_url"])[:16]
        access = {
            name: os.environ[name]
            for name in _GIT_ACCESS
            if name in os.environ and not self._services.sandboxed
        }
        scratch, unfinished = mirrors.with_suffix(".home"), mirrors.with_suffix(".cloning")
        with locked(mirrors):
            if unfinished.exists():
                remove(mirrors)
            if not mirrors.exists():
                unfinished.touch()
            self._services.driver.run(
                "checkout",
                {"source": source, "mirrors": mirrors, "destination": destination},
                folder=scratch,
                variables={**access, "GIT_TERMINAL_PROMPT": "0"},
                log=log,
            )
            unfinished.unlink(missing_ok=True)
            os.utime(mirrors)

    def _check_allowed(self, source: Source, folder: Path | None = None) -> None:
        if self._services.sandboxed:
            for place in filter(None, (source.get("path"), git_url(source), *urls_of(source))):
                if not re.match(r"https?://", place):
                    (local,) = localised([{"path": place}], self._recipe, None)
                    if not (folder and Path(local["path"]).resolve().is_relative_to(folder.resolve())):
                        check_trusted_path(Path(local["path"]), self._recipe, self._services)

    def _local_path(self, source: Source) -> Path | None:
        place = source.get("path") or next((url for url in urls_of(source)[:1] if "://" not in url), None)
        if place and not Path(place).exists():
            line = self._recipe.line_of("source", "path") or self._recipe.line_of("source")
            raise InputError(f"the source {place} does not exist", file=self._recipe.file, line=line)
        return Path(place) if place else None

    def _tags(self, url: str, *, online: bool) -> str:
        """A new tag on the same commit gives a recipe that reads tags a new version."""
        memory = self._services.cache.hashes / f"git-tags-{digest(url)[:24]}.json"
        if online or Path(url).is_absolute():
            with contextlib.suppress(RecipesError):
                write_json(memory, digest(process.output_of(["git", "ls-remote", "--tags", "--", url])))
        return read_json(memory) or "not yet fetched"

    def _hash_local(self, path: Path, source: Source) -> dict[str, str]:
        services = self._services
        # In the sandbox a link that leads out of the tree leads nowhere.
        hashes = hash_tree(
            path, services.cache, services.workspace.generated, follow_links=not services.sandboxed
        )
        if (path / ".git").exists() and _reads_git(path, self._recipe):
            with contextlib.suppress(RecipesError):
                hashes["its git commit"] = process.output_of(
                    ["git", "describe", "--tags", "--always"], cwd=path
                )
        at = source.get("folder") or source.get("target_directory")
        at = at or (str(self._sources.index(source)) if len(self._sources) > 1 else "")
        return {f"{at}/{name}" if at else name: checksum for name, checksum in hashes.items()}

    def _place_of(self, path: Path, folder: Path, position: int) -> Path:
        if path.is_relative_to(self._recipe.folder):
            return staged_folder(folder, self._recipe.name) / path.relative_to(self._recipe.folder)
        return folder / "sources" / str(position) / (path.name if path.is_file() else "")

    def _copy(self, path: Path, copy: Path) -> None:
        if path.is_file():
            copy_atomically(path, copy)
            return
        generated = self._services.workspace.generated
        # A checkout's .git may hold credentials.
        unwanted = {"__pycache__", ".recipes", *([".git"] if self._services.sandboxed else [])}

        def ignored(parent: str, names: list[str]) -> list[str]:
            process.check_not_stopping()
            return [name for name in names if name in unwanted or Path(parent, name) in generated]

        shutil.copytree(path, copy, symlinks=True, ignore=ignored)


def _reads_git(checkout: Path, recipe: Recipe) -> bool:
    """Whether a new commit of the same files could change the package."""
    texts = [recipe.text, *(file.read_text(errors="replace") for file in recipe.folder.glob("*.sh"))]
    return any(re.search(r"GIT_[A-Z]|\bgit |scm|versioneer|vcs", text) for text in texts) or any(
        checkout.glob("versioneer.py")
    )
