"""Reads a server's token from the environment, and puts it into a header."""

import base64
import os
import re
from typing import Annotated

from pydantic import AfterValidator

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.secrets import declare_secret


def _secret_variable(name: str) -> str:
    # The value is not quoted back: a token pasted here by mistake must not reach a log.
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("expected the name of an environment variable, not the secret itself")
    declare_secret(name)
    return name


SecretVariable = Annotated[str, AfterValidator(_secret_variable)]


def token_in(variable: str) -> str | None:
    """Return the token in an environment variable, which is masked in all output from now on."""
    declare_secret(variable)
    token = os.environ.get(variable, "").strip()
    # An HTTP library would refuse such a header with a message that quotes it.
    if not (token.isascii() and token.isprintable()):
        raise InputError(f"${variable} holds a line break or a character that no token has")
    return token or None


def token_header(token: str, username: str | None = None) -> dict[str, str]:
    """Return the header that sends a bearer token or, with `username`, that user's password."""
    if username is None:
        return {"Authorization": f"Bearer {token}"}
    return {"Authorization": f"Basic {base64.b64encode(f'{username}:{token}'.encode()).decode()}"}
