"""A quarter in a project's life, all through the command line. After each step real clients install."""

import json
import subprocess

import pytest

from tests.channels.clients import install
from tests.channels.loopback import files_in, serving
from tests.wheels.users import pip

CHANNELS = """
sources: [conda-forge]
targets:
  nightly: {type: directory, path: channel/nightly, keep: 3}
  testing: {type: directory, path: channel/testing}
  stable: {type: directory, path: channel/stable, stable: true}
"""
RECIPE = """
package:
  name: mlib
  version: {{ GIT_DESCRIBE_TAG | replace("v", "") }}
source:
  git_url: ../../../source
  git_rev: main
build:
  noarch: python
  script: install -D mlib.py $SP_DIR/mlib.py
requirements:
  host: [python]
  run: [python]
test:
  imports: [mlib]
  commands:
    - "! rm FLAKE"
extra:
  recipes:
    wheel: true
    test_retries: 1
"""


class Project:
    def __init__(self, pit, url):
        self.pit, self.url, self.source = pit, url, pit.root.parent / "source"
        self.flake = pit.root.parent / "flake"
        pit.write("channels.yaml", CHANNELS)
        pit.write(
            "recipes/mlib/meta.yaml", RECIPE.replace("! rm FLAKE", f"if rm {self.flake}; then exit 1; fi")
        )
        self.source.mkdir()
        self.git("init", "-q", "-b", "main")

    def git(self, *words):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        subprocess.run(["git", *identity, *words], cwd=self.source, check=True)

    def commit(self, note, tag=None):
        (self.source / "mlib.py").write_text(f"note = {note!r}\n")
        self.git("add", "-A")
        self.git("commit", "-qm", note)
        if tag:
            self.git("tag", "-a", tag, "-m", tag)

    def night(self, date):
        return self.pit.run("nightly", "--to", "nightly", "--date", date, "--if-changed", "--json").json

    def assert_users_get(self, target, version, line=None):
        """`version` is as conda spells it. Users of any channel but `stable` give pip --pre."""
        url = f"{self.url}/{target}"
        [stem] = install(
            "micromamba", url, f"mlib={line}" if line else "mlib", "--no-deps", "-c", "conda-forge"
        )
        assert stem.split("-")[1] == version
        wanted = [f"mlib=={line}.*" if line else "mlib", *["--pre"] * (target != "stable")]
        report = pip(
            "install", "-q", "--dry-run", "--report", "-", "--index-url", f"{url}/wheels/cpu/", *wanted
        )
        [chosen] = json.JSONDecoder().raw_decode(report)[0]["install"]
        assert chosen["metadata"]["version"] == version.replace(".rc", "rc")
        self.pit.run("channel", "verify", target)


@pytest.mark.slow
def test_a_quarter(pit):
    with serving(files_in(pit.root / "channel")) as url:
        project = Project(pit, url)
        for part in (january, february, march):
            part(project, pit)


def january(project, pit):
    project.commit("first", tag="v1.0.0")
    pit.run("release", "--to", "stable")
    project.assert_users_get("stable", "1.0.0")

    project.commit("a feature")
    project.night("20260105")
    project.assert_users_get("nightly", "1.0.0.post1.dev20260105")
    for date in ("20260106", "20260107"):
        assert project.night(date)["unchanged_since"] == "20260105"
        project.assert_users_get("nightly", "1.0.0.post1.dev20260105")

    project.commit("a flaky test")
    project.flake.touch()
    [job] = project.night("20260108")["release"]["jobs"]
    assert "flaky" in [test["outcome"] for test in job["tests"]]
    project.assert_users_get("nightly", "1.0.0.post1.dev20260108")


def february(project, pit):
    for number, date in ((1, "20260202"), (2, "20260209")):
        project.commit(f"candidate {number}", tag=f"v1.1.0rc{number}")
        pit.run("release", "--to", "testing")
        project.assert_users_get("testing", f"1.1.0rc{number}")
        project.night(date)
        project.assert_users_get("nightly", f"1.1.0.rc{number}.post1.dev{date}")
    assert "--allow-prerelease" in pit.run("channel", "promote", "testing", "--to", "stable", status=1).err
    project.assert_users_get("stable", "1.0.0")

    project.commit("final", tag="v1.1.0")
    pit.run("release", "--to", "testing")
    project.assert_users_get("testing", "1.1.0")
    pit.run("channel", "promote", "testing", "--to", "stable", "--release", "1.1.0")
    project.assert_users_get("stable", "1.1.0")
    project.night("20260216")
    project.assert_users_get("nightly", "1.1.0.post1.dev20260216")


def march(project, pit):
    project.git("switch", "-qc", "1.0.x", "v1.0.0")
    project.commit("a fix", tag="v1.0.1")
    project.git("switch", "-q", "main")
    pit.run("release", "--to", "stable", "--ref", "mlib=v1.0.1")
    project.assert_users_get("stable", "1.1.0")
    project.assert_users_get("stable", "1.0.1", line="1.0")

    pit.run("channel", "yank", "stable", "mlib==1.1.0", "--reason", "corrupts data")
    project.assert_users_get("stable", "1.0.1")
    project.commit("no more corruption", tag="v1.1.1")
    pit.run("release", "--to", "stable")
    project.assert_users_get("stable", "1.1.1")

    project.night("20260316")
    project.commit("a bad idea")
    project.night("20260317")
    project.assert_users_get("nightly", "1.1.1.post1.dev20260317")
    pit.run("channel", "rollback", "nightly")
    assert "release" not in project.night("20260318")
    project.assert_users_get("nightly", "1.1.1.post1.dev20260316")
    project.commit("a better one")
    project.night("20260319")

    for target in ("nightly", "stable"):
        pit.run("channel", "prune", target, "--keep", "1")
    assert len(list((pit.root / "channel/nightly").rglob("*.conda"))) == 1
    project.assert_users_get("nightly", "1.1.1.post1.dev20260319")
    project.assert_users_get("stable", "1.1.1")
    project.assert_users_get("stable", "1.0.1", line="1.0")
