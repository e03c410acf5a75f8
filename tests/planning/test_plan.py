import subprocess

import pytest

from tests.support.workspaces import PINS

EXTENSION = "requirements:\n  host: [python, {0}]\n  run: [python, {0}]\n"
NOARCH = "build: {noarch: python}\nrequirements:\n  host: [python]\n  run: [python, %s]\n"


def test_the_matrix_collapses_unused_axes_and_orders_by_outputs(pit):
    pit.write("variants/cpu.yaml", PINS + "  python: [3.11, 3.12]\n  unused: [a, b]\n")
    pit.write("variants/twin.yaml", "extends: cpu")
    pit.recipe("zz-split", "outputs:\n  - name: libcore\n  - name: core-tools\n")
    pit.recipe("binding", EXTENSION.format("libcore"))
    pit.recipe("app", NOARCH % "binding")
    pit.recipe("unrelated")
    jobs = pit.plan("app").jobs
    assert next(iter(jobs)) == "zz-split/cpu/linux-64"
    assert {job_id: sorted(job["needs"]) for job_id, job in jobs.items()} == {
        "zz-split/cpu/linux-64": [],
        "binding/cpu/linux-64/py3.11": ["zz-split/cpu/linux-64"],
        "binding/cpu/linux-64/py3.12": ["zz-split/cpu/linux-64"],
        "app/cpu/noarch": [
            "binding/cpu/linux-64/py3.11",
            "binding/cpu/linux-64/py3.12",
            "zz-split/cpu/linux-64",
        ],
    }
    assert list(pit.plan("binding", "--python", "3.11", "--no-deps").jobs) == ["binding/cpu/linux-64/py3.11"]
    assert "binding/cpu/linux-64/py3.13" in pit.plan("binding", "--python", "3.13").jobs


def test_a_cycle_is_named(pit):
    pit.recipe("hen", "requirements:\n  host: [egg]\n")
    pit.recipe("egg", "requirements:\n  host: [hen]\n")
    err = pit.plan(status=2).err
    assert "egg -> hen -> egg" in err or "hen -> egg -> hen" in err


def test_a_variants_pin_wins_over_a_zipped_one_of_the_recipe(pit):
    pit.recipe("own", "build:\n  string: n{{ numpy }}\nrequirements:\n  host: [python]\n")
    config = "python: [3.10, 3.12]\nnumpy: [1.23, 1.26]\nzip_keys:\n  - [python, numpy]\n"
    pit.write("recipes/own/conda_build_config.yaml", config)
    rendered = pit.run("render", "own").out
    assert "string: n1.26" in rendered
    assert "- python 3.12." in rendered


def test_solving_covers_unbuilt_parents_and_blames_the_variants_line(pit):
    pit.recipe("parent", "build:\n  run_exports: [parent >=1]\nrequirements:\n  run: [libzlib >=1.3]\n")
    pit.recipe("child", "requirements:\n  host: [parent]\n")
    child = pit.plan("--solve").jobs["child/cpu/linux-64"]
    assert {"parent", "libzlib"} <= {package["name"] for package in child["environments"]["test"]}
    pit.write("variants/cpu.yaml", "constraints:\n  - libffi 3.4\n  - libzlib <1.3\n")
    outcome = pit.plan("--solve", status=1)
    assert list(outcome.statuses.values()) == ["failed", "blocked"]
    assert "variants/cpu.yaml:3 brings the constraint `libzlib <1.3`" in outcome.err
    assert "libffi" not in outcome.err
    assert not list(pit.cache.glob("builds/*/*/*.conda"))


def test_other_systems_are_solved_here_but_not_built(pit):
    pit.recipe("portable", "requirements:\n  host:\n    - python\n  run:\n    - python\n    - vc  # [win]\n")
    jobs = pit.plan("--solve", "--platform", "win-64", "--platform", "osx-arm64").jobs
    names = {job["platform"]: {p["name"] for p in job["environments"]["test"]} for job in jobs.values()}
    assert "vc" in names["win-64"] - names["osx-arm64"]
    assert "win-64 cannot be built on linux-64" in pit.build("--platform", "win-64", status=2).err


def test_the_newest_release_that_supports_the_variant_is_chosen(pit):
    pit.write("variants/old.yaml", "")
    pit.write(
        "recipes/releases.yaml",
        """
        families:
          suite:
            1.9: {versions: {suite-core: 0.9}, variants: ["*"]}
            1.10: {versions: {suite-core: 0.10}, variants: [cpu]}
        """,
    )
    pit.recipe("suite-core", version="{{ suite_core_version }}")

    def versions(*words):
        return {
            job["variant"]: job["outputs"][0]["version"]
            for job in pit.plan(*words).jobs.values()
            if job["outputs"]
        }

    assert versions() == {"cpu": "0.10", "old": "0.9"}
    assert versions("--release", "1.10") == {"cpu": "0.10"}
    assert "no release named `2`" in pit.plan("--release", "2", status=2).err


def test_choosing_a_releases_python_keeps_the_pins_zipped_with_it(pit):
    pit.write("variants/cpu.yaml", "pins: {python: [3.11, 3.12], mark: [a, b]}\nzip_keys: [[python, mark]]")
    pit.write(
        "recipes/releases.yaml", "families: {suite: {1: {versions: {core: 1}, python: [3.10, 3.11, 3.12]}}}"
    )
    pit.recipe("core", "requirements:\n  host: [python]\n", version="1{{ mark }}")
    assert pit.plan("--python", "3.11").job["outputs"][0]["version"] == "1a"


def test_a_malformed_release_is_refused_with_its_line(pit):
    pit.recipe("core")
    pit.write("recipes/releases.yaml", "families:\n  suite:\n    1..2: {versions: {}}")
    assert "recipes/releases.yaml:3: " in pit.plan(status=2).err


def test_a_malformed_host_tool_version_is_refused(pit):
    pit.write("variants/cpu.yaml", "host_tools: {frob: {version: '>=2,,<3', command: [frob]}}")
    pit.recipe("uses", "extra:\n  recipes:\n    host_tools: [frob]\n")
    assert "under cpu needs frob `>=2,,<3`, which is not a version spec" in pit.build(status=2).err


def test_changes_select_their_jobs_and_all_downstream(pit):
    pit.write("variants/cpu.yaml", "pins: {flavour: plain}")
    pit.recipe("base")
    pit.recipe("middle", "requirements:\n  run: [base]\n")
    pit.recipe("top", "requirements:\n  run: [middle]\n")
    pit.recipe("aside", "build:\n  string: {{ flavour }}\n")
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-m."],
    ):
        subprocess.run(["git", *words], cwd=pit.root, check=True, capture_output=True)

    def selected():
        return {job["recipe"] for job in pit.plan("--changed-since", "HEAD").jobs.values()}

    assert selected() == set()
    pit.edit("variants/cpu.yaml", "plain", "spicy")
    assert selected() == {"aside"}
    pit.write("recipes/middle/notes.txt", "new")
    assert selected() == {"aside", "base", "middle", "top"}


def test_the_wrong_host_tool_is_refused_and_the_right_one_is_an_input(pit, tmp_path):
    def install(version):
        tool = tmp_path / version / "bin" / "frob"
        tool.parent.mkdir(parents=True)
        tool.write_text(f"#!/bin/sh\necho frob {version}\n")
        tool.chmod(0o755)
        return {"FROB_HOME": str(tool.parents[1])}

    pit.write(
        "variants/cpu.yaml", "host_tools:\n  frob: {version: 2.*, command: [bin/frob], root_env: FROB_HOME}"
    )
    pit.recipe("uses", "build:\n  script: frob > $PREFIX/said\nextra:\n  recipes:\n    host_tools: [frob]\n")
    refusal = pit.build(status=2, env=install("3.0")).err
    assert "needs frob 2.*, but found frob 3.0" in refusal
    assert "Set FROB_HOME" in refusal
    assert not (pit.cache / "renders").exists()
    pit.build(env=install("2.1"))
    assert pit.build(env=install("2.2")).job["reason"].startswith("host tool frob: 2.1")
    assert "host tool" not in pit.plan().job["reason"]


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo frob 3.0 >&2", "found frob 3.0 at"),
        ("echo no libfrob >&2; exit 127", "does not run ($FROB_HOME)"),
        ("echo hello", "frob of no known version at"),
    ],
)
def test_a_host_tool_that_is_there_is_not_reported_as_absent(pit, script, said):
    pit.write("frob", f"#!/bin/sh\n{script}\n").chmod(0o755)
    pit.write("variants/cpu.yaml", "host_tools: {frob: {version: 2.*, command: [frob], root_env: FROB_HOME}}")
    pit.recipe("uses", "extra:\n  recipes:\n    host_tools: [frob]\n")
    assert said in pit.build(status=2, env={"FROB_HOME": str(pit.root)}).err


def test_a_circle_through_a_test_requirement_is_no_cycle(pit):
    pit.recipe("core", "test:\n  requires: [plugin]\n")
    pit.recipe("plugin", "requirements:\n  run: [core]\n")
    outcome = pit.plan()
    assert [job["needs"] for job in outcome.jobs.values()] == [[], ["core/cpu/linux-64"]]
    assert "tested with a published plugin" in outcome.err


def test_a_requirement_that_names_a_channel_comes_from_it_or_fails(pit):
    pit.recipe(
        "right", "requirements:\n  host: [conda-forge::libzlib]\ntest:\n  requires: [conda-forge::libffi]\n"
    )
    pit.write("recipes/right/run_test.py", "")
    pit.recipe("wrong", "requirements:\n  host: [elsewhere::libzlib]\n")
    right, wrong = pit.plan("--solve", status=1).jobs.values()
    assert {"libffi", "python"} <= {package["name"] for package in right["environments"]["test"]}
    assert wrong["reason"] == "`elsewhere::libzlib` would come from conda-forge"


def test_a_noarch_recipe_that_names_its_system_has_a_job_for_each(pit):
    pit.recipe(
        "old",
        "build:\n  noarch: generic\nrequirements:\n  run:\n    - __unix  # [unix]\n    - __win  # [win]\n",
    )
    pit.recipe_yaml(
        "new", "build: {noarch: generic}\nrequirements: {run: [{if: win, then: __win, else: __unix}]}"
    )
    pit.recipe("always", "build: {noarch: generic}\nrequirements:\n  run: [__win]\n")
    pit.recipe("unix", "build:\n  noarch: generic\nrequirements:\n  run:\n    - __unix  # [unix]\n")
    platforms = [f"--platform={each}" for each in ("linux-64", "osx-arm64", "win-64")]
    jobs = pit.plan("--solve", *platforms).jobs
    assert sorted(jobs) == [
        "always/cpu/noarch",
        "new/cpu/noarch",
        "new/cpu/noarch/win-64",
        "old/cpu/noarch",
        "old/cpu/noarch/win-64",
        "unix/cpu/noarch",
        "unix/cpu/noarch/win-64",
    ]
    assert len({job["outputs"][0]["filename"] for job in jobs.values()}) == len(jobs)


def test_a_noarch_job_for_one_system_has_its_own_lock_shell_and_gate(pit):
    pit.write("variants/cpu.yaml", "cross_compile: true")
    pit.recipe_yaml(
        "app",
        "build: {noarch: generic, script: ls}\nrequirements: {run: [{if: osx, then: __osx, else: __linux}]}",
    )
    pit.run("lock")
    assert "no longer covers" not in pit.run("lock", "--platform", "osx-arm64").err
    pit.run("shell", "app", "--job", "app/cpu/noarch/osx-arm64", "--", "true")
    night = pit.run("nightly", "--to", "local", "--platform", "linux-64", "--platform", "osx-arm64")
    assert "cpu/linux-64" in night.err and "cpu/osx-arm64" in night.err


def test_a_noarch_requirement_brings_the_packages_for_its_users_platform(pit):
    systems = "requirements:\n  run:\n    - __osx  # [osx]\n    - __win  # [win]\n"
    pit.recipe("desktop", f"build:\n  noarch: generic\n  skip: true  # [linux]\n{systems}")
    pit.recipe("compiled")
    pit.recipe("middle", "build: {noarch: generic}\nrequirements:\n  run: [compiled, desktop]\n")
    pit.recipe("app", "requirements:\n  run: [middle]\n")
    platforms = [f"--platform={each}" for each in ("osx-64", "osx-arm64", "win-64")]
    jobs = pit.plan("app", *platforms).jobs
    native = {"middle/cpu/noarch", "compiled/cpu/linux-64"}
    assert set(jobs["app/cpu/win-64"]["needs"]) - native == {"compiled/cpu/win-64", "desktop/cpu/noarch"}
    assert set(jobs["app/cpu/osx-64"]["needs"]) - native == {
        "compiled/cpu/osx-64",
        "desktop/cpu/noarch/osx-64",
    }


def test_each_systems_noarch_job_keeps_its_platform_where_none_is_linux_64(pit):
    pit.write("variants/cpu.yaml", "platforms: [linux-aarch64, osx-64]")
    pit.recipe("compiled")
    run = "  run:\n    - compiled\n    - __osx  # [osx]\n    - __linux  # [linux]\n"
    pit.recipe("gui", f"build: {{noarch: generic}}\nrequirements:\n{run}")
    jobs = pit.plan("gui", "--platform=osx-64", "--platform=linux-aarch64").jobs
    assert jobs["gui/cpu/noarch"]["needs"] == ["compiled/cpu/linux-aarch64"]
    assert jobs["gui/cpu/noarch/osx-64"]["needs"] == ["compiled/cpu/osx-64"]


def test_an_unknown_selector_stops_only_the_system_that_it_is_for(pit):
    systems = ["win", "not linux", "(osx or win)", "win64", "(win and x86_64)"]
    lines = [f"    - openmp  # [{each} and threading_kind == 'openmp']\n" for each in systems]
    pit.recipe("blas", "requirements:\n  run:\n" + "".join(lines))
    assert "threading_kind" not in pit.plan().err
    assert "unknown selector `threading_kind`" in pit.plan("--platform=win-64", status=2).err
    pit.edit("recipes/blas/meta.yaml", "not linux and", "not linux or")
    assert "unknown selector `threading_kind`" in pit.plan(status=2).err
