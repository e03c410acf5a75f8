import json

import pytest

from tests.channels.loopback import files_in, serving
from tests.channels.packages import write_package
from tests.support.workspaces import TARGETS

RECIPE = "build:\n  number: 0\n  string: same\n  noarch: generic\n"
CLASH = "already has noarch/a-1.0-same.conda"


def index(folder, *packages):
    records = {
        file.name: {"name": "a", "version": "1.0", "build": "same", "build_number": 0, "sha256": "0" * 64}
        for file in packages
    }
    (folder / "noarch" / "repodata.json").write_text(json.dumps({"packages": records}))


def test_a_source_channels_filename_is_warned_of_and_a_cached_run_asks_nobody(pit, tmp_path):
    upstream, requests = tmp_path / "web" / "upstream", []
    index(upstream, write_package(upstream, "a", build="same", subdir="noarch", suffix=".tar.bz2"))
    pit.recipe("a", RECIPE)

    def answer(request):
        requests.append(request)
        return files_in(tmp_path / "web")(request)

    with serving(answer) as url:
        pit.write("channels.yaml", f"sources: [{url}/upstream]\n")
        assert f"upstream {CLASH}" in pit.plan("--solve").err
        assert CLASH in pit.build().err
        requests.clear()
        again = pit.build()
        assert (again.job["status"], requests) == ("cached", [])
        assert CLASH in again.err
        assert "already has" not in pit.plan("--solve", "--build-number", "1", "--version", "1.1").err


@pytest.mark.slow
@pytest.mark.parametrize("written", ["local", "./channel"])
def test_the_workspaces_own_target_is_no_clash(pit, written):
    pit.run("publish", "--to", "local", write_package(pit.root / "made", "a", build="same", subdir="noarch"))
    pit.write("channels.yaml", f"sources: [{written}]\n{TARGETS}")
    pit.recipe("a", RECIPE)
    planned = pit.plan("--solve")
    assert planned.job["outputs"][0]["filename"] == "a-1.0-same.conda"
    assert "already has" not in planned.err
