"""`recipes fetch` fills a mirror, and a machine with an empty cache builds from it alone."""

import hashlib
import shutil

import pytest

from tests.building.test_git_sources import add_recipe, released, seen, with_lfs, with_submodules
from tests.building.test_sources import serving, tarball
from tests.support.git_server import serving_git
from tests.support.workspaces import CHANNELS, private_cache


@pytest.fixture
def server(tmp_path):
    with serving_git(tmp_path / "server") as running:
        yield running


def move_to_another_machine(pit, *mirrors):
    pit.cache = private_cache(pit.cache.with_name(f"{pit.cache.name}-other"))
    pit.write("channels.yaml", f"{CHANNELS}source_mirrors: [{', '.join(mirrors)}]\n")


@pytest.mark.parametrize("depth", [1, -1])
@pytest.mark.parametrize("served", [False, True], ids=["folder", "web server"])
def test_a_tag_with_submodules_is_built_without_asking_upstream(pit, server, depth, served):
    script = with_submodules(server) + "; git describe"
    add_recipe(pit, script, git_url=f"{server.url}/team/top", git_rev="v1.0", git_depth=depth)
    pit.run("fetch", "--to=mirror")
    server.requests.clear()
    with serving_git(pit.root) as web:
        web.plain = True
        move_to_another_machine(pit, f"{web.url}/empty", f"{web.url}/mirror" if served else "mirror")
        assert seen(pit) == ["middle", "old", "new", "v1.0"]
    assert not server.requests


@pytest.mark.slow
def test_a_mirrored_tag_is_found_by_its_other_names_and_a_missing_one_is_explained(pit, server):
    _, commit = released(server)
    add_recipe(pit, "cat data", git_url=f"{server.url}/thing", git_rev="v1.0", git_depth=1)
    pit.run("fetch", "--to=mirror")
    server.is_down = True
    move_to_another_machine(pit, "mirror")
    for ref in (commit, "refs/tags/v1.0"):
        assert seen(pit, f"--ref=thing={ref}") == ["released"]
    assert "No source mirror has this ref" in pit.build("--ref=thing=v0.9", status=1).err


def test_lfs_files_are_mirrored(pit, server):
    with_lfs(server)
    add_recipe(pit, "cat data.bin", git_url=f"{server.url}/big.git", git_rev="tagged")
    pit.run("fetch", "--to=mirror")
    server.is_down = True
    move_to_another_machine(pit, "mirror")
    assert seen(pit) == ["tagged"]


@pytest.mark.slow
def test_a_branch_follows_upstream_where_that_can_be_reached(pit, server):
    repository, _ = released(server)
    add_recipe(pit, "cat data", git_url=f"{server.url}/thing", git_rev="main", git_depth=1)
    pit.run("fetch", "--to=mirror")
    repository.commit({"data": "newest"})
    move_to_another_machine(pit, "mirror")
    server.is_down = True
    assert seen(pit) == ["later"]
    assert "using main as the mirror has it" in pit.build().err
    server.is_down = False
    assert seen(pit) == ["newest"]


@pytest.mark.parametrize("engine", ["mamba", "rattler-build"])
def test_an_archive_is_found_by_its_hash(pit, engine):
    body = tarball("server")
    with serving(body) as (port, requests):
        url, checksum = f"http://127.0.0.1:{port}/a.tar.gz", hashlib.sha256(body).hexdigest()
        add_recipe(pit, "tail -n 1 data.txt", engine, url=url, sha256=checksum)
        (fetched,) = pit.run("fetch", "--to=mirror", "--json").json["sources"]
        assert (pit.root / "mirror" / fetched["stored_as"]).read_bytes() == body
        move_to_another_machine(pit, "mirror")
        assert seen(pit) == ["server"]
        assert len(requests) == 1


def test_a_damaged_or_missing_mirror_is_named_and_upstream_takes_its_place(pit, server):
    released(server)
    body = tarball("server")
    with serving(body) as (port, _):
        url, checksum = f"http://127.0.0.1:{port}/a.tar.gz", hashlib.sha256(body).hexdigest()
        add_recipe(pit, "true", name="archive", url=url, sha256=checksum)
        add_recipe(pit, "cat data", git_url=f"{server.url}/thing", git_rev="v1.0", git_depth=1)
        pit.run("fetch", "--to=mirror")
        for file in (*pit.root.glob("mirror/archives/*/*"), *pit.root.glob("mirror/git/*/*.pack")):
            file.write_bytes(file.read_bytes()[:-30])
        move_to_another_machine(pit, "mirorr", "mirror")
        warnings = pit.build().err
        assert "mirorr is not used" in warnings
        assert warnings.count("is damaged in a source mirror") == 2
        pit.run("fetch", "--to=mirror")
    shutil.rmtree(server.root)
    move_to_another_machine(pit, "mirror")
    assert "damaged" not in pit.build().err


def test_what_cannot_be_mirrored_is_named_after_the_rest_is_fetched(pit, server):
    _, commit = released(server)
    add_recipe(pit, "true", name="a-loose", url=f"{server.url}/a.tar.gz")
    add_recipe(pit, "true", git_url=f"{server.url}/thing", git_rev="v1.0")
    assert "Add its `sha256`" in pit.run("fetch", "--to=mirror", status=1).err
    assert (pit.root / "mirror/git" / commit).is_dir()


def test_fetch_follows_a_tag_that_has_moved(pit, server):
    repository, _ = released(server)
    add_recipe(pit, "cat data", git_url=f"{server.url}/thing", git_rev="v1.0", git_depth=1)
    pit.run("fetch", "--to=mirror")
    move_to_another_machine(pit, "mirror")
    repository.git("tag", "--force", "v1.0", "main")
    assert seen(pit) == ["released"]
    assert "has moved" in pit.run("fetch", "--to=mirror").err
    assert seen(pit) == ["later"]
