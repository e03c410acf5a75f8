"""A conda repository in Artifactory."""

from condabuild_tools.channels.channel import Upload
from condabuild_tools.channels.hosted.bodies import FileBody
from condabuild_tools.channels.hosted.server import ServerChannel
from condabuild_tools.core.events import Report
from condabuild_tools.workspace.channels_file import ArtifactoryTarget


class ArtifactoryChannel(ServerChannel[ArtifactoryTarget]):
    def send(self, upload: Upload, report: Report) -> None:
        # A PUT overwrites, so only the look that came before it keeps a published file safe.
        # A repeat writes the same bytes again.
        checksum = {"X-Checksum-Sha256": upload.sha256}
        body = FileBody(upload.path, report)
        self.http.send("PUT", self.file_url(upload.key), data=body, headers=checksum, idempotent=True)

    def remove(self, key: str) -> None:
        self.http.send("DELETE", self.file_url(key), allow=[404])
