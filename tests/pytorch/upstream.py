"""The assembled sources as a git server on loopback would hold them if it were upstream."""

import contextlib
import shutil

from filelock import FileLock

from tests.pytorch.sources import ROOT, assembled
from tests.support.git_server import Repository, git, serving_git

REPOSITORIES = ROOT / "repositories"
# For each assembled source, its repository and tag.
RELEASES = {
    "pytorch": ("pytorch/pytorch", "v1.13.1"),
    "torchvision": ("pytorch/vision", "v0.14.1"),
    "torchaudio": ("pytorch/audio", "v2.6.0"),
}


@contextlib.contextmanager
def upstream(name):
    """Serve one of RELEASES. Yields the variables that send git there in place of GitHub."""
    path, tag = RELEASES[name]
    source, folder = assembled(name), REPOSITORIES / name
    with FileLock(ROOT / "lock"):
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            _make_repositories(source, folder, path, tag)
            (folder / "complete").touch()
    with serving_git(folder) as server:
        yield server.in_place_of("github.com")


def _make_repositories(source, root, path, tag):
    """As upstream has it: the tag is on a release branch, and main has moved on."""
    top = Repository(root / "github.com" / f"{path}.git")
    top.commit({"README.md": "Before the release\n"})
    top.git("switch", "--create", "release")
    shutil.copytree(source, top.path, symlinks=True, dirs_exist_ok=True)
    for folder, url in _submodules(source).items():
        if any((source / folder).glob("*")):
            own = root / url.removeprefix("https://")
            own.parent.mkdir(parents=True, exist_ok=True)
            (top.path / folder).rename(own)
            top.add_submodule(folder, Repository(own).commit())
    top.commit(tag=tag)
    top.git("switch", "main")
    top.commit({"README.md": "After the release\n"})


def _submodules(source):
    if not (source / ".gitmodules").exists():
        return {}
    listing = git(source, "config", "--file", ".gitmodules", "--list").splitlines()
    settings = dict(line.split("=", 1) for line in listing)
    names = [key.removesuffix(".path") for key in settings if key.endswith(".path")]
    return {settings[f"{name}.path"]: settings[f"{name}.url"] for name in names}
