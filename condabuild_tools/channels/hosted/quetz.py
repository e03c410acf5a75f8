"""A channel on a Quetz server."""

from urllib.parse import quote

from condabuild_tools.channels.channel import Upload, filename_of, package_name_of
from condabuild_tools.channels.hosted.bodies import FileBody
from condabuild_tools.channels.hosted.server import ServerChannel
from condabuild_tools.core.events import Report
from condabuild_tools.workspace.channels_file import QuetzTarget


class QuetzChannel(ServerChannel[QuetzTarget]):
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
