"""One label of an owner on an Anaconda server. A file exists once there, and labels say who sees it."""

import base64
import re
from collections.abc import Collection, Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal, TypedDict
from urllib.parse import quote, urlsplit

from pydantic import Field

from condabuild_tools.channels.channel import (
    PublishedFile,
    Upload,
    filename_of,
    is_subdir,
    refuse_other_bytes,
    subdir_of,
)
from condabuild_tools.channels.hosted.bodies import FileForm
from condabuild_tools.channels.hosted.server import READ_TIMEOUT, ServerChannel
from condabuild_tools.channels.sources import default_alias
from condabuild_tools.core.archive import PACKAGE_SUFFIXES, split_filename
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.metadata import IndexJson, as_record
from condabuild_tools.core.specs import name_of
from condabuild_tools.workspace.channels_file import HostedTarget, HttpUrl, Name
from condabuild_tools.workspace.tokens import SecretVariable, token_in

_ARCHITECTURES = {"32": "x86", "64": "x86_64"}
_SYSTEMS = {"osx": "darwin", "win": "win32"}


class _Distribution(TypedDict, total=False):
    """A file as the server describes it."""

    basename: str
    labels: list[str]
    sha256: str | None
    md5: str
    size: int
    attrs: IndexJson


class _WebDependency(TypedDict):
    name: str
    #: Each an operator and a version.
    specs: list[list[str]]


class AnacondaTarget(HostedTarget):
    type: Literal["anaconda"]
    owner: Name = Field(description="The user or organisation")
    label: Name = "main"
    private: bool = Field(default=False, description="Create new packages as private")
    url: HttpUrl | None = Field(default=None, description="The API of a server other than the public one")
    token_env: SecretVariable = "ANACONDA_API_TOKEN"

    def default_server_url(self) -> str:
        return default_alias().replace("://conda.", "://api.", 1)

    def channel_url(self, root: Path) -> str:
        server = self.server_url()
        if urlsplit(server).netloc.startswith("api."):
            server = server.replace("://api.", "://conda.", 1)
        else:
            server = f"{server.removesuffix('/api')}/conda"
        owner = f"{server}/{self.owner}"
        return owner if self.label == "main" else f"{owner}/label/{self.label}"

    def public_channel(self, root: Path) -> str:
        return super().public_channel(root).removeprefix(f"{default_alias()}/")

    def token_url(self, root: Path) -> str | None:
        token = token_in(self.token_env)
        path = f"/{self.owner}" if self.label == "main" else f"/{self.owner}/label/{self.label}"
        return token and f"{self.channel_url(root).removesuffix(path)}/t/{quote(token, safe='')}{path}"

    def token_headers(self, token: str) -> dict[str, str]:
        return {"Authorization": f"token {token}"}

    def plain_variables(self) -> list[str]:
        return []


class AnacondaChannel(ServerChannel[AnacondaTarget]):
    settings = AnacondaTarget
    can_withdraw = True

    def get_ready(self, report: Report) -> None:
        self.http.send("GET", f"{self.server}/user", allow=[404])

    def inventory(self) -> dict[str, PublishedFile]:
        """Go by the label, as a channel on the CDN has an index that is 10 to 20 minutes behind."""
        indexed = super().inventory()
        if (keys := self._labelled(self.target.label)) is None:
            return indexed
        late = keys - indexed.keys()
        late -= {key for subdir in set(map(subdir_of, late)) for key in self._patched_out(subdir)}
        # Where there is one, the index's record is the better: it has the channel's patches.
        shown = {key: indexed[key] for key in keys & indexed.keys()} | self.visible(sorted(late))
        # A prune can then find what a killed nightly had uploaded.
        return self.find(sorted((self._labelled(self._hidden) or set()) - keys)) | shown

    def file_url(self, key: str) -> str:
        # The CDN gets a file only when it gets the index.
        return self._at("download", key)

    def read_back(self, added: Sequence[Upload], gone: Collection[str], report: Report) -> None:
        super().read_back(added, gone, report)
        keys = {upload.key for upload in added}
        try:
            listed = self._index(map(subdir_of, {*keys, *gone})).keys()
        except RecipesError:
            # The change is made, and this look only decides on a warning.
            return
        if keys - listed or listed & gone:
            text = (
                f"`{self.name}` has the change, but the index that clients read does not yet; "
                "for a channel on the CDN that takes 10 to 20 minutes, or more"
            )
            report(Notice(text, warning=True))

    def withdrawal_warning(self) -> str:
        hidden = self.target.model_copy(update={"label": self._hidden}).channel_url(Path())
        return (
            f"a file that `{self.name}` hides loses the label `{self.target.label}` and with it its URL, "
            f"so lock files that name it stop installing; it stays at {hidden}"
        )

    def find(self, keys: Sequence[str]) -> dict[str, PublishedFile]:
        return {key: self._published(dist) for key in keys if (dist := self._dist(key))}

    def visible(self, keys: Sequence[str]) -> dict[str, PublishedFile]:
        return {key: published for key, published in self.find(keys).items() if published.visible}

    def prepare(self, uploads: Sequence[Upload], report: Report) -> None:
        for upload in uploads:
            self._store(upload, self._hidden, report)

    def send(self, upload: Upload, report: Report) -> None:
        self._store(upload, self.target.label, report)
        self.show(upload.key)

    def show(self, key: str) -> None:
        self._relabel(key, self._hidden, self.target.label)

    def hide(self, key: str) -> None:
        self._relabel(key, self.target.label, self._hidden)

    def take_back(self, key: str) -> None:
        self.hide(key)

    def remove(self, key: str) -> None:
        if not (dist := self._dist(key)):
            return
        labels, ours = set(dist.get("labels", [])), {self.target.label, self._hidden}
        # Deleting takes the file from every label, also from those that it was promoted to.
        if labels and labels <= ours:
            self.http.send("DELETE", self._at("dist", key), allow=[404])
        else:
            for label in sorted(labels & ours):
                self._label("DELETE", label, key)

    @property
    def _hidden(self) -> str:
        """The label for a set that is being uploaded, and for a release that was rolled back."""
        return f"{self.target.label}-hidden"

    def _store(self, upload: Upload, label: str, report: Report) -> None:
        dist = self._dist(upload.key)
        if dist is None:
            self._create_release(upload)
            self._upload(upload, label, report)
            dist = self._dist(upload.key)
        if dist is None:
            raise RecipesError(f"`{self.name}` accepted {upload.key} but does not have it", hint="Run again.")
        refuse_other_bytes(self.name, [upload], {upload.key: self._published(dist)})

    def _create_release(self, upload: Upload) -> None:
        name, version, _ = split_filename(filename_of(upload.key))
        about = {
            key: upload.about.get(key) for key in ("summary", "description", "home", "dev_url", "doc_url")
        }
        public = about | {"package_types": ["conda"], "license": {"name": upload.record.get("license")}}
        creations = {
            f"package/{self.target.owner}/{name}": {
                "public": not self.target.private,
                "publish": False,
                "public_attrs": public,
            },
            f"release/{self.target.owner}/{name}/{quote(version)}": {
                **about,
                "requirements": [],
                "announce": False,
                "license": upload.record.get("license"),
            },
        }
        for path, body in creations.items():
            if self.http.send("GET", f"{self.server}/{path}", allow=[404]) == 404:
                self.http.send("POST", f"{self.server}/{path}", json=body, allow=[409], idempotent=True)

    def _upload(self, upload: Upload, label: str, report: Report) -> None:
        from condabuild_tools.core.http import Http

        description = {
            "distribution_type": "conda",
            "description": "",
            "attrs": _attributes(upload),
            "dependencies": {"depends": [_dependency(spec) for spec in upload.record.get("depends", [])]},
            "channels": [label],
            "sha256": upload.sha256,
        }
        # A repeat stages the file anew, or is answered with 409 if it is committed.
        stage_url = self._at("stage", upload.key)
        staged = self.http.json("POST", stage_url, json=description, allow=[409], idempotent=True)
        if staged is None:
            return
        md5 = base64.b64encode(bytes.fromhex(upload.record["md5"])).decode()
        fields = {**staged["form_data"], "Content-Length": str(upload.size), "Content-MD5": md5}
        form = FileForm(upload.path, report, fields, {})
        # The bytes go to a storage host, which must not see the token. A repeat replaces them with the same.
        with closing(Http(read_timeout=READ_TIMEOUT)) as storage:
            storage.send("POST", staged["post_url"], data=form, headers=form.headers, idempotent=True)
        # A commit that is repeated, after its answer was lost, finds nothing staged.
        commit = {"dist_id": staged["dist_id"]}
        self.http.send("POST", self._at("commit", upload.key), json=commit, allow=[404, 409], idempotent=True)

    def _relabel(self, key: str, old: str, new: str) -> None:
        if not (dist := self._dist(key)):
            return
        if new not in dist.get("labels", []):
            self._label("POST", new, key)
        if old in dist.get("labels", []):
            self._label("DELETE", old, key)

    def _label(self, method: str, label: str, key: str) -> None:
        name, version, _ = split_filename(filename_of(key))
        # Without all three, the call would reach every file of the version, package or owner.
        file = {"package": name, "version": version, "basename": key}
        url = f"{self.server}/channels/{self.target.owner}/{label}"
        self.http.send(method, url, json=file, allow=[404] if method == "DELETE" else [], idempotent=True)

    def _labelled(self, name: str) -> set[str] | None:
        """Return the keys of the label's packages, or None if we may not list them."""
        url = f"{self.server}/channels/{self.target.owner}/{name}"
        if (label := self.http.json("GET", url, allow=[401, 403, 404])) is None:
            return None
        # A full name is OWNER/NAME/VERSION/SUBDIR/FILENAME.
        keys = {file["full_name"].split("/", 3)[-1] for file in label["files"]}
        return {key for key in keys if is_subdir(subdir_of(key)) and key.endswith(PACKAGE_SUFFIXES)}

    def _patched_out(self, subdir: str) -> set[str]:
        """Return the keys that the channel's patches removed from its index. They keep their label."""
        repodata = self.http.json("GET", f"{self.read_url}/{subdir}/repodata.json", allow=[404]) or {}
        return {f"{subdir}/{filename}" for filename in repodata.get("removed") or []}

    def _dist(self, key: str) -> _Distribution | None:
        dist: _Distribution | None = self.http.json("GET", self._at("dist", key), allow=[404])
        return dist

    def _published(self, dist: _Distribution) -> PublishedFile:
        name, version, build = split_filename(filename_of(dist.get("basename", "")))
        record = as_record({"build": build, "build_number": 0, "depends": [], **dist.get("attrs", {})})
        record |= {"name": name, "version": version}
        record.pop("sha256", None)
        # Older files have no sha256, or the text `None`.
        if re.fullmatch(r"[0-9a-f]{64}", sha256 := str(dist.get("sha256"))):
            record["sha256"] = sha256
        if "md5" in dist:
            record["md5"] = dist["md5"]
        if "size" in dist:
            record["size"] = dist["size"]
        return PublishedFile(record, visible=self.target.label in dist.get("labels", [self.target.label]))

    def _at(self, action: str, key: str) -> str:
        name, version, _ = split_filename(filename_of(key))
        return f"{self.server}/{action}/{self.target.owner}/{name}/{quote(version)}/{quote(key)}"


def _attributes(upload: Upload) -> dict[str, object]:
    """Return the package's attributes, from which the server builds its repodata."""
    platform, _, bits = subdir_of(upload.key).partition("-")
    system, arch = (platform, _ARCHITECTURES.get(bits, bits)) if bits else (None, None)
    own = {"name", "version", "md5", "sha256", "size", "run_exports"}
    return {key: value for key, value in upload.record.items() if key not in own} | {
        "subdir": subdir_of(upload.key),
        "platform": system,
        "arch": arch,
        "machine": arch,
        "operatingsystem": _SYSTEMS.get(platform, system),
    }


def _dependency(spec: str) -> _WebDependency:
    """Describe a requirement for the server's web pages. Solvers read `depends` in the attributes."""
    bounds = spec.split()[1:2]
    parts = [re.fullmatch(r"([<>=!~]*)(.*)", bound) for bound in bounds]
    return {"name": name_of(spec), "specs": [[part[1] or "==", part[2]] for part in parts if part]}
