import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from condabuild_tools.channels.release_record import ReleaseJob
from condabuild_tools.channels.stores.directory import DirectoryStore
from tests.page.reading import Page, page_of, words
from tests.page.records import day, pytorch_matrix, release_of, write_page
from tests.release.family import Family

ROOT = Path(__file__).parents[2]
CELLS = [("cpu", "linux-64", "3.10"), ("cu116", "linux-64", "3.10")]
HOSTILE = "\"'></style></script></pre><img src=x onerror=alert(1)>{{ 7 * 7 }}"


def test_a_release_shows_its_commits_tests_quiet_nights_and_what_was_left_out(tmp_path):
    quiet = ["20260102", "20260103", "20260104", "20260107"]
    facts = {"name": "1.0rc1", "commit": "abc123-dirty", "descriptions": {"cpu": "Needs no GPU"}}
    release = release_of("20260101", "1.0rc1", CELLS, unchanged_on=quiet, **facts)
    release.jobs[0].tests.append({"package": "core.conda", "name": "run_test.sh", "outcome": "flaky"})
    downstream = {"name": "downstream app", "outcome": "failed", "install": "cpu/linux-64/py3.10"}
    release.jobs[0].tests.append({"package": "core.conda", **downstream})
    place = {"id": "extra/cpu/linux-64", "recipe": "extra", "variant": "cpu", "platform": "linux-64"}
    release.jobs.append(ReleaseJob(**place, status="failed", reason="the build script failed"))
    page = Page(write_page(tmp_path, [release]))
    shown = page.release("20260101")
    summary = "2026-01-01 1.0rc1 current cpu partial 1 failed test 1 flaky test then 4 quiet nights"
    assert words(shown.summary) == summary
    for text in (
        "2 passed, 1 flaky, 1 failed",
        "failed: downstream app cpu/linux-64/py3.10 flaky: run_test.sh core.conda",
        "2026-01-02 to 2026-01-04, 2026-01-07",
        "extra/cpu/linux-64: the build script failed",
        "with uncommitted changes",
    ):
        assert text in words(shown)
    commit = release.jobs[0].sources[0]["commit"]
    assert shown.find(href=f"https://github.com/example/core/commit/{commit}")
    assert words(page.soup.find("input", value="cpu").parent) == "cpu Needs no GPU"


def test_a_yank_shows_with_its_reason_and_takes_only_its_variant_back(family):
    family.night("20260301")
    family.night("20260302")
    site = family.site
    (site.root / "patches.yaml").write_text('patches: [{file: "core-*0302-cuda*", yank: true, reason: NaNs}]')
    site.configure(patches="patches.yaml")
    site.run("channel", "index", "t")
    page = page_of(site)
    assert "20260302" in page.notes and "20260301" in page.choose(variant="cuda").notes
    assert "yanked NaNs" in words(page.release("20260302").summary)
    assert "NaNs 1 file linux-64/core-1.0.dev20260302-cuda_0.conda" in words(page.soup.find(id="yanks"))
    assert "releases/20260302/cuda/environment.yml" not in page.linked_files()


@pytest.mark.parametrize("kind", ["directory", "s3"])
def test_every_link_leads_to_a_file_and_evidence_is_linked_where_it_is(make_site, kind):
    family = Family(make_site(kind))
    family.night("20260301", platforms=("linux-64", "win-64"), recipes=["core"])
    family.night("20260302", variants=["cpu"], recipes=["core"])
    store, key = family.site.channel.store, "linux-64/core-1.0.dev20260301-cpu_0.conda"
    store.write({f"{key}.sigs": b"[]"})
    family.site.run("channel", "index", "t")
    links = page_of(family.site).linked_files()
    assert {key, f"{key}.cdx.json", f"{key}.sigs", "releases/20260301/cuda/environment-win-64.yml"} <= links
    assert [link for link in links if not store.exists(link)] == []


def test_the_chart_follows_each_variants_size(tmp_path):
    releases = [
        release_of(
            day(n), f"1.{n}", CELLS, size=lambda _, variant, n=n: 10**6 + n * 10**6 * (variant != "cpu")
        )
        for n in range(3)
    ]
    chart = Page(write_page(tmp_path, releases)).soup.figure
    assert words(chart.find(class_="y")) == "4.0 MB 2.0 MB 0"
    assert [line["points"] for line in chart("polyline")] == ["0,150 300,150 600,150", "0,150 300,100 600,50"]
    assert "cu116 1.0 MB 3.0 MB +200.0%" in words(chart.table)


def test_users_text_stays_text(tmp_path):
    facts = {"name": HOSTILE, "commit": HOSTILE, "descriptions": {HOSTILE: HOSTILE}, "promoted_from": HOSTILE}
    releases = [
        release_of(day(n), f"1.{n}", [(HOSTILE, "linux-64", HOSTILE)], packages=[HOSTILE], **facts)
        for n in range(3)
    ]
    releases.append(release_of(day(3), "2", [], state="failed", problems=[HOSTILE, ""]))
    job = releases[1].jobs[0]
    job.tests.extend([dict.fromkeys(["package", "name", "outcome"], HOSTILE), {}])
    job.sources.extend([{"git": "javascript:alert(1)", "commit": "abc"}, {"git": HOSTILE}, {}])
    page = Page(write_page(tmp_path, releases, yanks={releases[2].files[0].key: HOSTILE}, name=HOSTILE))
    assert page.soup.h1.text == page.options("Variant")[0] == page.soup.q.text == HOSTILE
    assert [len(page.soup(tag)) for tag in ("img", "script", "style")] == [0, 1, 1]
    assert "alert" not in page.soup.style.text + page.soup.script.text
    assert not page.soup.select("[onerror], [src], [href^=javascript]")


def test_the_same_channel_gives_the_same_bytes(tmp_path):
    script = (
        "import pathlib, sys; from tests.page.records import *\n"
        "cells = list(product(VARIANTS[:3], PLATFORMS, PYTHONS[:2]))\n"
        "releases = [release_of(day(n), f'1.{n}', cells, packages=PACKAGES, wheels=True) for n in range(3)]\n"
        "yanks = {each.key: each.name for each in releases[2].files}\n"
        "write_page(pathlib.Path(sys.argv[1]), releases, yanks=yanks)"
    )
    for seed in "12":
        variables = {**os.environ, "PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-c", script, tmp_path / seed], env=variables, cwd=ROOT, check=True)
    assert (tmp_path / "1/index.html").read_bytes() == (tmp_path / "2/index.html").read_bytes()


def test_a_channel_of_the_first_release_gets_the_page(site):
    shutil.copytree(ROOT / "tests/compatibility/releases/14cf4fe/workspace/channel/nightly", site.folder)
    site.run("channel", "index", "t")
    page = page_of(site)
    assert page.command.endswith("-c CHANNEL_URL -c https://example.org/vendor base user")
    assert "Python" not in page.rows() and "2 passed" in words(page.release("20260101"))
    assert all((site.folder / link).exists() for link in page.linked_files())


@pytest.mark.slow
def test_pytorchs_matrix_gives_a_small_page_from_few_requests(tmp_path, monkeypatch):
    listed, files = [], DirectoryStore.files
    monkeypatch.setattr(DirectoryStore, "files", lambda *given: listed.append(given[1]) or files(*given))
    text = write_page(tmp_path, pytorch_matrix())
    assert len(text) < 450_000 and len(listed) == len(set(listed)) <= 4 + 30
    soup = Page(text).soup
    assert len(soup(class_="release")) == 60 and len(soup("pre")) == 2 * 10 * 5 + 10
