"""A channel that dependencies come from."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit

from condabuild_tools.core.files import digest, local_path
from condabuild_tools.workspace.tokens import token_header

_TOKEN = re.compile(r"/t/[^/]+(?=/|$)")


@dataclass(frozen=True)
class Source:
    #: What locks record: never a host or a secret.
    name: str
    #: With no secret in it and no slash at the end; file:// for a folder.
    url: str
    headers: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    #: The same URL with /t/TOKEN in it, for a server that takes its token there.
    token_url: str | None = field(default=None, repr=False)
    #: For s3://, where the server is not AWS.
    endpoint_url: str | None = None
    region: str | None = None
    #: A target of the workspace, which has no index before its first publish.
    may_be_empty: bool = False

    @classmethod
    def at(cls, url: str) -> Self:
        """Make a source of a URL. Its `user:password@` and /t/TOKEN, which logs would show, are set apart."""
        parts = urlsplit(url.rstrip("/"))
        headers = (
            token_header(unquote(parts.password or ""), unquote(parts.username)) if parts.username else {}
        )
        given = parts._replace(netloc=parts.netloc.rpartition("@")[2])
        public = given._replace(path=_TOKEN.sub("", given.path, count=1)) if url.startswith("http") else given
        name = public.path.strip("/") or f"channel-{digest(parts.hostname)[:8]}"
        return cls(name, public.geturl(), headers, None if public == given else given.geturl())

    @property
    def identity(self) -> list[str | None]:
        """What tells this channel from any other, whoever signs in to it."""
        return [self.url, self.endpoint_url]

    def folder_state(self, subdir: str) -> str | None:
        """For a channel in a folder, return a text that changes when its index does, if it has one."""
        file = local_path(f"{self.url}/{subdir}/repodata.json")
        if not (file and file.is_file()):
            return None
        status = file.stat()
        return f"{status.st_mtime_ns} {status.st_size} {status.st_ino}"
