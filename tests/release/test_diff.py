"""`channel diff`."""

import shutil
import subprocess

import pytest

from condabuild_tools.release.publish_set import BuiltSet
from tests.channels.loopback import files_in, serving
from tests.channels.running import recipes
from tests.release.tested_packages import add_source, job_of, publish
from tests.support.workspaces import REPOSITORY, TARGETS, private_cache

PYTHONS = ("3.11", "3.12")


def git(folder, *words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    done = subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def commit(folder, subject):
    if not (folder / ".git").exists():
        folder.mkdir(exist_ok=True)
        git(folder, "init", "-q")
    git(folder, "commit", "--allow-empty", "-qm", subject)
    return git(folder, "rev-parse", "HEAD")


def release(site, date, version, *, name, source, outcome="passed", **index):
    file = site.package("core", version, **index)
    job, upload = job_of(file, tests=[{"package": file.name, "name": "import core", "outcome": outcome}])
    publish(site, BuiltSet(date, [job], [upload], {"core": [source]}, name=name))


def diff(site, *words, **settings):
    return site.run("channel", "diff", "t", *words, **settings)


@pytest.fixture
def cache(tmp_path_factory, monkeypatch):
    folder = private_cache(tmp_path_factory.mktemp("cache"))
    monkeypatch.setenv("RECIPES_CACHE_DIR", str(folder))
    return folder


def test_it_shows_commits_dependencies_sizes_and_tests(site, tmp_path, cache):
    first, fix = commit(tmp_path, "Begin"), commit(tmp_path, "Fix the \x1b[31mcrash")
    git(tmp_path, "checkout", "-q", first)
    feature = commit(tmp_path, "Add a feature")
    url = tmp_path.as_uri()
    release(site, "20260301", "1.0.1", name="1.0.1", source={"git": url, "commit": fix}, depends=["__unix"])
    source = {"git": url, "commit": feature}
    changed = {"depends": ["__glibc >=2"], "constrains": ["mkl <3"], "payload": bytes(range(256))}
    release(site, "20260302", "1.1.0", name="1.1.0", source=source, outcome="flaky", **changed)

    found = diff(site, "1.0.1", "20260302", "--json").json
    (change,), (package,), (test,) = found["sources"], found["packages"], found["tests"]
    assert [(each["sign"], each["commit"]) for each in sorted(change["log"], key=str)] == [
        ("+", feature),
        ("-", fix),
    ]
    assert package["depends"] == [
        {"name": "__glibc", "old": None, "new": ">=2"},
        {"name": "__unix", "old": "", "new": None},
    ]
    assert package["constrains"] == [{"name": "mkl", "old": None, "new": "<3"}]
    for side in ("old", "new"):
        assert (
            package[side]["size"]
            == (site.folder / package[side]["key"]).stat().st_size
            == found[side]["size"]
        )
    assert (test["name"], test["old"], test["new"]) == ("import core", "passed", "flaky")

    text = diff(site, "1.0.1", "1.1.0").stdout
    assert text.startswith("1.0.1 (20260301) -> 1.1.0 (20260302)\n")
    assert "~ core [cpu/linux-64]  1.0.1 0 -> 1.1.0 0" in text
    assert "Add a feature (Test)" in text
    assert "\x1b" not in text
    shutil.rmtree(tmp_path / ".git")
    shutil.rmtree(cache / "sources")
    assert "no log: " in diff(site, "1.0.1", "1.1.0").stdout
    assert "Did you mean" in diff(site, "1.0.1", "1.1.1", status=2).stderr


@pytest.mark.slow
def test_one_jobs_builds_are_paired_by_their_python(site):
    add_source(site, *(site.package("python_abi", each, depends=[f"python {each}"]) for each in PYTHONS))
    add_source(site, site.package("pip"), *(site.package("python", each) for each in PYTHONS))
    # The hashes put the builds in another order.
    for date, hashes in (("20260301", "ab"), ("20260302", "dc")):
        builds = zip(hashes, PYTHONS, strict=True)
        parts = [job_of(site.package("core", date, h, depends=[f"python_abi {py}.*"])) for h, py in builds]
        job = parts[0][0].model_copy(update={"files": [file.key for _, file in parts]})
        publish(site, BuiltSet(date, [job], [file for _, file in parts]))
    packages = diff(site, "20260301", "20260302", "--json").json["packages"]
    assert [(*each["labels"], each["old"]["build"], each["new"]["build"]) for each in packages] == [
        ("cpu/linux-64/py3.11", "a", "d"),
        ("cpu/linux-64/py3.12", "b", "c"),
    ]


@pytest.mark.slow
def test_the_log_is_fetched_from_a_plain_web_server(site, tmp_path, cache):
    with serving(files_in(tmp_path)) as url:
        for date, version in (("20260301", "1.0"), ("20260302", "1.1")):
            source = {"git": f"{url}/.git", "commit": commit(tmp_path, f"Release {version}")}
            release(site, date, version, name=version, source=source)
        git(tmp_path, "update-server-info")
        (change,) = diff(site, "1.0", "1.1", "--json").json["sources"]
    assert [each["subject"] for each in change["log"]] == ["Release 1.1"]


def test_records_of_the_first_release_can_be_compared(tmp_path):
    root = shutil.copytree(
        REPOSITORY / "tests/compatibility/releases/14cf4fe/workspace", tmp_path / "workspace"
    )
    found = recipes(root, "channel", "diff", "nightly", "20260101", "20260102", "--json").json
    versions = {each["name"]: each["new"]["version"] for each in found["packages"]}
    assert versions == {"base": "1.0.dev20260102", "user": "1.0.dev20260102"}
    assert found["tests"] == found["jobs"] == []


@pytest.mark.slow
def test_failed_yanked_and_pruned_releases_can_be_compared(family):
    site = family.site
    family.night("20260301")
    family.night("20260302", wheel=True)
    family.night("20260303", failed=["audio/cuda"])
    family.mark("cuda", "optional: true\n")
    family.night("20260304", variants=["cpu"])
    text = diff(site, "20260302", "20260303").stdout
    assert "20260303 was held back" in text
    assert "~ audio [cuda/linux-64]  built -> failed" in text
    assert "- core (wheel) [cpu/linux-64]" in text

    site.run("channel", "yank", "t", "core 1.0.dev20260301", "--reason", "it crashes")
    found = diff(site, "20260301", "20260302", "--json").json
    assert found["old"]["yanks"] == ["it crashes"]
    assert all(each["depends"] is not None for each in found["packages"] if each["old"])

    site.run("channel", "prune", "t", "--keep", "1")
    found = diff(site, "20260302", "20260304", "--json").json
    assert found["pruned"] == ["cpu/linux-64"]
    assert {label for each in found["packages"] for label in each["labels"]} == {"cuda/linux-64"}
    assert "has no release" in diff(site, "20260301", "20260304", status=2).stderr


@pytest.mark.slow
def test_a_real_nightlys_log_is_found_without_a_cache(pit, tmp_path):
    pit.write("channels.yaml", f"sources: []\n{TARGETS}")
    pit.write(".gitignore", "channel\n")
    pit.recipe("core", f"source:\n  git_url: {tmp_path / 'core'}\n")
    for date in ("20260301", "20260302"):
        commit(tmp_path / "core", f"Source of {date}")
        commit(pit.root, f"Recipes of {date}")
        pit.run("nightly", "--to", "local", "--date", date)
    for _ in ("from the cache", "from the folder"):
        sources = pit.run("channel", "diff", "local", "20260301", "20260302", "--json").json["sources"]
        subjects = [each["subject"] for source in sources for each in source["log"]]
        assert subjects == ["Recipes of 20260302", "Source of 20260302"]
        shutil.rmtree(pit.cache / "sources", ignore_errors=True)
