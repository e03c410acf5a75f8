"""The shipped recipes' own `source` sections and release rows, against a git server on loopback."""

import json
import re
import shutil

import pytest
from conda_package_streaming.extract import extract

from tests.pytorch.workspace import only, shipped_workspace
from tests.support.git_server import serving_git
from tests.support.workspaces import REPOSITORY

# Each recipe's repository, its tag in release 1.13.1, and the version on its main branch.
UPSTREAM = {
    "pytorch": ("pytorch/pytorch", "v1.13.1", "2.15.0a0"),
    "torchvision": ("pytorch/vision", "v0.14.1", "0.30.0a0"),
    "torchaudio": ("pytorch/audio", "v0.13.1", "2.12.0a0"),
    "torchtext": ("pytorch/text", "v0.14.1", "0.19.0a0"),
    "torchdata": ("pytorch/data", "v0.5.1", "0.12.0a0"),
    "magma": ("icl-utk-edu/magma", "v2.9.0", "2.10.0"),
}
FAMILY = ["pytorch", "torchvision", "torchaudio"]
BUILD = """
build:
  script: (git rev-parse HEAD; cat third_party/part/data) > $PREFIX/{{ PKG_NAME }}.txt
test:
  commands:
    - test -s $PREFIX/{{ PKG_NAME }}.txt
"""


@pytest.fixture
def server(tmp_path):
    with serving_git(tmp_path / "server") as running:
        part = running.repository("github.com/someone/part.git").commit({"data": "submodule"})
        for path, tag, next_version in UPSTREAM.values():
            repository = running.repository(f"github.com/{path}.git")
            repository.add_submodule("third_party/part", part, "https://github.com/someone/part.git")
            repository.commit({"version.txt": f"{next_version}\n"})
            repository.git("switch", "--create", "release")
            repository.commit({"version.txt": f"{tag[1:]}\n"}, tag=tag)
            repository.git("switch", "main")
            repository.commit()
        yield running


@pytest.fixture
def family(pit, server):
    """The shipped recipes' versions and sources, with a build that only says what it was given."""
    pit.env |= server.in_place_of("github.com")
    for name in UPSTREAM:
        text = (REPOSITORY / "recipes" / name / "meta.yaml").read_text()
        variables = re.findall(r"(?m)^\{% set version .*\n", text)
        version, source = re.search(
            r"(?ms)^package:\n.*?^(  version: .*?\n)\n(source:\n.*?\n)\n", text
        ).groups()
        header = f"{''.join(variables)}package:\n  name: {name}\n{version}"
        pit.write(f"recipes/{name}/meta.yaml", header + source + BUILD)
    shutil.copy(REPOSITORY / "recipes/releases.yaml", pit.root / "recipes")
    return pit


def commit_of(server, recipe, ref):
    return server.repository(f"github.com/{UPSTREAM[recipe][0]}.git").git("rev-parse", f"{ref}^{{commit}}")


def built_from(job, tmp_path):
    folder = tmp_path / "unpacked" / job["outputs"][0]["version"] / job["recipe"]
    extract(job["packages"][0], folder)
    return (folder / f"{job['recipe']}.txt").read_text().split()


def test_every_shipped_git_source_is_listed_here():
    files = (REPOSITORY / "recipes").glob("*/meta.yaml")
    assert {file.parent.name for file in files if "git_url" in file.read_text()} == set(UPSTREAM)


def test_each_recipe_builds_its_releases_tag(family, server, tmp_path):
    outcome = family.build("--release=1.13.1")
    for name, (_, tag, _) in UPSTREAM.items():
        assert built_from(only(outcome, name), tmp_path) == [commit_of(server, name, tag), "submodule"]


def test_two_nightlies_follow_main(family, server, tmp_path):
    def night(date, versions):
        outcome = family.run("nightly", *FAMILY, "--to=local", f"--date={date}", "--json")
        record = json.loads((family.root / f"channel/releases/{date}/release.json").read_text())
        for name, version in zip(FAMILY, versions, strict=True):
            job, tip = only(outcome, name), commit_of(server, name, "main")
            (output,) = job["outputs"]
            assert (output["name"], output["version"]) == (name, f"{version}.dev{date}")
            assert built_from(job, tmp_path) == [tip, "submodule"]
            assert record["sources"][name][0]["commit"] == tip

    night("20260101", ["2.15.0", "0.30.0", "2.12.0"])
    server.repository("github.com/pytorch/pytorch.git").commit({"version.txt": "2.16.0a0\n"})
    night("20260102", ["2.16.0", "0.30.0", "2.12.0"])


def test_an_optional_member_whose_branch_is_gone_does_not_hold_a_nightly_back(family, server):
    server.repository("github.com/pytorch/audio.git").git("branch", "--move", "trunk")
    family.edit("recipes/torchaudio/meta.yaml", "build:", "extra:\n  recipes:\n    optional: true\nbuild:")
    outcome = family.run("nightly", "pytorch", "torchaudio", "--to=local", "--json")
    assert "the version of torchaudio cannot be read" in only(outcome, "torchaudio")["reason"]
    assert [file.name.split("-")[0] for file in family.root.glob("channel/*/*.conda")] == ["pytorch"]
    family.build("pytorch", "--release=main", "--ref=pytorch=mian", status=2)


def test_a_nightly_of_a_variant_that_main_has_left_names_a_release_that_has_it(family):
    family.write("variants/cu116.yaml", "description: An old CUDA\n")
    refusal = family.run("nightly", "pytorch", "--variant=cu116", "--to=local", status=2)
    assert "release main does not support it under cu116; --release 1.13.1 does" in refusal.err


@pytest.mark.slow
def test_main_takes_its_version_from_what_source_or_ref_chose(family):
    def version(*words):
        return family.plan("pytorch", "--release=main", *words).job["outputs"][0]["version"]

    family.write("checkout/version.txt", "2.20.0a0\r\n")
    assert version() == "2.15.0a0"
    assert version("--ref=pytorch=release") == "1.13.1"
    assert version("--source=pytorch=checkout") == "2.20.0a0"
    assert "version.txt says 2.15.0a0" in family.build("pytorch", "--ref=pytorch=main").err
    family.write("checkout/version.txt", "unknown\n")
    refusal = family.plan("pytorch", "--release=main", "--source=pytorch=checkout", status=2)
    assert "has no version in version.txt" in refusal.err


def test_the_unedited_recipes_solve_at_main(server, tmp_path):
    workspace = shipped_workspace(tmp_path / "shipped")
    words = ["torchvision", "--variant=cpu", "--release=main", "--solve"]
    plan = workspace.plan(*words, env=server.in_place_of("github.com"))
    job = only(plan, "torchvision")
    installed = {each["name"]: each["version"] for each in job["environments"]["test"]}
    assert [installed[name] for name in ("libtorch", "pytorch", "torchvision")] == [
        "2.15.0a0",
        "2.15.0a0",
        "0.30.0a0",
    ]
    assert "scikit-build-core" in {each["name"] for each in only(plan, "pytorch")["environments"]["host"]}
