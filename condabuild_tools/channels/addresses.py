"""Where a target is and how to sign in to it. No server's address is written here."""

import base64
import os
from pathlib import Path
from urllib.parse import urlsplit

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.secrets import declare_secret
from condabuild_tools.workspace.channels_file import (
    AnacondaTarget,
    ArtifactoryTarget,
    DirectoryTarget,
    HostedTarget,
    QuetzTarget,
    S3Target,
    Target,
)


def default_alias() -> str:
    """The server on which the client library looks for a channel that is given by name."""
    from rattler import Channel

    return Channel("name").base_url.removesuffix("/name/")


def folder_of(root: Path, path: str) -> Path:
    return (root / Path(path).expanduser()).resolve()


def server_url(target: HostedTarget) -> str:
    variable = f"{target.type.upper()}_SERVER_URL"
    if url := target.url or os.environ.get(variable):
        return url.rstrip("/")
    if isinstance(target, AnacondaTarget):
        return default_alias().replace("://conda.", "://api.", 1)
    raise InputError(
        f"a {target.type} target needs the address of its server",
        hint=f"Give it a `url`, or set ${variable}.",
    )


def channel_url(root: Path, target: Target) -> str:
    """Where we read the channel from."""
    if isinstance(target, DirectoryTarget):
        return folder_of(root, target.path).as_uri()
    if isinstance(target, S3Target):
        return target.url
    server = server_url(target)
    if isinstance(target, AnacondaTarget):
        if urlsplit(server).netloc.startswith("api."):
            server = server.replace("://api.", "://conda.", 1)
        else:
            server = f"{server.removesuffix('/api')}/conda"
        return f"{server}/{target.owner}" + ("" if target.label == "main" else f"/label/{target.label}")
    return (
        f"{server}/get/{target.channel}" if isinstance(target, QuetzTarget) else f"{server}/{target.channel}"
    )


def public_address(root: Path, target: Target) -> str:
    """What users give to `-c`."""
    url = target.public_url or channel_url(root, target)
    return url.removeprefix(f"{default_alias()}/") if isinstance(target, AnacondaTarget) else url


def token_in(variable: str) -> str | None:
    declare_secret(variable)
    token = os.environ.get(variable, "").strip()
    # An HTTP library would refuse such a header with a message that quotes it.
    if not (token.isascii() and token.isprintable()):
        raise InputError(f"${variable} holds a line break or a character that no token has")
    return token or None


def token_header(token: str, username: str | None = None) -> dict[str, str]:
    if username is None:
        return {"Authorization": f"Bearer {token}"}
    return {"Authorization": f"Basic {base64.b64encode(f'{username}:{token}'.encode()).decode()}"}


def auth_headers(target: HostedTarget) -> dict[str, str]:
    """Empty if the token is not set: a public channel can be read without one."""
    if not (token := token_in(target.token_env)):
        return {}
    if isinstance(target, AnacondaTarget):
        return {"Authorization": f"token {token}"}
    if isinstance(target, QuetzTarget):
        return {"X-API-Key": token}
    return token_header(token, target.username if isinstance(target, ArtifactoryTarget) else None)
