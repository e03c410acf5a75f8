"""The part of CycloneDX 1.6 that our SBOMs use."""

import json
import re
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Literal, Self
from urllib.parse import quote, urlsplit

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression
from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from condabuild_tools.core.secrets import for_the_public, mask

#: What a component is to the file, and so its scope. A host package may be compiled in, as headers or a
#: static library are, so it is not `excluded`, which scanners pass over.
Role = Literal["run", "embedded", "source", "host", "build"]
Scope = Literal["required", "optional", "excluded"]
SCOPES: dict[Role, Scope] = {
    "run": "required",
    "embedded": "required",
    "source": "required",
    "host": "optional",
    "build": "excluded",
}
ReferenceType = Literal["website", "vcs", "documentation", "source-distribution"]
#: By hashlib's name: CycloneDX's name, and the number of digits.
_ALGORITHMS = {
    "md5": ("MD5", 32),
    "sha1": ("SHA-1", 40),
    "sha256": ("SHA-256", 64),
    "sha384": ("SHA-384", 96),
    "sha512": ("SHA-512", 128),
}
_MAX_TEXT = 1000


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, populate_by_name=True, defer_build=True)


class Hash(_Part):
    alg: str
    content: str


class Property(_Part):
    name: str
    value: str


class Reference(_Part):
    type: ReferenceType
    url: str


class SpdxLicense(_Part):
    expression: str


class _Named(_Part):
    name: str


class OtherLicense(_Part):
    license: _Named


class Component(_Part):
    type: Literal["library", "application", "platform", "file"]
    ref: Annotated[str, Field(alias="bom-ref")] = ""
    name: str
    version: str = ""
    description: str = ""
    scope: Scope | None = None
    purl: str = ""
    hashes: tuple[Hash, ...] = ()
    licenses: tuple[SpdxLicense | OtherLicense, ...] = ()
    external_references: tuple[Reference, ...] = ()
    properties: tuple[Property, ...] = ()
    components: tuple["Component", ...] = ()

    def in_role(self, role: Role, identity: str, scope: Scope | None = None) -> Self:
        """Make it a component of a file. `identity` tells it from the others in that role."""
        return self.model_copy(
            update={
                "ref": f"{role}:{identity}",
                "scope": scope or SCOPES[role],
                "properties": (*properties(role=role), *self.properties),
            }
        )

    @property
    def role(self) -> str:
        return self.ref.partition(":")[0]


class _Metadata(_Part):
    component: Component
    properties: tuple[Property, ...]


class _Document(_Part):
    metadata: _Metadata
    components: tuple[Component, ...]


@dataclass(frozen=True)
class Sbom:
    subject: Component
    components: tuple[Component, ...]
    #: Whether the components come from a record of the build, or only from what the file says of itself.
    has_build_record: bool
    built: datetime | None = None

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        """Read the SBOM that one of our wheels carries. Raises ValueError."""
        document = _Document.model_validate_json(content)
        has_build_record = document.metadata.properties == _basis(has_build_record=True)
        return cls(document.metadata.component, document.components, has_build_record)

    def of_file(self, sha256: str) -> Self:
        return replace(self, subject=self.subject.model_copy(update={"hashes": hashes({"sha256": sha256})}))

    def to_json(self) -> str:
        """Return the document. It depends on the file alone: no clock, no random number, no tool version."""
        subject = self.subject.ref
        components = {each.ref: each for each in self.components}
        metadata = {
            "tools": {"components": [{"type": "application", "name": "recipes"}]},
            "component": _as_json(self.subject),
            "properties": [_as_json(each) for each in _basis(has_build_record=self.has_build_record)],
        }
        if self.built:
            metadata["timestamp"] = f"{self.built:%Y-%m-%dT%H:%M:%SZ}"
        used = [ref for ref, each in components.items() if each.scope == "required"]
        content = {
            "metadata": metadata,
            "components": [_as_json(each) for each in components.values()],
            "dependencies": [{"ref": subject, "dependsOn": used}],
            # Requirements are not solved, and a source may bring others' code along.
            "compositions": [{"aggregate": "incomplete", "dependencies": [subject]}],
        }
        serial = uuid.uuid5(uuid.NAMESPACE_URL, json.dumps(content))
        head = {"bomFormat": "CycloneDX", "specVersion": "1.6", "serialNumber": serial.urn, "version": 1}
        return json.dumps(head | content, indent=1) + "\n"


def _basis(*, has_build_record: bool) -> tuple[Property, ...]:
    return properties(basis="build record" if has_build_record else "metadata")


def _as_json(part: _Part) -> dict[str, object]:
    return part.model_dump(mode="json", by_alias=True, exclude_defaults=True)


def one_line(value: object) -> str:
    """Make a short line of a value from a package's metadata, which may be of any type and size."""
    if not isinstance(value, str):
        return ""
    return " ".join(value.split())[:_MAX_TEXT].encode(errors="replace").decode()


def licenses(text: object) -> tuple[SpdxLicense | OtherLicense, ...]:
    """State a licence as SPDX if it is that, and otherwise in its own words: `BSD` does not say which."""
    if not (line := one_line(text)):
        return ()
    try:
        return (SpdxLicense(expression=canonicalize_license_expression(line)),)
    except InvalidLicenseExpression:
        return (OtherLicense(license=_Named(name=line)),)


def hashes(by_algorithm: Mapping[str, str]) -> tuple[Hash, ...]:
    """State those of the hashes that CycloneDX has a name for."""
    return tuple(
        Hash(alg=algorithm, content=value)
        for name, (algorithm, digits) in _ALGORITHMS.items()
        if re.fullmatch(f"[0-9a-f]{{{digits}}}", value := by_algorithm.get(name, "").lower())
    )


def properties(**values: object) -> tuple[Property, ...]:
    return tuple(
        Property(name=f"recipes:{name.replace('_', '-')}", value=line)
        for name, value in values.items()
        if (line := one_line(value))
    )


def references(urls: Iterable[tuple[ReferenceType, object]]) -> tuple[Reference, ...]:
    """State those of the values that are URLs, with no credentials."""
    found = ((kind, _as_url(one_line(value))) for kind, value in urls)
    return tuple(dict.fromkeys(Reference(type=kind, url=url) for kind, url in found if url))


def _as_url(text: str) -> str:
    try:
        parts = urlsplit(mask(for_the_public(text), {}))
        if not (parts.scheme and parts.hostname) or " " in parts.netloc or parts.port == 0:
            return ""
    except ValueError:
        return ""
    escaped = {name: _escape(getattr(parts, name)) for name in ("path", "query", "fragment")}
    is_plain_host = _escape(parts.netloc) == parts.netloc and parts.netloc.count("@") <= 1
    return parts._replace(**escaped).geturl() if is_plain_host else ""


def _escape(text: str) -> str:
    """Escape what a URL cannot hold, and leave what is escaped already."""
    return re.sub("%(?![0-9A-Fa-f]{2})", "%25", quote(text, safe="%/:?@!$&'()*+,;="))


def purl(kind: str, name: str, version: str = "", **qualifiers: str) -> str:
    """Return a package URL, which is how scanners know a package."""
    text = f"pkg:{kind}/{quote(name, safe='')}" + (f"@{quote(version, safe='')}" if version else "")
    pairs = [f"{key}={quote(value, safe='')}" for key, value in sorted(qualifiers.items()) if value]
    return f"{text}?{'&'.join(pairs)}" if pairs else text
