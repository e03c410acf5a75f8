import json
import textwrap
from xml.etree import ElementTree

import pytest

from condabuild_tools.core.archive import members
from condabuild_tools.core.files import remove
from tests.execution.farm import LOOPBACK_ONLY
from tests.support.workspaces import quick_first


def python_recipe(pit, module_text, test):
    requirements = "requirements:\n  host: [python, six]\n  run: [python]\n"
    pit.recipe(
        "mod",
        f"source: {{path: src}}\nbuild:\n  script: python -c 'import six'; cp mod.py $SP_DIR\n"
        f"{requirements}{test}",
    )
    pit.write("recipes/mod/src/mod.py", module_text)


def outcomes(job):
    return {test["name"]: test["outcome"] for test in job["tests"]}


def test_test_requirements_hide_no_missing_run_requirement(pit):
    python_recipe(pit, "import six", "test:\n  requires: [six]\n  imports: [mod]\n")
    outcome = pit.build("--junit", "report.xml", status=1)
    assert outcomes(outcome.job) == {"import mod": "failed"}
    assert "No module named 'six'" in outcome.err
    assert (
        ElementTree.parse(pit.root / "report.xml").find(".//testcase[@name='import mod']/failure") is not None
    )
    assert pit.run("shell", "mod", "--", "python", "-c", "import mod", status=1).err.endswith("'six'\n")
    # Importing six during the build compiled it, and that file is not the recipe's.
    (package,) = pit.cache.glob("builds/*/*/*.conda")
    assert [member.name for member, _ in members(package, "pkg") if "six" in member.name] == []


# The paths are written backwards, so that no installer puts the test's own prefix there.
LEAVES_FILES = """
build:
  script: |
    touch $SRC_DIR/left $BUILD_PREFIX/left $PREFIX/left
    printf '%s/left\\n' $SRC_DIR $BUILD_PREFIX $PREFIX | rev > $PREFIX/paths
requirements: {build: [liba], host: [liba]}
"""
FINDS_NONE = "test -s $PREFIX/paths; for file in $(rev $PREFIX/paths); do test ! -e $file; done"


@pytest.mark.parametrize("engine", quick_first(["mamba", "stock", "boa"]))
def test_tests_find_nothing_that_the_build_left(small, engine):
    text = f"{LEAVES_FILES}test:\n  commands:\n    - {FINDS_NONE}\n"
    output = textwrap.indent(text, "    ")
    small.recipe("single", text)
    small.recipe("split", f"outputs:\n  - name: first{output}  - name: second{output}")
    small.recipe_yaml("newer", f"{LEAVES_FILES}tests:\n  - script:\n      - {FINDS_NONE}\n")
    jobs = small.build("--engine", engine).jobs.values()
    assert [test["outcome"] for job in jobs for test in job["tests"]] == ["passed"] * 4


def test_an_editable_install_fails_its_test_and_its_work_is_kept(pit):
    python_recipe(pit, "", "test:\n  imports: [mod]\n")
    pit.edit("recipes/mod/meta.yaml", "cp mod.py $SP_DIR", "echo $SRC_DIR > $SP_DIR/mod.pth")
    assert outcomes(pit.build(status=1).job) == {"import mod": "failed"}
    pit.run("shell", "mod", "--", "test", "-f", "../work_moved/mod.py")


@pytest.mark.parametrize("engine", quick_first(["mamba", "stock"]))
def test_a_failed_audit_keeps_the_work_of_a_package_that_cannot_be_installed(small, engine):
    script = "touch mine; head -c 100000 /dev/urandom > $PREFIX/noise"
    rest = "requirements: {run: [__cuda]}\nextra: {recipes: {audit: {max_size: 10 KB}}}\n"
    small.recipe("thing", f"build:\n  noarch: generic\n  script: {script}\n{rest}")
    small.build("--engine", engine, status=1)
    small.run("shell", "thing", "--", "test", "-f", "mine")


def test_a_link_in_the_place_of_the_build_environment_is_not_followed(pit):
    pit.write("mine/file", "kept")
    script = f"rm -rf ../_build_env && ln -s {pit.root}/mine ../_build_env && touch $PREFIX/file"
    pit.recipe("thing", f"build:\n  script: {script}\n")
    pit.build()
    assert (pit.root / "mine/file").read_text() == "kept"


def test_an_early_exit_skips_no_import(pit):
    python_recipe(pit, "raise SystemExit(0)", "test:\n  imports: [mod, absent, json]\n")
    pit.write("recipes/mod/run_test.py", "raise SystemExit(0)")
    assert outcomes(pit.build(status=1).job) == {
        "import mod": "failed",
        "import absent": "failed",
        "import json": "passed",
    }


def test_no_tests_and_no_gpu_are_not_reported_as_passes(pit):
    pit.recipe("bare")
    pit.recipe("gpu", "extra:\n  recipes:\n    gpu_tests: ['false']\n")
    jobs = pit.build(env={"CUDA_VISIBLE_DEVICES": ""}).jobs
    assert outcomes(jobs["bare/cpu/linux-64"]) == {"install": "untested"}
    assert outcomes(jobs["gpu/cpu/linux-64"]) == {"GPU: false": "not run"}


def test_test_requirements_that_cannot_be_solved_fail_even_with_no_command(small):
    small.recipe("thing", "test:\n  requires: [no-such-package]\n")
    built = small.build("--no-test")
    tested = small.run("test", *built.packages, status=1)
    assert "no-such-package" in tested.out + tested.err


def test_gpu_tests_get_the_tests_files_and_travel_with_the_package(pit):
    pit.recipe("gpu", "test:\n  files: [train.sh]\nextra:\n  recipes:\n    gpu_tests: [sh train.sh]\n")
    pit.write("recipes/gpu/train.sh", "true")
    built = pit.build(env={**LOOPBACK_ONLY, "PRETEND_GPU": "1"})
    assert outcomes(built.job) == {"GPU: sh train.sh": "passed"}
    assert list(outcomes(pit.run("test", "--json", *built.packages).job)) == ["GPU: sh train.sh"]


def test_any_package_file_can_be_tested_outside_a_workspace(pit, tmp_path):
    flag = tmp_path / "flag"
    flag.touch()
    pit.recipe("base", "build:\n  script: touch $PREFIX/base\n")
    pit.recipe(
        "top", f"requirements:\n  run: [base]\ntest:\n  commands: [test -e $PREFIX/base, test -e {flag}]\n"
    )
    files = pit.build("--output-folder", tmp_path / "dist").packages
    assert "passed" in pit.run("test", "top").out
    remove(pit.root / "channels.yaml")
    assert "passed" in pit.run("test", *files).out
    flag.unlink()
    assert "run_test.sh" in pit.run("test", *files, status=1).err
    files[1].write_bytes(b"junk")
    assert "is a corrupt conda package" in pit.run("test", files[1], status=2).err


def test_scripts_get_only_what_they_ask_for_and_text_stays_text(pit, tmp_path):
    awkward = 'a "b" $(touch owned) `c` \\ $HOME'
    pit.write("variants/cpu.yaml", f"env: {{FROM_VARIANT: {json.dumps(awkward)}}}")
    home = pit.write("home/conda_build_config.yaml", "variant_name: [hijacked]").parent
    pit.write("home/.condarc", "channels: [absent]\ncreate_default_packages: [absent]")
    dumps = {stage: f"env -0 > {tmp_path / stage}" for stage in ("build", "link", "test")}
    pit.recipe(
        "spy",
        f"build:\n  script_env: [ASKED]\n  script: {dumps['build']}\ntest:\n  commands: [{dumps['test']}]\n",
    )
    pit.write("recipes/spy/post-link.sh", dumps["link"])
    pit.build(env={"ASKED": awkward, "UNASKED": "1", "SOME_TOKEN": "secret-value", "HOME": str(home)})
    for stage in dumps:
        seen = dict(entry.split("=", 1) for entry in (tmp_path / stage).read_text().split("\0") if entry)
        assert (seen["ASKED"], seen["FROM_VARIANT"]) == (awkward, awkward)
        assert not {"UNASKED", "SOME_TOKEN"} & seen.keys()
