"""A job's sources: what exactly they are now, and how they get into its folder."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from condabuild_tools.core import git, process
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.events import Notice
from condabuild_tools.core.files import confined, copy_atomically, digest, read_text, remove, sha256_of
from condabuild_tools.core.job import SourceChoice
from condabuild_tools.core.recipe_source import RecipeSource, git_url, text_of, urls_of
from condabuild_tools.core.secrets import credentials_in
from condabuild_tools.fetching import downloads
from condabuild_tools.fetching.downloads import filename_of, hashes_of
from condabuild_tools.fetching.git_refs import is_local
from condabuild_tools.fetching.git_source import GIT_KEYS, GitSource, at_ref
from condabuild_tools.planning.recipe_text import without_section
from condabuild_tools.planning.source_choices import absolute
from condabuild_tools.planning.staging import check_trusted_path, config_text, staged_folder, unedited_folder
from condabuild_tools.planning.tree_hashes import hash_tree
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.recipes import Recipe

#: Starts the name of a part of a fingerprint that is git's state rather than content.
GIT_STATE_OF = "the git state of "
_MOVING = "a repository with no fixed revision"
_UNKNOWN = "not yet fetched"


def is_staged(path: Path, recipe: Recipe) -> bool:
    """Whether a local source travels with the recipe's files. Those leave .git behind."""
    return path.is_relative_to(recipe.folder) and not (path / ".git").exists()


class JobSources:
    def __init__(
        self,
        sources: Sequence[RecipeSource],
        recipe: Recipe,
        choices: Sequence[SourceChoice],
        services: Services,
    ) -> None:
        self._sources = list(sources)
        self._recipe = recipe
        self._services = services
        self._hashed: dict[str, str] = {}
        #: The URL and folder of each repository that `place` checked out, submodules included.
        self.repositories: list[tuple[str, Path]] = []
        #: For info/git: what git says of each source that `place` checked out.
        self.descriptions: list[str] = []
        given = {str(choice.path) for choice in choices if choice.path}
        for source in sources:
            if given.isdisjoint([source.get("path"), *urls_of(source)]):
                self._check_allowed(source)

    def pin(self, *, online: bool) -> tuple[RecipeSource, ...]:
        """Fix the commit of each git source that has none yet."""
        self._sources = [
            self._services.git.pinned(source, online=online) if git_url(source) else source
            for source in self._sources
        ]
        return tuple(self._sources)

    def fingerprint(self, *, online: bool) -> dict[str, str]:
        """By name, a hash of each part of the sources that is not among the recipe's files."""
        found: dict[str, str] = {}
        for source in self.pin(online=online):
            if path := self._local_path(source):
                if not is_staged(path, self._recipe):
                    found |= self._hash_local(path, source)
            elif repository := GitSource.of(source):
                # Where a local repository lies is no input, so that two machines can share its builds.
                name = Path(repository.url).name if is_local(repository.url) else repository.public_url
                # One repository can be a source twice, at two commits.
                name += f" ({self._sources.index(source)})" if name in found else ""
                found[name] = repository.commit or _UNKNOWN
                refs = repository.commit and self._services.git.visible_refs(repository, online=online)
                found[GIT_STATE_OF + name] = refs or _UNKNOWN
            elif urls_of(source) and not hashes_of(source) and online:
                found[filename_of(source)] = sha256_of(self.download(source, again=True))
            elif {"hg_url", "svn_url"} & source.keys() and not _has_fixed_revision(source):
                found[_MOVING] = self._hashed.get(_MOVING, os.urandom(8).hex())
        self._hashed = self._hashed or found
        return found

    def credentials(self) -> dict[str, str]:
        """The passwords in the sources' URLs, by a description of each."""
        urls = (url for source in self._sources for url in (git_url(source), *urls_of(source)))
        return {label: secret for url in urls for label, secret in credentials_in(url).items()}

    def download(self, source: RecipeSource, *, again: bool = False) -> Path:
        services = self._services
        return downloads.fetch(source, services.cache, services.report, services.mirrors, again=again)

    def place(self, folder: Path) -> None:
        """Check out git sources and copy local ones, so that an edit during the build changes nothing."""
        for position, source in enumerate(self.pin(online=True)):
            if path := self._local_path(source):
                if not is_staged(path, self._recipe):
                    self._copy(path, confined(self._place_of(path, folder, position), folder))
            elif repository := GitSource.of(source):
                self._check_out(repository, folder, position)
        now = self.fingerprint(online=False)
        for name, value in now.items():
            if self._hashed.get(name) not in (value, _UNKNOWN):
                hint = "Run it again. If that is a log, write it outside the source."
                raise RecipesError(f"the source changed while the job was starting: {name}", hint=hint)

    def empty_checkouts(self, folder: Path) -> None:
        """Call it once an engine has linked their files: gzip, for one, refuses a file with two names."""
        for checkout in self.origins(folder):
            for entry in confined(Path(checkout), folder).iterdir():
                if entry.name != ".git":
                    remove(entry)

    def entries(self, folder: Path) -> list[RecipeSource]:
        """The recipe's `source` section as the engine is to see it."""
        placed: list[RecipeSource] = []
        for position, source in enumerate(self._sources):
            entry = {key: value for key, value in source.items() if key != "path_via_symlink"}
            repository = GitSource.of(source)
            if path := self._local_path(source):
                entry["path" if "path" in source else "url"] = str(self._place_of(path, folder, position))
            elif repository and self._recipe.is_v1:
                entry = {key: value for key, value in entry.items() if key not in (*GIT_KEYS, "commit")}
                entry |= {"path": str(_folder_of(folder, position)), "use_gitignore": False}
            elif repository and repository.commit:
                entry = dict(_as_fixed(entry, repository))
            placed.append(entry)
        return placed

    def origins(self, folder: Path) -> dict[str, RecipeSource]:
        """By the folder of its checkout, each git source at its commit."""
        return {
            str(_folder_of(folder, position)): _as_fixed(source, repository)
            for position, source in enumerate(self._sources)
            if (repository := GitSource.of(source))
        }

    def clobber_file(self, folder: Path) -> Path | None:
        """What tells conda-build of `entries`, if they differ from the recipe's."""
        if not any(self._local_path(source) or git_url(source) for source in self._sources):
            return None
        # conda-build reads one clobber file, so this one holds the recipe's own as well.
        own = confined(staged_folder(folder, self._recipe.file) / "recipe_clobber.yaml", folder)
        text = without_section(read_text(own), "source") if own.is_file() else ""
        file = confined(folder / "sources.yaml", folder)
        file.write_text(f"{text}\n{config_text({'source': self.entries(folder)})}", encoding="utf-8")
        return file

    def handlers(self, folder: Path) -> dict[str, Callable[..., Any]]:
        """For the driver's calls. Their arguments come from the recipe's process, and are not trusted."""

        def download(source: RecipeSource) -> list[str]:
            self._check_allowed(source, folder)
            copy = confined(folder / "sources" / "downloads" / filename_of(source), folder)
            copy_atomically(self.download(source), copy)
            return [str(copy), copy.name]

        def checkout(source: RecipeSource) -> str:
            keys = ("git_url", "git_rev", "folder")
            for position, entry in enumerate(self.entries(folder)):
                if all(entry.get(key) == source.get(key) for key in keys):
                    return str(_folder_of(folder, position))
            raise RecipesError("conda-build asked for a git source that is not in the plan")

        def recipe_in_source() -> Path | None:
            for position, source in enumerate(self._sources):
                if (path := self._local_path(source)) and path in self._recipe.folder.parents:
                    return _folder_of(folder, position) / self._recipe.folder.relative_to(path)
            return None

        return {"download": download, "checkout": checkout, "recipe_in_source": recipe_in_source}

    def _check_out(self, source: GitSource, folder: Path, position: int) -> None:
        """Git runs outside the job's folder, where a sandboxed recipe cannot plant a hook for it."""
        target = confined(_folder_of(folder, position), folder)
        with tempfile.TemporaryDirectory(prefix="checkout-", dir=folder.parent) as scratch:
            checkout = Path(scratch, "checkout")
            repositories = self._services.git.check_out(source, checkout)
            described = git.git("log", "-n1", "--decorate", cwd=checkout)
            self.descriptions.append(f"==> {source.public_url} <==\n{described}\n")
            remove(target)
            target.parent.mkdir(exist_ok=True)
            checkout.rename(target)
        self.repositories += [(url, target / path) for url, path in repositories]

    def _check_allowed(self, source: RecipeSource, folder: Path | None = None) -> None:
        if self._services.sandboxed:
            for place in filter(None, (text_of(source, "path"), git_url(source), *urls_of(source))):
                if not re.match(r"https?://", place):
                    local = Path(absolute(place, self._recipe))
                    if not local.is_absolute():
                        hint = "Use an https:// URL, or build a recipe that you trust without --sandbox."
                        message = f"reads {place}, which the sandbox does not allow"
                        raise InputError(message, file=self._recipe.file, hint=hint)
                    if not (folder and local.resolve().is_relative_to(folder.resolve())):
                        check_trusted_path(local, self._recipe, self._services.workspace)

    def _local_path(self, source: RecipeSource) -> Path | None:
        place = text_of(source, "path") or next(
            (url for url in urls_of(source)[:1] if "://" not in url), None
        )
        if place and not Path(place).exists():
            line = self._recipe.line_of("source", "path") or self._recipe.line_of("source")
            raise InputError(f"the source {place} does not exist", file=self._recipe.file, line=line)
        return Path(place) if place else None

    def _hash_local(self, path: Path, source: RecipeSource) -> dict[str, str]:
        services = self._services
        # In the sandbox a link that leads out of the tree leads nowhere.
        hashes = hash_tree(
            path, services.cache, services.workspace.generated_in(path), follow_links=not services.sandboxed
        )
        at = text_of(source, "folder", "target_directory")
        at = at or (str(self._sources.index(source)) if len(self._sources) > 1 else "")
        found = {f"{at}/{name}": checksum for name, checksum in hashes.items()} if at else hashes
        if path.is_relative_to(self._recipe.folder):
            found = {}  # They are among the recipe's files.
        if states := self._git_states_in(path, hashes):
            found[GIT_STATE_OF + (at or "the checkout")] = digest(states)
        return found

    def _git_states_in(self, path: Path, files: Mapping[str, str]) -> dict[str, object]:
        """By folder, the state of the checkout and of each repository within it."""
        if self._services.sandboxed or not path.is_dir():
            return {}
        folders = {name.rpartition("/")[0] for name in files}
        folders |= {parent.as_posix() for name in folders for parent in Path(name).parents}
        checkouts = sorted({Path(name) for name in {".", *folders} if (path / name / ".git").exists()})
        states: dict[str, object] = {}
        for checkout in checkouts:
            try:
                states[checkout.as_posix()] = git.state_of(path / checkout)
            except git.GitError:
                continue  # `_copy` warns of it, and leaves it out.
        return states

    def _place_of(self, path: Path, folder: Path, position: int) -> Path:
        if is_staged(path, self._recipe):
            return unedited_folder(folder) / path.relative_to(self._recipe.folder)
        return _folder_of(folder, position) / (path.name if path.is_file() else "")

    def _copy(self, path: Path, copy: Path) -> None:
        remove(copy)
        if path.is_file():
            copy_atomically(path, copy)
            return
        generated = self._services.workspace.generated_in(path)
        checkouts: list[Path] = []
        unwanted = {"__pycache__", ".recipes", ".git"} | (set() if self._recipe.is_v1 else {".conda_lock"})

        def ignored(parent: str, names: list[str]) -> list[str]:
            process.check_not_stopping()
            if ".git" in names and not self._services.sandboxed:
                checkouts.append(Path(parent))
            return [name for name in names if name in unwanted or Path(parent, name) in generated]

        shutil.copytree(path, copy, symlinks=True, ignore=ignored)
        # A .git may hold credentials, or be a file that leads to another repository.
        for checkout in checkouts:
            try:
                git.copy_repository(checkout, copy / checkout.relative_to(path))
            except git.GitError as error:
                text = f"{checkout} is built without its .git: {error}"
                self._services.report(Notice(text, warning=True))


def _has_fixed_revision(source: RecipeSource) -> bool:
    """A Mercurial tag may be a branch, and a Subversion revision may be HEAD."""
    is_changeset = re.fullmatch(r"[\da-f]{12,40}", text_of(source, "hg_tag"))
    return bool(is_changeset) or text_of(source, "svn_rev").removeprefix("r").isdecimal()


def _as_fixed(source: RecipeSource, repository: GitSource) -> RecipeSource:
    """A git source as a package records it: at its commit, and with no password."""
    # rattler-build takes no depth with a commit.
    entry = {key: value for key, value in at_ref(source, repository.commit).items() if key != "depth"}
    return {**entry, "git" if "git" in source else "git_url": repository.public_url}


def _folder_of(job_folder: Path, position: int) -> Path:
    return job_folder / "sources" / str(position)
