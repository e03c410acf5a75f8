import contextlib
import hashlib
import http.server
import io
import tarfile
import threading

import pytest

from condabuild_tools.core.archive import read_info
from tests.building.test_cache import content, git

PATCH = "--- a/data.txt\n+++ b/data.txt\n@@ -1,2 +1,2 @@\n-unpatched\n+patched\n keep\n"


def tarball(origin):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as tar:
        data = f"unpatched\nkeep\n{origin}\n".encode()
        member = tarfile.TarInfo("thing-1.0/data.txt")
        member.size = len(data)
        tar.addfile(member, io.BytesIO(data))
    return stream.getvalue()


@contextlib.contextmanager
def serving(body, failures=0):
    """Yields the port and the list of requests. The first `failures` of them get a 503."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(503 if len(requests) <= failures else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port, requests
        server.shutdown()


def add_recipe(pit, port, checksum):
    source = f"source:\n  url: http://127.0.0.1:{port}/thing.tar.gz\n  sha256: {checksum}\n"
    pit.recipe("thing", source + "  patches: [fix.patch]\nbuild:\n  script: cp data.txt $PREFIX/out.txt\n")
    pit.write("recipes/thing/fix.patch", PATCH)


def test_a_download_is_retried_checked_and_kept(pit, tmp_path):
    body = tarball("server")
    with serving(body, failures=1) as (port, requests):
        add_recipe(pit, port, "0" * 64)
        assert f"sha256: {hashlib.sha256(body).hexdigest()}" in pit.build(status=1).err
        add_recipe(pit, port, hashlib.sha256(body).hexdigest())
        assert content(pit.build(), tmp_path) == "patched\nkeep\nserver\n"
        pit.build("--force")
    assert len(requests) == 3


def test_a_checkout_or_archive_replaces_the_source_and_is_still_patched(pit, tmp_path):
    add_recipe(pit, 9, "0" * 64)
    checkout = pit.write("my checkout/data.txt", "unpatched\nkeep\ncheckout\n").parent
    assert content(pit.build("--source", f"thing={checkout}"), tmp_path) == "patched\nkeep\ncheckout\n"
    assert (checkout / "data.txt").read_text().startswith("unpatched")
    (tmp_path / "thing.tar.gz").write_bytes(tarball("archive"))
    assert (
        content(pit.build("--source", f"thing={tmp_path}/thing.tar.gz"), tmp_path)
        == "patched\nkeep\narchive\n"
    )


@pytest.mark.parametrize(
    "source", ["path: ../../up", "path: .", "git_url: ../../up", "git_url: ../../up  # {{ GIT_FULL_HASH }}"]
)
def test_a_script_has_its_source_to_itself(small, tmp_path, source):
    """gzip refuses a file that has a second name."""
    upstream = small.write("up/page", "text").parent
    git(upstream, "init", "-q")
    git(upstream, "add", "page")
    git(upstream, "commit", "-qm.")
    small.write("recipes/thing/page", "text")
    script = "echo more >> page && gzip page && zcat page.gz > $PREFIX/out.txt"
    small.recipe("thing", f"source:\n  {source}\nbuild:\n  script: {script}\n")
    outcome = small.build()
    assert content(outcome, tmp_path) == "textmore\n"
    assert read_info(outcome.packages[0], "info/recipe/page") == {"info/recipe/page": b"text"}
    assert (upstream / "page").read_text() == "text"
