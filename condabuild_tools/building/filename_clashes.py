"""Warns when a package built here has the same filename as another one in a source channel."""

from collections.abc import Sequence
from contextlib import suppress

from condabuild_tools.channels.sources import is_own_target
from condabuild_tools.core import archive
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice
from condabuild_tools.core.files import read_entry, remove, write_entry
from condabuild_tools.core.package import Package
from condabuild_tools.core.results import JobResult
from condabuild_tools.solving.services import Services

_FILE = "filename-clashes.json"
_FORMAT = 1

#: The name of the source channel that has each `SUBDIR/FILENAME`.
_Clashes = dict[str, str]


def warn_of_filename_clashes(results: Sequence[JobResult], services: Services, *, online: bool) -> None:
    """Look up the packages of the jobs that were solved or built in this run.

    A cached job repeats what was last found for it, as does every job when not `online`.
    """
    for result in results:
        if not (result.succeeded and result.record.lock):
            continue
        packages = [artifact.package for artifact in result.record.artifacts]
        file = services.workspace.job_state(result.job.id) / _FILE
        clashes: _Clashes = (read_entry(file, _FORMAT) or {}).get("clashes", {})
        if online and result.status != "cached":
            # A warning is not worth failing a finished build for.
            with suppress(RecipesError):
                clashes = _look_up(packages, services)
                if clashes:
                    write_entry(file, _FORMAT, {"clashes": clashes})
                else:
                    remove(file)
        taken = [package for package in packages if _key(package) in clashes]
        if taken:
            services.report(Notice(_warning(result, taken, clashes), warning=True))


def _look_up(packages: Sequence[Package], services: Services) -> _Clashes:
    clashes: _Clashes = {}
    for source in services.sources:
        if is_own_target(services.workspace, source):
            continue
        for package in packages:
            for record in services.index.named(package.name, source, [package.subdir]):
                # A package cache does not tell a .conda from a .tar.bz2.
                is_named_alike = archive.stem(record["fn"]) == archive.stem(package.filename)
                if is_named_alike and record.get("sha256") != package.hash:
                    clashes.setdefault(_key(package), source.name)
    return clashes


def _key(package: Package) -> str:
    return f"{package.subdir}/{package.filename}"


def _warning(result: JobResult, taken: Sequence[Package], clashes: _Clashes) -> str:
    sources = " and ".join(dict.fromkeys(clashes[_key(package)] for package in taken))
    return (
        f"{result.job.id}: {sources} already has {', '.join(map(_key, taken))}, and package caches "
        "can take one for the other. Give the recipe a build number or build string of its own."
    )
