"""`import --update`."""

import json
import shutil

import pytest

from condabuild_tools.authoring.imports.build_numbers import merge_recipes
from condabuild_tools.authoring.imports.merging import File, merge, read_tree, unresolved, write_changes
from tests.authoring.feedstocks import feedstock, meta_yaml

RECIPE = "recipes/app/recipe/meta.yaml"
LINES = "".join(f"line {number}\n" for number in range(9))
FIRST, LAST = LINES.replace("line 0", "mine"), LINES.replace("line 8", "theirs")
BOTH = FIRST.replace("line 8", "theirs")


def tree(files):
    return {name: each if isinstance(each, File) else File(each.encode()) for name, each in files.items()}


def windows(text):
    return "\ufeff" + text.replace("\n", "\r\n")


#: Base, local, upstream; then the result, and the files in conflict.
MERGES = {
    "edits apart": ({"a": LINES}, {"a": FIRST}, {"a": LAST}, {"a": BOTH}, []),
    "added and deleted": (
        {"a": "1", "b": "2"},
        {"a": "1", "c": "3"},
        {"b": "2", "d/e": "4"},
        {"c": "3", "d/e": "4"},
        [],
    ),
    "renamed upstream": ({"a": LINES}, {"a": FIRST}, {"b": LINES}, {"b": FIRST}, []),
    "edited and deleted": ({"a": "1"}, {"a": "2"}, {}, {"a": "2"}, ["a"]),
    "deleted and edited": ({"a": "1"}, {}, {"a": "2"}, {"a": "2"}, ["a"]),
    "binary": ({"a": "\0 1"}, {"a": "\0 2"}, {"a": "\0 3"}, {"a": "\0 2", "a.upstream": "\0 3"}, ["a"]),
    "line ends": (
        {"a": LINES, "b": LINES},
        {"a": windows(FIRST), "b": windows(LINES)},
        {"a": LAST},
        {"a": windows(BOTH)},
        [],
    ),
    "a file becomes a folder": ({"a": "1"}, {"a": "1"}, {"a/b": "2"}, {"a/b": "2"}, []),
    "modes and links": (
        {"a": LINES},
        {"a": FIRST},
        {"a": File(LINES.encode(), is_executable=True), "b": File(b"a", is_link=True)},
        {"a": File(FIRST.encode(), is_executable=True), "b": File(b"a", is_link=True)},
        [],
    ),
    "git's own files": (
        {".gitignore": "*", ".gitattributes": "* text eol=crlf merge=ours", "a": LINES},
        {".gitignore": "*", ".gitattributes": "* text eol=crlf merge=ours", "a": FIRST, "é b": "\r\n"},
        {".gitignore": "*", ".gitattributes": "* text eol=crlf merge=ours", "a": LAST},
        {".gitignore": "*", ".gitattributes": "* text eol=crlf merge=ours", "a": BOTH, "é b": "\r\n"},
        [],
    ),
}


@pytest.mark.parametrize("kind", MERGES)
def test_merging(tmp_path, kind):
    *sides, conflicts = MERGES[kind]
    base, local, upstream, expected = map(tree, sides)
    folder = tmp_path / "recipe"
    folder.mkdir()
    write_changes(folder, {}, local)

    merged = merge(base, local, upstream, tmp_path)
    write_changes(folder, local, merged.tree)

    assert (read_tree(folder), list(merged.conflicts)) == (expected, conflicts)
    assert bool(unresolved(merged.tree)) == (kind == "binary")


def test_a_local_file_in_the_place_of_upstreams_new_folder_is_not_lost(tmp_path):
    merged = merge({}, tree({"a": "mine"}), tree({"a/b": "theirs"}), tmp_path)
    assert sorted(file.content for file in merged.tree.values()) == [b"mine", b"theirs"]
    assert merged.conflicts


@pytest.fixture
def upstream(pit, tmp_path):
    """A feedstock that was imported from git, and then edited in the workspace."""
    repository = feedstock(tmp_path, "app", {".ci_support/linux_64_.yaml": "liba:\n- '1'\n"})
    pit.run("import", repository.path.as_uri())
    pit.edit(RECIPE, "As upstream has it", "Ours")
    return repository


def ours(version):
    return meta_yaml("app", version).replace("As upstream has it", "Ours")


def test_an_update_keeps_local_edits_and_a_conflict_stands_until_it_is_resolved(pit, upstream):
    head = upstream.commit({"recipe/meta.yaml": meta_yaml("app", "2.0"), "recipe/fix.patch": "A patch"})
    before = read_tree(pit.root)
    (planned,) = pit.run("import", "--update", "--dry-run", "--json").json["updates"]
    assert planned["changes"] == {"recipe/fix.patch": "added", "recipe/meta.yaml": "changed"}
    assert read_tree(pit.root) == before

    pit.run("import", "--update")
    assert (pit.root / RECIPE).read_text() == ours("2.0")
    assert json.loads((pit.root / "recipes/app/origin.json").read_text())["commit"] == head

    upstream.commit({"recipe/meta.yaml": meta_yaml("app", "3.0").replace("As upstream has it", "Theirs")})
    for _ in range(2):
        assert f"conflict {RECIPE}" in pit.run("import", "--update", "app", status=1).out
    marked = "<<<<<<< HEAD\n  summary: Ours\n=======\n  summary: Theirs\n>>>>>>> upstream\n"
    pit.edit(RECIPE, marked, "  summary: Ours\n")
    assert "app: up to date" in pit.run("import", "--update").out
    assert (pit.root / RECIPE).read_text() == ours("3.0")


@pytest.mark.slow
def test_an_edited_meta_yaml_does_not_hide_upstreams_move_to_recipe_yaml(pit, upstream):
    upstream.git("rm", "recipe/meta.yaml")
    upstream.commit({"recipe/recipe.yaml": "package: {name: app, version: '2.0'}\n"})
    for _ in range(2):
        assert "replaced it with recipe.yaml" in pit.run("import", "--update", status=1).out
    assert (pit.root / RECIPE).read_text() == ours("1.0")


def test_an_import_of_the_first_release_is_updated_and_gains_its_ci_support(pit, upstream):
    folder = pit.root / "recipes" / "app"
    (folder / "origin.tar.gz").unlink()
    shutil.rmtree(folder / ".ci_support")
    origin = {"format": 1, "repository": upstream.path.as_uri(), "commit": upstream.git("rev-parse", "HEAD")}
    (folder / "origin.json").write_text(windows(json.dumps(origin, indent=2)))
    upstream.commit({"recipe/meta.yaml": meta_yaml("app", "2.0")})

    pit.run("import", "--update")

    assert (pit.root / RECIPE).read_text() == ours("2.0")
    assert (folder / ".ci_support" / "linux_64_.yaml").exists()


@pytest.mark.slow
def test_first_release_imports_of_a_package_a_folder_and_a_branch(pit, source, tmp_path):
    pit.run("import", source.add("app"))
    pit.edit(RECIPE, "As upstream has it", "Ours")
    source.add("app", "2.0")
    lib, tool = feedstock(tmp_path, "lib"), feedstock(tmp_path, "tool")
    tool.git("switch", "--create", "1.x")
    tool.commit({"recipe/meta.yaml": meta_yaml("tool", "1.1")})
    tool.git("switch", "main")
    pit.run("import", lib.path)
    pit.run("import", tool.path.as_uri(), "--ref", "1.x")
    for file in pit.root.glob("recipes/*/origin.json"):
        file.with_name("origin.tar.gz").unlink()
        file.write_text(
            json.dumps({k: v for k, v in json.loads(file.read_text()).items() if k not in ("path", "ref")})
        )
    lib.commit({"recipe/meta.yaml": meta_yaml("lib", "2.0")})

    outcome = pit.run("import", "--update", status=1)

    assert (pit.root / RECIPE).read_text() == ours("2.0")
    assert "with --from" in outcome.err
    assert "--ref BRANCH" in outcome.err
    assert "up to date" in pit.run("import", "--update", "tool", "--ref", "1.x").out
    pit.run("import", "--update", "lib", "--from", lib.path)
    assert (pit.root / "recipes/lib/recipe/meta.yaml").read_text() == meta_yaml("lib", "2.0")
    assert pit.run("import", "--update").out.count("up to date") == 3


@pytest.mark.slow
def test_an_origin_that_fails_changes_nothing_and_stops_no_other(pit, upstream, tmp_path):
    plain = tmp_path / "plain" / "meta.yaml"
    plain.parent.mkdir()
    plain.write_text(meta_yaml("plain"))
    pit.run("import", plain.parent)
    plain.write_text(meta_yaml("plain", "2.0"))
    shutil.rmtree(upstream.path)
    before = read_tree(pit.root / "recipes" / "app")

    updates = pit.run("import", "--update", "--json", status=1).json["updates"]

    assert [(each["recipe"], each["status"]) for each in updates] == [("app", "failed"), ("plain", "updated")]
    assert read_tree(pit.root / "recipes" / "app") == before
    # A history that was written anew is no obstacle.
    feedstock(tmp_path, "app", version="2.0")
    pit.run("import", "--update", "app")
    assert (pit.root / RECIPE).read_text() == ours("2.0")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("{\n,", "origin.json:2: not valid JSON"),
        ('{"format": 2}', "needs a newer"),
        ('{"format": 1, "ref": 1}', "`ref` must"),
    ],
)
def test_a_wrong_origin_is_refused(pit, text, complaint):
    pit.recipe("app")
    pit.write("recipes/app/origin.json", text)
    assert complaint in pit.run("import", "--update", status=2).err


@pytest.mark.parametrize(
    ("version", "theirs", "merged"), [("1.0", 1, 2), ("1.0", 0, 2), ("1.0", 5, 5), ("1.1", 0, 0)]
)
def test_a_build_number_that_was_raised_here_is_merged_by_rule(tmp_path, version, theirs, merged):
    def recipe(version, number, summary):
        text = f"context:\n  version: '{version}'\n  number: {number}\n"
        text += "package:\n  version: ${{ version }}\nbuild:\n  number: ${{ number }}\n"
        return tree({"recipe/recipe.yaml": f"{text}about:\n  summary: {summary}\n"})

    result = merge_recipes(
        recipe("1.0", 0, "old"), recipe("1.0", 1, "old"), recipe(version, theirs, "new"), tmp_path
    )
    assert (result.tree, result.conflicts) == (recipe(version, merged, "new"), {})
