"""Programs and files that were made for an earlier release work with this one."""

import json
import shutil
import subprocess

import pytest

from condabuild_tools.cli.main import recipes
from condabuild_tools.core.files import sha256_of
from tests.compatibility.interface import command_line, json_keys
from tests.compatibility.record import RELEASES, VENDOR, new_workspace
from tests.support.programs import program

pytestmark = pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)


@pytest.fixture
def stored(pit, release):
    shutil.rmtree(pit.root)
    shutil.copytree(release / "workspace", pit.root)
    return pit


def installs(pit, target):
    """The version of `user` that a real client takes from the target."""
    command = [program("micromamba"), "create", "--name=trial", "user", "--dry-run", "--json", "--no-rc"]
    command += [f"--root-prefix={pit.cache / 'mamba'}", "--override-channels"]
    command += [f"--channel={(pit.root / 'channel' / name).as_uri()}" for name in (target, "vendor")]
    printed = subprocess.check_output(command)
    return {each["name"]: each["version"] for each in json.loads(printed)["actions"]["LINK"]}["user"]


def hashes(folder, *patterns):
    return {file: sha256_of(file) for pattern in patterns for file in folder.rglob(pattern)}


def test_its_commands_and_flags_are_still_there(release):
    released = (release / "command-line.txt").read_text().splitlines()
    assert set(released) - set(command_line(recipes)) == set()


def test_its_json_keys_are_still_there(release, tmp_path):
    now = json_keys(new_workspace(tmp_path))
    for command, keys in json.loads((release / "json-keys.json").read_text()).items():
        assert set(keys) - set(now[command]) == set(), command


def test_its_locks_hold_a_build(stored):
    before = hashes(stored.root / "locks", "*.yaml")
    stored.recipe("data", "build: {noarch: generic, number: 1, script: touch $PREFIX/data.txt}\n")
    stored.build("data", "--publish", VENDOR)
    shutil.rmtree(stored.root / "recipes/data")

    host = stored.build("base", "--locked").job["environments"]["host"]
    assert [(each["name"], each["build"]) for each in host] == [("data", "0")]
    stored.run("lock")
    assert hashes(stored.root / "locks", "*.yaml") == before


def test_its_channels_are_verified_extended_promoted_and_rolled_back(stored):
    before = hashes(stored.root / "channel", "*.conda", "environment.yml")
    for target in ("nightly", "stable"):
        stored.run("channel", "verify", target)

    stored.run("channel", "promote", "nightly", "--to=stable")
    assert installs(stored, "stable") == "1.0.dev20260102"
    stored.run("nightly", "--to=nightly", "--date=20260103", "--from=out")
    assert installs(stored, "nightly") == "1.0.dev20260103"
    stored.run("nightly", "--to=nightly", "--date=20260104")
    assert installs(stored, "nightly") == "1.0.dev20260104"

    for target in ("nightly", "stable"):
        stored.run("channel", "rollback", target, "--to=20260101")
        stored.run("channel", "verify", target)
        assert installs(stored, target) == "1.0.dev20260101"
    assert before.items() <= hashes(stored.root / "channel", "*.conda", "environment.yml").items()
