"""Runners take their job from the plan, in a checkout at another path."""

import json
import shutil
from dataclasses import replace

import pytest

from condabuild_tools.core import archive
from condabuild_tools.planning.plan_file import planned_job
from tests.support.workspaces import CHANNELS, PINS

TOOL = """
    build:
      script:
        - mkdir -p $PREFIX/bin
        - echo "echo tool for $target_platform" > $PREFIX/bin/tool
        - chmod +x $PREFIX/bin/tool
"""
USER = """
    source:
      path: src
    build:
      script: echo "$(cat word) $(tool), $target_platform on $build_platform" > $PREFIX/made
    requirements:
      build: [tool]
      host: [_openmp_mutex]
"""
TOKEN = "tok-3141592653589793"


@pytest.fixture
def inbox(pit, tmp_path):
    pit.write("channels.yaml", CHANNELS + "ci:\n  install: ./tool\n")
    return tmp_path / "in"


def plan(pit, inbox, **options):
    pit.run("ci", "generate", **options)
    return pit.run("ci", "plan", "--for=release", "--output-folder", inbox, "--json", **options).json


def runners(planned):
    return {name: {each["job"]: each["runner"] for each in wave} for name, wave in planned["waves"].items()}


def elsewhere(pit):
    return replace(pit, root=shutil.copytree(pit.root, pit.root.with_name("runner")))


def build(pit, inbox, job, **options):
    outbox = inbox / job.replace("/", "-")
    return pit.run("ci", "build", job, "--from", inbox, "--output-folder", outbox, "--json", **options)


@pytest.fixture
def for_arm(pit, inbox):
    pit.edit("channels.yaml", "ci:", "ci:\n  recipes: user\n  platforms: linux-aarch64")
    pit.recipe("tool", TOOL)
    pit.recipe("user", USER)
    pit.write("recipes/user/src/word", "ran")
    return pit


def test_a_job_planned_as_a_cross_build_runs_as_one(for_arm, inbox, tmp_path):
    waves = runners(plan(for_arm, inbox))
    assert waves["build-1"] == {"tool/cpu/linux-64": ["ubuntu-24.04"]}
    assert waves["build-2"] == {"user/cpu/linux-aarch64": ["ubuntu-24.04"]}
    assert waves["test-1"]["user/cpu/linux-aarch64"] == ["ubuntu-24.04-arm"]
    assert str(for_arm.root) not in (inbox / "plan.json").read_text()

    runner = elsewhere(for_arm)
    shutil.rmtree(for_arm.root)
    build(runner, inbox, "tool/cpu/linux-64")
    (package,) = build(runner, inbox, "user/cpu/linux-aarch64").packages
    archive.extract(package, tmp_path / "unpacked")
    assert (tmp_path / "unpacked/made").read_text() == "ran tool for linux-64, linux-aarch64 on linux-64\n"


@pytest.mark.parametrize("setting", ["build_platform: linux-aarch64", "runner: ubuntu-24.04-arm"])
def test_a_native_build_gets_native_tools_and_refuses_another_runner(for_arm, inbox, setting):
    for_arm.write("variants/cpu.yaml", f"{PINS}per_platform:\n  linux-aarch64: {{ci: {{{setting}}}}}\n")
    waves = runners(plan(for_arm, inbox))
    assert waves["build-1"] == {"tool/cpu/linux-aarch64": ["ubuntu-24.04-arm"]}
    assert waves["build-2"] == {"user/cpu/linux-aarch64": ["ubuntu-24.04-arm"]}
    reason = build(for_arm, inbox, "tool/cpu/linux-aarch64", status=1).job["reason"]
    assert reason == "was planned to be built on linux-aarch64, but this runner is linux-64"


def test_a_runner_with_another_recipe_or_plan_format_is_refused(pit, inbox):
    pit.recipe("tool", TOOL)
    plan(pit, inbox)
    pit.edit("recipes/tool/meta.yaml", "1.0", "2.0")
    reason = build(pit, inbox, "tool/cpu/linux-64", status=1).job["reason"]
    assert reason == "recipes/tool/meta.yaml: is not the file that was planned"
    (inbox / "plan.json").write_text(json.dumps({"format": 1, "date": None, "jobs": {}}))
    assert "Run `recipes ci plan` again" in build(pit, inbox, "tool/cpu/linux-64", status=2).err


@pytest.mark.parametrize("variable", ["MIRROR_TOKEN", "LOGIN"])
def test_a_secret_in_a_source_stays_out_of_the_plan(pit, inbox, variable):
    url = f"http://me:{{{{ environ['{variable}'] }}}}@127.0.0.1:1/source.tar.gz"
    pit.recipe("private", f"source:\n  url: {url}\n  sha256: {'a' * 64}\n")
    plan(pit, inbox, env={variable: TOKEN})
    assert TOKEN not in (inbox / "plan.json").read_text()
    assert f"${variable}, which is not set here" in build(pit, inbox, "private/cpu/linux-64", status=2).err
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(variable, TOKEN)
        (source,) = planned_job(inbox, "private/cpu/linux-64", pit.root).sources
    assert f"me:{TOKEN}@" in source["url"]


def test_the_gate_takes_its_jobs_from_the_plan(pit, inbox):
    pit.recipe("tool", TOOL + "    test:\n      commands: [tool]\n")
    plan(pit, inbox)
    build(pit, inbox, "tool/cpu/linux-64")
    pit.recipe("later", TOOL)
    words = ("nightly", "--undated", "--to=local", "--from", inbox)
    assert "later/cpu/linux-64: no runner delivered it" in pit.run(*words, "--variant=cpu", status=1).err
    pit.run(*words)
    assert [file.name for file in pit.root.glob("channel/*/*.conda")] == ["tool-1.0-0.conda"]
