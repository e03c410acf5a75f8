"""Locks of a job that serves several Pythons, and of the jobs for each Python that it replaced."""

import subprocess

import pytest

PER_PYTHON = """
requirements:
  build: [make]
  host:
    - python
  run:
    - python
"""
SHARED = """
requirements:
  build: [make]
outputs:
  - name: core
    requirements:
      host:
        - python
      run:
        - python
"""
THEN = "--as-of=2024-01-31"
LOCKED_THEN = {"3.11": "3.11.7", "3.12": "3.12.1"}


@pytest.fixture
def two_pythons(pit):
    pit.write("variants/cpu.yaml", 'pins: {python: ["3.11", "3.12"]}\n')
    return pit


def share_the_build(pit, text=SHARED):
    pit.recipe("core", text)
    pit.edit("recipes/core/meta.yaml", "package:\n  name: core", "package:\n  name: core-split")


def locked_pythons(pit):
    found = {}
    for python in LOCKED_THEN:
        environments = pit.plan("--solve", "--locked", f"--python={python}").job["environments"]
        [found[python]] = {
            each["version"]
            for role in ("host", "run")
            for each in environments[role]
            if each["name"] == "python"
        }
    return found


def test_the_locks_of_each_pythons_job_hold_the_shared_job(two_pythons):
    pit = two_pythons
    pit.recipe("core", PER_PYTHON)
    pit.run("lock", THEN)
    share_the_build(pit)
    assert locked_pythons(pit) == LOCKED_THEN

    updated = pit.run("lock", "--update", "--python=3.12", "--json").job
    assert any(line.startswith("python 3.12.1 -> 3.12.") for line in updated["moved"])


@pytest.mark.slow
def test_locking_one_python_keeps_the_others(two_pythons):
    pit = two_pythons
    share_the_build(pit)
    for python in LOCKED_THEN:
        pit.run("lock", THEN, f"--python={python}")
    assert locked_pythons(pit) == LOCKED_THEN


def test_an_old_lock_counts_as_a_change_only_while_it_applies(two_pythons):
    pit = two_pythons
    share_the_build(pit)
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-m."],
    ):
        subprocess.run(["git", *words], cwd=pit.root, check=True, capture_output=True)
    pit.write("locks/core/cpu--linux-64--py3.12.yaml", "format: 1\njob: old\nsolved: 2026-01-01T00:00:00Z\n")
    assert pit.plan("--changed-since=HEAD").jobs

    pit.write("locks/core/cpu--linux-64.yaml", "format: 1\njob: new\nsolved: 2026-01-01T00:00:00Z\n")
    pit.write(".git/info/exclude", "cpu--linux-64.yaml\n")  # so that it is no change itself
    assert not pit.plan("--changed-since=HEAD").jobs


@pytest.mark.parametrize("python", ["3.12", "3.13.* *_cp313t"])
def test_an_old_id_is_found_whatever_the_other_axes(pit, python):
    pit.write("variants/cpu.yaml", f'pins: {{python: ["{python}"], flavour: [x, y]}}\n')
    uses_flavour = "build:\n  script: echo {{ flavour }}\n"
    pit.recipe("core", uses_flavour + PER_PYTHON)
    old_id = min(pit.plan().jobs)
    share_the_build(pit, uses_flavour + SHARED + "    build:\n      script: echo {{ flavour }}\n")
    assert pit.run("shell", "core", f"--job={old_id}", "--", "sh", "-c", "echo $flavour").out.strip() == "x"
