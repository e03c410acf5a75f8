"""Recipes that conda-build gets wrong without a word."""

import shutil
from pathlib import Path

import pytest

from condabuild_tools.core.archive import read_index

CASES = Path(__file__).parent / "cases"


def add_case(pit, name):
    shutil.copytree(CASES / name, pit.root / "recipes" / name)


@pytest.mark.parametrize(
    ("case", "line", "words"),
    [
        ("mistyped-selector", 6, ["`linxu`", "Did you mean `linux`?"]),
        ("mistyped-section", 4, ["`tests`", "Did you mean `test`?"]),
        ("same-filename", 5, ["cuda=11.6", "cuda=11.8", "differ in `cuda`"]),
        ("unset-variable", 6, ["CUDA_VERSION is not set"]),
    ],
)
def test_is_refused_before_anything_is_built(pit, case, line, words):
    add_case(pit, case)
    outcome = pit.build(status=2)
    assert f"recipes/{case}/meta.yaml:{line}: " in outcome.err
    assert [word for word in words if word not in outcome.err] == []
    assert outcome.json["error"]["line"] == line
    assert not (pit.cache / "builds").exists()


def test_flow_lists_are_lists(pit):
    add_case(pit, "flow-list")
    job = pit.build(status=1).job
    assert "libzlib" in [package["name"] for package in job["environments"]["test"]]
    assert [test["outcome"] for test in job["tests"]] == ["failed"]


def test_flow_lists_in_the_recipes_own_pins_are_axes(pit):
    add_case(pit, "flow-list-variants")
    pit.write("variants/cpu.yaml", "")
    assert sorted(pit.plan().jobs) == [f"flow-list-variants/cpu/linux-64/py{v}" for v in ("3.10", "3.11")]


def test_an_outputs_version_stays_text(pit):
    add_case(pit, "version-as-float")
    (package,) = pit.build().packages
    assert read_index(package)["version"] == "2022.10"


@pytest.mark.parametrize("engine", ["mamba", "stock"])
def test_a_leaked_secret_fails_the_job_and_stays_nowhere(pit, engine):
    add_case(pit, "leaked-secret")
    pit.edit("recipes/leaked-secret/meta.yaml", "script: echo", 'script: echo "$DEPLOY_TOKEN"; echo')
    secret = "hunter2-9f8e7d6c5b4a"
    outcome = pit.build("-v", "--engine", engine, status=1, env={"DEPLOY_TOKEN": secret})
    assert "DEPLOY_TOKEN is in conf.txt" in outcome.job["reason"]
    assert "********" in Path(outcome.job["log"]).read_text()
    assert secret not in outcome.out + outcome.err
    left = [path for folder in (pit.root, *pit.cache.glob("[bhrw]*")) for path in folder.rglob("*")]
    assert [path for path in left if path.is_file() and secret.encode() in path.read_bytes()] == []


def test_selectors_that_something_defines_are_accepted(pit):
    pit.write("variants/other.yaml", "pins: {flavour: spicy}")
    pit.recipe(
        "selectors",
        """
        requirements:
          run:
            - old-style [win]
            - ours    # [flavour == "spicy"]
            - theirs  # [cuda_compiler_version == "12.6"]
            - kept    # [linux and py >= 38]
        about:
          description: |
            See the manual [here]
        """,
    )
    assert "`flavour` is not set here" in pit.plan("--variant", "cpu").err
    problem = pit.plan("--variant", "cpu", "--solve", status=1).job["reason"]
    assert "kept" in problem
    assert not any(name in problem for name in ("old-style", "ours", "theirs"))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("requirements:\n  hots:\n    - zlib\n", 5, "Did you mean `host`?"),
        ("outputs:\n  - name: a\n    test:\n      command:\n        - x\n", 7, "Did you mean `commands`?"),
        ("build:\n  script:\n    - pip install .[extra]\n", 6, "put the value in quotes"),
        ("build:\n  script: echo {{ environ.get('ARCHES') }}\n", 5, "ARCHES is not set"),
        ("{% set other = 1.10 %}\n", 4, "read as the number 1.1"),
        ("build:\n  number: {{ nubmer }}\n", 5, "'nubmer' is undefined"),
        ("build:\n  string: {{ environ['FLAVOUR'] }}\n", 5, "FLAVOUR is not set"),
        ("extra:\n  recipes:\n    gpu_test: [x]\n", 6, "Did you mean `gpu_tests`?"),
    ],
)
def test_faults_of_the_same_kinds_are_refused(pit, text, line, words):
    pit.recipe("faulty", text)
    outcome = pit.plan(status=2)
    assert f"meta.yaml:{line}: " in outcome.err
    assert words in outcome.err


def test_variants_that_differ_in_what_a_script_reads_may_not_share_a_name(pit):
    pit.write("variants/cpu.yaml", "env: {USE_CUDA: 0}")
    pit.write("variants/gpu.yaml", "env: {USE_CUDA: 1}")
    pit.recipe("lib", "build:\n  script: echo $USE_CUDA > $PREFIX/flag\n")
    assert "differ in the variable `USE_CUDA` (0 and 1)" in pit.plan(status=2).err


def test_constraints_and_pins_bind_despite_the_recipes_own_bound(pit):
    pit.write("variants/cpu.yaml", "pins: {libffi: 3.4}\nconstraints: [libzlib 1.2.13]")
    pit.recipe("bound", "requirements:\n  host: [libzlib >=1.2, libffi >=3]\n  run: [libzlib >=1.2]\n")
    outcome = pit.build()
    for role in ("host", "test"):
        versions = {package["name"]: package["version"] for package in outcome.job["environments"][role]}
        assert versions["libzlib"] == "1.2.13"
        assert role == "test" or versions["libffi"].startswith("3.4")
    assert "libzlib 1.2.13.*" in read_index(outcome.packages[0])["depends"]


def test_variants_that_differ_only_in_an_indirect_dependency_may_not_share_a_name(pit):
    pit.write("variants/legacy.yaml", "extends: cpu\nconstraints: [libzlib 1.2.13]")
    pit.recipe("lib", "requirements:\n  host: [zlib]\n")
    pit.recipe("unaffected")
    jobs = pit.plan("--solve", status=1).jobs
    assert (
        "cpu and legacy would write the same filename, but differ in libzlib"
        in jobs["lib/cpu/linux-64"]["reason"]
    )
    assert jobs["unaffected/cpu/linux-64"]["status"] == "planned"


def test_an_output_that_only_builds_with_python_is_one_package_for_all_pythons(pit):
    pit.write("variants/cpu.yaml", 'pins: {python: ["3.11", "3.12"]}')
    outputs = """
        outputs:
          - name: lib
            requirements:
              build:
                - python
              host:
                - zlib
          - name: bindings
            requirements:
              host:
                - python
              run:
                - python
    """
    pit.recipe("lib", outputs)
    assert sorted(pit.plan().jobs) == ["lib/cpu/linux-64/py3.11", "lib/cpu/linux-64/py3.12"]
    pit.edit("recipes/lib/meta.yaml", "      host:\n        - zlib\n", "")
    assert "differ in `python`" in pit.plan(status=2).err
