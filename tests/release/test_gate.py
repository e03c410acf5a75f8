import json

import pytest

from condabuild_tools.channels.package_file import verify_package
from condabuild_tools.channels.release_record import Install, ReleaseJob
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import silent
from condabuild_tools.release.composing import Composer
from condabuild_tools.release.dry_run_channel import SOLVERS, DryRunChannel, users_services
from condabuild_tools.workspace.workspace import Workspace
from tests.channels.clients import install, listed
from tests.release.family import stems

FIRST, SECOND = "20260301", "20260302"


def upstream(family, *packages):
    """Publishes to a second channel, which is the workspace's source."""
    family.site.settings["sources"] = ["up"]
    family.site.configure({"up": {"type": "directory", "path": "up"}})
    family.site.run("publish", *packages, "--to", "up")


@pytest.mark.parametrize("solver", SOLVERS)
def test_each_solver_sees_the_machine_strict_priority_and_conflicts(family, solver):
    site = family.site
    upstream(family, site.package("core", "9.0"), site.package("plugin", depends=["core"]))
    ours = [
        site.package("core", build="cpu"),
        site.package("core", build="gpu", build_number=1, depends=["__cuda"]),
    ]
    with users_services(Workspace.find(site.root), "t", silent) as services:
        stage = DryRunChannel(services, {each.key: each.record for each in map(verify_package, ours)})

        def solve(spec, **machine):
            return stage.solve(
                solver,
                Install(variant="v", platform="linux-64", packages=[], expects=[], virtual_packages=machine),
                [spec],
            )

        assert solve("plugin").taken["core"] == "linux-64/core-1.0-cpu.conda"
        assert solve("plugin", __cuda="12").taken["core"] == "linux-64/core-1.0-gpu.conda"
        assert "__cuda" in solve("core * gpu").problem


def test_a_fall_back_to_cpu_stops_even_the_first_release(family):
    outbid = {f"{recipe}/cpu": {"build_number": 200} for recipe in ("core", "vision", "audio")}
    [problem] = family.night(FIRST, index=outbid).problems
    assert "cuda/linux-64" in problem and "the cpu build" in problem and "higher build number" in problem
    assert listed(family.site.url) == {} and family.states() == {FIRST: "failed"}


def test_a_missing_dependency_is_named_as_the_cause_of_a_fall_back(family):
    family.night(FIRST)
    [problem] = family.night(SECOND, index={"core/cuda": {"needs": ["magma >=9"]}}).problems
    assert "falls back" in problem and "magma" in problem


def test_a_variant_that_is_left_out_must_not_hand_its_users_another(family):
    family.night(FIRST)
    assert "cuda/linux-64 has nothing in this set" in family.night(SECOND, variants=["cpu"]).problems[0]
    family.mark("cuda", "retired: true")
    assert family.night(SECOND, variants=["cpu"]).state == "live"
    assert family.states() == {FIRST: "live", SECOND: "live"}


def test_an_optional_variant_goes_whole_and_can_join_later(family):
    family.mark("cuda", "optional: true")
    family.night(FIRST)
    release = family.night(SECOND, failed=["audio/cuda"], optional=["cuda"])
    assert sorted(file.key for file in release.files) == [f"linux-64/{s}.conda" for s in stems(SECOND, "cpu")]
    assert "its users would get" in family.warnings()

    assert family.night(SECOND, variants=["cuda"], optional=["cuda"]).id == SECOND
    family.assert_users_get(SECOND)


@pytest.mark.parametrize(
    "trouble", [{"failed": ["audio/cuda"]}, {"index": {"audio/cuda": {"needs": ["nothing"]}}}]
)
def test_an_optional_recipe_goes_in_every_flavour_and_holds_nothing_back(family, trouble):
    release = family.night(FIRST, optional=["audio"], **trouble)
    assert release.state == "live" and {file.name for file in release.files} == {"core", "vision"}


def test_an_optional_variant_that_would_displace_a_required_one_is_left_out(family):
    family.mark("debug", "optional: true")
    family.night(FIRST)
    outbid = {f"{recipe}/debug": {"build_number": 5} for recipe in ("core", "vision", "audio")}
    family.night(SECOND, variants=["cpu", "cuda", "debug"], optional=["debug"], index=outbid)
    family.assert_users_get(SECOND)
    assert "the debug build" in family.warnings()


def test_variants_for_one_kind_of_machine_get_a_command_that_works(family):
    upstream(family, *(family.site.package("toolkit", version) for version in ("11.6", "11.8")))
    index = {}
    for variant, version in (("cu116", "11.6"), ("cu118", "11.8")):
        family.mark(variant, f"constraints: [toolkit {version}]")
        index[f"core/{variant}"] = {"needs": [f"toolkit {version}.*"]}
    installs = family.night(FIRST, variants=["cu116", "cu118"], index=index).installs
    assert installs[0].selectors == ["toolkit 11.6.*"]
    up = ["-c", str(family.site.root / "up")]
    for each in installs:
        assert install("micromamba", family.site.url, *up, *each.specs)[:2] == stems(FIRST, each.variant)[:2]


def test_variants_that_only_build_strings_tell_apart_never_rely_on_a_tie(family):
    family.mark("other")
    installs = family.night(FIRST, variants=["cpu", "other"]).installs
    assert [each.told_by for each in installs] == [
        "builds",
        "builds",
    ] and "build strings" in family.warnings()
    assert install("micromamba", family.site.url, *installs[1].specs) == stems(FIRST, "other")


def test_a_package_with_no_date_is_published_once_and_stays_with_the_last_set(family):
    for date in (FIRST, SECOND):
        mutex = verify_package(family.site.package("mutex", into=date, payload=date.encode()))
        job = {"id": "mutex", "recipe": "mutex", "variant": "cpu", "platform": "linux-64", "status": "built"}
        assert family.night(date, extra=(ReleaseJob(**job, files=[mutex.key]), mutex)).state == "live"
    family.site.run("channel", "prune", "t", "--keep", "1")
    assert family.states() == {SECOND: "live"} and mutex.key in listed(family.site.url)


def test_a_declared_command_is_the_one_that_is_solved(family):
    family.site.settings["install"] = {"cuda": ["core * cpu_*"]}
    family.site.configure()
    assert "core * cpu_*" in family.night(FIRST).problems[0]


def test_a_dry_run_gates_and_writes_nothing(family):
    assert family.night(FIRST, dry_run=True).state == "live"
    assert family.night(FIRST, dry_run=True, failed=["core/cpu"]).state == "failed"
    assert not family.site.folder.exists()


def test_a_night_again_changes_nothing_and_a_higher_build_number_is_a_new_release(family):
    first = family.night(FIRST)
    assert family.night(FIRST, index={"core/cpu": {"payload": b"rebuilt from the same inputs"}}) == first
    assert family.night(FIRST, number=1).id == f"{FIRST}.2"
    family.site.run("channel", "rollback", "t")
    family.assert_users_get(FIRST)
    with pytest.raises(RecipesError, match="was rolled back"):
        family.night(FIRST, number=1)


def test_two_machines_adding_to_one_night_at_once_share_its_record(family, monkeypatch):
    compose = Composer.compose

    def overtaken(*arguments):
        monkeypatch.setattr(Composer, "compose", compose)
        family.night(FIRST, platforms=["win-64"])
        return compose(*arguments)

    monkeypatch.setattr(Composer, "compose", overtaken)
    assert family.night(FIRST).keys == listed(family.site.url).keys()
    assert len(listed(family.site.url)) == 12 and family.states() == {FIRST: "live"}


def test_the_record_and_environment_files(family):
    family.night(FIRST)
    family.night(SECOND, platforms=["linux-64", "win-64"])
    folder = family.site.folder / "releases"
    record = json.loads((folder / FIRST / "release.json").read_text())
    assert record["format"] == 1
    assert {file["key"]: file["sha256"] for file in record["files"]} == {
        key: each["sha256"] for key, each in listed(family.site.url).items() if FIRST in key
    }
    assert (folder / SECOND / "cuda/environment-win-64.yml").is_file()
    environment = folder / FIRST / "cpu/environment.yml"
    assert install("micromamba", family.site.url, "--file", environment, cuda="12.0") == stems(FIRST, "cpu")


def test_verify_finds_upstream_drift(family):
    upstream(family, family.site.package("magma", "2.6"))
    family.night(FIRST, index={"core/cuda": {"needs": ["magma 2.6.*"]}})
    family.site.run("channel", "verify", "t")
    (family.site.root / "up/linux-64/magma-2.6-0.conda").unlink()
    upstream(family, family.site.package("magma", "2.7"))
    [problem] = family.site.run("channel", "verify", "t", "--json", status=1).json["problems"]
    assert "the cpu build" in problem and "magma" in problem
