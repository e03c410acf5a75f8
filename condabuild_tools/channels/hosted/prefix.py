"""A channel on a prefix server."""

from urllib.parse import quote

from condabuild_tools.channels.channel import Upload
from condabuild_tools.channels.hosted.http import multipart
from condabuild_tools.channels.hosted.server import ServerChannel
from condabuild_tools.core.events import Report
from condabuild_tools.workspace.channels_file import PrefixTarget


class PrefixChannel(ServerChannel[PrefixTarget]):
    def send(self, upload: Upload, report: Report) -> None:
        about = {
            "X-File-Name": upload.path.name,
            "X-File-SHA256": upload.sha256,
            "Content-Length": upload.size,
        }
        url = f"{self.server}/api/v1/upload/{self.target.channel}"
        self.http.send("POST", url, allow=[409], **multipart(upload.path, report, {}, about))

    def remove(self, key: str) -> None:
        self.http.send(
            "DELETE", f"{self.server}/api/v1/delete/{self.target.channel}/{quote(key)}", allow=[404]
        )
