"""A conda repository in Artifactory."""

from condabuild_tools.channels.channel import Upload
from condabuild_tools.channels.hosted.http import FileBody
from condabuild_tools.channels.hosted.server import ServerChannel
from condabuild_tools.core.events import Report
from condabuild_tools.workspace.channels_file import ArtifactoryTarget


class ArtifactoryChannel(ServerChannel[ArtifactoryTarget]):
    def send(self, upload: Upload, report: Report) -> None:
        # A PUT overwrites, so only the look that came before it keeps a published file safe.
        checksum = {"X-Checksum-Sha256": upload.sha256}
        self.http.send("PUT", self.file_url(upload.key), data=FileBody(upload.path, report), headers=checksum)

    def remove(self, key: str) -> None:
        self.http.send("DELETE", self.file_url(key), allow=[404])
