import shutil

import pytest

from condabuild_tools.building.shared_cache import VARIABLE, CorruptError, SharedCache, configured
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.events import silent
from condabuild_tools.core.files import sha256_of
from condabuild_tools.workspace.channels_file import BuildCache
from condabuild_tools.workspace.workspace import Workspace
from tests.support.workspaces import Sandpit

RECIPE = """
build:
  script: echo hello > $PREFIX/hello.txt
test:
  commands: [test -f $PREFIX/hello.txt]
"""


def machine(folder, build_cache=None):
    pit = Sandpit.under(folder)
    pit.recipe("hello", RECIPE)
    if build_cache:
        pit.write("channels.yaml", f"sources: [conda-forge]\nbuild_cache: {build_cache}\n")
    return pit


@pytest.fixture(scope="module")
def first_build(tmp_path_factory):
    """Built before the cache was shared, then again with it."""
    folder = tmp_path_factory.mktemp("first")
    pit = machine(folder)
    built = pit.build()
    assert pit.build(env={VARIABLE: str(folder / "shared")}).job["status"] == "cached"
    return folder / "shared", sha256_of(built.packages[0])


@pytest.fixture
def shared(first_build, tmp_path):
    return shutil.copytree(first_build[0], tmp_path / "shared")


def test_another_machine_takes_the_package_and_its_passed_tests(first_build, shared, tmp_path):
    before = sorted(shared.rglob("*"))
    outcome = machine(tmp_path, f"{{url: {shared}, read_only: true}}").build()
    assert (outcome.job["status"], outcome.job["reason"]) == ("cached", "nothing changed")
    assert [test["outcome"] for test in outcome.job["tests"]] == ["passed"]
    assert sha256_of(outcome.packages[0]) == first_build[1]
    assert outcome.packages[0].is_relative_to(tmp_path / "cache")
    assert sorted(shared.rglob("*")) == before


def test_a_damaged_package_is_built_again_and_replaced(first_build, shared, tmp_path):
    (stored,) = shared.rglob(first_build[1])
    stored.write_bytes(b"x" + stored.read_bytes()[1:])
    outcome = machine(tmp_path, "../shared").build()
    assert outcome.job["status"] == "built"
    assert "does not match its hash" in outcome.err
    files = list(shared.glob("v1/files/*/*"))
    assert all(sha256_of(path) == path.name for path in files)
    assert sha256_of(outcome.packages[0]) in {path.name for path in files}


def test_a_damaged_record_of_tests_has_them_run_again(shared, tmp_path):
    (file,) = shared.rglob("passed-*.json")
    file.write_text(file.read_text().replace('"outcome"', '"outcomf"'))
    assert machine(tmp_path, f"{{url: {shared}}}").build().job["reason"] == "not rebuilt, but tested again"


def test_a_cache_that_does_not_work_fails_no_build(tmp_path):
    (tmp_path / "a-file").touch()
    outcome = machine(tmp_path, tmp_path / "a-file").build()
    assert outcome.job["status"] == "built"
    assert outcome.err.count("the shared build cache") == 1


@pytest.mark.parametrize("name", ["../outside", "a/../../outside", "/outside", "C:outside"])
def test_a_listing_cannot_write_outside_its_folder(name, tmp_path):
    cache = SharedCache(BuildCache(url=str(tmp_path / "shared")), silent)
    (tmp_path / "file").write_text("content")
    with pytest.raises(CorruptError, match="names the file"):
        cache.get_build({name: cache.put_file(tmp_path / "file")}, tmp_path / "build")


def test_the_variable_wins_over_the_file(tmp_path, monkeypatch):
    workspace = Workspace.find(machine(tmp_path, "s3://bucket/cache/").root)

    def chosen(value):
        monkeypatch.setenv(VARIABLE, value)
        setting = configured(workspace)
        return setting and (setting.url, setting.read_only)

    assert chosen("") == ("s3://bucket/cache", False)
    assert chosen("read-only") == ("s3://bucket/cache", True)
    assert chosen("s3://other") == ("s3://other", False)
    assert chosen("off") is None
    with pytest.raises(InputError, match="not a usable URL"):
        chosen("ftp://elsewhere")
