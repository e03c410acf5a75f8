import json
import re
import shutil

import pytest

from tests.channels.clients import install
from tests.channels.loopback import files_in, serving
from tests.ci.replay import Replay, commit, git
from tests.evidence.checkers import new_key
from tests.wheels.test_building import module

CORE = """
    build:
      string: "{{ variant_name }}_0"
      number: {{ 100 if variant_name == "gpu" else 0 }}
      script: echo {{ variant_name }} > $PREFIX/core
    requirements:
      run:
        - __cuda  # [variant_name == "gpu"]
    test:
      commands: [test -s $PREFIX/core]
"""
ADDON = """
    build:
      noarch: generic
      script: cp $PREFIX/core $PREFIX/addon
    requirements:
      host: [core]
      run: [core]
    test:
      commands: [test -s $PREFIX/addon]
"""
OTHER = """
    build:
      number: 0
      script: touch $PREFIX/other
    test:
      commands:
        - test -f $PREFIX/other
    about:
      summary: A file
      license: MIT
      license_file: LICENSE
"""


@pytest.fixture
def channel(tmp_path):
    return tmp_path / "channel"


@pytest.fixture
def family(pit, channel):
    targets = {name: {"type": "directory", "path": str(channel / name)} for name in ("nightly", "test")}
    settings = {"sources": ["conda-forge"], "targets": targets, "ci": {"install": "git+https://localhost/r"}}
    pit.write("channels.yaml", json.dumps(settings))
    pit.write(
        "variants/gpu.yaml", "extends: cpu\nvirtual_packages: {__cuda: '12.0'}\nci: {test_runner: gpu-box}"
    )
    pit.recipe("core", CORE)
    pit.recipe("addon", ADDON)
    return pit


def replayed(pit, workflow, **settings):
    pit.run("ci", "generate")
    commit(pit.root)
    replay = Replay(pit.root, pit.root.parent / "github", **settings)
    replay.workflow(f".github/workflows/recipes-{workflow}.yml")
    return replay


def published(folder):
    return sorted(re.sub(r"dev\d{8}", "DATE", file.stem) for file in folder.glob("*/*.conda"))


def test_a_nightly_goes_from_runner_to_runner_into_the_channel(family, channel):
    signing = {"key_env": "STAMP", "public_keys": "channel.pub"}
    family.edit("channels.yaml", '"nightly": {', f'"nightly": {{"signing": {json.dumps(signing)}, ')
    replay = replayed(family, "nightly", secrets={"STAMP": new_key(family.root / "channel.pub")})
    assert all(each.passed for each in replay.ran), replay.log
    assert len(list(channel.glob("nightly/*/*.conda.sigs"))) == 3
    assert [(each.name, *each.runner) for each in replay.ran] == [
        ("plan", "ubuntu-24.04"),
        ("build-1 core/cpu/linux-64", "ubuntu-24.04"),
        ("build-1 core/gpu/linux-64", "ubuntu-24.04"),
        ("build-2 addon/cpu/noarch", "ubuntu-24.04"),
        ("test-1 core/cpu/linux-64", "ubuntu-24.04"),
        ("test-1 core/gpu/linux-64", "gpu-box"),
        ("test-1 addon/cpu/noarch", "ubuntu-24.04"),
        ("publish", "ubuntu-24.04"),
    ]
    (record,) = channel.glob("nightly/releases/*/release.json")
    assert all(job["tested"] for job in json.loads(record.read_text())["jobs"])
    with serving(files_in(channel / "nightly")) as url:
        got = install("micromamba", url, "addon", cuda="12.0")
    assert [re.sub(r"dev\d{8}", "DATE", each) for each in got] == ["addon-1.0.DATE-0", "core-1.0.DATE-gpu_0"]


def test_two_variants_that_share_a_filename_are_refused_as_in_a_local_run(family, channel):
    shutil.rmtree(family.root / "recipes")
    (family.root / "variants/gpu.yaml").unlink()
    family.write("variants/legacy.yaml", "extends: cpu\nconstraints: [libzlib 1.2.13]\n")
    family.recipe("linked", "build:\n  script: touch $PREFIX/linked\nrequirements:\n  host: [zlib]\n")
    refusal = "cpu and legacy would write the same filename, but differ in libzlib"
    assert refusal in family.build("--variant=*", status=1).job["reason"]

    replay = replayed(family, "nightly")
    build = next(each for each in replay.ran if each.name == "build-1 linked/cpu/linux-64")
    assert not build.passed
    assert refusal in build.log
    assert published(channel / "nightly") == []


@pytest.mark.slow
def test_a_set_is_held_back_when_a_test_runner_is_lost(family, channel):
    replay = replayed(family, "nightly", meddle=lambda name: name == "test-1 core/gpu/linux-64")
    assert "core/gpu/linux-64: no runner delivered it" in replay.ran[-1].log
    assert (replay.ran[-1].passed, published(channel / "nightly")) == (False, [])


@pytest.mark.slow
def test_an_optional_variant_whose_runner_has_no_gpu_is_left_out(family, channel):
    family.edit("variants/gpu.yaml", "extends: cpu", "extends: cpu\noptional: true")
    family.recipe("core", CORE + "    extra:\n      recipes:\n        gpu_tests: ['true']\n")
    family.edit("recipes/addon/meta.yaml", "noarch: generic", "skip: true")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONDA_OVERRIDE_CUDA", "")
        replay = replayed(family, "nightly")
    assert [each.name for each in replay.ran if not each.passed] == ["test-1 core/gpu/linux-64"], replay.log
    assert "its test runner has no GPU" in replay.ran[-1].log
    assert published(channel / "nightly") == ["core-1.0.DATE-cpu_0"]


@pytest.mark.slow
def test_a_candidate_takes_the_planned_commit_and_its_wheels_to_the_test_target(family, channel, tmp_path):
    (family.root / "variants/gpu.yaml").unlink()
    source = tmp_path / "source"
    source.mkdir()
    (source / "file").write_text("planned")
    planned = commit(source)
    family.recipe("core", f"    source:\n      git_url: {source.as_uri()}\n{CORE}")
    module(family, "lower", "")
    module(family, "upper", "import lower", needs="lower", wheel="{requires: lower}")
    family.edit("recipes/addon/meta.yaml", "noarch: generic", "skip: true")

    def move_the_branch(name):
        if name != "plan":
            git(source, "commit", "--allow-empty", "-qm", name)

    replay = replayed(family, "release", meddle=move_the_branch)
    assert all(each.passed for each in replay.ran), replay.log
    assert published(channel / "test") == ["core-1.0-cpu_0", "lower-1.0-py_0", "upper-1.0-py_0"]
    assert "upper-1.0-py3-none-any.whl" in (channel / "test/wheels/cpu/upper/index.html").read_text()
    (record,) = channel.glob("test/releases/*/release.json")
    assert [each["commit"] for each in json.loads(record.read_text())["sources"]["core"]] == [planned]


@pytest.mark.slow
def test_a_pull_request_builds_what_changed_and_publishes_nothing(family, channel):
    family.recipe("other", OTHER)
    family.write("recipes/other/LICENSE", "MIT")
    base = commit(family.root)
    family.edit("recipes/other/meta.yaml", '"1.0"', '"1.1"')
    replay = replayed(family, "pull-request", github={"event": {"pull_request": {"base": {"sha": base}}}})
    assert all(each.passed for each in replay.ran), replay.log
    jobs = ["check", "plan", "build-1 other/cpu/linux-64", "test-1 other/cpu/linux-64", "dry-run"]
    assert [each.name for each in replay.ran] == jobs
    assert "other-1.1" in replay.ran[-1].log
    assert not channel.exists()
