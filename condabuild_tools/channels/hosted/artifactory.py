"""A conda repository in Artifactory."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from condabuild_tools.channels.channel import Upload
from condabuild_tools.channels.hosted.bodies import FileBody
from condabuild_tools.channels.hosted.server import ServerChannel
from condabuild_tools.core.events import Report
from condabuild_tools.workspace.channels_file import HostedTarget, HttpUrl, Name, SecretVariable
from condabuild_tools.workspace.tokens import token_header


class ArtifactoryTarget(HostedTarget):
    type: Literal["artifactory"]
    channel: Name = Field(description="The conda repository")
    url: HttpUrl | None = Field(default=None, description="The server; unset: $ARTIFACTORY_SERVER_URL")
    token_env: SecretVariable = "ARTIFACTORY_TOKEN"
    username: str | None = Field(default=None, description="Send the token as this user's password")

    def channel_url(self, root: Path) -> str:
        return f"{self.server_url()}/{self.channel}"

    def token_headers(self, token: str) -> dict[str, str]:
        return token_header(token, self.username)


class ArtifactoryChannel(ServerChannel[ArtifactoryTarget]):
    settings = ArtifactoryTarget

    def send(self, upload: Upload, report: Report) -> None:
        # A PUT overwrites, so only the look that came before it keeps a published file safe.
        # A repeat writes the same bytes again.
        checksum = {"X-Checksum-Sha256": upload.sha256}
        body = FileBody(upload.path, report)
        self.http.send("PUT", self.file_url(upload.key), data=body, headers=checksum, idempotent=True)

    def remove(self, key: str) -> None:
        self.http.send("DELETE", self.file_url(key), allow=[404])
