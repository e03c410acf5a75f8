"""A channel on a prefix server."""

from pathlib import Path
from typing import Literal
from urllib.parse import quote

from pydantic import Field

from condabuild_tools.channels.channel import Upload
from condabuild_tools.channels.hosted.bodies import FileForm
from condabuild_tools.channels.hosted.server import ServerChannel
from condabuild_tools.core.events import Report
from condabuild_tools.workspace.channels_file import HostedTarget, HttpUrl, NamePath
from condabuild_tools.workspace.tokens import SecretVariable


class PrefixTarget(HostedTarget):
    type: Literal["prefix"]
    channel: NamePath = Field(description="CHANNEL or OWNER/CHANNEL")
    url: HttpUrl | None = Field(default=None, description="The server; unset: $PREFIX_SERVER_URL")
    token_env: SecretVariable = "PREFIX_API_KEY"

    def channel_url(self, root: Path) -> str:
        return f"{self.server_url()}/{self.channel}"


class PrefixChannel(ServerChannel[PrefixTarget]):
    settings = PrefixTarget

    def send(self, upload: Upload, report: Report) -> None:
        about = {
            "X-File-Name": upload.path.name,
            "X-File-SHA256": upload.sha256,
            "Content-Length": str(upload.size),
        }
        url = f"{self.server}/api/v1/upload/{self.target.channel}"
        form = FileForm(upload.path, report, {}, about)
        # A repeat is answered with 409.
        self.http.send("POST", url, data=form, headers=form.headers, allow=[409], idempotent=True)

    def remove(self, key: str) -> None:
        self.http.send(
            "DELETE", f"{self.server}/api/v1/delete/{self.target.channel}/{quote(key)}", allow=[404]
        )
