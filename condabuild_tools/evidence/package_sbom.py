"""A conda package's SBOM, from its build record or else from its own metadata."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from condabuild_tools.core import archive
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.metadata import AboutJson, IndexJson
from condabuild_tools.core.package import Package
from condabuild_tools.core.provenance import Provenance, UsedSource, read_provenance
from condabuild_tools.core.specs import name_of
from condabuild_tools.evidence import cyclonedx
from condabuild_tools.evidence.cyclonedx import Component, ReferenceType, Sbom, one_line

#: The first moment of the year 10000, in seconds. conda reads a larger timestamp as milliseconds.
_END_OF_TIME = 253402300800


def read_package_sbom(package: Path) -> Sbom:
    """Make a package's SBOM from its info/ folder."""
    info = archive.read_info(package, archive.INDEX_JSON, archive.ABOUT_JSON)
    if archive.INDEX_JSON not in info:
        raise InputError("is not a conda package: it has no info/index.json", file=package)
    with archive.reading(package):
        index = archive.parse_index(info[archive.INDEX_JSON])
        about = archive.parse_about(info.get(archive.ABOUT_JSON, b"{}"))
    return package_sbom(package.name, index, about, read_provenance(package))


def package_sbom(filename: str, index: IndexJson, about: AboutJson, provenance: Provenance | None) -> Sbom:
    name, version, build = (one_line(index.get(key)) for key in ("name", "version", "build"))
    purl = cyclonedx.purl(
        "conda",
        name,
        version,
        build=build,
        subdir=one_line(index.get("subdir")),
        type=archive.format_of(filename),
    )
    links: dict[ReferenceType, str] = {"website": "home", "vcs": "dev_url", "documentation": "doc_url"}
    constraints = [cyclonedx.properties(constrains=spec) for spec in index.get("constrains", [])]
    subject = Component(
        type="library",
        ref=purl,
        name=name,
        version=version,
        description=one_line(about.get("summary")),
        purl=purl,
        licenses=cyclonedx.licenses(index.get("license") or about.get("license")),
        external_references=cyclonedx.references((kind, about.get(key)) for kind, key in links.items()),
        properties=tuple(each for found in constraints for each in found),
    )
    depends = [one_line(spec) for spec in index.get("depends", [])]
    components = [_requirement(spec) for spec in depends]
    if provenance:
        components += _build_inputs(provenance, run_names=set(map(name_of, depends)))
    return Sbom(subject, tuple(components), provenance is not None, _moment(index.get("timestamp")))


def conda_component(package: Package, license_text: object) -> Component:
    """Describe one exact package, as a lock names it."""
    purl = cyclonedx.purl(
        "conda",
        package.name,
        package.version,
        build=package.build,
        channel="" if package.is_local else package.channel,
        subdir=package.subdir,
        type=archive.format_of(package.filename),
    )
    return Component(
        type="library",
        name=package.name,
        version=package.version,
        purl=purl,
        hashes=cyclonedx.hashes({"md5" if len(package.hash) == 32 else "sha256": package.hash}),
        licenses=cyclonedx.licenses(license_text),
    )


def _requirement(spec: str) -> Component:
    """Describe a run requirement. It has no version, since that is chosen when the package is installed."""
    name = name_of(spec) or spec
    is_virtual = name.startswith("__")
    component = Component(
        type="platform" if is_virtual else "library",
        name=name,
        purl="" if is_virtual else cyclonedx.purl("conda", name),
        properties=cyclonedx.properties(requirement=spec),
    )
    return component.in_role("run", spec)


def _build_inputs(provenance: Provenance, run_names: set[str]) -> Iterator[Component]:
    for number, source in enumerate(provenance.sources, 1):
        yield _source(source, provenance.recipe).in_role("source", str(number))
    for package in sorted(provenance.packages("host"), key=lambda each: each.filename):
        component = conda_component(package, package.license)
        yield component.in_role("host", component.purl, "required" if package.name in run_names else None)
    for package in sorted(provenance.packages("build"), key=lambda each: each.filename):
        component = conda_component(package, package.license)
        yield component.in_role("build", component.purl)
    for name, found in sorted(provenance.host_tools.items()):
        version = found.partition(" ")[0]
        tool = Component(type="application", name=one_line(name), version=one_line(version))
        yield tool.in_role("build", tool.name)


def _source(source: UsedSource, recipe: str) -> Component:
    name = source.name or source.url.rstrip("/").rpartition("/")[2]
    kind: ReferenceType = "vcs" if source.kind == "git" else "source-distribution"
    return Component(
        type="file" if source.kind == "archive" else "library",
        name=one_line(name if name.strip("./") else recipe),
        version=one_line(source.commit),
        hashes=cyclonedx.hashes(source.hashes),
        external_references=cyclonedx.references([(kind, source.url)]),
        properties=cyclonedx.properties(source=source.kind),
    )


def _moment(timestamp: object) -> datetime | None:
    if not isinstance(timestamp, int):
        return None
    seconds = timestamp // 1000 if timestamp >= _END_OF_TIME else timestamp
    return datetime.fromtimestamp(seconds, UTC) if 0 < seconds < _END_OF_TIME else None
