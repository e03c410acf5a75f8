"""Makes the Python metadata in a relabelled package state the version that the package has."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from email.parser import HeaderParser
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from condabuild_tools.building.finishing import PayloadEdits
from condabuild_tools.channels.wheel_file import record_hash
from condabuild_tools.core import archive
from condabuild_tools.core.job import Job, Relabel, SourceChoice
from condabuild_tools.core.provenance import RelabelledProject
from condabuild_tools.core.recipe_source import text_of
from condabuild_tools.planning.rendering import RenderRequest, render
from condabuild_tools.solving.services import Services

# Only at the top of site-packages. What lies deeper is vendored.
_METADATA = re.compile(
    r"(?P<folder>(.*/)?site-packages/[^/]+\.(dist|egg)-info)(/(METADATA|PKG-INFO|RECORD|requires\.txt))?"
)
_VERSION = re.compile(r"^(Version:[ \t]*)\S+", re.MULTILINE | re.IGNORECASE)
_REQUIRES_DIST = re.compile(r"^(Requires-Dist:[ \t]*)([^\r\n]+)", re.MULTILINE | re.IGNORECASE)
_END_OF_HEADERS = re.compile(r"(?=\n\r?\n)")

#: By canonical name.
Projects = Mapping[str, RelabelledProject]


@dataclass(frozen=True)
class Distribution:
    """A .dist-info or .egg-info in a package."""

    folder: str
    project: str
    version: Version
    #: By path, the text of those of its files that can hold a version.
    texts: Mapping[str, str]


def relabelling_of(
    packages: Sequence[Path], job: Job, inherited: Projects, services: Services
) -> tuple[dict[str, RelabelledProject], dict[Path, PayloadEdits]]:
    """Return the `inherited` projects with the job's own, and the edits for each of its packages."""
    distributions = {package: distributions_in(package) for package in packages}
    projects = dict(inherited)
    if any(distributions.values()):
        versions = _recipe_versions(job, services)
        for package, found in distributions.items():
            name, version, _ = archive.split_filename(package.name)
            projects |= own_projects(found, versions.get(name, version), version)
    return projects, {package: edits_for(found, projects) for package, found in distributions.items()}


def distributions_in(package: Path) -> list[Distribution]:
    """Read a package's distributions. Its payload is opened only if it has one."""
    listing = archive.read_info(package, archive.PATHS_JSON).get(archive.PATHS_JSON, b"{}")
    if not any(_METADATA.fullmatch(each["_path"]) for each in archive.parse_paths(listing)):
        return []
    folders: dict[str, dict[str, str]] = {}
    for member, content in archive.members(package, "pkg"):
        if content and (found := _METADATA.fullmatch(member.name)):
            archive.check_metadata_size(package, member.name, member.size)
            text = content.read().decode(errors="surrogateescape")
            folders.setdefault(found["folder"], {})[member.name] = text
    distributions = []
    for folder, texts in folders.items():
        main = next((text for path, text in texts.items() if _is_main(path)), "")
        headers = HeaderParser().parsestr(main)
        if headers["Name"] and (version := _parsed(str(headers["Version"]))):
            distributions.append(
                Distribution(folder, canonicalize_name(str(headers["Name"])), version, texts)
            )
    return distributions


def _recipe_versions(job: Job, services: Services) -> dict[str, str]:
    """Render the job with no relabelling, and return the version of each output."""
    commits = enumerate(text_of(source, "commit") for source in job.sources)
    choices = [SourceChoice(ref=commit, position=position) for position, commit in commits if commit]
    choices += [choice for choice in job.source_choices if choice.path]
    request = RenderRequest.of_job(job, Relabel(), tuple(choices) if job.reads_source else ())
    rendered, _ = render(request, services)
    return {output["name"]: output["version"] for build in rendered["builds"] for output in build["outputs"]}


def own_projects(distributions: Iterable[Distribution], recipe_version: str, version: str) -> Projects:
    """Pick those at the recipe's version or the package's. One at any other has a life of its own."""
    old, new = _parsed(recipe_version), _parsed(version)
    projects = {}
    for each in distributions:
        if new and _is_at(each.version, new):
            projects[each.project] = RelabelledProject(str(old or new), str(each.version))
        elif old and new and _is_at(each.version, old):
            projects[each.project] = RelabelledProject(str(each.version), str(new))
    return projects


def edits_for(distributions: Sequence[Distribution], projects: Projects) -> PayloadEdits:
    """Give each distribution its new version, and have its requirements accept those of the others."""
    contents: dict[str, bytes] = {}
    renamed: dict[str, str] = {}
    for each in distributions:
        own = projects.get(each.project)
        if own is None or str(each.version) not in (own.old, own.new):
            continue
        version = own.new if str(each.version) != own.new else None
        texts = {path: _edited(path, text, version, projects) for path, text in each.texts.items()}
        changed = {path: _encoded(text) for path, text in texts.items() if text != each.texts[path]}
        folder = _folder_at(each.folder, version) if version else each.folder
        if changed and (record := texts.get(f"{each.folder}/RECORD")):
            changed[f"{each.folder}/RECORD"] = _edited_record(record, each.folder, folder, changed)
        if folder != each.folder:
            renamed[each.folder] = folder
        contents |= changed
    return PayloadEdits(contents, renamed)


def _edited(path: str, text: str, version: str | None, projects: Projects) -> str:
    if path.endswith("/requires.txt"):
        return re.sub(r"[^\r\n]+", lambda line: _accepting(line[0], projects), text)
    if not _is_main(path):
        return text
    headers, *description = _END_OF_HEADERS.split(text, maxsplit=1)
    headers = _REQUIRES_DIST.sub(lambda line: line[1] + _accepting(line[2], projects), headers)
    if version:
        headers = _VERSION.sub(lambda line: line[1] + version, headers, count=1)
    return "".join([headers, *description])


def _accepting(text: str, projects: Projects) -> str:
    """Pin a requirement to a project's new version, where only the relabelling keeps it from matching."""
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        return text
    project, accepts = projects.get(canonicalize_name(requirement.name)), requirement.specifier.contains
    if project and accepts(project.old, prereleases=True) and not accepts(project.new, prereleases=True):
        requirement.specifier = SpecifierSet(f"=={project.new}")
        return str(requirement)
    return text


def _folder_at(folder: str, version: str) -> str:
    """Put the version into `name-1.0.dist-info` or `name-1.0-py3.12.egg-info`. `name.egg-info` has none."""
    return re.sub(r"-\d[^-/]*(?=(-py\d[^/]*)?\.(dist|egg)-info$)", f"-{version}", folder)


def _edited_record(text: str, old_folder: str, new_folder: str, changed: Mapping[str, bytes]) -> bytes:
    site_packages, _, old = old_folder.rpartition("/")
    new = new_folder.rpartition("/")[2]
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    for path, *facts in filter(None, csv.reader(text.splitlines())):
        content = changed.get(f"{site_packages}/{path}")
        moved = new + path.removeprefix(old) if path.startswith(f"{old}/") else path
        rows.writerow([moved, record_hash(io.BytesIO(content)), len(content)] if content else [moved, *facts])
    return _encoded(record.getvalue())


def _is_main(path: str) -> bool:
    # distutils writes an .egg-info as one file.
    return path.endswith(("/METADATA", "/PKG-INFO", ".egg-info"))


def _is_at(version: Version, other: Version) -> bool:
    """A local part, as in 1.0+cpu, makes no other version."""
    return Version(version.public) == Version(other.public)


def _parsed(version: str) -> Version | None:
    try:
        return Version(version)
    except InvalidVersion:
        return None


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
