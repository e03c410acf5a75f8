"""Signs and verifies through Sigstore, where a CI job's identity stands for a key."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cryptography import x509
from sigstore import dsse, errors, models, oidc
from sigstore.sign import SigningContext
from sigstore.verify import Verifier, policy

from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.files import read_text
from condabuild_tools.evidence.statement import MALFORMED, Bundle, Statement
from condabuild_tools.workspace.signing import Signing

#: GitHub sets the first in a job with the permission `id-token: write`. Other systems set the second.
_TOKEN_SERVICE = "ACTIONS_ID_TOKEN_REQUEST_URL"
_TOKEN = "SIGSTORE_ID_TOKEN"


@dataclass(frozen=True)
class TrustedIdentities:
    """The policy that sigstore holds a signing certificate to."""

    patterns: list[str]
    issuer: str

    def verify(self, cert: x509.Certificate) -> None:
        policy.OIDCIssuer(self.issuer).verify(cert)
        names = cert.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        identities = [
            *names.get_values_for_type(x509.UniformResourceIdentifier),
            *names.get_values_for_type(x509.RFC822Name),
        ]
        expressions = [re.escape(pattern).replace(r"\*", ".*") for pattern in self.patterns]
        if not any(re.fullmatch(each, identity) for each in expressions for identity in identities):
            raise errors.VerificationError(f"{', '.join(identities)} is not a trusted identity")


class Sigstore:
    def __init__(self, settings: Signing, root: Path) -> None:
        self._identities = TrustedIdentities(settings.identities, settings.issuer)
        self._trust_file = root / settings.trust_config if settings.trust_config else None

    def check_can_sign(self, target: str) -> None:
        if not (os.environ.get(_TOKEN_SERVICE) or os.environ.get(_TOKEN)):
            raise InputError(
                f"`{target}` signs through Sigstore, but this is not a CI job with an identity",
                hint=f"On GitHub, give the job the permission `id-token: write`. Elsewhere, set ${_TOKEN}.",
            )

    def sign(self, statement: Statement) -> Bundle:
        with _explaining("sign"):
            # A token lasts minutes, so each file asks for its own.
            token = oidc.IdentityToken(os.environ.get(_TOKEN) or oidc.detect_credential() or "")
            with SigningContext.from_trust_config(self._trust).signer(token) as signer:
                bundle = signer.sign_dsse(dsse.Statement(statement.to_bytes()))
        try:
            self._identities.verify(bundle.signing_certificate)
        except errors.VerificationError as error:
            hint = "Check `identities` and `issuer` under the target's `signing`."
            raise InputError(f"`verify` would refuse this job's attestations: {error}", hint=hint) from None
        signed: Bundle = json.loads(bundle.to_json())
        return signed

    def has_signed(self, bundle: Bundle) -> bool:
        """Say whether a trusted identity signed the bundle, and the transparency log has it."""
        verifier = self._verifier
        try:
            verifier.verify_dsse(models.Bundle.from_json(json.dumps(bundle)), self._identities)
        except (errors.Error, *MALFORMED):
            return False
        return True

    @cached_property
    def _verifier(self) -> Verifier:
        with _explaining("verify"):
            return Verifier(trusted_root=self._trust.trusted_root)

    @cached_property
    def _trust(self) -> models.ClientTrustConfig:
        if self._trust_file is None:
            return models.ClientTrustConfig.production()
        try:
            return models.ClientTrustConfig.from_json(read_text(self._trust_file))
        except ValueError:
            raise InputError("is not a Sigstore client trust configuration", file=self._trust_file) from None


@contextmanager
def _explaining(action: str) -> Iterator[None]:
    try:
        yield
    except RecipesError:
        raise
    except Exception as error:
        # The errors of its clients have no common base.
        raise RecipesError(
            f"cannot {action} through Sigstore: {str(error) or type(error).__name__}",
            hint="Nothing was changed. Check that Sigstore can be reached, and run the command again.",
        ) from error
