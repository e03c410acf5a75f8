"""Gives a wheel its SBOM, and the licence texts of the libraries that auditwheel embedded."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from email.parser import HeaderParser
from pathlib import Path, PurePosixPath

from condabuild_tools.core import archive
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.files import sha256_of
from condabuild_tools.core.package import Artifact, Package
from condabuild_tools.evidence import cyclonedx
from condabuild_tools.evidence.cyclonedx import Component
from condabuild_tools.evidence.package_sbom import conda_component, read_package_sbom
from condabuild_tools.evidence.wheel_sbom import OWN_SBOM, embedded_libraries, unknown_library, wheel_sbom

#: auditwheel puts the start of a library's SHA-256 into the copy's name.
_RENAMED = re.compile(r"(?P<stem>[^.]+)-(?P<hash>[0-9a-f]{8})(?P<suffixes>\..+)")
#: Where a conda package has its licence texts. GCC's libraries have theirs only in the second.
_LICENSE_FOLDERS = ("info/licenses", "share/licenses")


def evidence_files(
    wheel: Path, info: str, artifact: Artifact, folders: Mapping[Package, Path], prefix: Path, report: Report
) -> dict[str, Path | bytes]:
    """Return the files to add to the wheel's folder `info`, or to replace there.

    `folders` says where each package that is installed in `prefix` is unpacked.
    """
    with zipfile.ZipFile(wheel) as packed:
        libraries = embedded_libraries(packed.namelist())
        metadata = packed.read(f"{info}/METADATA").decode()
    by_owner = _by_owner(libraries, folders, prefix)
    embedded: list[Component] = []
    licenses: dict[str, Path] = {}
    for owner, names in by_owner.items():
        texts = dict(_license_texts(owner, folders[owner])) if owner else {}
        licenses |= texts
        embedded += [_embedded(owner, folders[owner], names)] if owner else map(unknown_library, names)
        if not texts:
            cause = f"{owner.name} has no licence text" if owner else "no conda package has that file"
            report(Notice(f"{wheel.name} embeds {names[0]} without its licence: {cause}", warning=True))
    assert artifact.path
    package = read_package_sbom(artifact.path)
    # The package's run requirements are conda's, and the wheel has its own.
    inputs = [each for each in package.components if each.role != "run"]
    sbom = wheel_sbom(
        HeaderParser().parsestr(metadata), [*embedded, *inputs], has_build_record=package.has_build_record
    )
    return {
        "METADATA": _naming_licenses(metadata, sorted(licenses)).encode(),
        **{f"licenses/{name}": licenses[name] for name in sorted(licenses)},
        OWN_SBOM: sbom.to_json().encode(),
    }


def _by_owner(
    libraries: Sequence[str], folders: Mapping[Package, Path], prefix: Path
) -> dict[Package | None, list[str]]:
    """Group embedded libraries by the package that each was copied from."""
    if not libraries:
        return {}
    by_name: dict[str, list[tuple[Package, Path]]] = defaultdict(list)
    for package, folder in folders.items():
        for entry in archive.parse_paths(archive.read_unpacked(folder, archive.PATHS_JSON) or b"{}"):
            by_name[PurePosixPath(entry["_path"]).name].append((package, prefix / entry["_path"]))
    by_owner: dict[Package | None, list[str]] = defaultdict(list)
    for library in libraries:
        by_owner[_owner(PurePosixPath(library).name, by_name)].append(library)
    return by_owner


def _owner(name: str, by_name: Mapping[str, list[tuple[Package, Path]]]) -> Package | None:
    if renamed := _RENAMED.fullmatch(name):
        for package, file in by_name.get(renamed["stem"] + renamed["suffixes"], []):
            if file.is_file() and sha256_of(file).startswith(renamed["hash"]):
                return package
    # One that has its hash in its name already keeps that name.
    return next((package for package, _ in by_name.get(name, [])), None)


def _license_texts(package: Package, unpacked: Path) -> Iterator[tuple[str, Path]]:
    """Yield a package's licence files, each with its name under the wheel's `licenses`."""
    for folder in (unpacked / name for name in _LICENSE_FOLDERS):
        for file in sorted(folder.rglob("*")):
            name = file.relative_to(folder).as_posix()
            if file.is_file() and file.resolve().is_relative_to(unpacked.resolve()) and name.isprintable():
                yield f"embedded/{package.name}/{name}", file


def _embedded(package: Package, unpacked: Path, libraries: Sequence[str]) -> Component:
    component = conda_component(package, archive.read_unpacked_index(unpacked).get("license"))
    files = tuple(Component(type="file", name=cyclonedx.one_line(name)) for name in libraries)
    return component.model_copy(update={"components": files}).in_role("embedded", component.purl)


def _naming_licenses(metadata: str, names: Sequence[str]) -> str:
    """List licence files in the core metadata, if its version has a field for them."""
    version = HeaderParser().parsestr(metadata).get("Metadata-Version", "")
    if not names or [int(part) for part in re.findall(r"\d+", version)] < [2, 4]:
        return metadata
    headers, _, description = metadata.partition("\n\n")
    lines = [headers.rstrip("\n"), *(f"License-File: {name}" for name in names)]
    return "\n".join(lines) + "\n\n" + description
