"""A wheel's SBOM. Ours carry theirs, where PEP 770 says; another tool's gets one from its metadata."""

import re
from collections.abc import Iterable, Sequence
from email.message import Message

from packaging.utils import canonicalize_name

from condabuild_tools.evidence import cyclonedx
from condabuild_tools.evidence.cyclonedx import Component, ReferenceType, Sbom, one_line

#: In a wheel's .dist-info folder.
OWN_SBOM = "sboms/recipes.cdx.json"
#: Where auditwheel, delvewheel and delocate put the libraries that they embed.
_EMBEDDED = re.compile(r"(?:[^/]+\.libs|.+/\.dylibs)/[^/]+\.(?:so(?:\.[^/]*)?|dll|dylib)")
_PROJECT = re.compile(r"[\w.-]*")


def embedded_libraries(names: Iterable[str]) -> list[str]:
    """Pick out, of a wheel's files, the libraries that were copied into it."""
    return sorted(filter(_EMBEDDED.fullmatch, names))


def unknown_library(name: str) -> Component:
    """Describe an embedded library of which only the file is known."""
    return Component(type="file", name=one_line(name)).in_role("embedded", one_line(name))


def wheel_sbom(metadata: Message, contents: Sequence[Component], *, has_build_record: bool) -> Sbom:
    """Make an SBOM of a wheel's core metadata, and of what is known to have gone into it."""
    name, version = canonicalize_name(_field(metadata, "Name")), _field(metadata, "Version")
    purl = cyclonedx.purl("pypi", name, version)
    subject = Component(
        type="library",
        ref=purl,
        name=name,
        version=version,
        description=_field(metadata, "Summary"),
        purl=purl,
        licenses=cyclonedx.licenses(_license_of(metadata)),
        external_references=cyclonedx.references(_links(metadata)),
    )
    requirements = map(_requirement, _fields(metadata, "Requires-Dist"))
    return Sbom(subject, (*requirements, *contents), has_build_record)


def _requirement(text: str) -> Component:
    match = _PROJECT.match(text)
    name = canonicalize_name(match[0] if match and match[0] else text)
    component = Component(
        type="library",
        name=name,
        purl=cyclonedx.purl("pypi", name),
        properties=cyclonedx.properties(requirement=text),
    )
    return component.in_role("run", text, "optional" if "extra" in text.partition(";")[2] else None)


def _license_of(metadata: Message) -> str:
    if expression := _field(metadata, "License-Expression"):
        return expression
    classified = [
        each.rpartition(" :: ")[2]
        for each in _fields(metadata, "Classifier")
        if each.startswith("License ::")
    ]
    # Some projects put the licence's whole text here, and setuptools once wrote UNKNOWN.
    first_line, _, more = str(metadata.get("License", "")).strip().partition("\n")
    if classified and (more or first_line in ("", "UNKNOWN")):
        return ", ".join(classified)
    return "" if first_line == "UNKNOWN" else first_line


def _links(metadata: Message) -> list[tuple[ReferenceType, str]]:
    kinds: dict[str, ReferenceType] = {
        "homepage": "website",
        "source": "vcs",
        "repository": "vcs",
        "documentation": "documentation",
    }
    links: list[tuple[ReferenceType, str]] = [("website", _field(metadata, "Home-page"))]
    for label, _, url in (each.partition(",") for each in _fields(metadata, "Project-URL")):
        if kind := kinds.get(label.strip().lower()):
            links.append((kind, url))
    return links


def _field(metadata: Message, name: str) -> str:
    return one_line(str(metadata.get(name, "")))


def _fields(metadata: Message, name: str) -> list[str]:
    return [one_line(str(each)) for each in metadata.get_all(name, [])]
