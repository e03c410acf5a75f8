"""Signing in to source channels: with MinIO and Quetz, and with stand-ins for the hosted services."""

import json
import os
import threading
from urllib.parse import parse_qs, urlsplit

import pytest

from condabuild_tools.channels import sources as source_channels
from condabuild_tools.channels.sources import resolve_sources
from condabuild_tools.channels.stores import s3
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import silent
from condabuild_tools.core.package import Package
from condabuild_tools.downloading.buckets import Buckets
from condabuild_tools.downloading.client import ChannelClient
from condabuild_tools.downloading.index import Index
from condabuild_tools.downloading.source import Source
from condabuild_tools.workspace.cache import Cache
from condabuild_tools.workspace.workspace import Workspace
from tests.channels.loopback import Answer, serving
from tests.channels.real_servers import AWS_ENVIRONMENT
from tests.downloading.web_channel import BOTH, filenames

TOKEN = "ac-3f9c1e7a-5b2d-48c6-a0e1"


def index_for(folder, *entries, **settings):
    (folder / "channels.yaml").write_text(json.dumps({**settings, "sources": entries}))
    sources = resolve_sources(Workspace.find(folder))
    return Index(sources, ChannelClient(sources), Cache(folder / "own-cache"), silent)


def download_lib(index, folder):
    url = index.url_of(Package(index.sources[0].name, "linux-64", BOTH[1], ""))
    ChannelClient(index.sources).download(url, folder / "lib")
    return (folder / "lib").read_bytes()


def filled(site):
    lib = site.package("lib")
    site.publish(lib, site.package("app", subdir="noarch", depends=["lib"]))
    return lib.read_bytes()


@pytest.fixture(autouse=True)
def reader(monkeypatch, tmp_path):
    monkeypatch.setenv("READER", TOKEN)
    for name in ("CONDA_CHANNEL_ALIAS", "AWS_REGION", "AWS_PROFILE", "AWS_ENDPOINT_URL"):
        monkeypatch.delenv(name, raising=False)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    for name, value in AWS_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"token_in_url": True}])
def test_a_private_quetz_channel_is_read_by_its_url(make_site, tmp_path, settings):
    site = make_site("quetz", private=True)
    lib = filled(site)
    with pytest.raises(RecipesError, match=r"40[13]"):
        filenames(index_for(tmp_path, site.url))
    index = index_for(tmp_path, {"url": site.url, "token_env": "UPLOADER", **settings})
    assert filenames(index) == BOTH and download_lib(index, tmp_path) == lib


@pytest.mark.parametrize("how", ["by name", "by URL", "as asked", "as a target", "in the alias"])
def test_anacondas_token_goes_into_the_url_and_nowhere_else(web, tmp_path, monkeypatch, how):
    server = web.url.removesuffix("/team")
    entry, settings, place = {"url": "team", "token_env": "READER"}, {}, f"/t/{TOKEN}/team/"
    if how in ("by name", "by URL"):
        monkeypatch.setattr(source_channels, "default_alias", lambda: server)
        entry["url"] = web.url if how == "by URL" else "team"
    elif how == "as asked":
        entry |= {"url": web.url, "token_in_url": True}
    elif how == "as a target":
        target = {"type": "anaconda", "owner": "team", "url": f"{server}/api", "token_env": "READER"}
        entry, settings, place = "t", {"targets": {"t": target}}, f"/conda{place}"
    else:
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", f"{server}/t/{TOKEN}")
        entry = "team"
    index = index_for(tmp_path, entry, **settings)
    assert filenames(index) == BOTH and download_lib(index, tmp_path) == web.files[f"linux-64/{BOTH[1]}"]
    assert all(each.path.startswith(place) and TOKEN not in str(each.headers) for each in web.requests)
    assert not any(
        TOKEN.encode() in file.read_bytes() for file in web.cache.root.rglob("*") if file.is_file()
    )
    web.fault = lambda request, answer: Answer(401, request.path.encode())
    with pytest.raises(RecipesError) as raised:
        filenames(index_for(tmp_path, entry, **settings))
    assert TOKEN not in f"{raised.value} {index.sources}"


def test_a_token_goes_only_to_its_own_source(web, tmp_path):
    server, elsewhere = web.url.removesuffix("/team"), []

    def storage(request):
        elsewhere.append(request)
        return Answer(200, b"lib")

    index = index_for(tmp_path, {"url": web.url, "token_env": "READER"}, f"{server}/team2/team")
    filenames(index)
    for request in web.requests:
        expected = [f"Bearer {TOKEN}", TOKEN] if request.path.startswith("/team/") else [None, None]
        assert [request.headers["Authorization"], request.headers["X-API-Key"]] == expected
    with serving(storage) as address:
        web.fault = lambda request, answer: Answer(302, b"", {"Location": address})
        assert download_lib(index, tmp_path) == b"lib"
    assert TOKEN not in str(elsewhere[0].headers)


def test_a_bucket_is_signed_in_to_in_its_targets_region(make_site, tmp_path):
    site = make_site("s3", private=True)
    lib = filled(site)
    site.proxy.arm(None)
    index = index_for(tmp_path, "t", targets={"t": site.target | {"region": "eu-west-2"}})
    assert filenames(index) == BOTH and download_lib(index, tmp_path) == lib
    assert all("eu-west-2" in request.target for request in site.proxy.requests)
    site.proxy.arm(lambda number, forward: Answer(503))
    assert filenames(index_for(tmp_path, "t", targets={"t": site.target})) == BOTH


def test_a_bucket_that_is_a_target_is_an_empty_source_until_its_first_publish(make_site, tmp_path):
    site = make_site("s3")
    assert filenames(index_for(tmp_path, "t", targets={"t": site.target})) == []
    filled(site)
    assert filenames(index_for(tmp_path, "t", targets={"t": site.target})) == BOTH


def test_a_region_counts_without_an_endpoint():
    link = urlsplit(Buckets().link_to("s3://acme/c/file", Source("t", "s3://acme/c", region="eu-west-2")))
    assert link.hostname.startswith("acme.s3.eu-west-2.") and link.path == "/c/file"
    assert "/eu-west-2/" in parse_qs(link.query)["X-Amz-Credential"][0]


def test_a_public_bucket_needs_no_credentials_and_a_private_one_says_so(make_site, tmp_path, monkeypatch):
    public, private = make_site("s3"), make_site("s3", private=True)
    filled(public), filled(private)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID"), monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
    assert (
        filenames(index_for(tmp_path, "t", targets={"t": public.target}), subdir="linux-ppc64le") == BOTH[:1]
    )
    with pytest.raises(RecipesError, match="403") as raised:
        filenames(index_for(tmp_path, "t", targets={"t": private.target}))
    assert "AWS credentials" in raised.value.hint


@pytest.mark.slow
def test_the_stall_limit_holds_for_a_bucket_that_we_write_to(monkeypatch):
    monkeypatch.setenv("RECIPES_STALL_TIMEOUT", "0.1")
    monkeypatch.setattr(s3, "ATTEMPTS", 1)
    done = threading.Event()

    def answer_late(request):
        done.wait(60)
        return Answer(200, b"late")

    with serving(answer_late) as address, pytest.raises(RecipesError, match="timeout"):
        list(s3.S3Store("s3://acme/c", address).chunks("file"))
    done.set()
