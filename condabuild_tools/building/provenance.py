"""Describes a solved job for its packages. Only what is in the cache key or the lock may go in."""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from condabuild_tools.building.build_paths import folder_named_in
from condabuild_tools.building.inputs import needed_versions
from condabuild_tools.building.prepare import PreparedJob
from condabuild_tools.core import git
from condabuild_tools.core.archive import read_unpacked_index
from condabuild_tools.core.files import digest
from condabuild_tools.core.job import Job
from condabuild_tools.core.lock import Lock
from condabuild_tools.core.package import Artifact, Package
from condabuild_tools.core.provenance import (
    Dependency,
    Provenance,
    RelabelledProject,
    UsedEnvironment,
    UsedPackage,
    UsedSource,
    read_provenance,
)
from condabuild_tools.core.recipe_source import RecipeSource, git_url, text_of, urls_of
from condabuild_tools.core.record import BuildRecord, Inputs
from condabuild_tools.core.secrets import is_secret, mask, without_credentials
from condabuild_tools.fetching.downloads import filename_of, hashes_of
from condabuild_tools.fetching.git_refs import is_local
from condabuild_tools.fetching.git_source import GitSource
from condabuild_tools.planning.sources import GIT_STATE_OF
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.solving.services import Services

_URL_OR_PATH = re.compile(r"""://|(^|[\s,=:'"])(-\w)?(/[\w.]|[A-Za-z]:[/\\])""")
_HASH_DIGITS = 16


def provenance_of(prepared: PreparedJob, record: BuildRecord, build_dir: BuildDirectory) -> Provenance:
    """Describe a job whose packages are downloaded, and whose build has yet to start."""
    assert record.lock
    job, inputs = prepared.job, record.inputs
    settings = of_kind(inputs, "setting")
    epoch = settings.get("SOURCE_DATE_EPOCH")
    needs = needed_versions(job, prepared.dependencies)
    installed = {each.hash for each in record.lock.packages("build", "host")}
    return Provenance(
        recipe=job.recipe,
        variant=of_kind(inputs, "pin").get("variant_name"),
        platform=job.subdir,
        build_platform=job.build_subdir,
        relabel=job.relabel,
        needs=needs,
        stated_versions=dict(job.stated_versions),
        projects=_projects_of(prepared.dependencies) if needs else {},
        pins=public_pins(inputs),
        constraints=of_kind(inputs, "constraint"),
        variables=public_variables(inputs, job),
        host_tools=of_kind(inputs, "host tool"),
        container=job.container,
        files=public_files(job),
        sources=tuple(_used_source(source, job, record, build_dir.services) for source in job.sources),
        source_hash=source_hash(inputs, job),
        environments=_used_environments(record.lock, build_dir),
        dependencies=_dependencies(each for each in prepared.dependencies if each.sha256 in installed),
        solved=record.lock.solved,
        source_date_epoch=int(epoch) if epoch else None,
        zstd_compression_level=job.flags.zstd_compression_level,
        engine=settings["engine"],
        toolchain=settings["toolchain"],
        pipeline=int(settings["pipeline version"]),
    )


def of_kind(inputs: Inputs, kind: str) -> dict[str, str]:
    start = f"{kind}: "
    return {key.removeprefix(start): value for key, value in inputs.items() if key.startswith(start)}


def public_pins(inputs: Inputs) -> dict[str, str]:
    pins = of_kind(inputs, "pin")
    return {key: "(secret)" if is_secret(key) else _public(value) for key, value in pins.items()}


def public_files(job: Job) -> dict[str, str]:
    # A link's entry is its target.
    return {name: _public(entry) for name, entry in job.files.items()}


def public_variables(inputs: Inputs, job: Job) -> dict[str, str]:
    """The user's own variables get no hash, since a short secret could be guessed from one."""
    return {
        name: checksum[:_HASH_DIGITS] if name in job.env and not is_secret(name) else ""
        for name, checksum in of_kind(inputs, "variable").items()
    }


def source_hash(inputs: Inputs, job: Job) -> str:
    sources = of_kind(inputs, "source").items()
    # A git source goes by its commit alone, since a local one has the name of whichever clone it is.
    commits = {text_of(source, "commit") for source in job.sources if git_url(source)}
    content = {
        name: checksum
        for name, checksum in sources
        if not (GIT_STATE_OF in name or name in job.files or checksum in commits)
    }
    return digest(content)[:_HASH_DIGITS]


def repositories_in_workspace(job: Job, services: Services) -> dict[str, str]:
    """By URL, the path from the recipe to each git source that any clone of the workspace has as well."""
    folder = job.recipe_file.parent
    local = [url for url in map(git_url, job.sources) if Path(url).is_absolute()]
    own = [
        url
        for url in local
        if folder.is_relative_to(url) or Path(url).is_relative_to(services.workspace.root)
    ]
    return {url: os.path.relpath(url, folder) for url in own}


def _projects_of(artifacts: Iterable[Artifact]) -> dict[str, RelabelledProject]:
    records = (read_provenance(each.path) for each in artifacts if each.path)
    return {name: project for each in records if each for name, project in each.projects.items()}


def _dependencies(artifacts: Iterable[Artifact]) -> dict[str, Dependency]:
    """Collect their records and those within them in one flat table, so that none is there twice."""
    found: dict[str, Dependency] = {}
    for artifact in artifacts:
        if artifact.path and (record := read_provenance(artifact.path)):
            folder, alone = folder_named_in(artifact.path), record.model_copy(update={"dependencies": {}})
            found |= record.dependencies
            found[artifact.sha256] = Dependency(record=alone, folder=folder.name if folder else "")
    return found


def _public(value: str) -> str:
    return f"(hash {digest(value)[:_HASH_DIGITS]})" if _URL_OR_PATH.search(value) else value


def _public_url(url: str) -> str:
    # A signed link has its token in the query.
    return mask(without_credentials(url)).partition("?")[0]


def _used_source(source: RecipeSource, job: Job, record: BuildRecord, services: Services) -> UsedSource:
    if repository := GitSource.of(source):
        return _used_repository(repository, job, services)
    url = next(iter(urls_of(source)), "")
    if "://" in url:
        name = filename_of(source)
        # One that the recipe gives no hash for was hashed as it was downloaded.
        hashes = hashes_of(source) or {"sha256": record.inputs[f"source: {name}"]}
        return UsedSource("archive", _public_url(url), name, hashes=hashes)
    if place := text_of(source, "path") or url:
        path, folder = Path(place), job.recipe_file.parent
        name = path.relative_to(folder).as_posix() if path.is_relative_to(folder) else ""
        commit = _commit_of(path, services)
        return UsedSource("path", name=name, commit=commit, hashes=hashes_of(source))
    return UsedSource("other", _public_url(text_of(source, "hg_url", "svn_url")))


def _commit_of(folder: Path, services: Services) -> str:
    """In the sandbox a build sees no .git, so there the commit is not in the key."""
    if (folder / ".git").exists() and not services.sandboxed:
        with contextlib.suppress(git.GitError):
            return git.head_of(folder)
    return ""


def _used_repository(source: GitSource, job: Job, services: Services) -> UsedSource:
    url, name = ("", Path(source.url).name) if is_local(source.url) else (_public_url(source.url), "")
    name = repositories_in_workspace(job, services).get(source.url, name)
    refs = services.git.refs_of(source)
    return UsedSource("git", url, name, source.commit, refs.branch, tuple(sorted(refs.tags)))


def _used_environments(lock: Lock, build_dir: BuildDirectory) -> tuple[UsedEnvironment, ...]:
    folders = build_dir.download(lock.packages("build", "host"))

    def used(package: Package) -> UsedPackage:
        # From the file, which the lock fixes. A channel can patch its index.
        if package.is_local:
            index = build_dir.resolver.artifact(package).index
        else:
            index = read_unpacked_index(folders[package])
        licence = str(index.get("license") or "")
        return UsedPackage(package.channel, package.subdir, package.filename, package.hash, licence)

    return tuple(
        UsedEnvironment(
            role,
            each.subdir,
            each.specs,
            each.requests,
            tuple(map(used, sorted(each.packages, key=lambda package: package.name))),
        )
        for role in ("build", "host")
        for each in lock.environments
        if each.role == role
    )
