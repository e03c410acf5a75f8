"""Nights on which nothing changes, a branch moves, an optional variant fails, or the date is mistyped."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.channels.clients import listed
from tests.release.test_built_nightlies import BuiltFamily, statuses
from tests.support.workspaces import private_cache

TODAY, YESTERDAY, EARLIER = (f"{datetime.now(UTC) - timedelta(days=back):%Y%m%d}" for back in (0, 1, 5))


@pytest.fixture
def core(site, tmp_path, monkeypatch):
    monkeypatch.setenv("RECIPES_CACHE_DIR", str(private_cache(tmp_path / "cache")))
    family = BuiltFamily(site, ["core"])
    (site.root / "variants/cuda.yaml").unlink()
    return family


def commit_of(finished):
    return finished.json["release"]["sources"]["core"][0]["commit"]


def test_a_rerun_keeps_its_commits_and_a_quiet_night_publishes_nothing(core):
    site = core.site
    broken = core.commit("broken-core-cpu", note="broken")
    assert "--new-commits" in core.nightly("--date", EARLIER, status=1).stderr
    mended = core.commit(note="mended")
    planned = site.run("plan", "--date", EARLIER, "--json").json["jobs"][0]
    assert planned["sources"][0]["commit"] == broken
    assert commit_of(core.nightly("--date", EARLIER, "--new-commits")) == mended

    before = listed(site.url)
    site.run("channel", "status", "t", "--max-age", "36h", status=1)
    assert core.nightly("--date", YESTERDAY, "--if-changed").json["unchanged_since"] == EARLIER
    assert YESTERDAY not in site.run("channel", "status", "t", "--max-age", "36h", "--json").json["gaps"]

    later = core.commit(note="later")
    assert set(statuses(core.nightly("--date", EARLIER)).values()) == {"skipped"}
    assert listed(site.url) == before
    assert commit_of(core.nightly("--date", TODAY, "--if-changed")) == later


@pytest.mark.slow
def test_what_counts_as_a_change(core, tmp_path):
    site = core.site
    site.configure(keep=1)
    dates = (f"202603{day:02}" for day in range(1, 30))

    def is_published(*, elsewhere=False):
        date = next(dates)
        if elsewhere:
            site.run("build", "--date", date, "--output-folder", tmp_path / date)
        words = ("--from", tmp_path / date) if elsewhere else ("--date", date)
        return "release" in core.nightly(*words, "--if-changed").json

    assert is_published() and not is_published() and not is_published(elsewhere=True)
    core.mark("cpu", "env: {FLAG: '1'}")
    assert is_published(elsewhere=True) and not is_published()
    for build in ("h4ab18f5_1", "hb9d3cd8_1"):
        core.mark("cpu", f"constraints: [zlib 1.3.1 {build}]")
        assert is_published()
    site.run("lock")
    assert is_published() and not is_published()
    core.mark("cuda", "optional: true")
    core.commit("broken-core-cuda", note="half")
    assert is_published() and not is_published()
    core._git("tag", "v1.0")
    assert is_published()
    assert all(".post1.dev" in key for key in listed(site.url))


def test_a_finished_release_can_be_run_again_on_a_later_day(core):
    site = core.site
    site.run("release", "--to", "t")
    folder = (site.folder / "releases" / TODAY).rename(site.folder / "releases" / EARLIER)
    (folder / "release.json").write_text((folder / "release.json").read_text().replace(TODAY, EARLIER))
    again = site.run("release", "--to", "t", "--json")
    assert (again.json["release"]["id"], statuses(again)) == (EARLIER, {"core/cpu": "skipped"})


def test_a_date_in_the_future_is_refused(core):
    date = f"{datetime.now(UTC) + timedelta(days=2):%Y%m%d}"
    for command in (("nightly", "--to", "t"), ("build", "--publish", "t")):
        assert "in the future" in core.site.run(*command, "--date", date, status=2).stderr
    assert not core.site.folder.exists()


def test_a_job_that_variants_share_does_not_wait_for_an_optional_one(core):
    site = core.site
    core.mark("beta", "optional: true")
    core.commit("broken-core-beta", note="half")
    (site.root / "recipes/addon").mkdir()
    (site.root / "recipes/addon/meta.yaml").write_text(
        "package: {name: addon, version: '1'}\nbuild: {noarch: generic}\nrequirements:\n  run:\n    - core\n"
    )
    done = core.nightly("--date", "20260301")
    assert statuses(done) == {"core/beta": "failed", "core/cpu": "built", "addon/cpu/noarch": "built"}
    assert len(listed(site.url)) == 2

    with (site.root / "recipes/addon/meta.yaml").open("a") as recipe:
        recipe.write("{% if variant_name == 'beta' %}{{ 1 / 0 }}{% endif %}\n")
    assert statuses(core.nightly("--date", "20260302"))["addon/beta"] == "failed"
    site.run("build", "--variant", "beta", status=2)


@pytest.mark.slow
def test_a_night_is_quiet_although_the_date_is_in_a_build_strings_hash(pit):
    outputs = """
        outputs:
          - package: {name: lib}
          - package: {name: app}
            requirements:
              run: ["${{ pin_subpackage('lib', exact=True) }}"]
    """
    pit.recipe_yaml("family", outputs)
    night = ("nightly", "--to", "local", "--if-changed", "--json", "--date")
    pit.run(*night, "20260301")
    assert pit.run(*night, "20260302").json["unchanged_since"] == "20260301"
