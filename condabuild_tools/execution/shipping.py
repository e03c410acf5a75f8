"""The coordinator's end of a job that runs elsewhere: what leaves this machine, and what comes back."""

import os
import posixpath
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from condabuild_tools.building.options import BuildOptions
from condabuild_tools.building.shared_cache import SharedCache
from condabuild_tools.building.store import BuildStore
from condabuild_tools.channels.sources import resolve_sources
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import read_text
from condabuild_tools.core.git import copy_repository
from condabuild_tools.core.job import Job
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.results import JobResult
from condabuild_tools.core.secrets import is_secret, mask, mask_data, secrets_in
from condabuild_tools.core.wheel import WHEELS, Wheel
from condabuild_tools.execution import parcels
from condabuild_tools.execution.orders import IN_PARCEL, Order, Outcome, read_state, write_state
from condabuild_tools.planning.rendering import user_variables
from condabuild_tools.planning.sources import JobSources, is_staged
from condabuild_tools.planning.staging import recipe_files
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain import script_environment
from condabuild_tools.workspace.channels_file import ChannelsFile, DirectoryTarget, SourceEntry
from condabuild_tools.workspace.recipes import Recipe

_PLACE_KEYS = ("path", "url", "git_url", "git")


class Shipping:
    def __init__(self, options: BuildOptions, services: Services, shared: SharedCache) -> None:
        self._options = options
        self._services = services
        self._shared = shared
        self._sent: dict[object, str] = {}
        self._locks: dict[object, threading.Lock] = {}

    def secrets_for(self, job: Job) -> tuple[str, ...]:
        """The secrets that the job would use here. None is sent, so a worker needs its own."""
        asked = user_variables(job.passed_env, self._services)
        tokens = (entry.token_env for entry in self._services.workspace.channels.sources)
        return tuple(sorted({*filter(_stays_here, asked), *filter(None, tokens)}))

    def order(self, job: Job, parents: Sequence[Artifact]) -> str:
        """Uploads all that the job needs, and returns its order as JSON."""
        workspace, recipe = self._services.workspace, Recipe(job.recipe, job.recipe_file)
        # Refuses the paths that a sandboxed recipe may not read, before any of them is packed.
        JobSources(job.sources, recipe, job.source_choices, self._services)
        # Two levels deep, as a recipe may name files that far above it.
        inside = f"above/{recipe.folder.parent.name or 'above'}/{recipe.folder.name}"
        sent = {"recipe": self._once(job.recipe_file, lambda: self._send_recipe(job, recipe, inside))}

        def placed(key: str, value: Any) -> Any:
            if key not in _PLACE_KEYS or not isinstance(value, str) or not Path(value).is_absolute():
                return value
            if is_staged(Path(value), recipe) and not key.startswith("git"):
                return f"{IN_PARCEL}recipe/{inside}/{Path(value).relative_to(recipe.folder).as_posix()}"
            return self._send_tree(Path(value), sent)

        sources = tuple({key: placed(key, value) for key, value in each.items()} for each in job.sources)
        names: dict[str, str] = {}
        channels = self._channels(sent, names)
        locks = workspace.committed_locks(job)
        order = Order(
            job=replace(job, sources=sources),
            options=self._options,
            sandboxed=self._services.sandboxed,
            channels=channels,
            folder_channels=names,
            recipe_file=f"recipe/{inside}/{recipe.file.name}",
            parcels=sent,
            parents=[(replace(parent, path=None), self._send_parent(parent)) for parent in parents],
            parent_wheels={each.sha256: self._send_wheels(each) for each in parents if job.wheel_variants},
            variables=self._variables(job),
            locks={file.name: read_text(file) for file in locks},
            state=read_state(workspace.job_state(job.id)),
        )
        _refuse_secrets(order.model_dump(mode="json"))
        return order.model_dump_json()

    def take(self, job: Job, answer: str) -> JobResult:
        """Downloads the packages into this machine's build cache."""
        outcome, store = Outcome.model_validate_json(answer), BuildStore(self._services.cache)
        result = replace(outcome.result, job=job)
        if result.succeeded:
            key, expected = result.record.key, [artifact.sha256 for artifact in result.record.artifacts]
            if [artifact.sha256 for artifact in store.find(key) or ()] != expected:
                with store.receiving(key) as folder:
                    self._shared.get_build(outcome.files, folder)
            artifacts = store.find(key) or ()
            if [artifact.sha256 for artifact in artifacts] != expected:
                raise RecipesError("the packages that arrived are not those that the worker tested")
            folder = store.folder(key)
            self._shared.get_build(outcome.wheels, folder)
            wheels = tuple(Wheel(folder / name, sha256) for name, sha256 in outcome.wheels.items())
            record = replace(result.record, artifacts=artifacts, wheels=wheels)
            result = replace(result, record=record, log=store.log(key))
        write_state(self._services.workspace.job_state(job.id), outcome.state)
        return result

    def _once(self, what: object, send: Callable[[], str]) -> str:
        with self._locks.setdefault(what, threading.Lock()):
            if what not in self._sent:
                self._sent[what] = send()
            return self._sent[what]

    def _send_recipe(self, job: Job, recipe: Recipe, inside: str) -> str:
        if recipe_files(recipe, self._services) != job.files:
            raise RecipesError("the recipe changed after the run began", hint="Run it again.")
        files = {
            posixpath.normpath(f"{inside}/{name}"): (
                recipe.folder / name if checksum.startswith("-> ") else (recipe.folder / name).resolve()
            )
            for name, checksum in job.files.items()
        }
        return parcels.send(files, self._shared, self._services.cache)

    def _send_tree(self, root: Path, sent: dict[str, str]) -> str:
        """Adds it to `sent`, and returns where the worker will find it."""
        if not root.exists():
            raise RecipesError(f"the source {root} does not exist")
        folder = f"tree-{len(sent)}"
        sent[folder] = self._once(root, lambda: self._pack_tree(root))
        return f"{IN_PARCEL}{folder}/{root.name}"

    def _pack_tree(self, root: Path) -> str:
        files = dict(parcels.files_under(root, self._services.workspace.generated))
        with tempfile.TemporaryDirectory() as scratch:
            if (root / ".git").is_file():
                # The .git of a worktree or a submodule leads to a repository that the worker does not have.
                copy_repository(root, Path(scratch))
                own = parcels.files_under(Path(scratch, ".git"), frozenset())
                files |= {f"{root.name}/{name}": path for name, path in own}
            return parcels.send(files, self._shared, self._services.cache)

    def _send_parent(self, parent: Artifact) -> str | None:
        if not (path := parent.path):
            return None
        self._once(parent.sha256, lambda: self._shared.put_file(path, parent.sha256))
        return f"{parent.package.subdir}/{path.name}"

    def _send_wheels(self, parent: Artifact) -> dict[str, str]:
        if not parent.path:
            return {}
        folder = parent.path.parent.parent
        names = [file.relative_to(folder).as_posix() for file in folder.glob(f"{WHEELS}/*/*/*.whl")]
        return self._shared.put_build(folder, names)

    def _channels(self, sent: dict[str, str], names: dict[str, str]) -> ChannelsFile:
        """A channel in a folder is sent along. A worker finds the others by name, through its own mirror."""
        workspace = self._services.workspace
        file = workspace.channels
        extra = [SourceEntry.model_construct(url=text) for text in self._services.channels]
        entries = []
        for position, entry in enumerate([*extra, *file.sources]):
            is_extra = position < len(extra)
            alone = replace(
                workspace, channels=file.model_copy(update={"sources": [] if is_extra else [entry]})
            )
            for source in resolve_sources(alone, [entry.url] if is_extra else []):
                if source.url.startswith("file:"):
                    folder = self._send_tree(Path(url2pathname(urlsplit(source.url).path)), sent)
                    entries.append(entry.model_copy(update={"url": folder, "name": None}))
                    names[folder] = source.name
                else:
                    entries.append(entry)
        kept = {
            "sources": entries,
            "targets": {
                name: each for name, each in file.targets.items() if not isinstance(each, DirectoryTarget)
            },
            "mirrors": {name: url for name, url in file.mirrors.items() if url.startswith(("http", "s3:"))},
            "source_mirrors": workspace.source_mirrors,
            "build_cache": self._shared.setting,
        }
        return file.model_copy(update=kept)

    def _variables(self, job: Job) -> dict[str, str | None]:
        """Those that describe a machine, such as PATH, are left to the worker."""
        roots = {tool.get("root_env") for tool in job.host_tools.values()}
        names = {*(() if self._services.sandboxed else job.passed_env), "SOURCE_DATE_EPOCH"}
        names -= {*roots, *script_environment.allowed()}
        return {name: os.environ.get(name) for name in sorted(names) if not _stays_here(name)}


def _stays_here(variable: str) -> bool:
    value = os.environ.get(variable, "")
    return is_secret(variable) or mask(value) != value


def _refuse_secrets(order: Mapping[str, Any]) -> None:
    hint = "No secret is sent to a worker. Ask for it with `script_env`, and set it on the workers."
    for name, value in secrets_in(os.environ).items():
        if mask_data(order, {name: value}) != mask_data(order, {}):
            raise RecipesError(f"the value of ${name} is part of the rendered recipe", hint=hint)
    if mask_data(order, {}) != order:
        raise RecipesError("an address of a source or a channel holds a password", hint=hint)
