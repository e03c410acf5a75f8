import hashlib
import json
import shutil
import subprocess
import tarfile

import pytest

from tests.authoring.feedstocks import Channel
from tests.channels.loopback import files_in, serving
from tests.support.workspaces import TARGETS


def run_git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "init.defaultBranch=main"]
    return subprocess.run(
        ["git", *identity, *words], cwd=folder, check=True, capture_output=True, text=True
    ).stdout


@pytest.fixture
def commit():
    """Commits all that is in a folder, which becomes a repository if it is none."""

    def commit_all(folder, *tags):
        for words in (["init"], ["add", "-A"], ["commit", "--allow-empty", "-m", "State"]):
            run_git(folder, *words)
        for tag in tags:
            run_git(folder, "tag", tag)
        return run_git(folder, "rev-parse", "HEAD").strip()

    return commit_all


class PackageIndex:
    """A simple index on loopback, whose files lie under their hashes as they do on PyPI."""

    def __init__(self, folder, url):
        self.folder, self.url = folder, url

    def add(self, project, file, attributes=""):
        sha256 = hashlib.sha256(file.read_bytes()).hexdigest()
        path = f"packages/{sha256[:2]}/{sha256[2:4]}/{sha256[4:]}/{file.name}"
        page = self.folder / "simple" / project / "index.html"
        for folder in (page.parent, (self.folder / path).parent):
            folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, self.folder / path)
        with page.open("a") as links:
            links.write(f'<a href="/{path}#sha256={sha256}" {attributes}>{file.name}</a>\n')
        return f"{self.url}/{path}", sha256

    def archive(self, name, files):
        """A .tar.gz at the top of the server."""
        tree = self.folder / name
        for path, text in files.items():
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            (tree / path).write_text(text)
        with tarfile.open(self.folder / f"{name}.tar.gz", "w:gz") as tar:
            tar.add(tree, name)
        return self.folder / f"{name}.tar.gz"


@pytest.fixture
def index(pit, tmp_path):
    (tmp_path / "index").mkdir()
    with serving(files_in(tmp_path / "index")) as url:
        pit.env["PIP_INDEX_URL"] = f"{url}/simple/"
        yield PackageIndex(tmp_path / "index", url)


@pytest.fixture
def source(pit, tmp_path):
    """An empty channel in a folder, as the workspace's only source."""
    pit.write("channels.yaml", f"sources: [{json.dumps(str(tmp_path / 'source'))}]\n{TARGETS}")
    return Channel(tmp_path / "source")
