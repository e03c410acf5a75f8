"""CEP 27's publish attestation: an in-toto statement, signed in a Sigstore bundle."""

import base64
import json
from dataclasses import dataclass
from typing import Any

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "https://schemas.conda.org/attestations-publish-1.schema.json"
PAYLOAD_TYPE = "application/vnd.in-toto+json"
#: What reading JSON of the wrong shape raises.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)

#: A Sigstore bundle as JSON. Other tools write them too, so nothing in it is sure until it is verified.
Bundle = dict[str, Any]


class BadAttestationError(Exception):
    """Its text goes on from "the attestation"."""


@dataclass(frozen=True)
class Statement:
    """Says that this file was published to this channel."""

    filename: str
    sha256: str
    channel: str

    def to_bytes(self) -> bytes:
        statement = {
            "_type": STATEMENT_TYPE,
            "subject": [{"name": self.filename, "digest": {"sha256": self.sha256}}],
            "predicateType": PREDICATE_TYPE,
            "predicate": {"targetChannel": self.channel},
        }
        return json.dumps(statement, separators=(",", ":")).encode()

    def check(self, bundle: Bundle) -> None:
        """Raise unless the bundle states this. Its signature is not looked at."""
        try:
            stated = json.loads(payload_of(bundle))
            kinds = bundle["dsseEnvelope"]["payloadType"], stated["_type"], stated["predicateType"]
            subjects = [(each["name"], each["digest"].get("sha256")) for each in stated["subject"]]
            channel = (stated.get("predicate") or {}).get("targetChannel")
        except MALFORMED:
            raise BadAttestationError("is malformed") from None
        if kinds != (PAYLOAD_TYPE, STATEMENT_TYPE, PREDICATE_TYPE):
            raise BadAttestationError("is not a CEP 27 publish attestation")
        if [name for name, _ in subjects] != [self.filename]:
            raise BadAttestationError("is for another file")
        if subjects != [(self.filename, self.sha256)]:
            raise BadAttestationError("is for other bytes")
        if channel != self.channel:
            raise BadAttestationError(f"is for the channel {channel!r:.200}, not {self.channel!r}")


def payload_of(bundle: Bundle) -> bytes:
    return base64.b64decode(bundle["dsseEnvelope"]["payload"], validate=True)


def is_keyless(bundle: Bundle) -> bool:
    material = bundle.get("verificationMaterial")
    return isinstance(material, dict) and ("certificate" in material or "x509CertificateChain" in material)


def parse_bundles(content: bytes) -> list[Bundle]:
    """Read a `.sigs` file, which is a JSON list of bundles."""
    try:
        bundles = json.loads(content)
    except MALFORMED:
        raise BadAttestationError("is not JSON") from None
    if not (bundles and isinstance(bundles, list) and all(isinstance(each, dict) for each in bundles)):
        raise BadAttestationError("is not a list of Sigstore bundles")
    return bundles


def encode_bundles(bundles: list[Bundle]) -> str:
    return json.dumps(bundles, indent=1, sort_keys=True) + "\n"
