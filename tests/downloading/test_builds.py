"""Whole runs against a source channel on a web server."""

import json
import shutil
import signal
import textwrap
import threading

import pytest

from tests.channels.loopback import Answer, serving
from tests.downloading.web_channel import WebChannel, stalling
from tests.support.git_server import Repository
from tests.support.workspaces import Sandpit, payload_of, quick_first

RECIPE = """
    build:
      noarch: generic
      script: cp $PREFIX/share/lib.txt $PREFIX/seen.txt
    requirements:
      host: [lib]
"""


def test_a_solve_belongs_to_its_channel_and_not_to_a_token_or_password(pit, web, tmp_path):
    def build(alias):
        outcome = pit.build("--no-test", env={"CONDA_CHANNEL_ALIAS": alias})
        return outcome.job["status"], "solving" in outcome.err, payload_of(outcome.packages[0])["seen.txt"]

    pit.recipe("thing", RECIPE)
    pit.write("channels.yaml", "sources: [team]")
    server, other = web.url.removesuffix("/team"), WebChannel(tmp_path / "other")
    other.add("lib", "2.0"), other.add("app", subdir="noarch")
    assert build(server) == ("built", True, "lib-1.0-0")
    assert build(server.replace("://", "://me:hunter2@") + "/t/abc") == ("cached", False, "lib-1.0-0")
    with serving(other) as elsewhere, serving(web) as mirror:
        assert build(elsewhere) == ("built", True, "lib-2.0-0")
        assert build(mirror) == ("cached", True, "lib-1.0-0")


@pytest.mark.slow
def test_a_damaged_solve_is_made_again(pit, web):
    pit.recipe("thing", RECIPE)
    pit.write("channels.yaml", json.dumps({"sources": [web.url]}))
    pit.build("--no-test")
    files = [*pit.root.glob(".recipes/jobs/**/solve.json"), *pit.cache.glob("builds/shortcuts/*.json")]
    assert len(files) == 2
    for damage in (
        lambda text: "{}",
        lambda text: text.replace("lib-1.0", "lib-6.6"),
        lambda text: text.replace("lock", "loch"),
    ):
        for file in files:
            file.write_text(damage(file.read_text()))
        outcome = pit.build("--no-test")
        assert outcome.job["status"] == "cached" and "solving" in outcome.err


def test_where_a_local_repository_lies_is_no_input(pit, tmp_path):
    Repository(pit.root / "upstream").commit({"data": "one"})
    pit.recipe(
        "thing", "source: {git_url: ../../upstream}\nbuild: {noarch: generic, script: cp data $PREFIX}"
    )
    pit.write("channels.yaml", "sources: []")
    moved = Sandpit(shutil.copytree(pit.root, tmp_path / "elsewhere"), pit.cache)
    assert [each.build("--no-test").job["status"] for each in (pit, moved)] == ["built", "cached"]


@pytest.mark.parametrize("stalled", quick_first(["repodata", "source.tar"]))
def test_a_timeout_ends_the_wait_for_an_index_or_a_source_with_no_hash(pit, web, stalled):
    web.fault = lambda request, answer: (
        stalling(Answer(200, bytes(100))) if stalled in request.path else answer
    )
    web.add("lib", "3.0")
    source = f"source:\n  url: {web.url}/source.tar\n" * (stalled == "source.tar")
    pit.recipe("thing", source + textwrap.dedent(RECIPE))
    pit.write("channels.yaml", json.dumps({"sources": [web.url]}))
    with pit.start("build", "--timeout=2s", env={"RECIPES_STALL_TIMEOUT": "86400"}) as running:
        try:
            assert "timed out after 2.0s" in running.communicate(timeout=120)[1]
        finally:
            running.kill()


@pytest.mark.slow
def test_ctrl_c_does_not_wait_for_a_stalled_download(pit, web):
    def stall(request, answer):
        if request.path.endswith(".conda"):
            has_stalled.set()
            return stalling(answer)
        return answer

    has_stalled, web.fault = threading.Event(), stall
    web.add("lib", "3.0", payload=str(pit.root).encode())
    pit.recipe("thing", RECIPE)
    pit.write("channels.yaml", json.dumps({"sources": [web.url]}))
    with pit.start("build", env={"RECIPES_STALL_TIMEOUT": "86400"}) as running:
        try:
            assert has_stalled.wait(300)
            running.send_signal(signal.SIGINT)
            assert running.wait(300) == 130
        finally:
            running.kill()
