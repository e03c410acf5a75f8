"""A conda repository in Artifactory."""

from pathlib import Path
from typing import Literal
from urllib.parse import quote

from pydantic import Field

from condabuild_tools.channels.channel import Upload
from condabuild_tools.channels.hosted.bodies import FileBody
from condabuild_tools.channels.hosted.server import ServerChannel
from condabuild_tools.core.events import Report
from condabuild_tools.workspace.channels_file import HostedTarget, HttpUrl, NamePath
from condabuild_tools.workspace.tokens import SecretVariable, token_header


class ArtifactoryTarget(HostedTarget):
    type: Literal["artifactory"]
    channel: NamePath = Field(description="The conda repository, or REPOSITORY/FOLDER")
    url: HttpUrl | None = Field(default=None, description="The server; unset: $ARTIFACTORY_SERVER_URL")
    token_env: SecretVariable = "ARTIFACTORY_TOKEN"
    username: str | None = Field(default=None, description="Send the token as this user's password")

    def server_url(self) -> str:
        # What its web pages show for a .condarc ends in this.
        return super().server_url().removesuffix("/api/conda")

    def channel_url(self, root: Path) -> str:
        return f"{self.server_url()}/api/conda/{self.channel}"

    def token_headers(self, token: str) -> dict[str, str]:
        return token_header(token, self.username)


class ArtifactoryChannel(ServerChannel[ArtifactoryTarget]):
    settings = ArtifactoryTarget

    def send(self, upload: Upload, report: Report) -> None:
        # A PUT overwrites, so only the look that came before it keeps a published file safe.
        # A repeat writes the same bytes again.
        checksum = {"X-Checksum-Sha256": upload.sha256}
        body = FileBody(upload.path, report)
        self.http.send("PUT", self._artifact_url(upload.key), data=body, headers=checksum, idempotent=True)

    def remove(self, key: str) -> None:
        self.http.send("DELETE", self._artifact_url(key), allow=[404])

    def _artifact_url(self, key: str) -> str:
        """Return where a file is written and deleted, which is not where clients read it."""
        return f"{self.server}/{self.target.channel}/{quote(key)}"
