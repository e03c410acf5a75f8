"""One channel that holds a job's locked packages and nothing else, for engines that cannot take a lock."""

from pathlib import Path

from condabuild_tools.core.archive import read_unpacked_index, repodata_section
from condabuild_tools.core.files import link_or_copy, write_json
from condabuild_tools.core.job import Job
from condabuild_tools.core.lock import Lock
from condabuild_tools.core.metadata import RepodataRecord, as_record
from condabuild_tools.core.specs import name_of
from condabuild_tools.solving.build_directory import BuildDirectory

_SHA256_DIGITS = 64


def write_locked_channel(job: Job, build_dir: BuildDirectory, lock: Lock) -> Path:
    """Write a channel of the lock's build and host packages into the job's folder, and return its path."""
    services, channel = build_dir.services, build_dir.folder / "channel"
    own = {artifact.name for artifact in build_dir.resolver.outputs}
    packages = [
        package
        for package in lock.packages("build", "host")
        if not (package.is_local and package.name in own)
    ]
    urls = {package: services.index.url_of(package) for package in packages if not package.is_local}
    files = services.packages.archives(urls, f"Downloading {len(urls)} package files")
    folders = build_dir.download(packages)
    indexes: dict[str, dict[str, dict[str, RepodataRecord]]] = {
        subdir: {"packages": {}, "packages.conda": {}} for subdir in ("noarch", job.subdir, job.build_subdir)
    }
    names = {package.name for package in packages}
    for package in packages:
        if package.is_local:
            artifact = build_dir.resolver.artifact(package)
            assert artifact.path
            files[package], index = artifact.path, artifact.index
        else:
            index = read_unpacked_index(folders[package])
            # The channel's index may have patched these, and the lock has already chosen the versions.
            index["depends"] = sorted({name_of(spec) for spec in index.get("depends", [])} & names)
            index["constrains"] = []
        record = as_record(index)
        record["size"] = files[package].stat().st_size
        if len(package.hash) == _SHA256_DIGITS:
            record["sha256"] = package.hash
        else:
            record["md5"] = package.hash
        indexes[package.subdir][repodata_section(package.filename)][package.filename] = record
        link_or_copy(files[package], channel / package.subdir / package.filename, copy=services.sandboxed)
    for subdir, sections in indexes.items():
        write_json(channel / subdir / "repodata.json", {"info": {"subdir": subdir}, **sections})
    return channel
