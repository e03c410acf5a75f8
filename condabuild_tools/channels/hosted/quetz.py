"""A channel on a Quetz server."""

from pathlib import Path
from typing import Literal
from urllib.parse import quote

from pydantic import Field

from condabuild_tools.channels.channel import Upload, filename_of, package_name_of
from condabuild_tools.channels.hosted.bodies import FileBody
from condabuild_tools.channels.hosted.server import ServerChannel
from condabuild_tools.core.events import Report
from condabuild_tools.workspace.channels_file import HostedTarget, HttpUrl, Name
from condabuild_tools.workspace.tokens import SecretVariable


class QuetzTarget(HostedTarget):
    type: Literal["quetz"]
    channel: Name
    url: HttpUrl | None = Field(default=None, description="The server; unset: $QUETZ_SERVER_URL")
    token_env: SecretVariable = "QUETZ_API_KEY"

    def channel_url(self, root: Path) -> str:
        return f"{self.server_url()}/get/{self.channel}"

    def token_headers(self, token: str) -> dict[str, str]:
        return {"X-API-Key": token}


class QuetzChannel(ServerChannel[QuetzTarget]):
    settings = QuetzTarget

    def send(self, upload: Upload, report: Report) -> None:
        url = f"{self._api}/upload/{quote(filename_of(upload.key))}?sha256={upload.sha256}"
        # A repeat is answered with 409.
        self.http.send("POST", url, data=FileBody(upload.path, report), allow=[409], idempotent=True)

    def remove(self, key: str) -> None:
        self.http.send(
            "DELETE", f"{self._api}/packages/{package_name_of(key)}/versions/{quote(key)}", allow=[404]
        )

    @property
    def _api(self) -> str:
        return f"{self.server}/api/channels/{self.target.channel}"
