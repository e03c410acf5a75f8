"""Ten nights of one channel. After each, a real client gets one whole set of the right flavour."""

import pytest

from tests.channels.clients import listed
from tests.release.family import Family

slow = pytest.mark.slow
NIGHTS = [f"202603{day:02}" for day in range(1, 11)]


@pytest.mark.parametrize(
    "kind", ["directory", *(pytest.param(kind, marks=slow) for kind in ("s3", "anaconda", "prefix", "quetz"))]
)
def test_ten_nightlies(make_site, kind):
    site, stable = make_site(kind), make_site("directory")
    site.configure({"stable": {"type": "directory", "path": str(stable.folder)}}, keep=3)
    family = Family(site)

    def night(number, users_get, **settings):
        release = family.night(NIGHTS[number - 1], **settings)
        family.assert_users_get(NIGHTS[users_get - 1])
        assert release.state == ("live" if number == users_get else "failed")
        return "\n".join(release.problems)

    night(1, 1)
    night(2, 2)
    assert "vision/cuda" in night(3, 2, failed=["vision/cuda"])
    night(4, 4)
    conflict = night(5, 4, index={"audio/cuda": {"depends": [f"core 1.0.dev{NIGHTS[3]} cuda_0"]}})
    assert "cuda/linux-64" in conflict and "cannot be installed together" in conflict
    night(6, 6)
    night(7, 7)

    site.run("channel", "prune", "t")
    assert {record["version"][-8:] for record in listed(site.url).values()} == {
        NIGHTS[n - 1] for n in (4, 6, 7)
    }
    family.assert_users_get(NIGHTS[6])

    night(8, 8)
    site.run("channel", "promote", "t", "--to", "stable", "--release", NIGHTS[6])
    family.assert_users_get(NIGHTS[6], stable.url)
    assert len(listed(stable.url)) == 6

    night(9, 9)
    site.run("channel", "rollback", "t", *([] if site.channel.can_withdraw else ["--delete"]))
    family.assert_users_get(NIGHTS[7])

    night(10, 10)
    site.run("channel", "verify", "t")
    assert site.run("channel", "status", "t", "--json").json["gaps"] == [NIGHTS[4], NIGHTS[8]]
