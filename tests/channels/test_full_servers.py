"""Servers that have no room, and the room that a killed publisher leaves taken."""

import os
import threading

import boto3
import pytest

from tests.channels import real_servers
from tests.channels.clients import assert_installable, listed
from tests.channels.running import Running
from tests.channels.test_s3_servers import LIB, bucket_of, large_package, s3_error

QUOTA = 1 << 20


@pytest.mark.parametrize("kind", ["s3", "anaconda", "artifactory"])
def test_a_full_quota_is_named_and_blocks_no_later_change(make_site, request, kind):
    site = make_site(kind)
    site.publish(site.package("old"))
    if kind == "s3":
        real_servers.set_quota(request.getfixturevalue("minio_endpoint"), bucket_of(site), QUOTA)
    else:
        site.server.quota = QUOTA
    said = site.publish(site.package("lib", payload=os.urandom(2 * QUOTA)), status=1).stderr
    assert "`t` is full" in said and "prune" in said
    site.publish(site.package("small"))
    assert sorted(listed(site.url)) == ["linux-64/old-1.0-0.conda", "linux-64/small-1.0-0.conda"]


@pytest.mark.slow
@pytest.mark.parametrize("full_at", ["/app-1.0-0.conda", "/app-1.0-0.conda.cdx.json"])
def test_a_bucket_that_fills_up_between_two_files_keeps_none_of_the_change(make_site, full_at):
    site = make_site("s3")
    old = site.package("old")
    site.publish(old)

    def full_for_app(request):
        if request.method == "PUT" and request.path.endswith(full_at):
            return s3_error(400, "XMinioAdminBucketQuotaExceeded")
        return site.proxy.forward(request)

    site.proxy.stand_in = full_for_app
    said = site.publish(old, site.package("lib"), site.package("app", depends=["lib"]), status=1).stderr
    assert "`t` is full" in said
    assert not site.channel.store.files(".recipes/incoming")
    sboms = [name for name in site.channel.store.files("linux-64") if name.endswith(".cdx.json")]
    assert sboms == ["old-1.0-0.conda.cdx.json"]
    site.publish(site.package("small"))
    assert sorted(listed(site.url)) == ["linux-64/old-1.0-0.conda", "linux-64/small-1.0-0.conda"]
    assert_installable(site.url)


@pytest.mark.slow
@pytest.mark.parametrize("killed_at", ["/.recipes/incoming/", f"/{LIB}"])
def test_the_parts_of_a_killed_upload_or_copy_are_cleared(make_site, minio_endpoint, monkeypatch, killed_at):
    monkeypatch.setenv("SHORT_WAITS", "1")
    site, minio = make_site("s3"), boto3.client("s3", endpoint_url=minio_endpoint)
    not_abandoned = [
        "nightly/.recipes/incoming/from-another-machine",
        "nightly/linux-64/theirs",
        "other/file",
    ]
    for key in not_abandoned:
        minio.create_multipart_upload(Bucket=bucket_of(site), Key=key)

    def unfinished():
        # Without a key, MinIO also lists the uploads of other buckets.
        def keys(prefix):
            page = minio.list_multipart_uploads(Bucket=bucket_of(site), Prefix=prefix)
            return {each["Key"] for each in page.get("Uploads", [])}

        return sorted(filter(keys, keys("")))

    def killing(request):
        answer = site.proxy.forward(request)
        if "partNumber=" in request.target and killed_at in request.path:
            started.wait()
            running.process.kill()
            return None
        return answer

    site.proxy.stand_in, started = killing, threading.Event()
    running = Running(site.root, "publish", large_package(site), "--to", "t")
    started.set()
    assert running.wait().status == -9 and len(unfinished()) == len(not_abandoned) + 1
    site.proxy.stand_in = site.proxy.forward
    site.publish(site.package("next"))
    assert unfinished() == not_abandoned
