"""A fault at each step of a publish. Clients still install, the exit status is true, a rerun converges."""

import itertools
import os
import threading

import pytest

from tests.channels.clients import assert_installable, install, listed
from tests.channels.loopback import Answer
from tests.channels.running import Running

slow = pytest.mark.slow
OLD = {"linux-64/lib-1.0-0.conda", "noarch/app-1.0-0.conda"}
NEW = {"linux-64/lib-2.0-0.conda", "noarch/app-2.0-0.conda"}


def family(site, version):
    app = site.package("app", version, subdir="noarch", depends=[f"lib =={version}"])
    return [app, site.package("lib", version)]


def campaign(make_site, kind, strike, *, steps, real_client):
    """`strike(site, step)` publishes version 2 with a fault, and returns None once there is no such step."""
    for step in steps:
        site = make_site(kind)
        site.publish(*family(site, "1.0"))
        if (finished := strike(site, step)) is None:
            assert step > 3
            return
        assert os.environ["UPLOADER"] not in finished.stdout + finished.stderr
        assert os.environ["AWS_SECRET_ACCESS_KEY"] not in finished.stdout + finished.stderr
        assert finished.status in (0, 1, -9) and "unexpected" not in finished.stderr, finished.stderr
        assert_installable(site.url)
        if real_client:
            assert install("micromamba", site.url, "app") in (
                ["app-1.0-0", "lib-1.0-0"],
                ["app-2.0-0", "lib-2.0-0"],
            )
        if finished.status != 0:
            site.publish(*family(site, "2.0"))
        assert listed(site.url).keys() == OLD | NEW, step
        assert_installable(site.url)


def on_disk(fault):
    def strike(site, step):
        finished = site.publish(*family(site, "2.0"), "--json", disk_fault=(fault, step), status=None)
        if fault == "full" and finished.status:
            assert "No space left" in finished.stderr and finished.status == 1
            listed(site.url)
        return finished if finished.status else None

    return strike


def on_the_wire(fault):
    def strike(site, step):
        started = threading.Event()

        def answer(number, forward):
            if number < step or (number > step and fault.endswith("once")):
                return forward()
            if fault in ("kill", "lost answer once"):
                forward()
            if fault == "kill":
                started.wait()
                running.process.kill()
            return Answer(int(fault[:3]), b"<Error/>") if fault[0].isdigit() else None

        site.proxy.arm(answer)
        running = Running(site.root, "publish", *family(site, "2.0"), "--to", "t", "--json", "-v")
        started.set()
        finished, count = running.wait(), len(site.proxy.requests)
        site.proxy.arm(None)
        assert finished.status == 0 or not fault.endswith("once"), finished.stderr
        return finished if count >= step else None

    return strike


@pytest.mark.parametrize("real_client", [False, pytest.param(True, marks=slow)])
@pytest.mark.parametrize("fault", ["kill", "full"])
def test_directory(make_site, fault, real_client):
    steps = itertools.count(1, 1 if real_client else 4)
    campaign(make_site, "directory", on_disk(fault), steps=steps, real_client=real_client)


@slow
@pytest.mark.parametrize("fault", ["kill", "401", "500", "507", "drop", "500 once", "lost answer once"])
@pytest.mark.parametrize("kind", ["s3", "anaconda", "prefix", "artifactory", "quetz"])
def test_servers_at_every_step(make_site, monkeypatch, kind, fault):
    monkeypatch.setenv("SHORT_WAITS", "1")
    campaign(make_site, kind, on_the_wire(fault), steps=itertools.count(1), real_client=True)


@pytest.mark.parametrize(
    ("kind", "fault", "stride"),
    [
        ("anaconda", "kill", 4),
        ("prefix", "401", 2),
        ("artifactory", "500 once", 3),
    ],
)
def test_servers_at_some_steps(make_site, monkeypatch, kind, fault, stride):
    monkeypatch.setenv("SHORT_WAITS", "1")
    campaign(make_site, kind, on_the_wire(fault), steps=itertools.count(2, stride), real_client=False)


def test_the_next_writer_finishes_an_interrupted_change(make_site):
    outcomes = set()
    for step in range(2, 30, 9):
        site = make_site("directory")
        site.publish(*family(site, "2.0"), disk_fault=("kill", step), status=-9)
        site.publish(site.package("unrelated"))
        outcomes.add(frozenset(listed(site.url).keys() & NEW))
    assert outcomes == {frozenset(), frozenset(NEW)}
