"""A nightly sorts above the last release and every earlier nightly, for conda and for pip."""

import random

import pytest
from packaging.version import Version as PipVersion
from rattler import Version as CondaVersion

from condabuild_tools.core.versions import is_prerelease, nightly_version
from tests.channels.clients import install
from tests.channels.packages import write_package
from tests.support.workspaces import quick_first

DATE = "20260302"
TARGETS = """
sources: []
targets:
  nightly: {type: directory, path: nightly}
  stable: {type: directory, path: stable, stable: true}
"""


@pytest.mark.parametrize(
    ("stated", "published", "stem"),
    [
        ("1.1.0", ["1.0.0", "1.1.0.dev20260301"], "1.1.0"),
        ("1.2.0a0", ["1.1.0"], "1.2.0a0"),
        ("1.0.0.5", ["1.0.0"], "1.0.0.5"),
        ("1.0.0", ["1.0.0"], "1.0.0.post1"),
        ("1.0", ["1.0.0"], "1.0.0.post1"),
        ("1.0.0", ["1.0.0", "1.0.1"], "1.0.1.post1"),
        ("1.0.0", ["1.0.0", "1.0.0.post1"], "1.0.0.post2"),
        ("2!1.0", ["2!1.0"], "2!1.0.post1"),
        ("1.1.0.dev0", [], "1.1.0"),
        ("1.1.0rc1", ["1.1.0.dev20260301"], "1.1.0.rc1"),
        ("1.1.0", ["1.1.0.dev20260301", "1.1.0rc1"], "1.1.0.rc1.post1"),
        ("1.1.1w", ["1.1.1w"], "1.1.1w.post1"),
        ("1.1.1a", ["1.1.1a"], "1.1.1a.post1"),
        ("1.1.1e", ["1.1.1a", "1.1.1a.post1.dev20260301"], "1.1.1e"),
        ("2.1.0", ["2.1.0", "2.1"], "2.1.post1"),
        # A rerun of the date, after that day's release.
        ("1.1.0", [f"1.1.0.dev{DATE}", "1.1.0"], "1.1.0"),
        # Another line is no reason to call it something that it is not.
        ("1.0.0", ["2.0.0"], "1.0.0"),
    ],
)
def test_a_version_is_raised_no_further_than_it_must_be(stated, published, stem):
    assert nightly_version(stated, DATE, published) == f"{stem}.dev{DATE}"


@pytest.mark.parametrize("seed", range(4))
def test_random_lives_only_go_up(seed):
    chance = random.Random(seed)
    stages = ["{}.dev0", "{}a0", "{}b1", "{}rc1", "{}.rc2", "{}", "{}+g{hash}", "{}.post1", "{}post2"]
    for _ in range(25):
        published, date = [], 20260000
        for base in ("0.9", "1.0.0", "1.0.1", "1.1"):
            for stage in (each for each in stages if chance.random() < 0.5):
                for _ in range(chance.randint(1, 3)):
                    stated, date = stage.format(base, hash=f"{chance.getrandbits(16):x}a"), date + 1
                    version = nightly_version(stated, str(date), published)
                    for order in (CondaVersion, PipVersion):
                        assert all(order(version) > order(each) for each in published), (version, published)
                    published.append(version)
                    if "+" not in stated and chance.random() < 0.3:
                        published.append(stated)


def test_prereleases():
    assert all(
        map(is_prerelease, ["1.0rc1", "1.0.dev20260101", "2.0a0", "1.0.b2", "1.0.beta", "1+a.dev20260101"])
    )
    assert not any(map(is_prerelease, ["1.0", "1.0.post1", "2026b", "1.1.1w", "1.0+src1"]))


def released(pit, name, version):
    file = write_package(pit.root.parent / "out", name, version, subdir="noarch")
    pit.run("publish", file, "--to", "stable")


SPELLINGS = [
    ("meta.yaml", '{% set v = "1.0" %}\npackage: {name: core, version: "{{ v }}.0"}\n'),
    ("recipe.yaml", 'context: {v: v1.0}\npackage:\n  name: core\n  version: ${{ v | replace("v", "") }}.0\n'),
    ("recipe.yaml", "context: {v: v1.0.0}\npackage:\n  name: core\n  version: '${{ v | trim(''v'') }}'\n"),
    ("meta.yaml", "package:\n  name: core\n  version: {% if linux %}1.0.0{% else %}2{% endif %}\n"),
    ("meta.yaml", "package:\n  name: core\n  version: 1.0.0  # [linux]\n  version: 2  # [win]\n"),
]


@pytest.mark.parametrize("spelling", quick_first(SPELLINGS, 2))
def test_a_released_version_is_raised_however_it_is_spelled(pit, spelling):
    file, text = spelling
    pit.write("channels.yaml", TARGETS)
    pit.write(f"recipes/core/{file}", text)
    released(pit, "core", "1.0.0")
    assert [each["version"] for each in pit.plan("--date", DATE).job["outputs"]] == [f"1.0.0.post1.dev{DATE}"]
    assert not (pit.root / "nightly").exists()


def test_dependents_follow_a_raised_version_and_the_gate_refuses_a_lower_one(pit):
    pit.write("channels.yaml", TARGETS)
    pit.recipe("core", "build: {noarch: generic}", "1.0.0")
    pit.recipe("app", "build: {noarch: generic}\nrequirements:\n  run:\n    - core ==1.0.0", "3.0")
    released(pit, "core", "1.0.0")
    pit.run("nightly", "--to", "nightly", "--date", DATE)
    got = install("micromamba", str(pit.root / "nightly"), "app")
    assert got == [f"app-3.0.dev{DATE}-0", f"core-1.0.0.post1.dev{DATE}-0"]

    released(pit, "app", "3.1")
    refused = pit.run("nightly", "--to", "nightly", "--date", "20260303", status=1)
    assert "app 3.0.dev20260303 sorts below 3.1 in `stable`" in " ".join(refused.err.split())
    pit.run("nightly", "--to", "nightly", "--date", "20260303", "--allow-older")
    assert (
        "marked stable"
        in pit.run(
            "channel",
            "promote",
            "nightly",
            "--to",
            "stable",
            "--allow-untested=app",
            "--allow-untested=core",
            status=1,
        ).err
    )


@pytest.mark.slow
def test_a_respin_after_the_days_release_is_raised_and_a_pin_on_a_dev_version_follows(pit):
    pit.write("channels.yaml", TARGETS)
    pit.recipe("core", "build: {noarch: generic}", "1.1.0.dev0")
    pit.recipe("app", "build: {noarch: generic}\nrequirements:\n  run:\n    - core ==1.1.0.dev0", "3.0")
    night = ("nightly", "--to", "nightly", "--date", DATE)
    pit.run(*night)
    released(pit, "app", "3.0")
    pit.run(*night, "--build-number", "1")
    got = install("micromamba", str(pit.root / "nightly"), "app")
    assert got == [f"app-3.0.post1.dev{DATE}-1", f"core-1.1.0.dev{DATE}-1"]

    # Its packages have several versions, so it is named after its day.
    first = pit.run("release", "--to", "stable", "--allow-prerelease", "--build-number", "1", "--json")
    renamed = first.json["release"]["name"]
    pit.edit(f"stable/releases/{first.json['release']['id']}/release.json", renamed, "release-20260101")
    again = pit.run("release", "--to", "stable", "--allow-prerelease", "--build-number", "1", "--json")
    assert again.json["release"]["name"] == "release-20260101"


@pytest.mark.slow
def test_a_runner_with_no_credentials_reads_a_bucket_as_users_do(make_site, monkeypatch):
    site = make_site("s3")
    site.configure(public_url=site.url)
    site.publish(site.package("core", "1.0"))
    for name, text in (
        ("variants/cpu.yaml", ""),
        ("recipes/core/meta.yaml", "package: {name: core, version: '1.0'}"),
    ):
        (site.root / name).parent.mkdir(parents=True)
        (site.root / name).write_text(text)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    [job] = site.run("plan", "--date", DATE, "--json").json["jobs"]
    assert job["outputs"][0]["version"] == f"1.0.post1.dev{DATE}"
