"""What of an installed conda package goes into its wheel, and what the wheel says of itself."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.utils import canonicalize_name

from condabuild_tools.core import archive
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import confined
from condabuild_tools.core.package import Artifact

_IN_SITE_PACKAGES = re.compile(r"(?:lib/python[^/]+/|Lib/)?site-packages/(.+)")
_INFO_FOLDER = re.compile(r"[^/]+\.(dist|egg)-info")
# They describe one installation, or are written anew.
_NOT_CARRIED = re.compile(
    r"INSTALLER|REQUESTED|RECORD.*|WHEEL|METADATA|PKG-INFO|direct_url\.json|uv_.*\.json"
    r"|(SOURCES|installed-files|requires)\.txt"
)


@dataclass(frozen=True)
class WheelContents:
    #: By their names in the wheel.
    files: Mapping[str, Path]
    #: By their names in its .dist-info folder.
    info_files: Mapping[str, Path]
    #: The core metadata, as text.
    metadata: str
    requires: list[str]
    #: The tags of the wheel that the recipe's script installed, if it did.
    tags: list[str]


def site_packages_paths(unpacked: Path) -> dict[str, str]:
    """Return the package's paths, by their names under site-packages."""
    entries = archive.parse_paths(archive.read_unpacked(unpacked, archive.PATHS_JSON) or b"")
    paths = (entry["_path"] for entry in entries)
    return {match[1]: match[0] for match in map(_IN_SITE_PACKAGES.fullmatch, paths) if match}


def project_of(artifact: Artifact, unpacked: Path) -> str:
    """Return what pip calls a conda package: `torch` for pytorch."""
    folders = _info_folders(site_packages_paths(unpacked))
    is_told = len(folders) == 1
    return canonicalize_name(
        folders[0].removesuffix(".egg-info").partition("-")[0] if is_told else artifact.name
    )


def top_modules(unpacked: Path) -> list[str]:
    """List the modules and packages that lie directly in site-packages."""
    found = (
        re.fullmatch(r"(\w+)(/__init__\.py|\.py|(\.[\w-]+)?\.so)", n) for n in site_packages_paths(unpacked)
    )
    return sorted({match[1] for match in found if match})


def read_contents(artifact: Artifact, unpacked: Path, prefix: Path, job_folder: Path) -> WheelContents:
    """Collect a wheel's files and metadata.

    Links are followed in `prefix`, where the package is installed.
    """
    paths = site_packages_paths(unpacked)
    info, *others = _info_folders(paths) or [""]
    if others:
        hint = "Give each Python project an output of its own."
        raise RecipesError(f"one wheel cannot hold both {info} and {others[0]}", hint=hint)
    files = {
        name: file
        for each, path in paths.items()
        for name, file in _files_at(each, unpacked / path, prefix / path, job_folder)
        if not name.endswith(".pyc")
    }
    own = {name: files.pop(name) for name in list(files) if name.partition("/")[0] == info}
    carried = {name.partition("/")[2]: file for name, file in own.items() if "/" in name}
    # setuptools once wrote the metadata as one file named like the folder.
    core = carried.get("METADATA") or carried.get("PKG-INFO") or own.get(info)
    wheel = carried["WHEEL"].read_text(encoding="utf-8") if "WHEEL" in carried else ""
    return WheelContents(
        files,
        {name: file for name, file in carried.items() if not _NOT_CARRIED.fullmatch(name)},
        core.read_text(encoding="utf-8") if core else _metadata_from_conda(artifact, unpacked),
        (PathDistribution(core.parent).requires or []) if core and carried else [],
        re.findall(r"^Tag: *(\S+)", wheel, re.MULTILINE),
    )


def _info_folders(paths: Mapping[str, str]) -> list[str]:
    return sorted({top for name in paths if _INFO_FOLDER.fullmatch(top := name.partition("/")[0])})


def _files_at(name: str, packed: Path, installed: Path, job_folder: Path) -> Iterator[tuple[str, Path]]:
    if packed.is_symlink():
        target = installed if installed.exists() else packed
        inside = sorted(target.rglob("*")) if target.is_dir() else [target]
        for file in (confined(file, job_folder) for file in inside if file.is_file()):
            yield Path(name, file.relative_to(target)).as_posix(), file
    elif packed.is_file():
        yield name, confined(packed, job_folder)


def _metadata_from_conda(artifact: Artifact, unpacked: Path) -> str:
    about = archive.parse_about(archive.read_unpacked(unpacked, archive.ABOUT_JSON) or b"{}")
    fields = {
        "Metadata-Version": "2.1",
        "Name": artifact.name,
        "Summary": about.get("summary"),
        "Home-page": about.get("home"),
        "License": about.get("license"),
    }
    return "".join(f"{key}: {' '.join(str(value).split())}\n" for key, value in fields.items() if value)
