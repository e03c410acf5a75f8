"""Signs and verifies with an ECDSA P-256 key, in the bundles that cosign reads."""

import base64
import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.files import read_text
from condabuild_tools.evidence.statement import MALFORMED, PAYLOAD_TYPE, Bundle, Statement, payload_of

_BUNDLE_TYPE = "application/vnd.dev.sigstore.bundle.v0.3+json"
_ALGORITHM = ec.ECDSA(hashes.SHA256())
_UNREADABLE = (ValueError, TypeError, UnsupportedAlgorithm)
_MAKE_PRIVATE = "openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out private.pem"
_MAKE_PUBLIC = "openssl pkey -in private.pem -pubout"


@dataclass(frozen=True)
class PublicKey:
    key: ec.EllipticCurvePublicKey

    @classmethod
    def from_file(cls, file: Path) -> Self:
        text = read_text(file)
        if "PRIVATE KEY" in text:
            hint = f"If it was committed, replace the key. Its public half comes from `{_MAKE_PUBLIC}`."
            raise InputError("holds a private key", file=file, hint=hint)
        if text.count("BEGIN PUBLIC KEY") > 1:
            raise InputError("holds several keys", file=file, hint="Give each a file, and list them all.")
        with suppress(*_UNREADABLE):
            key = serialization.load_pem_public_key(text.encode())
            if isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, ec.SECP256R1):
                return cls(key)
        hint = f"Write it with `{_MAKE_PUBLIC}`."
        raise InputError("is not an ECDSA P-256 public key in PEM format", file=file, hint=hint)

    @property
    def fingerprint(self) -> str:
        der = self.key.public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        return _base64(hashlib.sha256(der).digest())

    def has_signed(self, bundle: Bundle) -> bool:
        try:
            [signature] = bundle["dsseEnvelope"]["signatures"]
            self.key.verify(base64.b64decode(signature["sig"]), _signed_bytes(payload_of(bundle)), _ALGORITHM)
        except (InvalidSignature, *MALFORMED):
            return False
        return True


class PrivateKey:
    def __init__(self, key: ec.EllipticCurvePrivateKey) -> None:
        self._key = key
        self.public = PublicKey(key.public_key())

    @classmethod
    def from_variable(cls, variable: str) -> Self:
        with suppress(*_UNREADABLE):
            key = serialization.load_pem_private_key(os.environ[variable].encode(), password=None)
            if isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, ec.SECP256R1):
                return cls(key)
        raise InputError(
            f"${variable} does not hold an unencrypted ECDSA P-256 private key in PEM format",
            hint=f"Make one with `{_MAKE_PRIVATE}`, and set the variable to that file's content.",
        )

    def sign(self, statement: Statement) -> Bundle:
        payload = statement.to_bytes()
        signature = self._key.sign(_signed_bytes(payload), _ALGORITHM)
        return {
            "mediaType": _BUNDLE_TYPE,
            "verificationMaterial": {"publicKey": {"hint": self.public.fingerprint}},
            "dsseEnvelope": {
                "payloadType": PAYLOAD_TYPE,
                "payload": _base64(payload),
                "signatures": [{"sig": _base64(signature)}],
            },
        }

    def has_signed(self, bundle: Bundle) -> bool:
        return self.public.has_signed(bundle)


def _signed_bytes(payload: bytes) -> bytes:
    """Return what DSSE signs: the payload with its type, each after its length."""
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
