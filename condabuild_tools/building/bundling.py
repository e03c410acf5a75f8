"""Makes a zip archive of a package and all that it needs, for people who do not use conda."""

import json
import os
import stat
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from condabuild_tools.core import platforms, specs
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.files import replacing
from condabuild_tools.core.job import Job
from condabuild_tools.core.package import Package
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.solving.resolver import Resolver
from condabuild_tools.solving.services import Services
from condabuild_tools.solving.solver import UnsolvableError
from condabuild_tools.toolchain.packages import link
from condabuild_tools.workspace.variants import Variant

# How a file of each kind names the folder that it lies in.
_OWN_FOLDER = {".cmake": "${CMAKE_CURRENT_LIST_DIR}", ".pc": "${pcfiledir}"}


@dataclass(frozen=True)
class Bundle:
    path: Path
    #: The one that was asked for comes first.
    packages: list[Package]
    #: Text files that still name the folder that the package was installed in.
    unrelocated: list[str]


def make_bundle(spec: str, subdir: str, variant: Variant | None, folder: Path, services: Services) -> Bundle:
    """Solve `spec` in the source channels, and write NAME-VERSION-BUILD-SUBDIR.zip into `folder`."""
    try:
        specs.parse(spec)
    except ValueError as error:
        raise InputError(f"`{spec}` is not a package's name or a match spec", hint=str(error)) from None
    name = specs.name_of(spec)
    job = Job(name, name, Path(), "", subdir, platforms.native())
    if variant:
        settings = variant.on(subdir)
        job = replace(job, constraints=settings.constraints, virtual_packages=settings.virtual_packages)
    resolver = Resolver(services, job, [])
    try:
        solved = resolver.solve("run", subdir, [spec])
    except UnsolvableError as error:
        hint = "Name the channel that has it with -c, and its variant with --variant."
        raise RecipesError(error.message, hint=hint) from error
    if not any(each.name == name for each in solved):
        raise InputError(f"`{name}` is not a package that can be installed")
    packages = sorted(solved, key=lambda each: (each.name != name, each.name))
    target = folder / f"{name}-{packages[0].version}-{packages[0].build}-{subdir}.zip"
    services.cache.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bundle-", dir=services.cache.work) as scratch:
        prefix = Path(scratch, name).resolve()
        unpacked = BuildDirectory(services, resolver, prefix.parent, lambda _: None).download(packages)
        link(unpacked, prefix, subdir)
        with replacing(target) as partial:
            unrelocated = _write_zip(partial, prefix, unpacked)
    return Bundle(target, packages, unrelocated)


def _write_zip(file: Path, prefix: Path, unpacked: Mapping[Package, Path]) -> list[str]:
    with_prefix = set(_texts_with_prefix(prefix))
    unrelocated = []
    with zipfile.ZipFile(
        file, "w", zipfile.ZIP_DEFLATED, compresslevel=3, strict_timestamps=False
    ) as archive:
        for path in _files_under(prefix):
            relative = path.relative_to(prefix)
            name = f"{prefix.name}/{relative.as_posix()}"
            if relative.parts[0] in ("conda-meta", "CACHEDIR.TAG"):
                continue
            if path.is_symlink():
                entry = zipfile.ZipInfo(name)
                entry.external_attr = (stat.S_IFLNK | 0o777) << 16
                archive.writestr(entry, str(path.readlink()))
            elif relative in with_prefix and path.suffix in _OWN_FOLDER:
                root = _OWN_FOLDER[path.suffix] + "/.." * (len(relative.parts) - 1)
                content = path.read_bytes().replace(os.fsencode(prefix.as_posix()), root.encode())
                archive.writestr(zipfile.ZipInfo.from_file(path, name, strict_timestamps=False), content)
            else:
                archive.write(path, name)
                if relative in with_prefix:
                    unrelocated.append(relative.as_posix())
        for package, folder in unpacked.items():
            licenses = folder / "info" / "licenses"
            for path in _files_under(licenses):
                if not path.is_symlink():
                    inside = path.relative_to(licenses).as_posix()
                    archive.write(path, f"{prefix.name}/licenses/{package.name}/{inside}")
    return unrelocated


def _files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_symlink() or path.is_file())


def _texts_with_prefix(prefix: Path) -> Iterator[Path]:
    for record in prefix.glob("conda-meta/*.json"):
        for entry in json.loads(record.read_bytes())["paths_data"]["paths"]:
            if entry.get("file_mode") == "text" and entry.get("prefix_placeholder"):
                yield Path(entry["_path"])
