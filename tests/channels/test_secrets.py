"""Tokens go to their own server and nowhere else."""

import pytest

from tests.channels.loopback import Answer, serving
from tests.channels.stand_ins import TOKEN

HOSTED = ["anaconda", "prefix", "artifactory"]


@pytest.mark.parametrize("kind", HOSTED)
def test_a_refused_token_that_the_server_echoes_is_not_shown(make_site, monkeypatch, kind):
    site = make_site(kind)
    monkeypatch.setenv("UPLOADER", "expired-4be1c09a77")
    refused = site.publish(site.package("lib"), "--json", "-v", status=1)
    assert "401" in refused.stderr and "$UPLOADER" in refused.stderr
    assert "4be1c09a77" not in refused.stdout + refused.stderr


@pytest.mark.parametrize(
    ("value", "complaint"), [("", "is not set"), ("first-half\nsecond-half", "line break")]
)
def test_an_unusable_token_is_noticed_before_any_request(make_site, monkeypatch, value, complaint):
    site = make_site("prefix")
    monkeypatch.setenv("UPLOADER", value)
    refused = site.publish(site.package("lib"), "-v", status=2)
    assert complaint in refused.stderr and "half" not in refused.stderr and site.proxy.requests == []


def test_a_package_that_holds_the_token_is_not_published(make_site):
    site = make_site("anaconda")
    refused = site.publish(
        site.package("lib", about={"channels": [f"https://x.invalid/t/{TOKEN}/c"]}), status=1
    )
    assert "info/about.json holds the value of $UPLOADER" in refused.stderr and site.server.files == {}


@pytest.mark.parametrize(
    "setting", [{"token_env": "tok-3f9c1e7a-pasted"}, {"url": "http://me:3f9c1e7a-pasted@127.0.0.1:1"}]
)
def test_a_secret_written_in_the_configuration_is_refused_without_an_echo(make_site, setting):
    site = make_site("prefix")
    site.configure(**setting)
    refused = site.publish(site.package("lib"), "-v", status=2)
    assert "channels.yaml:1" in refused.stderr and "pasted" not in refused.stderr


def test_a_redirect_to_another_server_carries_no_token(site):
    seen = []

    def storage(request):
        seen.append(request.headers)
        return Answer(200, b"bytes")

    with (
        serving(storage) as elsewhere,
        serving(lambda _: Answer(302, b"", {"Location": elsewhere})) as server,
    ):
        site.target = {"type": "quetz", "channel": "c", "url": server, "token_env": "UPLOADER"}
        site.configure()
        site.channel.download("noarch/a-1-0.conda", site.root / "copy")
    assert len(seen) == 1 and TOKEN not in str(seen[0])
