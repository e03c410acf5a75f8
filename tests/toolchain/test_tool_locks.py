"""The toolchain's locks: those that are shipped, and a workspace's own."""

import json
import os
import shutil
import subprocess
import sys
import textwrap

import pytest

from condabuild_tools.core.archive import read_info
from condabuild_tools.core.files import sha256_of
from condabuild_tools.toolchain.environments import CONDA_BUILD, SHIPPED_LOCKS, TOOLS
from condabuild_tools.toolchain.tool_lock import read_tool_lock
from tests.channels.loopback import files_in, serving
from tests.channels.packages import write_package

OWN_LOCK = "toolchain-locks/conda-build.json"
# The one tool that is data alone, so that a tiny package can be the whole of it.
PINNING = "conda-forge-pinning"
PINNING_LOCK = f"toolchain-locks/{PINNING}.json"


@pytest.fixture
def mirror(pit, tmp_path):
    """A folder that the workspace takes for conda-forge, with two versions of the pinning and a library."""
    folder = tmp_path / "server" / "conda-forge"
    packages = [write_package(folder, PINNING, v, subdir="noarch", depends=["lib"]) for v in ("1.0", "2.0")]
    packages += [write_package(folder, "lib", subdir=subdir) for subdir in ("linux-64", "osx-arm64")]
    for subdir in ("noarch", "linux-64", "osx-arm64"):
        records = {}
        for package in packages:
            if package.parent.name == subdir:
                index = json.loads(read_info(package, "info/index.json")["info/index.json"])
                records[package.name] = index | {"sha256": sha256_of(package)}
        (folder / subdir / "repodata.json").write_text(json.dumps({"packages.conda": records}))
    # These packages stay out of the cache that all tests share.
    for name in ("toolchain", "pkgs", "indexes"):
        (pit.cache / name).unlink()
    pit.write("channels.yaml", "mirrors: {conda-forge: ../server/conda-forge}\n")
    return folder


def install_pinning(pit):
    """Install it in a process of its own, as a process reads each lock only once."""
    script = f"""
        import os, pathlib
        from condabuild_tools.core.errors import RecipesError
        from condabuild_tools.core.events import silent
        from condabuild_tools.toolchain.environments import PINNING, mirror_of, provision
        from condabuild_tools.workspace.workspace import Workspace

        workspace = Workspace.find(pathlib.Path.cwd())
        try:
            prefix = provision(PINNING, workspace.cache, silent, mirror_of(workspace))
            print((prefix / "share/{PINNING}.txt").read_text(), (prefix / "share/lib.txt").read_text())
        except RecipesError as error:
            print(error, error.hint)
        os._exit(0)
    """
    env = {**os.environ, "RECIPES_CACHE_DIR": str(pit.cache)}
    command = [sys.executable, "-u", "-c", textwrap.dedent(script)]
    return subprocess.check_output(command, cwd=pit.root, env=env, text=True).strip()


def shown(pit, **options):
    return {tool["name"]: tool for tool in pit.run("toolchain", "show", "--json", **options).json["tools"]}


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool.name)
def test_a_shipped_lock_was_solved_from_the_tools_specs(tool):
    lock = read_tool_lock(SHIPPED_LOCKS / f"{tool.name}.json")
    assert lock.specs == tool.specs
    assert "linux-64" in lock.platforms
    for subdir, packages in lock.platforms.items():
        assert {package.subdir for package in packages} <= {subdir, "noarch"}
        assert tool.name in {package.name for package in packages}


def test_update_locks_each_platform_that_solves(pit, mirror):
    outcome = pit.run("toolchain", "update", PINNING, "--json")
    assert outcome.json["locks"][0]["platforms"] == ["linux-64", "osx-arm64"]
    assert f"{PINNING} is not locked for win-64" in outcome.err
    pinning, lib = f"noarch/{PINNING}-2.0-0.conda", "osx-arm64/lib-1.0-0.conda"
    lock = json.loads((pit.root / PINNING_LOCK).read_text())
    assert lock["common"] == [f"conda-forge/{pinning} {sha256_of(mirror / pinning)}"]
    assert lock["platforms"]["osx-arm64"] == [f"conda-forge/{lib} {sha256_of(mirror / lib)}"]
    assert shown(pit)[PINNING]["version"] == "2.0"

    failed = pit.run("toolchain", "update", PINNING, "--platform=win-64", status=1)
    assert "does not solve for win-64" in failed.err
    assert json.loads((pit.root / PINNING_LOCK).read_text()) == lock


def test_a_lock_installs_through_the_channel_alias_without_an_index(pit, mirror):
    pit.run("toolchain", "update", PINNING)
    for index in mirror.glob("*/repodata.json"):
        index.unlink()
    shutil.rmtree(pit.cache / "indexes", ignore_errors=True)
    with serving(files_in(mirror.parent)) as url:
        pit.write("channels.yaml", f"channel_alias: {url}\n")
        assert install_pinning(pit) == f"{PINNING}-2.0-0 lib-1.0-0"


def test_a_package_with_another_hash_is_not_installed(pit, mirror):
    pit.run("toolchain", "update", PINNING)
    write_package(mirror, "lib", payload=b"something else")
    said = install_pinning(pit)
    assert "lib-1.0-0.conda: its hash is" in said
    assert f"If {PINNING_LOCK} is out of date, run `recipes toolchain update {PINNING}`" in said
    assert shown(pit)[PINNING]["prefix"] is None


def test_a_platform_that_the_lock_lacks_solves_the_locks_specs(pit, mirror):
    pit.run("toolchain", "update", PINNING, "--platform=osx-arm64")
    pit.edit(PINNING_LOCK, f'"{PINNING}"', f'"{PINNING} <2"')
    assert shown(pit)[PINNING]["version"] is None
    assert install_pinning(pit) == f"{PINNING}-1.0-0 lib-1.0-0"


def test_the_variable_wins_over_the_workspace(pit, mirror, tmp_path):
    pit.run("toolchain", "update", PINNING)
    env = {"RECIPES_TOOLCHAIN_LOCKS": str(tmp_path / "elsewhere")}
    assert "which is not a folder" in pit.run("toolchain", "show", env=env, status=2).err
    pit.run("toolchain", "update", PINNING, env=env)
    tools = shown(pit, env=env)
    assert tools[PINNING]["lock"] == str(tmp_path / "elsewhere" / f"{PINNING}.json")
    assert tools["ccache"]["lock"] == str(SHIPPED_LOCKS / "ccache.json")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (' "specs"', '<<<<<<< HEAD\n "specs"', ":3: is a damaged toolchain lock: it is not valid JSON"),
        ('"format": 1', '"format": 2', ": is a toolchain lock of format 2"),
        ('"format": 1,', "", "it has no `format` number"),
        ('"platforms"', '"platform"', "it has no `platforms` table"),
        ('"specs"', '"spec"', "`specs` is not a list of strings"),
        (".conda ", ".conda 0", "is not `conda-forge/SUBDIR/FILENAME SHA256`"),
        ("/noarch/", "/noarch/../", "is not `conda-forge/SUBDIR/FILENAME SHA256`"),
    ],
)
def test_a_damaged_lock_is_refused(pit, old, new, cause):
    pit.recipe("thing")
    pit.write(OWN_LOCK, (SHIPPED_LOCKS / "conda-build.json").read_text())
    pit.edit(OWN_LOCK, old, new)
    said = pit.build(status=2).err
    assert OWN_LOCK in said and cause in said
    assert "`recipes toolchain update conda-build`" in said


def test_update_replaces_a_damaged_lock(pit, mirror):
    pit.write(PINNING_LOCK, "{")
    pit.run("toolchain", "update", PINNING)
    assert shown(pit)[PINNING]["version"] == "2.0"


def test_an_unknown_conda_build_is_refused(pit):
    said = pit.run("toolchain", "update", "--conda-build=2.99", status=2).err
    assert "conda-forge has no conda-build 2.99" in said
    assert "Its newest are" in said
    assert not (pit.root / OWN_LOCK).exists()


@pytest.mark.slow
def test_another_conda_build_builds_under_another_key(pit, monkeypatch):
    def built_by(outcome):
        about = read_info(outcome.packages[0], "info/about.json")["info/about.json"]
        return json.loads(about)["conda_build_version"]

    monkeypatch.delenv("RECIPES_TOOLCHAIN_LOCKS", raising=False)
    pit.recipe("thing", "build:\n  script: ls $PREFIX/lib > $PREFIX/seen\nrequirements:\n  host: [libzlib]\n")
    first = pit.build()
    shipped = built_by(first)
    assert f"{CONDA_BUILD.name} {shipped}" in CONDA_BUILD.specs

    pit.run("toolchain", "update", "--conda-build=25.11", "--platform=linux-64")
    other = pit.build()
    assert built_by(other).startswith("25.11.")
    assert f"toolchain conda-build {shipped}" in other.job["reason"]
    assert built_by(pit.build("--engine=stock", "--no-test")) == built_by(other)

    (pit.root / OWN_LOCK).unlink()
    again = pit.build()
    assert (again.job["status"], again.packages) == ("cached", first.packages)
