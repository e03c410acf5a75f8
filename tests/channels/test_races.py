"""Publishers that run at the same moment."""

import json
import time

import pytest

from condabuild_tools.channels.stores import s3_lease
from condabuild_tools.core.errors import RecipesError
from tests.channels.clients import assert_installable, listed
from tests.channels.running import Running

pytestmark = pytest.mark.usefixtures("make_site")


def all_at_once(site, packages):
    return [each.wait() for each in [Running(site.root, "publish", path, "--to", "t") for path in packages]]


@pytest.mark.parametrize("rounds", [1, pytest.param(30, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", ["directory", "s3"])
def test_eight_publishers_lose_nothing(make_site, kind, rounds):
    site, expected = make_site(kind), set()
    for number in range(rounds):
        subdirs = ["linux-64"] * 6 + ["noarch"] * 2
        packages = [site.package(f"p{n % 3}", f"{number}.{n}", subdir=each) for n, each in enumerate(subdirs)]
        for finished in all_at_once(site, packages):
            assert finished.status == 0, finished.stderr
        expected |= {f"{path.parent.name}/{path.name}" for path in packages}
        assert listed(site.url).keys() == expected
    assert_installable(site.url)


@pytest.mark.parametrize("kind", ["directory", "s3", "anaconda", "prefix"])
def test_of_rivals_for_one_name_exactly_one_wins(make_site, kind):
    site = make_site(kind)
    rivals = [site.package("lib", into=f"out{n}", payload=bytes([n])) for n in range(4)]
    statuses = [finished.status for finished in all_at_once(site, rivals)]
    assert sorted(statuses) == [0, 1, 1, 1]
    assert_installable(site.url)
    site.publish(rivals[statuses.index(0)])


def test_an_s3_writer_that_lost_its_lock_overwrites_nothing(make_site):
    site = make_site("s3")
    slow_writer, other = site.channel.store, site.channel.store
    with slow_writer.locked():
        slow_writer.read("index")
        other.write({"index": b"newer"})
        with pytest.raises(RecipesError, match="another writer"):
            slow_writer.write({"index": b"stale"})
    assert other.read("index") == b"newer"


@pytest.mark.slow
def test_an_s3_lock_is_renewed_while_its_holder_lives_and_runs_out_after(make_site, monkeypatch):
    monkeypatch.setattr(s3_lease, "LEASE_SECONDS", 1.0)
    site = make_site("s3")
    store = site.channel.store
    with store.locked():
        waiting = Running(site.root, "publish", site.package("lib"), "--to", "t")
        time.sleep(3.5)
        assert listed(site.url) == {}
    assert waiting.wait().status == 0

    store.write({".recipes/lock": json.dumps({"format": 1, "holder": "dead", "seconds": 0}).encode()})
    site.publish(site.package("lib", "2.0"))
