"""Ctrl-C, `kill -9` and rival runs."""

import os
import shlex
import signal

import psutil
import pytest

from condabuild_tools.core.archive import read_index
from tests.support.waiting import wait_for


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def end(run, how):
    """Signal the command alone, and see all that it started go too."""
    family = psutil.Process(run.pid).children(recursive=True)
    run.send_signal(how)
    run.communicate()
    wait_for(lambda: not any(map(is_running, family)))


def pausing(tmp_path, stage):
    return f"if [ ! -e {tmp_path}/{stage} ]; then touch {tmp_path}/{stage}; sleep 999; fi"


def test_ctrl_c_leaves_nothing_behind_and_the_matrix_resumes(pit, tmp_path):
    pit.recipe("first")
    pit.recipe(
        "second",
        f"build:\n  script: |\n    {pausing(tmp_path, 'build')}; true\nrequirements:\n  run: [first]\n",
    )
    run = pit.start("build")
    wait_for((tmp_path / "build").exists)
    end(run, signal.SIGINT)
    assert run.returncode == 130
    assert [path for path in (pit.cache / "work").iterdir() if path.is_dir()] == []
    assert list(pit.build().statuses.values()) == ["cached", "built"]


@pytest.mark.slow
def test_after_kill_9_at_each_stage_the_next_run_finishes(pit, tmp_path):
    script, test = (f"{pausing(tmp_path, stage)}; true" for stage in ("build", "test"))
    pit.recipe(
        "thing",
        f"build:\n  script: |\n    {script}\nrequirements:\n  host: [libzlib]\n"
        f"test:\n  commands:\n    - {test}\n",
    )
    stages = [
        lambda: any(pit.cache.glob("work/render-*/home")),
        lambda: any(pit.cache.glob("work/????????????/home")),
        lambda: any(pit.cache.glob("work/*/_h_env*/conda-meta")),
        (tmp_path / "build").exists,
        lambda: any(pit.cache.glob("work/*/_h_env*/info")) or any(pit.cache.glob("builds/*/manifest.json")),
        (tmp_path / "test").exists,
    ]
    for has_reached in stages:
        run = pit.start("build", "--publish", "local")
        wait_for(has_reached)
        end(run, signal.SIGKILL)
    outcome = pit.build("--publish", "local")
    assert [test["outcome"] for test in outcome.job["tests"]] == ["passed"]
    assert read_index(pit.root / "channel/linux-64" / outcome.packages[0].name)["name"] == "thing"


def test_two_runs_on_one_cache_build_once(pit):
    pit.recipe("thing", "build:\n  script: sleep 2\n")
    runs = [pit.start("build") for _ in range(2)]
    logs = [run.communicate()[1] for run in runs]
    assert [run.returncode for run in runs] == [0, 0]
    assert sorted("linux-64: built" in log for log in logs) == [False, True]


def test_a_failure_shows_its_log_and_a_command_that_enters_its_folder(pit):
    pit.recipe(
        "thing",
        "build:\n  script: touch half-done; echo the cause; exit 3\nrequirements:\n  host: [libzlib]\n",
    )
    err = pit.build(status=1).err
    assert "the build script failed (exit status 3)" in err
    assert "| the cause" in err
    words = shlex.split(err.partition("Enter it: ")[2].splitlines()[0])[1:]
    look = ["--", "sh", "-c", "ls $PREFIX/lib/libz.so.1 half-done"]
    pit.run(*words, *look)
    assert "half-done" in pit.run(*words, "--fresh", *look, status=2).err


@pytest.mark.slow
def test_the_toolchain_installs_after_a_kill_and_under_two_runs(pit):
    (pit.cache / "toolchain").unlink()
    pit.recipe("thing")
    killed = pit.start("plan")
    wait_for(lambda: any(pit.cache.glob("toolchain/conda-build-*/bin")))
    os.kill(killed.pid, signal.SIGKILL)
    killed.communicate()
    runs = [pit.start("build") for _ in range(2)]
    logs = [run.communicate()[1] for run in runs]
    assert [run.returncode for run in runs] == [0, 0]
    assert sum("Installing conda-build" in log for log in logs) == 1


def test_a_recipe_edited_during_the_run_is_not_cached_as_the_old_one(pit):
    child = pit.recipe("child", "requirements:\n  run: [parent]\n")
    pit.recipe("parent", f"build:\n  script: echo >> {child}\n")
    assert "changed during the run" in pit.build(status=1).jobs["child/cpu/linux-64"]["reason"]
