"""`recipes build .` in a project that has never heard of us, and `init` there."""

import json
import re
import shlex
import shutil
import subprocess

import pytest

from condabuild_tools.core.archive import members
from condabuild_tools.core.files import sha256_of
from tests.support.git_server import git
from tests.support.programs import program
from tests.support.workspaces import payload_of, quick_first

META = """
    package:
      name: mlib
      version: "{{ GIT_DESCRIBE_TAG }}"
    source:
      path: SOURCE
    build:
      noarch: generic
      script: mkdir -p $PREFIX/share && ls >$PREFIX/share/seen.txt
    test:
      commands:
        - grep note.txt $PREFIX/share/seen.txt
"""
RECIPE_YAML = """
    context:
      name: mlib
    package:
      name: ${{ name }}
      version: "1.2"
    source:
      path: ..
    build:
      noarch: generic
      script: mkdir -p $PREFIX/share && ls >$PREFIX/share/seen.txt
"""
FOR_PYTHONS = """
    {% set name = "MLib" %}
    package:
      name: {{ name|lower }}
      version: "1.0"
    build:
      string: py{{ python }}_{{ flavour }}
    requirements:
      host:
        - python
"""
MATRIX = "python:\n  - '3.11'\n  - '3.12'\nflavour:\n  - plain\n"


def commit(project):
    project.write("note.txt", "note")
    git(project.root, "init")
    git(project.root, "add", ".")
    git(project.root, "commit", "-m", "First")
    git(project.root, "tag", "1.2")


def untracked(project):
    return git(project.root, "status", "--porcelain", "--ignored").split()


@pytest.mark.parametrize("folder", quick_first(["conda.recipe", "recipe", "conda", "."]))
def test_each_layout_builds_and_leaves_only_its_output(project, offline, folder):
    project.write(f"{folder}/meta.yaml", META.replace("SOURCE", "." if folder == "." else ".."))
    commit(project)
    built = project.build(".", *offline)
    assert built.statuses == {"mlib/default/noarch": "built"}
    assert built.packages == [project.root / "output/noarch/mlib-1.2-0.conda"]
    assert untracked(project) == ["??", "output/"]
    for same in ([], [folder], [f"{folder}/meta.yaml"]):
        assert project.build(*same, *offline).statuses == {"mlib/default/noarch": "cached"}


@pytest.mark.slow
def test_a_client_installs_from_the_output_which_is_never_a_source(project, offline, tmp_path):
    project.write("conda.recipe/recipe.yaml", RECIPE_YAML)
    commit(project)
    project.build(*offline)
    shutil.rmtree(project.cache / "projects")
    project.write("more.txt", "more")
    built = project.build(*offline)
    assert built.job["id"] == "mlib/default/noarch"
    assert "more.txt" in payload_of(built.packages[0])["share/seen.txt"]
    assert project.run("test", ".", *offline)
    command = [
        program("micromamba"),
        "create",
        "-y",
        "--no-rc",
        "-r",
        tmp_path / "root",
        "-p",
        tmp_path / "env",
    ]
    subprocess.run([*command, "--override-channels", "-c", project.root / "output", "mlib"], check=True)
    assert "more.txt" in (tmp_path / "env/share/seen.txt").read_text()


@pytest.mark.parametrize("config", ["conda.recipe/conda_build_config.yaml", "conda_build_config.yaml"])
def test_the_matrix_is_the_recipes_own_before_and_after_init(project, config):
    project.write("conda.recipe/meta.yaml", FOR_PYTHONS)
    project.write(config, MATRIX)
    assert set(project.plan(".").jobs) == {f"mlib/default/linux-64/py3.{minor}" for minor in (11, 12)}
    project.run("init")
    assert not (project.root / "recipes").exists()
    planned = project.plan()
    assert set(planned.jobs) == {f"mlib/cpu/linux-64/py3.{minor}" for minor in (11, 12)}
    assert "warning" not in planned.err
    assert project.plan(".").jobs.keys() == planned.jobs.keys()


def test_a_variant_says_which_of_a_recipes_pins_it_overrides(pit):
    pit.write("recipes/mlib/meta.yaml", FOR_PYTHONS)
    pit.write("recipes/mlib/conda_build_config.yaml", f"{MATRIX}c_compiler:\n  - unused\n")
    assert "the variant cpu overrides python 3.11, 3.12 -> 3.12. " in pit.plan().err
    pit.edit(
        "recipes/mlib/meta.yaml", "build:", "extra:\n  recipes:\n    lint: {allow: overridden-pin}\nbuild:"
    )
    assert "warning" not in pit.plan().err


def test_a_name_that_only_the_engine_knows_names_the_jobs(project):
    project.write("pyproject.toml", '[project]\nname = "from-toml"\n')
    project.write(
        "recipe/meta.yaml",
        """
        {% set data = load_file_data("../pyproject.toml", from_recipe_dir=True) %}
        package:
          name: {{ data["project"]["name"] }}
          version: "1.0"
        """,
    )
    assert list(project.plan().jobs) == ["from-toml/default/linux-64"]


def test_recipes_named_together_are_built_in_order(project):
    project.write(
        "pkgs/b/meta.yaml", "package: {name: app, version: '1'}\nrequirements:\n  run:\n    - base\n"
    )
    project.write("pkgs/a/meta.yaml", "package:\n  name: base\n  version: '1'\n")
    assert "pkgs/a pkgs/b" in project.plan(status=2).json["error"]["hint"]
    jobs = project.plan("pkgs/b", "pkgs/a").jobs
    assert jobs["app/default/linux-64"]["needs"] == ["base/default/linux-64"]


def test_a_path_into_a_workspace_brings_that_workspace(project, pit):
    pit.recipe("one")
    assert list(project.plan(pit.root / "recipes/one").jobs) == ["one/cpu/linux-64"]


def test_what_needs_a_workspace_says_how_to_get_one(project):
    project.write("conda/meta.yml", "package:\n  name: one\n  version: '1'\n")
    assert "Rename it to meta.yaml" in project.build(status=2).err
    (project.root / "conda/meta.yml").rename(project.root / "conda/meta.yaml")
    assert "recipes init" in project.build("--publish", "local", status=2).err
    assert "no recipe at `one`" in project.build("one", status=2).err
    assert sorted(path.name for path in project.root.iterdir()) == ["conda"]


def test_a_listed_recipe_that_is_gone_is_refused_at_its_line(pit):
    pit.write("channels.yaml", "recipes:\n  mlib: conda.recipe\n")
    error = pit.plan(status=2).json["error"]
    assert (error["line"], error["message"]) == (2, "recipes.mlib: conda.recipe holds no recipe")


def test_one_group_of_zip_keys_may_be_a_flat_list(pit):
    pit.write("variants/cpu.yaml", json.dumps({"pins": {"a": [1, 2], "b": [3, 4]}, "zip_keys": ["a", "b"]}))
    pit.recipe("app", "build:\n  string: a{{ a }}b{{ b }}\n")
    assert set(pit.plan().jobs) == {"app/cpu/linux-64/a=1/b=3", "app/cpu/linux-64/a=2/b=4"}


def test_after_init_neither_the_output_nor_the_settings_are_packaged(project, offline):
    project.write("meta.yaml", "package:\n  name: mlib\n  version: '1'\n")
    project.build(*offline)
    older = project.build(*offline, "--package-format", "tar.bz2").packages[0]
    assert [each.name for each in older.parent.glob("mlib*")] == [older.name]
    project.run("init")
    (package,) = project.build(*offline, "--output-folder", "output").packages
    packaged = [member.name for member, _ in members(package, "info")]
    assert not [name for name in packaged if re.search("output|channels|variants/.|schemas", name)]
    index = json.loads((package.parent / "repodata.json").read_text())
    assert index["packages.conda"][package.name]["sha256"] == sha256_of(package)


def test_init_in_a_feedstock_gives_no_warning_and_the_sandbox_says_what_it_hides(project):
    project.write("recipe/meta.yaml", META.replace("SOURCE", ".."))
    commit(project)
    project.run("init")
    assert "warning" not in project.plan().err
    assert "GIT_DESCRIBE_TAG is not set in the sandbox" in project.plan("--sandbox", status=None).err


def test_a_recipe_yaml_of_another_name_is_built_as_rattler_build_builds_it(project, offline):
    text = "package: {name: %s, version: '1'}\nbuild:\n  script: %s\n"
    project.write("recipe/recipe.yaml", text % ("usual", "touch $PREFIX/usual"))
    project.write("recipe/nightly.yaml", text % ("nightly", "touch $PREFIX/nightly"))
    built = project.build("recipe/recipe.yaml", "recipe/nightly.yaml", *offline)
    assert [list(payload_of(built.package(name))) for name in ("usual", "nightly")] == [
        ["usual"],
        ["nightly"],
    ]
    project.write("recipe/twin.yaml", f"# It renders alike.\n{text % ('nightly', 'touch $PREFIX/nightly')}")
    for name in ("nightly", "twin"):
        project.run("compare", f"recipe/{name}.yaml", *offline)

    project.write("recipe/broken.yml", text % ("broken", "exit 1"))
    words = shlex.split(project.build("recipe/broken.yml", *offline, status=1).err.partition("Enter it: ")[2])
    assert words[:3] == ["recipes", "shell", str(project.root / "recipe/broken.yml")]
    project.write("recipe/broken.yml", text % ("broken", "${{ 1 + }}") + "about: [\n")
    assert project.plan("recipe/broken.yml", *offline, status=2).json["error"]["file"].endswith("broken.yml")
    split = (
        "recipe: {name: split, version: '1'}\noutputs:\n  - build: {number: 0}\n    package: {name: part}\n"
    )
    assert project.plan(project.write("split.yaml", split), *offline).job["outputs"][0]["name"] == "part"
    project.write("pins.yaml", "python: [3.12]\n")
    project.write("meta-gpu.yaml", 'package:\n  name: gpu\n  version: 1  # see #2  # [arch in ["64"]]\n')
    for name in ("pins.yaml", "meta-gpu.yaml"):
        assert "must be named meta.yaml" in project.plan(name, *offline, status=2).err


def test_a_workspace_treats_such_a_file_as_a_recipe_of_its_own(pit):
    pit.write("variants/cpu.yaml", "env: {FLAVOUR: cpu}")
    pit.write("variants/gpu.yaml", "env: {FLAVOUR: gpu}")
    pit.recipe_yaml("usual")
    for folder in ("recipes/usual", "elsewhere"):
        pit.write(
            f"{folder}/other.yml", "package: {name: other, version: '1'}\nbuild:\n  script: echo $FLAVOUR\n"
        )
    assert "differ in the variable `FLAVOUR`" in pit.plan("elsewhere/other.yml", status=2).err
    assert "has the same name" in pit.plan("elsewhere/other.yml", "recipes/usual/other.yml", status=2).err
    pit.write("elsewhere/usual.yml", "package: {name: other, version: '1'}\nbiuld: {}\n")
    assert "has the same name" in pit.plan("elsewhere/usual.yml", status=2).err
    assert "usual.yml:2" in pit.run("lint", "elsewhere/usual.yml", status=1).out
    pit.write("apart/bare.yml", "package: {name: bare, version: '1'}\nabout:\n  summary: x  # [1] and [2]\n")
    linted = pit.run("lint", "apart/bare.yml", "--conda-forge", status=1).out
    assert "bare.yml" in linted and "smithy-maintainers" in linted
    # As a pre-commit hook, lint gets every changed file of a recipe's folder.
    (pit.root / "recipes/usual/data.yaml").write_bytes(b"package: caf\xe9")
    assert "other.yml" not in pit.run("lint", *pit.root.glob("recipes/usual/*"), status=None).out
    assert "UTF-8" not in pit.run("lint", "recipes/usual/data.yaml", status=None).err
    pit.write("channels.yaml", "recipes: {listed: elsewhere/other.yml}")
    pit.write("outside/listed/recipe.yaml", "package: {name: two, version: '1'}")
    assert "has the same name" in pit.plan("outside/listed", "listed", status=2).err


def test_lint_reads_a_file_of_another_name_with_its_feedstocks_settings(pit):
    text = "package: {name: two, version: '1'}\nbuild:\n  noarch: generic\nrequirements:\n  run:\n"
    file = pit.write("feedstock/recipe/nightly.yaml", f"{text}    - if: win\n      then: __win\n")
    assert "smithy-noarch" in pit.run("lint", file, status=None).out
    pit.write("feedstock/conda-forge.yml", "noarch_platforms: [linux_64, win_64]\n")
    assert "smithy-noarch" not in pit.run("lint", file, status=None).out
