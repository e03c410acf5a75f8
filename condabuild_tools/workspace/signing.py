"""The `signing` key of a target in channels.yaml."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from condabuild_tools.core.secrets import withhold_secret
from condabuild_tools.workspace.tokens import SecretVariable
from condabuild_tools.workspace.yaml_file import Strict, TextOrList

GITHUB_ISSUER = "https://token.actions.githubusercontent.com"


def _withheld(variable: str) -> str:
    withhold_secret(variable)
    return variable


def _file_names(names: list[str]) -> list[str]:
    if any("-----BEGIN" in name or not name.isprintable() for name in names):
        raise ValueError("expected the name of a file that holds a public key, not a key itself")
    return names


def _narrow_enough(identities: list[str]) -> list[str]:
    for identity in identities:
        if "*" in identity and not re.match(r"\w+://[^/*]+/[^/*]+/", identity):
            raise ValueError(f"`{identity}` would trust strangers: a `*` may only follow https://HOST/OWNER/")
    return identities


class Signing(Strict):
    """How a target signs, and whose attestations it trusts. It signs through Sigstore unless it has a key."""

    key_env: Annotated[SecretVariable, AfterValidator(_withheld)] | None = Field(
        default=None, description="The variable that holds the private key, as PEM"
    )
    public_keys: Annotated[TextOrList, AfterValidator(_file_names)] = Field(
        default=[], description="The files of the trusted public keys, in the workspace"
    )
    identities: Annotated[TextOrList, AfterValidator(_narrow_enough)] = Field(
        default=[], description="The trusted Sigstore identities; `*` matches any text"
    )
    issuer: str = Field(default=GITHUB_ISSUER, description="Who vouches for those identities")
    trust_config: str | None = Field(
        default=None, description="The client trust configuration of your own Sigstore; unset: the public one"
    )

    @property
    def is_keyless(self) -> bool:
        return bool(self.identities) and not self.key_env

    @model_validator(mode="after")
    def _trusts_someone(self) -> Self:
        if self.key_env and not self.public_keys:
            raise ValueError("`key_env` needs `public_keys`, so that anyone can verify without the secret")
        if not (self.public_keys or self.identities):
            raise ValueError("expected `key_env` and `public_keys`, or `identities` to sign through Sigstore")
        return self
