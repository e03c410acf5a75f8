"""A script cannot damage a cache for others, and what is damaged anyway is fetched again."""

import os

import pytest

from condabuild_tools.core.events import silent
from condabuild_tools.core.files import remove
from condabuild_tools.toolchain.environments import CONDA_BUILD, PINNING, provision
from condabuild_tools.toolchain.seals import Seal
from tests.support.programs import CACHE
from tests.support.waiting import wait_for
from tests.support.workspaces import payload_of

NEEDS_LIBA = "requirements:\n  host:\n    - liba 1.0.*\n"
COPY = "cp $PREFIX/share/liba.txt $PREFIX/seen"
OVERWRITE = "printf bad >$PREFIX/share/liba.txt"


@pytest.fixture
def own(small):
    """A workspace with a package cache of its own, to be damaged."""
    (small.cache / "pkgs").unlink()
    return small


def cached_file(pit):
    (file,) = pit.cache.glob("pkgs/liba-1.0-*/share/liba.txt")
    return file


def waiting_for(file):
    return f"until [ -e {file} ]; do sleep 0.1; done"


@pytest.mark.parametrize("format_of_careless", ["recipe", "recipe_yaml"])
def test_a_job_beside_a_careless_one_gets_the_original_file(own, tmp_path, format_of_careless):
    linked, written = tmp_path / "linked", tmp_path / "written"
    script = f"{waiting_for(linked)}; {OVERWRITE}; touch {written}"
    getattr(own, format_of_careless)("careless", f"build:\n  script: {script}\n{NEEDS_LIBA}")
    own.recipe("victim", f"build:\n  script: touch {linked}; {waiting_for(written)}; {COPY}\n{NEEDS_LIBA}")
    outcome = own.build("-j2")
    assert payload_of(outcome.package("victim")) == {"seen": "1.0"}
    assert "of liba in place" in outcome.err
    assert "in place" not in own.build("careless", "--force").err
    assert cached_file(own).read_text() == "1.0"


def test_a_careless_test_is_run_again_on_a_copy_and_the_package_is_built_once(own, tmp_path):
    test = f"test:\n  commands:\n    - grep 1.0 $PREFIX/share/liba.txt\n    - {OVERWRITE}\n"
    own.recipe(
        "thing", f"build:\n  script: echo >>{tmp_path}/builds\n{NEEDS_LIBA}  run: [liba 1.0.*]\n{test}"
    )
    outcome = own.build()
    assert (outcome.job["status"], list(outcome.tests.values())) == ("built", ["passed"])
    assert (tmp_path / "builds").read_text() == "\n"
    assert cached_file(own).read_text() == "1.0"


def test_a_careless_test_of_one_file_does_not_reach_the_next_files(own):
    for name, command in {"first": OVERWRITE, "second": "grep bad $PREFIX/share/liba.txt"}.items():
        own.recipe(name, f"requirements:\n  run: [liba 1.0.*]\ntest:\n  commands:\n    - {command}\n")
    built = own.build("--no-test")
    tested = own.run("test", "--json", built.package("first"), built.package("second"), status=1)
    assert list(tested.tests.values()) == ["passed", "failed"]


def test_a_damaged_package_is_fetched_again_and_one_with_other_times_is_kept(own):
    own.recipe("thing", f"build:\n  script: {COPY}\n{NEEDS_LIBA}")
    own.build()
    file = cached_file(own)
    seal = file.parents[1] / ".seal.json"
    for change, is_damage in (
        (file.unlink, True),
        (lambda: file.chmod(0o700), True),
        (lambda: (seal.unlink(), file.write_text("bad")), True),
        (lambda: os.utime(file, (0, 0)), False),
        (seal.unlink, False),
    ):
        change()
        outcome = own.build("--force")
        assert ("is damaged in the cache" in outcome.err) == is_damage
        assert payload_of(outcome.package("thing")) == {"seen": "1.0"}


def test_a_package_that_another_run_replaces_during_the_build_is_not_trusted(own, tmp_path):
    """It may have been damaged meanwhile, though its files now look as they did."""
    linked, replaced = tmp_path / "linked", tmp_path / "replaced"
    own.recipe("thing", f"build:\n  script: touch {linked}; {waiting_for(replaced)}\n{NEEDS_LIBA}")
    build = own.start("build")
    wait_for(lambda: linked.exists() or build.poll() is not None)
    Seal.make(cached_file(own).parents[1])
    replaced.touch()
    assert "a file of liba in place" in build.communicate()[1]
    assert build.returncode == 0


def test_a_damaged_archive_is_fetched_again(own):
    own.recipe_yaml("thing", "requirements: {run: [liba 1.0.*]}\ntests:\n  - script: 'true'\n")
    own.build()
    (archive,) = own.cache.glob("pkgs/liba-1.0-*.archive")
    archive.write_text("bad")
    assert "is damaged in the cache" in own.build("--force").err


def test_the_toolchain_shares_no_file_with_the_packages():
    assert (provision(CONDA_BUILD, CACHE, silent) / "lib/python3.12/os.py").stat().st_nlink == 1


def test_a_damaged_tool_is_installed_again(small):
    remove(small.cache / "toolchain")
    (small.cache / "toolchain").mkdir()
    toolchain = provision(CONDA_BUILD, CACHE, silent)
    (small.cache / "toolchain" / toolchain.name).symlink_to(toolchain)
    small.recipe("thing", "build:\n  skip: true  # [cuda_compiler_version == 'x']\n")
    small.plan()
    (pins,) = small.cache.glob(f"toolchain/{PINNING.name}-*/conda_build_config.yaml")
    pins.write_text("")
    assert "it was damaged" in small.plan().err
    assert "cuda_compiler_version" in pins.read_text()
