"""Anaconda's CDN, whose index is late, and its labels, which are part of a file's URL."""

import pytest
import requests

from condabuild_tools.channels.package_file import verify_package
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import silent
from tests.channels.loopback import Answer
from tests.release.family import Family, stems

FIRST, SECOND = "20260301", "20260302"


@pytest.fixture
def two_nightlies(make_site):
    """The CDN has only the first."""
    site = make_site("anaconda")
    site.configure({"stable": {"type": "directory", "path": "channel"}})
    family = Family(site)
    family.night(FIRST)
    assert "CDN" not in family.warnings()
    site.server.update_cdn()
    family.night(SECOND)
    return family


def test_a_release_is_verified_and_promoted_before_the_cdn_has_it(two_nightlies):
    site = two_nightlies.site
    assert "CDN" in two_nightlies.warnings()
    two_nightlies.assert_users_get(FIRST)
    site.run("channel", "verify", "t")
    site.run("channel", "promote", "t", "--to", "stable")
    two_nightlies.assert_users_get(SECOND, site.folder.as_uri())


@pytest.mark.slow
def test_what_the_cdns_patches_removed_is_not_promoted(two_nightlies):
    site = two_nightlies.site
    site.server.update_cdn()
    site.server.patched_out = [f"{stems(SECOND, 'cpu')[0]}.conda"]
    assert "yanked" in site.run("channel", "promote", "t", "--to", "stable", status=1).stderr


def test_a_rollback_says_that_it_breaks_lock_files_and_where_the_files_stay(two_nightlies):
    site, key = two_nightlies.site, f"linux-64/{stems(SECOND, 'cpu')[0]}.conda"
    site.server.cdn = None
    hidden = f"{site.target['url']}/conda/acme/label/main-hidden"
    for flags in (["--dry-run"], []):
        assert requests.get(f"{site.url}/{key}").ok
        said = " ".join(site.run("channel", "rollback", "t", *flags).stderr.split())
        assert "lock files" in said and hidden in said
    assert not requests.get(f"{site.url}/{key}").ok and requests.get(f"{hidden}/{key}").ok


def test_the_uploads_of_a_failed_nightly_go_at_once_and_those_of_a_killed_one_with_a_prune(make_site):
    site = make_site("anaconda")
    family = Family(site)
    site.proxy.arm(
        lambda _, forward: (
            Answer(402) if "/stage/" in site.proxy.requests[-1].path and site.server.files else forward()
        )
    )
    with pytest.raises(RecipesError, match="is full"):
        family.night(FIRST)
    assert not site.server.files
    site.proxy.arm(lambda _, forward: forward())
    left = verify_package(site.package("core", f"1.0.dev{FIRST}"))
    site.channel.prepare([left], silent)
    family.night(SECOND)
    site.run("channel", "prune", "t", "--keep", "1", "--unrecorded")
    assert not site.channel.find([left.key])
    family.assert_users_get(SECOND)
