"""Whole builds on a real scheduler with real workers."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from condabuild_tools.core import archive
from condabuild_tools.core.files import sha256_of
from tests.channels.real_servers import AWS_ENVIRONMENT, minio, new_bucket
from tests.execution.farm import LOOPBACK_ONLY, running_farm
from tests.support.waiting import wait_for
from tests.support.workspaces import REPOSITORY, Outcome, Sandpit

TOKEN = "publishing-token-5f1c9a"
# While the file that GATES names is there, a build says where it is and waits.
WAIT = 'echo "$PWD $$" > $GATES/$PKG_NAME.at; while [ -e $GATES/$PKG_NAME.closed ]; do sleep 0.1; done'


def write_family(pit):
    """`left` and `right` are made from `base`, and `base` from a folder outside its recipe."""
    pit.write("data/seed.txt", "seed\n")
    pit.recipe("base", "source: {path: ../../data}\nbuild:\n  script: cp seed.txt $PREFIX/base.txt\n")
    for name in ("left", "right"):
        pit.recipe(
            name,
            f"""
            build:
              script_env: [GATES]
            requirements:
              host: [base]
            test:
              commands: [grep seed $PREFIX/{name}.txt]
            """,
        )
        script = f"echo making {name}\n{WAIT}\n(cat $PREFIX/base.txt; echo {name}) > $PREFIX/{name}.txt\n"
        pit.write(f"recipes/{name}/build.sh", script)


def contents(outcome):
    """Each package's name, index and files."""
    return {
        path.name: (
            json.loads(archive.read_info(path, "info/index.json")["info/index.json"]),
            {member.name: data.read() for member, data in archive.members(path, "pkg") if data},
        )
        for path in outcome.packages
    }


def finish(process):
    out, err = process.communicate(timeout=600)
    return Outcome(process.returncode, out, err)


def waiting_build(gates, name):
    """Its folder and its script's process."""
    file = gates / f"{name}.at"
    folder, pid = wait_for(lambda: file.exists() and file.read_text().split())
    return folder, psutil.Process(int(pid))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_a_family_builds_on_two_workers_and_survives_the_loss_of_one(tmp_path, monkeypatch):
    for name, value in AWS_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    gates = tmp_path / "gates"
    gates.mkdir()
    pit, fresh, alone = (Sandpit.under(tmp_path / name) for name in ("coordinator", "fresh", "alone"))
    for each in (pit, fresh, alone):
        write_family(each)
        each.env = {**LOOPBACK_ONLY, "GATES": str(gates), "SOURCE_DATE_EPOCH": "1700000000"}

    with minio(tmp_path) as endpoint, running_farm(tmp_path / "farm") as farm:
        workers = farm.add_workers(one={}, two={})
        bucket = f"s3://{new_bucket(endpoint, public=False)}/cache"
        for each in (pit, fresh):
            each.edit(
                "channels.yaml",
                "targets:",
                f"build_cache: {{url: {bucket}, endpoint_url: {endpoint}}}\ntargets:",
            )
        for name in ("left", "right"):
            (gates / f"{name}.closed").touch()
        running = pit.start("build", "--json", "--executor", farm.address, "--publish", "local")
        try:
            (folder, script), _ = waiting_build(gates, "left"), waiting_build(gates, "right")
            doomed, survivor = ("one", "two") if "cache-one" in folder else ("two", "one")
            log = pit.root / ".recipes/jobs/left--cpu--linux-64/build.log"
            wait_for(lambda: log.exists() and "making left" in log.read_text())
            workers[doomed].kill()
            wait_for(lambda: has_ended(script))
        finally:
            for gate in gates.glob("*.closed"):
                gate.unlink()
            outcome = finish(running)

        assert outcome.status == 0, outcome.err
        assert set(outcome.statuses.values()) == {"built"}
        assert f"left/cpu/linux-64: building on {doomed}" in outcome.err
        assert f"the worker {doomed} was lost" in outcome.err
        assert outcome.jobs["left/cpu/linux-64"]["worker"] == survivor
        assert all(path.is_relative_to(pit.cache) for path in outcome.packages)
        assert len(list(pit.root.glob("channel/linux-64/*.conda"))) == 3

        misfit = pit.build("base", "--platform", "osx-arm64", "--executor", farm.address, status=1)
        assert misfit.job["reason"] == f"fits no worker: {survivor}: is linux-64, not osx-arm64"

        again = fresh.build()
        assert set(again.statuses.values()) == {"cached"}
        assert list(map(sha256_of, again.packages)) == list(map(sha256_of, outcome.packages))

    assert contents(outcome) == contents(alone.build())


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    """Over TLS. Only `equipped` has the host tool `frob`, and only `bare` claims a GPU."""
    from distributed import Security

    folder = tmp_path_factory.mktemp("farm")
    made = Security.temporary()
    (folder / "farm.pem").write_text(made.tls_client_key + made.tls_client_cert)
    settings = ("CA_FILE", "CLIENT__CERT", "WORKER__CERT", "SCHEDULER__CERT")
    tls = {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(folder / "farm.pem") for name in settings}
    (folder / "frob").write_text("#!/bin/sh\necho frob 2.1\n")
    (folder / "frob").chmod(0o755)
    with running_farm(folder, tls, "dask+tls") as farm:
        farm.tls = tls
        farm.add_workers(bare={"PRETEND_GPU": "1"}, equipped={"FROB_HOME": str(folder)})
        yield farm


@pytest.fixture
def coordinator(pit, farm, tmp_path):
    pit.env = {**LOOPBACK_ONLY, **farm.tls, "RECIPES_BUILD_CACHE": str(tmp_path / "shared")}
    pit.env["ANACONDA_API_TOKEN"] = TOKEN
    return pit


@pytest.mark.slow
def test_jobs_go_where_they_fit_and_one_that_fits_nowhere_says_why(coordinator, farm, tmp_path):
    tool = "{command: [frob], root_env: FROB_HOME, version: '%s'}"
    coordinator.write("variants/cpu.yaml", f"host_tools:\n  frob: {tool % '2.*'}\n  newer: {tool % '3.*'}\n")
    for name, needed in (("fits", "frob"), ("misfit", "newer")):
        coordinator.recipe(
            name, f"build:\n  script: frob > $PREFIX/x\nextra:\n  recipes:\n    host_tools: [{needed}]\n"
        )
    coordinator.recipe("after", "requirements:\n  host: [misfit]\n")
    coordinator.recipe("nosy", "build:\n  script_env: [ANACONDA_API_TOKEN]\n")

    outcome = coordinator.build("--executor", farm.address, status=1)
    jobs = {job["recipe"]: job for job in outcome.json["jobs"]}
    assert (jobs["fits"]["status"], jobs["fits"]["worker"]) == ("built", "equipped")
    assert jobs["misfit"]["reason"].startswith("fits no worker: bare: needs newer 3.*, but found none")
    assert "equipped: needs newer 3.*, but found newer 2.1" in jobs["misfit"]["reason"]
    assert jobs["after"]["status"] == "blocked"
    assert "needs $ANACONDA_API_TOKEN, which is not set there" in jobs["nosy"]["reason"]


@pytest.mark.slow
def test_a_failure_comes_back_with_its_log_and_ctrl_c_stops_the_rest(coordinator, farm, tmp_path):
    coordinator.recipe("broken", "build:\n  script: echo the cause; exit 3\n")
    coordinator.recipe("endless", "build:\n  script_env: [GATES]\n")
    coordinator.write("recipes/endless/build.sh", WAIT)
    (tmp_path / "endless.closed").touch()
    with (tmp_path / "err").open("w") as err:
        words = ("build", "--json", "--executor", farm.address)
        running = coordinator.start(*words, env={"GATES": str(tmp_path)}, stderr=err)
    try:
        _, script = waiting_build(tmp_path, "endless")
        wait_for(lambda: "broken/cpu/linux-64: failed" in (tmp_path / "err").read_text())
        running.send_signal(signal.SIGTERM)
        outcome = finish(running)
        wait_for(lambda: has_ended(script), seconds=30)
    finally:
        (tmp_path / "endless.closed").unlink()
        running.kill()
    assert outcome.status == 130
    assert outcome.job["status"] == "failed"
    assert "the cause" in (coordinator.root / outcome.job["log"]).read_text()


@pytest.mark.slow
def test_a_scheduler_with_tls_turns_away_a_coordinator_without_its_key(coordinator, farm, tmp_path):
    from distributed import Security

    other = Security.temporary()
    (tmp_path / "other.pem").write_text(other.tls_client_key + other.tls_client_cert)
    stranger = {"DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT": str(tmp_path / "other.pem")}
    outcome = coordinator.build("--executor", farm.address, env=stranger, status=1)
    assert f"cannot reach {farm.address}" in outcome.err


@pytest.mark.slow
def test_a_nightly_takes_a_repository_a_folder_channel_and_variables_to_the_workers(
    coordinator, farm, tmp_path
):
    vendor = Sandpit.under(tmp_path / "vendor")
    vendor.recipe("vendored", "build:\n  script: echo vendored > $PREFIX/v.txt\n")
    vendor.build("--publish", "local")
    coordinator.edit("channels.yaml", "[conda-forge]", f"[{vendor.root / 'channel'}, conda-forge]")
    repository = coordinator.write("upstream/file.txt", "committed\n").parent
    for words in ("init -q", "add .", "-c user.name=t -c user.email=t@localhost commit -qm first"):
        subprocess.run(["git", *words.split()], cwd=repository, check=True)
    coordinator.write("recipes/LICENSE", "terms\n")
    coordinator.recipe(
        "app",
        """
        source: {git_url: ../../upstream}
        build:
          script_env: [FLAVOUR]
          script: (cat file.txt $PREFIX/v.txt $RECIPE_DIR/../LICENSE; echo $FLAVOUR) > $PREFIX/app.txt
        requirements:
          host: [vendored]
        test:
          commands: [test -f $PREFIX/app.txt]
        extra:
          recipes:
            gpu_tests: ["true"]
        """,
    )
    coordinator.env["FLAVOUR"] = "mint"
    coordinator.run("lock")
    words = (
        "nightly",
        "--json",
        "--to",
        "local",
        "--date",
        "20260102",
        "--locked",
        "--executor",
        farm.address,
    )
    outcome = coordinator.run(*words)

    assert outcome.job["worker"] == "bare"
    assert {test["name"]: test["outcome"] for test in outcome.job["tests"]}["GPU: true"] == "passed"
    ((index, files),) = contents(outcome).values()
    assert index["version"] == "1.0.dev20260102"
    assert files["app.txt"] == b"committed\nvendored\nterms\nmint\n"
    assert (coordinator.root / "channel/linux-64" / outcome.packages[0].name).is_file()


@pytest.mark.slow
def test_the_shipped_extension_and_its_wheel_come_back_from_the_farm(farm, tmp_path):
    pit, fresh = Sandpit.under(tmp_path / "first"), Sandpit.under(tmp_path / "fresh")
    for each in (pit, fresh):
        each.env = {**LOOPBACK_ONLY, **farm.tls, "RECIPES_BUILD_CACHE": str(tmp_path / "shared")}
        for name in ("variants", "recipes"):
            shutil.copytree(REPOSITORY / name, each.root / name, dirs_exist_ok=True)
    chosen = ("pyblasdot", "--variant", "cpu-openblas", "--python", "3.12")
    built, again = pit.build(*chosen, "--executor", farm.address), fresh.build(*chosen)

    assert (set(built.statuses.values()), set(again.statuses.values())) == ({"built"}, {"cached"})
    (wheel,), (same,) = (each.json["jobs"][-1]["wheels"] for each in (built, again))
    assert Path(wheel).is_relative_to(pit.cache)
    assert Path(wheel).read_bytes() == Path(same).read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("victim", "cause"), [("scheduler", "was lost"), ("worker", "fits no worker: none is left")]
)
def test_a_run_ends_when_nothing_is_left_to_wait_for(victim, cause, pit, tmp_path):
    pit.env = {**LOOPBACK_ONLY, "RECIPES_BUILD_CACHE": str(tmp_path / "shared"), "GATES": str(tmp_path)}
    pit.recipe("endless", "build:\n  script_env: [GATES]\n")
    pit.write("recipes/endless/build.sh", WAIT)
    (tmp_path / "endless.closed").touch()
    with running_farm(tmp_path / "farm") as farm:
        assert "no usable worker" in pit.build("--executor", farm.address, status=1).err
        worker = farm.add_workers(only={})["only"]
        no_cache = pit.build("--executor", farm.address, env={"RECIPES_BUILD_CACHE": "off"}, status=2)
        assert "needs a shared build cache" in no_cache.err
        running = pit.start("build", "--json", "--executor", farm.address)
        _, script = waiting_build(tmp_path, "endless")
        farm.scheduler.kill() if victim == "scheduler" else worker.terminate()
        outcome = finish(running)
        wait_for(lambda: has_ended(script) and worker.poll() is not None, seconds=60)
    assert outcome.status == 1
    assert cause in outcome.job["reason"]
    assert "Traceback" not in outcome.err
