"""Time limits, retries, daemons, the size of logs, and runs that must not disturb each other."""

import itertools
import json
import shutil
import signal
import time
from xml.etree import ElementTree

import psutil
import pytest

from condabuild_tools.building import job_log
from condabuild_tools.core.events import Notice, silent
from tests.building.test_interruptions import end, is_running
from tests.support.waiting import wait_for
from tests.support.workspaces import Sandpit, payload_of, quick_first


def write(pit, kind, *, build="echo", test="echo", settings="{}"):
    tests = "test:\n  commands:\n    - " if kind == "recipe" else "tests:\n  - script:\n    - "
    getattr(pit, kind)(
        "thing", f"build:\n  script: '{build}'\n{tests}'{test}'\nextra:\n  recipes: {settings}\n"
    )


def daemon(file):
    """It leaves the session and the environment behind, and its parent ends."""
    start = f'(env -i setsid sh -c "echo \\$\\$ >{file}; exec sleep 999" &)'
    return f"{start}; until [ -s {file} ]; do sleep 0.1; done"


def is_alive(file):
    pid = int(file.read_text())
    return psutil.pid_exists(pid) and is_running(psutil.Process(pid))


def pausing(folder):
    return f"touch {folder}/started; until [ -e {folder}/go ]; do sleep 0.1; done"


@pytest.mark.parametrize("kind", ["recipe", "recipe_yaml"])
def test_daemons_end_with_the_build_and_with_the_test(small, tmp_path, kind):
    write(small, kind, build=daemon(tmp_path / "build"), test=daemon(tmp_path / "test"))
    small.build()
    assert not is_alive(tmp_path / "build")
    assert not is_alive(tmp_path / "test")


@pytest.mark.parametrize("stage", ["build", "test"])
def test_daemons_end_when_the_command_is_killed(small, tmp_path, stage):
    write(small, "recipe", **{stage: f"{daemon(tmp_path / 'pid')}; {pausing(tmp_path)}"})
    run = small.start("build")
    wait_for((tmp_path / "started").exists)
    end(run, signal.SIGKILL)
    wait_for(lambda: not is_alive(tmp_path / "pid"))


def test_a_job_that_hangs_times_out_alone(small):
    write(small, "recipe", build="sleep 999", settings="{timeout: 3s}")
    small.recipe("other")
    jobs = small.build(status=1).jobs
    assert jobs["thing/cpu/linux-64"]["reason"] == "timed out after 3.0s"
    assert jobs["other/cpu/linux-64"]["status"] == "built"


@pytest.mark.slow
def test_the_flag_wins_and_ends_a_hung_test(small, tmp_path):
    write(small, "recipe_yaml", test="sleep 999", settings="{timeout: 1h30m}")
    (package,) = small.build("--no-test", "--output-folder", tmp_path).packages
    assert "timed out after 2.0s" in small.run("build", "--timeout=2s", status=1).err
    assert "timed out after 2.0s" in small.run("test", package, "--timeout=2s", status=1).err


@pytest.mark.slow
def test_a_solve_that_takes_too_long_is_ended_and_the_next_job_solves(pit):
    # Seventeen pigeons for sixteen holes, which a solver needs many minutes to rule out.
    records = {}
    for pigeon, hole in itertools.product(range(17), range(16)):
        for name, version, depends in (
            (f"pigeon{pigeon}", hole, [f"hole{hole} =={pigeon}"]),
            (f"hole{hole}", pigeon, []),
        ):
            record = {"name": name, "version": str(version), "build": "0", "build_number": 0}
            records[f"{name}-{version}-0.conda"] = record | {"depends": depends, "sha256": "0" * 64}
    pit.write("loft/noarch/repodata.json", json.dumps({"packages.conda": records}))
    pit.write("channels.yaml", "sources: [./loft]")
    wanted = ", ".join(f"pigeon{number}" for number in range(17))
    pit.recipe("hard", f"requirements:\n  host: [{wanted}]\nextra:\n  recipes: {{timeout: 5s}}\n")
    pit.recipe("simple")
    outcome = pit.build("-j1", status=1)
    assert [job["reason"] for job in outcome.jobs.values()] == ["timed out after 5.0s", "first build"]


def test_a_time_with_no_unit_is_refused_with_its_line(small):
    write(small, "recipe", settings="\n    timeout: 90")
    assert "meta.yaml:11: " in (said := small.plan(status=2).err)
    assert "with its unit" in said
    assert "with its unit" in small.build("--timeout=90", status=2).err


@pytest.mark.parametrize("kind", quick_first(["recipe", "recipe_yaml"]))
def test_a_pass_on_retry_is_flaky_and_counts_only_where_retries_do(small, tmp_path, kind):
    count = tmp_path / "count"
    third = f"test ! -e $PREFIX/left; touch $PREFIX/left; echo >>{count}; test $(wc -l <{count}) = 3"
    write(small, kind, test=third, settings="{test_retries: 2}")
    (test,) = small.build("--junit", tmp_path / "junit.xml").job["tests"]
    assert (test["outcome"], test["detail"]) == ("flaky", "failed on attempt 2: exit status 1")
    assert ElementTree.parse(tmp_path / "junit.xml").find(".//flakyFailure") is not None
    assert small.build().job["status"] == "cached"
    count.write_text("\n")
    assert list(small.build("--test-retries=0", status=1).tests.values()) == ["failed"]
    assert count.read_text() == "\n\n"


def test_a_log_keeps_its_start_and_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(job_log, "MAX_BYTES", 4000)
    log = job_log.JobLog("job", tmp_path / "log", tmp_path, {}, silent)
    for number in range(5000):
        log(f"line {number}")
        assert log.path.stat().st_size <= 4000
    log.close()
    lines = log.path.read_text().splitlines()
    assert (lines[0], lines[-1]) == ("line 0", "line 4999")
    assert [line[:24] for line in lines if not line.startswith("line ")] == ["--- Lines are left out h"]


def test_silence_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(job_log, "QUIET_SECONDS", 0.05)
    events = []
    log = job_log.JobLog("job", tmp_path / "log", tmp_path, {}, events.append)
    log("Collecting tests")
    with log.timing(None):
        wait_for(lambda: isinstance(events[-1], Notice))
    log.close()
    assert events[-1].text.endswith("its last line: Collecting tests")


def test_a_log_is_stored_once_and_outlives_the_next(small):
    write(small, "recipe", build="echo first")
    log = small.root / small.build().job["log"]
    (stored,) = small.cache.glob("builds/*/build.log")
    assert stored.samefile(log)
    write(small, "recipe", build="echo second")
    small.build()
    assert "\nfirst\n" in stored.read_text()


def test_another_workspace_with_the_same_job_does_not_wait(small, tmp_path):
    write(small, "recipe", build=pausing(tmp_path))
    other = Sandpit(tmp_path / "other", small.cache)
    for name in ("channels.yaml", "variants/cpu.yaml"):
        other.write(name, (small.root / name).read_text())
    other.recipe("thing", "build:\n  script: touch mine; false\nrequirements:\n  host: [liba]\n")
    run = small.start("build")
    wait_for((tmp_path / "started").exists)
    other.build(status=1)
    (tmp_path / "go").touch()
    run.communicate()
    assert run.returncode == 0
    other.run("shell", "thing", "--", "ls", "mine")


def test_two_workspaces_that_arrive_at_one_build_get_the_same_bytes(small, tmp_path):
    shutil.copytree(small.root, tmp_path / "other")
    pits = [small, Sandpit(tmp_path / "other", small.cache)]
    for pit in pits:
        pit.write("own/noarch/repodata.json", "{}")
        pit.write("channels.yaml", "sources: [./own]")
        write(pit, "recipe", build=f"date +%N >$PREFIX/made; {pausing(tmp_path)}")
    first = small.start("build", "--output-folder=out")
    wait_for((tmp_path / "started").exists)
    second = pits[1].start("build", "--output-folder=out")
    assert any("waiting for another run" in line or ": building" in line for line in second.stderr)
    (tmp_path / "go").touch()
    assert [(run.communicate(), run.returncode)[1] for run in (first, second)] == [0, 0]
    assert len({next(pit.root.glob("out/*/*.conda")).read_bytes() for pit in pits}) == 1


@pytest.mark.slow
def test_clean_leaves_what_a_running_build_needs(small, tmp_path):
    for shared in ("pkgs", "indexes"):
        (small.cache / shared).unlink()
    small.recipe("old", "requirements:\n  host: [checker]\n")
    small.build("old")
    time.sleep(2)  # Until what it used is older than the next run, whose start is rounded down.
    small.recipe("first", "requirements:\n  host: [liba]\n")
    small.recipe("second", f"build:\n  script: {pausing(tmp_path)}\nrequirements:\n  host: [first]\n")
    small.recipe(
        "third",
        "build:\n  script: cp $PREFIX/share/liba.txt $PREFIX/seen\nrequirements:\n  host: [second, first]\n",
    )
    run = small.start("build", "third", "--output-folder", tmp_path / "out")
    wait_for((tmp_path / "started").exists)
    assert "a run under way may need" in small.run("clean", "--all").err
    assert not any(path.is_dir() for path in small.cache.glob("pkgs/checker-*"))
    (tmp_path / "go").touch()
    said = run.communicate()[1]
    assert run.returncode == 0, said
    assert payload_of(next(tmp_path.glob("out/linux-64/third-*"))) == {"seen": "2.0"}
    assert "under way" not in small.run("clean", "--all").err
