"""Named releases, maintenance lines, yanks, and the commands that users copy."""

import shutil
from datetime import UTC, datetime

import pytest

from condabuild_tools.channels.current import current_installs
from condabuild_tools.channels.release_record import Install, Release, ReleaseJob
from condabuild_tools.channels.yanks import all_yanks
from tests.channels.clients import install, listed
from tests.page.reading import Page
from tests.release.family import Family


def got(family, *specs, url=None):
    return install("micromamba", url or family.site.url, *specs)


def lanes(family):
    found = family.site.run("channel", "status", "t", "--json").json["lanes"]
    return [(each["line"], each["name"] or each["release"]) for each in found if each["variant"] == "cpu"]


@pytest.fixture
def pair(site):
    """One variant and two packages, of which `vision` requires its own version of `core`."""
    family = Family(site)
    night = family.night
    family.night = lambda date, **given: night(date, variants=["cpu"], recipes=["core", "vision"], **given)
    return family


def test_a_hotfix_serves_its_line_and_nobody_else(pair, make_site):
    site, stable = pair.site, make_site("directory")
    site.configure({"stable": {"type": "directory", "path": str(stable.folder), "stable": True}})
    pair.release("1.0.0", "20260301")
    pair.release("1.1.0", "20260302")
    [command] = pair.release("1.0.2", "20260302").installs
    assert command.specs == ["vision=1.0"]
    assert got(pair, *command.specs) == ["core-1.0.2-cpu_0", "vision-1.0.2-cpu_0"]
    assert lanes(pair) == [("", "1.1.0"), ("1.0", "1.0.2")]
    assert "Versions only go up" in pair.release("1.0.1", "20260304").problems[0]
    site.run("channel", "verify", "t")

    # In the other channel it is the highest, until a release with an earlier date follows it.
    for name, current in (("1.0.2", "1.0.2"), ("1.1.0", "1.1.0")):
        site.run("channel", "promote", "t", "--to", "stable", "--release", name)
        assert site.run("channel", "status", "stable", "--json").json["lanes"][0]["name"] == current
        site.run("channel", "verify", "stable")

    assert "--release" in site.run("channel", "promote", "t", "--to", "stable", status=1).stderr
    assert "1.1.0 (20260302) is higher" in site.run("channel", "rollback", "t", status=1).stderr
    pair.release("1.1.1", "20260305")
    assert site.run("channel", "rollback", "t", "--json").json["withdrawn"] == ["20260305"]
    site.run("channel", "rollback", "t", "--to", "1.0.2")
    assert got(pair, "vision") == ["core-1.0.2-cpu_0", "vision-1.0.2-cpu_0"]
    assert lanes(pair) == [("", "1.0.2")]
    site.run("channel", "verify", "t")


def test_releases_share_a_channel_with_nightlies_and_outlast_them(pair):
    site = pair.site
    pair.night("20260301")
    [command] = pair.release("1.0rc1", "20260301").installs
    pair.release("0.9", "20260302")
    for date in ("20260303", "20260304"):
        pair.night(date)
    site.run("channel", "prune", "t", "--keep", "1")
    assert {each["version"] for each in listed(site.url).values()} == {"0.9", "1.0rc1", "1.0.dev20260304"}
    assert got(pair, *command.specs) == ["core-1.0rc1-cpu_0", "vision-1.0rc1-cpu_0"]
    site.run("channel", "verify", "t")
    pair.release("0.9.1", "20260305")
    site.run("channel", "prune", "t", "--keep", "1", "--named")
    assert {each["version"] for each in listed(site.url).values()} == {"0.9.1", "1.0rc1", "1.0.dev20260304"}


@pytest.mark.parametrize(
    "kind", ["directory", *(pytest.param(each, marks=pytest.mark.slow) for each in ("s3", "anaconda"))]
)
def test_a_yank_is_understood_and_can_be_undone(make_site, kind):
    site = make_site(kind)
    family = Family(site)
    settings = {"variants": ["cpu"], "recipes": ["core", "vision"]}
    family.release("1.0", "20260301", **settings)
    family.release("1.1", "20260302", **settings)
    environment = "releases/20260302/cpu/environment.yml"

    site.run("channel", "yank", "t", "core==1.1", "--dry-run")
    assert lanes(family) == [("", "1.1")]
    done = site.run("channel", "yank", "t", "core==1.1", "--reason", "corrupts\ndata")
    assert "vision-1.1-cpu_0.conda stays, but" in done.stderr and "get release 1.0" in done.stdout
    assert got(family, "vision") == ["core-1.0-cpu_0", "vision-1.0-cpu_0"]
    assert lanes(family) == [("", "1.0")]
    assert "Yanked: corrupts data" in site.run("channel", "status", "t").stdout
    assert b"corrupts data" in site.channel.documents.read(environment)
    site.run("channel", "verify", "t")

    # Nothing brings it back by the way.
    assert (
        "corrupts data"
        in site.publish(site.root.parent / "out/linux-64/core-1.1-cpu_0.conda", status=1).stderr
    )
    site.run("channel", "rollback", "t", "--to", "1.0")
    site.run("channel", "rollback", "t", "--to", "1.1")
    assert "linux-64/core-1.1-cpu_0.conda" not in listed(site.url)

    site.run("channel", "yank", "t", "--release", "1.1", "--undo")
    assert got(family, "vision") == ["core-1.1-cpu_0", "vision-1.1-cpu_0"]
    assert b"YANKED" not in site.channel.documents.read(environment)


def test_a_patchs_yank_counts_too_and_the_rest_of_its_release_stays(pair):
    site, environment = pair.site, pair.site.folder / "releases/20260302/cpu/environment.yml"
    loose = {"vision/cpu": {"depends": ["core"]}}
    pair.release("1.0", "20260301", index=loose)
    pair.release("1.1", "20260302", index=loose)
    site.configure(patches="patches.yaml")
    (site.root / "patches.yaml").write_text("patches: [{match: core 1.1, yank: true, reason: too slow}]")
    site.run("channel", "index", "t")
    assert got(pair, "vision") == ["core-1.0-cpu_0", "vision-1.1-cpu_0"]
    site.run("channel", "verify", "t")
    assert "too slow" in environment.read_text() and lanes(pair) == [("", "1.0")]
    assert "by a patch" in site.run("channel", "yank", "t", "core==1.1", "--undo", status=1).stderr
    (site.root / "patches.yaml").write_text("patches: []")
    site.run("channel", "index", "t")
    assert "too slow" not in environment.read_text()


def test_a_yank_that_is_unclear_changes_nothing(pair):
    pair.release("1.0", "20260301")
    before = listed(pair.site.url)
    for words, cause in (
        (["core"], "every version"),
        (["core==1.0", "cor==1.0"], "core==1.0"),
        (["core >>1"], "not a match spec"),
        (["--release", "2.0"], "no release 2.0"),
        ([], "name the packages"),
    ):
        assert cause in pair.site.run("channel", "yank", "t", *words, status=2).stderr
    assert listed(pair.site.url) == before


@pytest.mark.parametrize("other", ["openblas", "mkl_debug"])
def test_a_command_with_a_build_string_survives_a_respin(site, other):
    family = Family(site)
    settings = {"variants": ["mkl", other], "recipes": ["core", "vision"]}
    for name in settings["variants"]:
        family.mark(name)
    commands = {each.variant: each.specs for each in family.night("20260301", **settings).installs}
    assert family.night("20260301", number=1, **settings).state == "live"
    for variant, command in commands.items():
        assert len(command) == 1
        assert got(family, *command) == [f"{name}-1.0.dev20260301-{variant}_1" for name in ("core", "vision")]


def test_a_line_follows_a_release_that_was_the_highest_for_a_while(pair):
    for day, version in enumerate(("1.1.0", "1.0.1"), 1):
        pair.release(version, f"2026030{day}")
    pair.site.run("channel", "yank", "t", "--release", "1.1.0")
    pair.release("1.0.2", "20260303")
    pair.release("1.1.1", "20260304")
    assert lanes(pair) == [("", "1.1.1"), ("1.0", "1.0.2")]


def test_releases_of_other_packages_stand_apart(family):
    for day, (recipe, version) in enumerate((("a", "1.0"), ("a", "1.1"), ("b", "5.0"), ("b", "5.1")), 1):
        family.release(version, f"2026030{day}", variants=["cpu"], recipes=[recipe])
    assert lanes(family) == [("", "5.1"), ("", "1.1")]
    family.site.run("channel", "rollback", "t", "--to", "1.0")
    assert got(family, "a", "b") == ["a-1.0-cpu_0", "b-5.1-cpu_0"]
    family.site.run("channel", "rollback", "t")
    assert "no release before 5.0" in family.site.run("channel", "rollback", "t", status=1).stderr
    assert got(family, "a", "b") == ["a-1.0-cpu_0", "b-5.0-cpu_0"]


def test_a_respin_in_which_a_job_fails_is_held_back(pair):
    pair.night("20260301")
    before = listed(pair.site.url)
    assert pair.night("20260301", number=1, failed=["vision/cpu"]).state == "failed"
    assert listed(pair.site.url) == before


def test_a_yank_takes_only_the_wheel_of_its_own_output():
    packages = [f"noarch/{name}-1-0.conda" for name in ("a", "b_b", "python-c")]
    wheels = [f"wheels/cpu/{name}/x-1-py3-none-any.whl" for name in ("a", "b-b", "c")]
    job = ReleaseJob(
        id="j", recipe="r", variant="cpu", platform="noarch", status="published", files=packages + wheels
    )
    release = Release(id="20260301", created="2026-03-01T00:00:00+00:00", state="live", jobs=[job])
    for package, wheel in zip(packages, wheels, strict=True):
        assert all_yanks({package: "bad"}, {}, [release]) == {package: "bad", wheel: "bad"}


def test_pruning_goes_by_version_where_the_hotfix_came_first(pair):
    pair.release("1.0.1", "20260305")
    pair.release("1.1.0", "20260301")
    pair.site.run("channel", "prune", "t", "--named", "--keep", "1")
    assert {each["version"] for each in listed(pair.site.url).values()} == {"1.1.0"}


def test_a_yank_for_one_python_leaves_the_others_their_release():
    def release(day):
        installs = [
            Install(
                variant="cpu",
                platform="linux-64",
                python=each,
                packages=["a"],
                expects=[],
                takes=[f"{day}/{each}"],
            )
            for each in ("3.11", "3.12")
        ]
        return Release(
            id=f"2026030{day}", created="2026-03-01T00:00:00+00:00", state="live", installs=installs
        )

    current = current_installs([release(1), release(2)], {"2/3.11"})
    assert [install.takes for _, install in current] == [["2/3.12"], ["1/3.11"]]


def test_a_release_stays_current_while_it_is_the_highest_for_one_package(family):
    steps = [("1.0", ["a", "b"]), ("1.1", ["a"]), ("5.1", ["b"]), ("1.2", ["a"])]
    for day, (version, recipes) in enumerate(steps, 1):
        family.release(version, f"2026030{day}", variants=["cpu"], recipes=recipes)
    assert lanes(family) == [("", "1.2"), ("", "5.1")]
    family.site.run("channel", "rollback", "t")
    assert got(family, "a", "b") == ["a-1.1-cpu_0", "b-5.1-cpu_0"]
    page = Page((family.site.folder / "index.html").read_text())
    assert [page.choose(packages=name, installer="conda").command.split()[-1] for name in "ab"] == ["a", "b"]

    family.night(f"{datetime.now(UTC):%Y%m%d}", variants=["cpu"], recipes=["c"])
    family.site.run("channel", "status", "t", "--max-age", "36h")


def test_the_last_final_release_stays_on_offer_below_a_candidate(pair):
    pair.release("1.1.0", "20260301")
    pair.release("1.2.0rc1", "20260302")
    assert lanes(pair) == [("", "1.2.0rc1"), ("1.1.0", "1.1.0")]
    pair.site.run("channel", "prune", "t", "--named", "--keep", "1")
    assert got(pair, "vision==1.1.0") == ["core-1.1.0-cpu_0", "vision-1.1.0-cpu_0"]
    pair.site.run("channel", "yank", "t", "core==1.1.0", "core==1.2.0rc1")
    assert "vision 1.2.0rc1 cannot be installed" in pair.site.run("channel", "verify", "t").stderr


def release_each(family, steps):
    for day, (version, recipes) in enumerate(steps, 1):
        assert family.release(version, f"2026030{day}", variants=["cpu"], recipes=recipes).state == "live"


def packages_by_lane(family):
    found = family.site.run("channel", "status", "t", "--json").json["lanes"]
    return {(each["line"], each["name"] or each["release"]): "".join(each["packages"]) for each in found}


def test_a_plain_rollback_undoes_only_the_last_projects_release(family):
    release_each(family, [("1.0", "ab"), ("1.1", "a"), ("5.1", "b")])
    family.site.run("channel", "rollback", "t")
    assert got(family, "a", "b") == ["a-1.1-cpu_0", "b-1.0-cpu_0"]
    assert packages_by_lane(family) == {("", "1.1"): "a", ("", "1.0"): "b"}


def test_a_yank_leaves_the_packages_that_do_not_need_it(family):
    release_each(family, [("1.0.0", "ab"), ("1.1.0", "ab"), ("1.0.1", "a")])
    family.site.run("channel", "yank", "t", "b==1.1.0")
    assert got(family, "a", "b") == ["a-1.1.0-cpu_0", "b-1.0.0-cpu_0"]
    assert packages_by_lane(family) == {("", "1.1.0"): "a", ("", "1.0.0"): "b", ("1.0", "1.0.1"): "a"}
    family.site.run("channel", "verify", "t")


def test_each_project_keeps_its_last_final_release(family):
    release_each(family, [("1.0", "a"), ("5.0", "b"), ("1.1rc1", "a")])
    family.site.run("channel", "prune", "t", "--named", "--keep", "1")
    assert packages_by_lane(family) == {("", "1.1rc1"): "a", ("", "5.0"): "b", ("1.0", "1.0"): "a"}


def test_a_project_whose_nightlies_stopped_raises_the_alarm_until_its_recipe_is_deleted(family):
    site, today = family.site, f"{datetime.now(UTC):%Y%m%d}"
    for name in "ab":
        (site.root / "recipes" / name).mkdir(parents=True)
        (site.root / "recipes" / name / "meta.yaml").write_text(f"package: {{name: {name}, version: '1'}}")
    family.night("20260301", variants=["cpu"], recipes="ab")
    family.night(today, variants=["cpu"], recipes="b")
    site.run("channel", "status", "t", "--max-age", "36h", status=1)
    shutil.rmtree(site.root / "recipes" / "a")
    family.night(today, variants=["cpu"], recipes="b", number=1)
    site.run("channel", "status", "t", "--max-age", "36h")
