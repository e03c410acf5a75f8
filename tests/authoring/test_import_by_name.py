"""`import NAME`, `--with-missing`, and recipes that reach outside their folder."""

import json
import shutil

import pytest

from tests.authoring.feedstocks import Channel, feedstock, meta_yaml
from tests.channels.loopback import files_in, serving
from tests.support.git_server import Repository
from tests.support.workspaces import payload_of

CI = {".ci_support/linux_64_.yaml": "liba:\n- '1'\n"}


def recipe_of(pit, name):
    return (pit.root / "recipes" / name / "recipe" / "meta.yaml").read_text()


def names(outcome):
    return [each["recipe"] for each in outcome.json["imported"]]


def test_a_name_gives_the_feedstock_as_it_built_the_newest_package_and_then_follows_the_channel(
    pit, source, tmp_path
):
    upstream = feedstock(tmp_path, "app", CI, version="1.9")
    source.add("app", "1.9", built_from=upstream)
    upstream.commit({"recipe/meta.yaml": meta_yaml("app", "1.10")})
    source.add("app", "1.10", built_from=upstream)
    upstream.commit({"recipe/meta.yaml": meta_yaml("app", "2.0")})
    (pit.root / "app").mkdir()

    pit.run("import", "app")

    assert recipe_of(pit, "app") == meta_yaml("app", "1.10")
    assert (pit.root / "recipes/app/.ci_support/linux_64_.yaml").exists()
    source.add("app", "2.0", built_from=upstream)
    pit.run("import", "--update")
    assert recipe_of(pit, "app") == meta_yaml("app", "2.0")


@pytest.mark.slow
def test_a_version_or_a_branch_is_kept_to(pit, source, tmp_path):
    upstream = feedstock(tmp_path, "app")
    source.add("app", built_from=upstream)
    upstream.commit({"recipe/meta.yaml": meta_yaml("app", "2.0")})
    source.add("app", "2.0", built_from=upstream)
    pit.run("import", "app=1", "--name", "old")
    pit.run("import", "app", "--ref", "main", "--name", "new")
    upstream.commit({"recipe/meta.yaml": meta_yaml("app", "3.0")})

    pit.run("import", "--update")

    assert (recipe_of(pit, "old"), recipe_of(pit, "new")) == (meta_yaml("app"), meta_yaml("app", "3.0"))


def test_a_feedstock_out_of_reach_gives_way_to_the_packages_recipe(pit, source, tmp_path):
    upstream, other = feedstock(tmp_path, "app"), Channel(tmp_path / "web" / "other")
    other.add("app", subdir="osx-arm64", built_from=upstream)
    shutil.rmtree(upstream.path)
    assert "no package matches `app` in source" in pit.run("import", "app", status=2).err

    with serving(files_in(tmp_path / "web")) as url:
        imported = pit.run("import", "app", "-c", url.replace("://", "://me:hunter2secret@") + "/other")
        assert "this is the recipe inside app-1.0-0.conda" in imported.err
        assert json.loads((pit.root / "recipes/app/origin.json").read_text())["channel"] == f"{url}/other"
        other.add("app", "1.1", subdir="osx-arm64")
        pit.run("import", "--update", "app")

    assert recipe_of(pit, "app") == meta_yaml("app", "1.1")


@pytest.mark.slow
def test_feedstocks_come_from_a_place_of_ones_own_under_the_name_that_the_package_gives(
    pit, source, tmp_path
):
    source.add("libapp", built_from=feedstock(tmp_path, "app"))
    feedstock(tmp_path / "mirror", "app", version="7")
    feedstock(tmp_path / "mirror", "unpublished")
    outcome = pit.run(
        "import", "libapp", "unpublished", "--feedstocks", (tmp_path / "mirror").as_uri(), "--json"
    )
    assert names(outcome) == ["app", "unpublished"]
    assert recipe_of(pit, "app") == meta_yaml("app", "7")


def test_missing_dependencies_come_once_each_through_cycles_and_through_the_channels_packages(
    pit, source, tmp_path
):
    app = feedstock(tmp_path, "app", run=["left", "right", "present", "old >=2", "mine", "__unix"])
    feedstock(tmp_path, "left", run=["shared"])
    feedstock(tmp_path, "right", run=["shared"])
    feedstock(tmp_path, "shared", run=["app", "nowhere"])
    feedstock(tmp_path, "old", version="2")
    source.add("old", "1")
    source.add("present", run=["elsewhere"])
    source.add("elsewhere", subdir="win-64")
    pit.recipe("mine")

    first = pit.run("import", app.path.as_uri(), "--with-missing", "--json", status=1)

    assert sorted(names(first)) == ["app", "elsewhere", "left", "old", "right", "shared"]
    assert [(each["spec"], each["needed_by"]) for each in first.json["missing"]] == [("nowhere", "shared")]
    feedstock(tmp_path, "nowhere")
    assert names(pit.run("import", "app", "--with-missing", "--json")) == ["nowhere"]


@pytest.mark.slow
def test_a_stack_from_another_channel_builds_once_its_pins_and_python_are_covered(small, tmp_path):
    other = Channel(tmp_path / "other")
    compiled = meta_yaml("app", host=["python", "libx"]).replace("  noarch: generic\n", "")
    other.add("app", recipe=compiled)
    other.add("libx", "2.0")
    other.add("libx", "1.0", run=["liba"])
    small.edit("variants/cpu.yaml", "pins:", "pins:\n  libx: 1")

    assert names(small.run("import", "app", "-c", other.folder, "--with-missing", "--json")) == [
        "app",
        "libx",
    ]

    assert small.build("app").package("libx").name == "libx-1.0-0.conda"


def test_an_output_that_another_recipe_builds_is_warned_of(pit, tmp_path):
    pit.recipe("suite", "outputs:\n  - name: tools\n  - name: libapp\n")
    split = '{% set name = "app" %}\n' + meta_yaml("app-split") + "outputs:\n  - name: lib{{ name }}\n"
    upstream = feedstock(tmp_path, "app", {"recipe/meta.yaml": split})
    assert "app builds `libapp`, as the recipe `suite` does" in pit.run("import", upstream.path).err


def project(folder, recipe_folder, source):
    recipe = meta_yaml("{{ name }}").replace(
        "build:\n", f"source:\n  {source}\n\nbuild:\n  script: cp note.txt $PREFIX\n"
    )
    repository = Repository(folder)
    files = {"note.txt": "top", "src/note.txt": "inner"}
    repository.commit({f"{recipe_folder}/meta.yaml": '{% set name = "mlib" %}\n' + recipe, **files})
    return repository


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "written", "note"),
    [
        ("conda.recipe", "path: ..", "top"),
        ("recipe", "git_url: ../", "top"),
        ("packaging/conda", "path: ../../src", "inner"),
        ("conda", "path: ../src", "inner"),
    ],
)
def test_a_projects_recipe_is_named_after_its_package_and_still_finds_its_source(
    small, tmp_path, folder, written, note
):
    small.run("import", project(tmp_path / "project", folder, written).path / folder)
    assert payload_of(small.build("mlib").package("mlib")) == {"note.txt": note}


def test_a_project_is_linked_from_its_folder_and_refused_from_its_url(pit, tmp_path):
    repository = project(tmp_path / "project", "recipe", "path: ..")
    assert (
        "recipe/meta.yaml:7 of project uses `..`" in pit.run("import", repository.path.as_uri(), status=2).err
    )
    assert not (pit.root / "recipes").exists()

    pit.run("import", repository.path)

    assert (pit.root / "recipes" / "mlib").resolve() == repository.path / "recipe"
    assert repository.git("status", "--porcelain") == ""


def test_a_feedstock_that_builds_another_version_leaves_a_requirement_missing(pit, source, tmp_path):
    app = feedstock(tmp_path, "app", run=["core >=2"])
    feedstock(tmp_path, "core")
    for words in ([app.path.as_uri()], ["app"]):
        outcome = pit.run("import", *words, "--with-missing", "--json", status=1)
        assert [each["spec"] for each in outcome.json["missing"]] == ["core >=2"]
