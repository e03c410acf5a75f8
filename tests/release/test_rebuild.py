"""`recipes rebuild`, as whoever checks a package would run it: in another clone, with another cache."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from condabuild_tools.core.files import remove, sha256_of
from tests.channels.packages import write_archive
from tests.support.workspaces import REPOSITORY, Sandpit, payload_of, private_cache

FORMATS = ["meta.yaml", "recipe.yaml"]
#: The path is hashed, as in a build id, so that no replacing of it could give the same bytes.
PATH_DEPENDENT = "echo $PREFIX $SOURCE_DATE_EPOCH >$PREFIX/$PKG_NAME.txt; pwd | cksum >>$PREFIX/$PKG_NAME.txt"


def git(folder, *words):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.org"]
    done = subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def commit(folder):
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "work")
    return git(folder, "rev-parse", "HEAD")


def write_recipe(pit, form, name, text):
    return (pit.recipe if form == "meta.yaml" else pit.recipe_yaml)(name, text)


def elsewhere(pit, tmp_path):
    """A fresh clone of the workspace with an empty cache, both at paths of other lengths."""
    pit.write(".gitignore", "channel\n")
    commit(pit.root)
    git(tmp_path, "clone", "-q", pit.root, "a/fresh/clone")
    return Sandpit(tmp_path / "a/fresh/clone", private_cache(tmp_path / "another/cache-of-its-own"))


def published(pit, name):
    (file,) = pit.root.glob(f"channel/*/{name}-[0-9]*.conda")
    return file


def rebuild(pit, file, *words, status=0, **options):
    result = pit.run("rebuild", file, "--json", *words, status=status, **options).json["rebuild"]
    if status == 0:
        assert result["identical"] and sha256_of(pit.root / result["rebuilt"]) == sha256_of(file)
    return result


def test_a_package_alone_comes_out_the_same_with_its_dependency_rebuilt(small, tmp_path):
    small.recipe("base", f"build: {{script: {PATH_DEPENDENT}}}\nrequirements: {{host: [liba]}}\n")
    small.recipe_yaml("top", f"build: {{script: {PATH_DEPENDENT}}}\nrequirements: {{host: [base]}}\n")
    file = Path(shutil.copy(small.build("--no-test").package("top"), tmp_path))
    clone = elsewhere(small, tmp_path)
    remove(small.cache)

    result = rebuild(clone, file)
    assert (result["dependencies"], result["changes"]) == ({"base-1.0-0.conda": "rebuilt"}, [])
    assert not (small.cache.exists() or (clone.cache / "builds").exists())
    assert git(clone.root, "status", "--porcelain") == "" and not list(clone.root.rglob("lock.yaml"))


def test_a_package_with_no_record_or_a_damaged_one_is_refused(pit):
    info = {"info/index.json": b'{"name": "old", "version": "1", "build": "0"}'}
    write_archive(file := pit.root / "old-1-0.conda", info, {})
    assert "has no record of how it was built" in pit.run("rebuild", file, status=2).err
    write_archive(file, {**info, "info/recipes_provenance.json": b'{"format": 2}'}, {})
    assert "upgrade `recipes`" in pit.run("rebuild", file, status=2).err


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMATS)
def test_a_nightly_is_rebuilt_at_its_commit_after_the_branch_moved_and_was_tagged(pit, tmp_path, form):
    upstream = pit.write("../upstream/data.txt", "first\n").parent.resolve()
    commit(upstream)
    git(upstream, "tag", "v1.0")
    source = f"{{git_url: {upstream}}}" if form == "meta.yaml" else f"{{git: {upstream}, branch: main}}"
    script = "(cat data.txt; git tag; git branch) >$PREFIX/seen.txt"
    pit.recipe("base", "build: {script: touch $PREFIX/base.txt}\n")
    write_recipe(
        pit,
        form,
        "top",
        f"source: {source}\nbuild: {{script: {script}}}\nrequirements: {{run: [base >=1.0]}}\n",
    )
    pit.run("nightly", "--to", "local", "--date", "20260101")
    file = published(pit, "top")
    assert payload_of(file) == {"seen.txt": "first\nv1.0\n* main\n"}
    git(upstream, "tag", "v1.1")
    (upstream / "data.txt").write_text("second\n")
    commit(upstream)
    assert rebuild(elsewhere(pit, tmp_path), file)["changes"] == []


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMATS)
def test_a_recipe_whose_source_is_its_own_repository_is_rebuilt_from_a_clone(pit, tmp_path, form):
    source = "{git_url: ../..}" if form == "meta.yaml" else "{git: ../..}"
    write_recipe(pit, form, "own", f"source: {source}\nbuild: {{script: cp channels.yaml $PREFIX}}\n")
    pit.write(".gitignore", "channel\n")
    commit(pit.root)
    pit.build("--publish", "local")
    pit.write("later.txt", "")
    assert rebuild(elsewhere(pit, tmp_path), published(pit, "own"))["changes"] == []


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMATS)
def test_one_output_of_several_is_rebuilt_with_the_pins_of_its_day(small, tmp_path, form):
    small.write("variants/cpu.yaml", "pins: {liba: ['1.0', '1.1'], unused: a}\nconstraints: [checker 1.*]\n")
    outputs = {
        "meta.yaml": f"""
            outputs:
              - name: part
                build: {{script: {PATH_DEPENDENT}}}
                requirements:
                  host:
                    - liba
              - name: whole
                build: {{script: {PATH_DEPENDENT}}}
                requirements:
                  host:
                    - liba
                    - {{{{ pin_subpackage("part", exact=True) }}}}
                  run: [checker]
            """,
        "recipe.yaml": f"""
            outputs:
              - package: {{name: part}}
                build: {{script: {PATH_DEPENDENT}}}
                requirements: {{host: [liba]}}
              - package: {{name: whole}}
                build: {{script: {PATH_DEPENDENT}}}
                requirements:
                  host: [liba, '${{{{ pin_subpackage("part", exact=True) }}}}']
                  run: [checker]
            """,
    }
    write_recipe(small, form, "family", outputs[form])
    built = small.build("--version", "2.0", "--build-number", "4", env={"SOURCE_DATE_EPOCH": "1700000000"})
    file = built.packages[-1]
    assert file.name.startswith("whole-2.0-")
    assert rebuild(small, file)["changes"] == []
    small.write("variants/cpu.yaml", "pins: {liba: '2.0', unused: b, new: c}\nconstraints: [checker 2.*]\n")
    assert rebuild(elsewhere(small, tmp_path), file)["changes"] == []


@pytest.mark.slow
def test_a_changed_recipe_is_named_with_the_lines_that_differ_and_the_releases_commit(pit, tmp_path):
    pit.recipe("base", "build: {script: touch $PREFIX/base.txt}\n")
    pit.recipe("top", "requirements: {host: [base]}\n")
    pit.write("recipes/top/build.sh", "echo one >$PREFIX/top.txt\n")
    pit.write(".gitignore", "channel\n")
    released = commit(pit.root)
    pit.run("release", "--to", "local", "--name", "first")
    file = shutil.copy(published(pit, "top"), tmp_path)
    cached = {path: path.stat().st_mtime_ns for path in (pit.cache / "builds").rglob("*")}
    pit.edit("recipes/top/build.sh", "one", "two")

    told = pit.run("rebuild", file, status=1).out
    assert "with base-1.0-0.conda, from `local`" in told and "recipe changed: build.sh" in told
    assert "  top.txt: content\n    -one\n    +two\n" in told and f"commit {released}." in told
    git(pit.root, "checkout", released, "--", "recipes")
    assert "identical" in pit.run("rebuild", file).out
    assert {path: path.stat().st_mtime_ns for path in (pit.cache / "builds").rglob("*")} == cached


@pytest.mark.slow
def test_an_output_with_no_prefix_in_it_and_a_pin_with_a_comma_come_out_the_same(pit, tmp_path):
    pit.write("variants/cpu.yaml", "pins: {flags: '-O2, -g'}")
    pit.recipe("family", "outputs:\n  - name: part\n    build:\n      script: echo {{ flags }} >$PREFIX/part")
    file = pit.build().package("part")
    pit.write("variants/cpu.yaml", "pins: {flags: '-O3'}")
    rebuild(elsewhere(pit, tmp_path), file)


@pytest.mark.parametrize("flag", ["--zstd-compression-level=1", "--package-format=tar.bz2"])
def test_the_compression_that_was_chosen_is_used_again(pit, tmp_path, flag):
    pit.recipe("base", "build: {script: seq 9999 >$PREFIX/numbers}\n")
    pit.recipe("app", "build: {script: seq 99 >$PREFIX/more}\nrequirements: {host: [base]}\n")
    file = Path(shutil.copy(pit.build("--no-test", flag).package("app"), tmp_path))
    result = rebuild(pit, file)
    assert (list(result["dependencies"].values()), result["changes"]) == (["rebuilt"], [])


@pytest.mark.slow
def test_the_files_format_wins_over_that_of_its_feedstock(pit):
    pit.write("app-feedstock/recipe/meta.yaml", "package: {name: app, version: '1.0'}\n")
    pit.write("app-feedstock/conda-forge.yml", "conda_build: {pkg_format: '1'}\n")
    assert pit.build("app-feedstock", "--no-test").package("app").suffix == ".bz2"
    file = pit.build("app-feedstock", "--no-test", "--package-format=conda").package("app")
    rebuild(pit, file, "--recipe", "app-feedstock")


@pytest.mark.slow
def test_a_build_that_is_not_deterministic_differs_although_it_is_cached(pit):
    pit.recipe("dice", "build: {script: head -c 16 /dev/urandom >$PREFIX/roll}\n")
    result = rebuild(pit, pit.build().package("dice"), status=1)
    assert result["identical"] is False and result["changes"] == []
    assert [each["path"] for each in result["differences"]] == ["roll", "info/paths.json"]


@pytest.mark.slow
def test_a_checkout_that_was_given_with_source_is_asked_for_again(pit):
    pit.recipe("thing", "source: {path: src}\nbuild: {script: cp data.txt $PREFIX}\n")
    pit.write("recipes/thing/src/data.txt", "the recipe's\n")
    checkout = pit.write("../checkout/data.txt", "mine\n").parent.resolve()
    head = commit(checkout)
    file = pit.build("--source", f"thing={checkout}").package("thing")
    assert rebuild(pit, file, status=1)["changes"] == [f"source changed; it was a checkout of {head}"]
    rebuild(pit, file, "--source", checkout)


@pytest.mark.slow
def test_where_nothing_can_be_mounted_the_folder_is_made_for_a_while_or_else_blamed(pit, tmp_path):
    pit.recipe("thing", f"build: {{script: {PATH_DEPENDENT}}}\n")
    pit.build("--publish", "local")
    clone = elsewhere(pit, tmp_path)
    refusing = pit.write("../bin/bwrap", "#!/bin/sh\nexit 1\n")
    refusing.chmod(0o755)
    clone.env["PATH"] = f"{refusing.parent}:{os.environ['PATH']}"
    remove(pit.cache)
    rebuild(clone, published(pit, "thing"))
    assert not pit.cache.exists()
    pit.cache.touch()
    (change,) = rebuild(clone, published(pit, "thing"), status=1)["changes"]
    assert change.endswith("which cannot be used here")


@pytest.mark.slow
def test_the_shipped_library_and_its_extension_come_out_the_same(pit, tmp_path):
    for folder in ("recipes/blasdot", "recipes/pyblasdot", "variants"):
        shutil.copytree(REPOSITORY / folder, pit.root / folder, dirs_exist_ok=True)
    pit.build(
        "pyblasdot", "--variant", "cpu", "--python", "3.12", "--publish", "local", env={"CPU_COUNT": "2"}
    )
    clone = elsewhere(pit, tmp_path)
    clone.env["CPU_COUNT"] = "1"
    remove(pit.cache)
    for name in ("blasdot", "pyblasdot"):
        assert rebuild(clone, published(pit, name))["changes"] == []


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMATS)
def test_a_large_payload_is_packed_alike_on_any_number_of_cores_and_in_the_sandbox(pit, tmp_path, form):
    write_recipe(
        pit, form, "large", "build: {script: yes $(seq 9999) | head -c 90000000 >$PREFIX/data || true}\n"
    )
    file = pit.build("--no-test", "--sandbox", env={"CPU_COUNT": "3"}).package("large")
    rebuild(elsewhere(pit, tmp_path), file, "--sandbox", env={"CPU_COUNT": "1"})
