"""Asks grayskull what a Python project needs, and fills the gaps that it leaves from the project's files."""

import json
import re
import shutil
import sys
import tarfile
import tomllib
from email.message import Message
from email.parser import BytesHeaderParser
from pathlib import Path
from typing import Any

import requests
from grayskull.base import pkg_info
from grayskull.cli import stdout
from grayskull.config import Configuration
from grayskull.license import discovery
from grayskull.strategy.pypi import get_metadata
from souschef.recipe import Recipe

_NOT_SOURCE = shutil.ignore_patterns(".*", "venv", "build", "dist", "recipes", "channel", "*.egg-info")


def _offline(*arguments: Any, **options: Any) -> None:
    raise requests.ConnectionError


def describe(source: str) -> dict[str, Any]:
    # The source says all that we need. grayskull would also ask four websites, and fail without them.
    requests.get = _offline  # type: ignore[assignment]
    pkg_info.is_pkg_available = stdout.is_pkg_available = lambda *_, **__: True
    discovery.search_license_api_github = discovery.search_license_repo = lambda *_, **__: None
    discovery.get_short_license_id = lambda name: None

    root = _copy_of(Path(source))
    headers = _headers(root)
    with tarfile.open("project.tar", "w") as archive:
        archive.add(root, "project")
    config = Configuration(
        name="project", from_local_sdist=True, local_sdist=str(Path("project.tar").resolve())
    )
    found = get_metadata(Recipe(name="project"), config)
    name = found["package"]["name"] or headers["Name"]
    licence_files = sorted(
        file.name
        for file in root.iterdir()
        if re.match("licen[cs]e|copying", file.name, re.I) and file.is_file()
    )
    licence = headers["License-Expression"] or found["about"]["license"]
    if not licence and licence_files:
        licence = discovery.get_license_type(str(root / licence_files[0]))
    links = [link.rpartition(",")[2].strip() for link in headers.get_all("Project-URL", [])]
    home = headers["Home-page"] or min(links, key=len, default=None)
    return {
        "name": name,
        "version": found["package"]["version"] or headers["Version"],
        "requirements": found["requirements"],
        "entry_points": found["build"]["entry_points"] or [],
        "imports": _imports(root, name, found["test"]["imports"]),
        "commands": found["test"]["commands"],
        "is_compiled": config.is_arch,
        "summary": found["about"]["summary"],
        "home": found["about"]["home"] or home,
        "license": licence,
        "license_files": licence_files,
    }


def _imports(root: Path, name: str, guessed: list[str]) -> list[str]:
    """grayskull takes folders of documents for packages, and falls back on the project's name."""
    places = [place for folder in (root, root / "src", root / "lib") for place in folder.glob("[!._]*")]
    packages = sorted(each.name for each in places if (each / "__init__.py").exists())
    packages = [each for each in packages if not re.match("test|doc|example|bench", each)]
    present = {*packages, *(each.stem for each in places if each.suffix == ".py")}
    named = [each for each in sorted(present) if each.lower() == re.sub(r"\W", "_", name.lower())]
    return named or [each for each in guessed if each in present] or packages or guessed


def _copy_of(source: Path) -> Path:
    """grayskull runs setup.py, which must not write into the user's folder."""
    root = Path("source").resolve()
    if source.is_dir():
        shutil.copytree(source, root, symlinks=True, ignore=_NOT_SOURCE)
        return root
    shutil.unpack_archive(source, root, **({} if source.suffix == ".zip" else {"filter": "data"}))  # type: ignore[arg-type]
    entries = list(root.iterdir())
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else root


def _headers(root: Path) -> Message:
    """The release's metadata; for a checkout, what pyproject.toml has of it."""
    if (root / "PKG-INFO").exists():
        return BytesHeaderParser().parsebytes((root / "PKG-INFO").read_bytes())
    file = root / "pyproject.toml"
    project = tomllib.loads(file.read_text("utf-8-sig")).get("project", {}) if file.exists() else {}
    headers = Message()
    for header, key in (("Name", "name"), ("Version", "version"), ("License-Expression", "license")):
        if isinstance(project.get(key), str):
            headers[header] = project[key]
    for link in project.get("urls", {}).values():
        headers["Project-URL"] = link
    return headers


if __name__ == "__main__":
    answer = Path(sys.argv[2])
    answer.write_text(json.dumps(describe(**json.loads(Path(sys.argv[1]).read_bytes())), default=list))
