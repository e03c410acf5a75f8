"""Makes and checks one target's attestations, as its `signing` key says."""

import os
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from condabuild_tools.core.errors import InputError
from condabuild_tools.evidence.statement import (
    BadAttestationError,
    Bundle,
    Statement,
    encode_bundles,
    is_keyless,
    parse_bundles,
)
from condabuild_tools.workspace.signing import Signing

if TYPE_CHECKING:
    from condabuild_tools.evidence.keyless import Sigstore
    from condabuild_tools.evidence.keys import PublicKey


class Signer(Protocol):
    def sign(self, statement: Statement) -> Bundle: ...

    def has_signed(self, bundle: Bundle) -> bool: ...


class Attestor:
    """`sigs` is always the content of a file's `.sigs`, or None if it has none."""

    def __init__(self, target: str, channel_url: str, settings: Signing, root: Path) -> None:
        self._target = target
        self._channel_url = channel_url.rstrip("/")
        self._settings = settings
        self._root = root

    def check_can_sign(self) -> None:
        """Fail now if signing would fail for lack of the right key or of an identity."""
        _ = self._signer

    def fault(self, filename: str, sha256: str, sigs: bytes | None) -> str | None:
        """Say what is wrong, unless a trusted signer states that this file was published here."""
        if sigs is None:
            return "has no attestation"
        statement = Statement(filename, sha256, self._channel_url)
        try:
            *others, newest = parse_bundles(sigs)
            for bundle in others:
                with suppress(BadAttestationError):
                    self._verify(statement, bundle)
                    return None
            self._verify(statement, newest)
        except BadAttestationError as error:
            return f"has an attestation that {error}"
        return None

    def is_signed(self, filename: str, sha256: str, sigs: bytes | None) -> bool:
        """Say whether the present signer has attested the file, and not only one that is being retired."""
        bundles = _stating(Statement(filename, sha256, self._channel_url), sigs)
        return any(map(self._signer.has_signed, bundles))

    def sign(self, filename: str, sha256: str, sigs: bytes | None) -> str:
        """Return the new `.sigs`. Earlier attestations of the same stay, for those who know only that key."""
        statement = Statement(filename, sha256, self._channel_url)
        return encode_bundles([*_stating(statement, sigs), self._signer.sign(statement)])

    def _verify(self, statement: Statement, bundle: Bundle) -> None:
        statement.check(bundle)
        if self._settings.identities and is_keyless(bundle):
            if not self._sigstore.has_signed(bundle):
                raise BadAttestationError("is not signed by a trusted identity")
        elif not any(key.has_signed(bundle) for key in self._public_keys):
            raise BadAttestationError("is not signed by a trusted key")

    @cached_property
    def _signer(self) -> Signer:
        from condabuild_tools.evidence.keys import PrivateKey

        if self._settings.is_keyless:
            self._sigstore.check_can_sign(self._target)
            return self._sigstore
        variable = self._settings.key_env
        if not variable:
            hint = "Name the variable that holds it with `key_env`, under the target's `signing`."
            raise InputError(f"adding to `{self._target}` needs its signing key", hint=hint)
        if not os.environ.get(variable, "").strip():
            raise InputError(
                f"adding to `{self._target}` needs its signing key, but ${variable} is not set",
                hint="Set it to the content of the private key's PEM file.",
            )
        key = PrivateKey.from_variable(variable)
        if key.public.fingerprint not in [each.fingerprint for each in self._public_keys]:
            raise InputError(
                f"the key in ${variable} is not one that `{self._target}` trusts",
                hint="Use the right key, or add this one's public half to the target's `public_keys`.",
            )
        return key

    @cached_property
    def _public_keys(self) -> list["PublicKey"]:
        from condabuild_tools.evidence.keys import PublicKey

        return [PublicKey.from_file(self._root / name) for name in self._settings.public_keys]

    @cached_property
    def _sigstore(self) -> "Sigstore":
        if not find_spec("sigstore"):
            hint = "Install `recipes` with the extra `sigstore`."
            raise InputError(f"`{self._target}` uses Sigstore, whose client is not installed", hint=hint)
        from condabuild_tools.evidence.keyless import Sigstore

        return Sigstore(self._settings, self._root)


def _stating(statement: Statement, sigs: bytes | None) -> list[Bundle]:
    """Return the bundles that make this statement, whoever signed them."""
    bundles = []
    with suppress(BadAttestationError):
        for bundle in parse_bundles(sigs or b""):
            with suppress(BadAttestationError):
                statement.check(bundle)
                bundles.append(bundle)
    return bundles
