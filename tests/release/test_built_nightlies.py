"""Nights that go through real builds, here and as if on several runners."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.channels.clients import install, listed
from tests.release.family import Family
from tests.support.workspaces import private_cache

RECIPE = """
package: {name: NAME, version: "1.0"}
source: {git_url: REPOSITORY}
build:
  number: {{ 100 if variant_name == "cuda" else 0 }}
  string: {{ variant_name }}_0
  script: |
    test ! -e broken-NAME-{{ variant_name }}
    mkdir -p $PREFIX/share && cp note $PREFIX/share/NAME.txt
requirements:
  host: [HOST]
  run:
    - RUN
    {% if variant_name == "cuda" %}
    - __cuda >=12
    {% endif %}
test:
  commands: [test -f $PREFIX/share/NAME.txt]
"""


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("RECIPES_CACHE_DIR", str(private_cache(tmp_path_factory.mktemp("cache"))))


class BuiltFamily(Family):
    def __init__(self, site, recipes):
        super().__init__(site)
        self.recipes = recipes
        self.repository = site.root.parent / "repository"
        self.repository.mkdir()
        self._git("init", "-q")
        self.commit(note="first")
        for name in recipes:
            self.write_recipe(name)

    def write_recipe(self, name, run="{{ pin_compatible('core', exact=True) }}"):
        host, run = ("", "__unix") if name == "core" else ("core", run)
        text = RECIPE.replace("NAME", name).replace("HOST", host).replace("RUN", run)
        (self.site.root / "recipes" / name).mkdir(parents=True, exist_ok=True)
        (self.site.root / "recipes" / name / "meta.yaml").write_text(
            text.replace("REPOSITORY", str(self.repository))
        )

    def commit(self, *files, note):
        for path in self.repository.glob("broken-*"):
            path.unlink()
        for name in ("note", *files):
            (self.repository / name).write_text(note)
        self._git("add", "-A")
        self._git("-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-qm", note)
        return self._git("rev-parse", "HEAD")

    def nightly(self, *arguments, status=0):
        return self.site.run("nightly", "--to", "t", "--json", *arguments, status=status)

    def assert_users_get(self, date, url=None):
        for cuda, variant in (("", "cpu"), ("12.0", "cuda")):
            expected = sorted(f"{name}-1.0.dev{date}-{variant}_0" for name in self.recipes)
            assert install("micromamba", url or self.site.url, *self.recipes, cuda=cuda) == expected

    def _git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.repository, text=True).strip()


def statuses(finished):
    return {job["id"].removesuffix("/linux-64"): job["status"] for job in finished.json["jobs"]}


def test_a_night_is_built_published_resumed_and_promoted(site):
    site.configure({"stable": {"type": "directory", "path": "stable"}}, keep=1)
    family = BuiltFamily(site, ["core", "vision"])
    family.mark("old", "retired: true")
    commit = family.commit(note="second")
    done = family.nightly("--date", "20260301")
    assert statuses(done) == dict.fromkeys(["core/cpu", "core/cuda", "vision/cpu", "vision/cuda"], "built")
    assert done.json["release"]["sources"]["vision"] == [{"git": "repository", "commit": commit}]
    assert str(site.root.parent) not in (site.folder / "releases/20260301/release.json").read_text()
    family.assert_users_get("20260301")

    before = listed(site.url)
    assert set(statuses(family.nightly("--date", "20260301")).values()) == {"skipped"}
    assert listed(site.url) == before
    site.run("channel", "promote", "t", "--to", "stable")

    family.commit("broken-core-cuda", note="third")
    failed = family.nightly("--date", "20260302", "core", status=1)
    assert statuses(failed) == {"core/cpu": "built", "core/cuda": "failed"}
    assert listed(site.url) == before and family.states()["20260302"] == "failed"


def test_runners_build_and_one_job_publishes(make_site, tmp_path):
    site = make_site("anaconda")
    family = BuiltFamily(site, ["core"])

    def runner(variant):
        site.run("build", "--variant", variant, "--date", "20260301", "--output-folder", tmp_path / variant)

    runner("cpu")
    assert "core/cuda/linux-64: no runner delivered it" in family.nightly("--from", tmp_path, status=1).stderr
    runner("cuda")
    [receipt] = tmp_path.glob("cuda/receipts/*.json")
    honest = receipt.read_text()
    receipt.write_text(honest.replace(json.loads(honest)["sources"][0]["commit"], "0" * 40))
    assert "from commit 000000000000" in family.nightly("--from", tmp_path, status=1).stderr
    receipt.write_text(honest)

    [package] = tmp_path.glob("cuda/linux-64/*")
    content = package.read_bytes()
    shutil.copy(site.package("core", "1.0.dev20260301", "cuda_0"), package)
    assert "not the file that was built" in family.nightly("--from", tmp_path, status=1).stderr
    family.nightly("--from", tmp_path, "--date", "20260302", status=2)
    assert listed(site.url) == {}

    package.write_bytes(content)
    assert all(job["tested"] for job in family.nightly("--from", tmp_path).json["release"]["jobs"])
    family.assert_users_get("20260301")
    places = (site.root, tmp_path, Path(os.environ["RECIPES_CACHE_DIR"], "builds"))
    written = [path for place in places for path in place.rglob("*") if path.is_file()]
    assert site.root / "records/t/releases/20260301/release.json" in written
    assert not any(os.environ["UPLOADER"].encode() in path.read_bytes() for path in written)


def test_skip_existing_builds_against_the_published_file_and_flags_changed_inputs(site):
    family = BuiltFamily(site, ["core", "vision"])
    build = ("build", "--variant", "cpu", "--skip-existing", "t", "--publish", "t", "--json")
    site.publish("core", "--variant", "cpu")
    shutil.rmtree(site.root / ".recipes")
    assert statuses(site.run(*build)) == {"core/cpu": "skipped", "vision/cpu": "built"}
    assert install("micromamba", site.url, "vision") == ["core-1.0-cpu_0", "vision-1.0-cpu_0"]
    assert set(statuses(site.run(*build)).values()) == {"skipped"}

    family.write_recipe("vision", run="core")
    flagged = site.run(*build, status=1)
    assert (
        "vision/cpu/linux-64: recipe changed: meta.yaml" in flagged.stderr
        and "build number" in flagged.stderr
    )


@pytest.mark.slow
def test_ten_built_nights(make_site):
    site, stable = make_site("s3"), make_site("directory")
    site.configure({"stable": {"type": "directory", "path": str(stable.folder)}}, keep=3)
    family = BuiltFamily(site, ["audio", "core", "vision"])
    dates = {number: f"202603{number:02}" for number in range(1, 11)}
    current = None
    for number, date in dates.items():
        family.commit(*["broken-vision-cuda"] * (number == 3), note=date)
        family.write_recipe("audio", *(["core\n  run_constrained:\n    - vision <1a0"] * (number == 5)))
        is_good = number not in (3, 5)
        done = family.nightly("--date", date, status=0 if is_good else 1)
        assert number != 5 or {"built"} == set(statuses(done).values())
        current = date if is_good else current
        if number == 8:
            site.run("channel", "promote", "t", "--to", "stable", "--release", dates[7])
            family.assert_users_get(dates[7], stable.url)
        if number == 9:
            site.run("channel", "rollback", "t")
            current = dates[8]
        family.assert_users_get(current)
    assert {record["version"][-8:] for record in listed(site.url).values()} == {dates[n] for n in (7, 8, 10)}
    site.run("channel", "verify", "t")
