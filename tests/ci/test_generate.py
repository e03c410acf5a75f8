import json
import os
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from condabuild_tools.ci.generating import check_room, workflow_files
from condabuild_tools.ci.matrix import Waves, waves_of
from condabuild_tools.ci.scope import ci_selection
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.events import silent
from condabuild_tools.core.files import write_atomically
from condabuild_tools.core.job import Job, Plan
from condabuild_tools.workspace.workspace import Workspace
from tests.ci.replay import git
from tests.support.programs import conda_forge_prefix
from tests.support.workspaces import REPOSITORY

TARGETS = {
    "local": {"type": "directory", "path": "channel"},
    "nightly": {"type": "s3", "url": "s3://bucket/nightly", "keep": 14},
    "test": {"type": "anaconda", "owner": "acme", "token_env": "UPLOAD_TOKEN", "records": "nightly"},
}
CUDA = """
    ci:
      container: localhost/cuda:11.6
      test_runner: [self-hosted, gpu]
      test_container: localhost/cuda:11.6
      test_container_options: --gpus all
    per_platform:
      win-64: {ci: {container: "", test_container: ""}}
"""
VARIANTS = ("cpu", "cu102", "cu113", "cu116", "cu117", "cu118")
PYTHONS = ("3.7", "3.8", "3.9", "3.10")


def configured(pit, targets=TARGETS, **ci):
    settings = {"targets": targets, "ci": {"install": "git+https://localhost/recipes@v1", **ci}}
    pit.write("channels.yaml", json.dumps(settings))
    pit.write("variants/_cuda.yaml", CUDA)
    for name in VARIANTS[1:]:
        pit.write(f"variants/{name}.yaml", "extends: _cuda\n")
    return Workspace.find(pit.root)


def job(name, variant="cpu", subdir="linux-64", needs=()):
    return Job(name, name, Path(), variant, subdir, subdir, needs=tuple(needs))


def written(workspace, jobs):
    waves = waves_of(Plan(tuple(jobs)), workspace)
    files = workflow_files(workspace, waves, silent)
    for path, text in files.items():
        write_atomically(path, text)
    return waves, files


def lint(root):
    programs = conda_forge_prefix("actionlint", "shellcheck", "zizmor") / "bin"
    env = {"PATH": f"{programs}{os.pathsep}{os.defpath}", "HOME": str(root)}
    workflows = sorted(root.glob(".github/workflows/*.yml"))
    actions = sorted(root.glob(".github/actions/*/action.yml"))
    for command in (
        ["actionlint", *workflows],
        ["zizmor", "--offline", "--strict-collection", *workflows, *actions],
    ):
        done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_four_pythons_by_six_variants_are_short_sound_and_keep_tokens_to_one_job(pit):
    cells = [(f"{variant}/py{python}", variant) for variant in VARIANTS for python in PYTHONS]
    jobs = [job(f"torch/{cell}", variant) for cell, variant in cells]
    jobs += [job(f"vision/{cell}", variant, needs=[f"torch/{cell}"]) for cell, variant in cells]
    _, files = written(configured(pit), jobs)
    assert sum(text.count("\n") for text in files.values()) < 400
    git(pit.root, "init", "-q")
    lint(pit.root)

    documents = {path.stem: YAML(typ="safe").load(text) for path, text in files.items()}
    jobs = {
        (file, name): each for file in documents for name, each in documents[file].get("jobs", {}).items()
    }
    with_secrets = {key: each for key, each in jobs.items() if "secrets" in json.dumps(each)}
    assert list(with_secrets) == [("recipes-nightly", "publish"), ("recipes-release", "publish")]
    for (file, _), each in with_secrets.items():
        assert each["concurrency"]["cancel-in-progress"] is False
        assert "concurrency" not in documents[file]
        assert [step for step in each["steps"] if "secrets" in json.dumps(step)] == each["steps"][-1:]
    step = jobs["recipes-release", "publish"]["steps"][-1]
    assert list(step["env"]) == ["UPLOAD_TOKEN", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]
    assert "head.repo.full_name" in jobs["recipes-pull-request", "build"]["if"]


def test_only_the_publishing_job_gets_a_signing_key_or_an_identity(pit):
    targets = {
        "nightly": TARGETS["nightly"] | {"signing": {"key_env": "STAMP", "public_keys": "channel.pub"}},
        "test": TARGETS["test"] | {"signing": {"identities": "https://github.com/acme/recipes/*"}},
    }
    _, files = written(configured(pit, targets), [job("one")])
    git(pit.root, "init", "-q")
    lint(pit.root)
    texts = {path.stem: text for path, text in files.items()}
    nightly, release = (
        YAML(typ="safe").load(texts[f"recipes-{name}"])["jobs"]["publish"] for name in ("nightly", "release")
    )
    assert nightly["steps"][-1]["env"]["STAMP"] == "${{ secrets.STAMP }}"
    assert nightly["steps"][-1]["run"].endswith("--to nightly --if-changed")
    assert release["permissions"] == {"contents": "read", "id-token": "write"}
    assert release["steps"][-1]["run"] == "recipes release --from .recipes/ci/in --to test"
    assert [sum(word in text for text in texts.values()) for word in ("STAMP", "id-token")] == [1, 1]
    assert "condabuild-tools[sigstore] @ git+" in texts["action"]


def test_the_repositorys_own_workflows_are_fresh_and_sound(pit):
    pit.run("-C", REPOSITORY, "ci", "generate", "--check")
    lint(REPOSITORY)


def test_runners_come_from_the_variant_and_platform(pit):
    jobs = [job("a", "cu116"), job("b", "cu116", "win-64", needs=["a"]), job("c", subdir="osx-arm64")]
    waves = waves_of(Plan(tuple(jobs)), configured(pit))
    builds = [[(each["runner"], each.get("container")) for each in wave] for wave in waves.build]
    assert builds == [
        [(["ubuntu-24.04"], {"image": "localhost/cuda:11.6"}), (["macos-15"], None)],
        [(["windows-2022"], None)],
    ]
    cuda, windows, _ = waves.test[0]
    assert (cuda["runner"], cuda["container"]["options"]) == (["self-hosted", "gpu"], "--gpus all")
    assert windows["takes"] == "{plan,built-1,built-2}"


def test_a_matrix_is_split_at_githubs_limit_and_no_wave_is_passed_over(pit):
    workspace = configured(pit, waves=1)
    jobs = [*(job(str(number)) for number in range(600)), job("last", needs=["599"])]
    waves, _ = written(workspace, jobs)
    assert [len(wave) for wave in waves.build] == [256, 256, 88, 1]
    assert [len(wave) for wave in waves.test] == [256, 256, 89]
    check_room(workspace, waves.outputs())
    deeper = waves_of(Plan((*jobs, job("deeper", needs=["last"]))), workspace)
    with pytest.raises(InputError, match="has no job build-5"):
        check_room(workspace, deeper.outputs())
    with pytest.raises(InputError, match="limit of 1 MB"):
        Waves(waves.build * 10, []).outputs()


def test_check_notices_stale_files_and_others_files_are_kept(pit):
    pit.recipe("one")
    assert "Add `ci: {install:" in pit.run("ci", "generate", status=2).err
    configured(pit, variants="cpu")
    assert "recipes-nightly.yml" in pit.run("ci", "generate", "--check", status=1).err
    assert not (pit.root / ".github").exists()
    pit.run("ci", "generate")
    configured(pit, variants="cpu", schedule="0 0 * * 1")
    (stale,) = map(Path, pit.run("ci", "generate", "--check", "--json", status=1).json["stale"])
    assert stale.name == "recipes-nightly.yml"
    stale.write_text("name: Mine\n")
    assert "was not written by" in pit.run("ci", "generate", status=2).err
    assert stale.read_text() == "name: Mine\n"


@pytest.mark.parametrize(
    "setting",
    [
        {"runner": "${{ secrets.UPLOAD_TOKEN }}"},
        {"install": "git+https://user:password@localhost/recipes"},
        {"install": ". && curl"},
        {"nightly_branch": "a\nb"},
        {"nightly_target": "nowhere"},
        {"platforms": "linux-65"},
    ],
)
def test_settings_that_would_not_stay_text_are_refused(pit, setting):
    with pytest.raises(InputError):
        workspace = configured(pit, **setting)
        ci_selection(workspace)
        written(workspace, [job("one")])


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("nightly", "no AWS credentials for the source `nightly`"),
        ("s3://bucket/other", "no region either"),
        ("test", "do not get $UPLOAD_TOKEN"),
        ({"url": "private", "token_env": "READER"}, "do not pass $READER"),
        ("conda-forge", None),
    ],
)
def test_a_source_that_may_need_credentials_is_warned_of(pit, source, words):
    settings = {"sources": [source], "targets": TARGETS, "ci": {"install": "."}}
    pit.write("channels.yaml", json.dumps(settings))
    notices = []
    workflow_files(Workspace.find(pit.root), Waves([], []), notices.append)
    assert [words in each.text for each in notices if each.warning] == ([True] if words else [])
