"""Git sources, through git's own server. What a build should see is what plain git shows."""

import hashlib
import os
import subprocess
import time

import pytest
from conda_package_streaming.extract import extract

from tests.building.test_sources import serving, tarball
from tests.support.git_server import git, serving_git
from tests.support.programs import program

ENGINES = ["mamba", pytest.param("stock", marks=pytest.mark.slow), "rattler-build"]


@pytest.fixture
def server(tmp_path):
    with serving_git(tmp_path / "server") as running:
        yield running


def add_recipe(pit, script, engine="mamba", name="thing", **source):
    """`source` has the keys of a meta.yaml. What `script` prints goes into the package."""
    pit.write(f"recipes/{name}/build.sh", f"({script}) > $PREFIX/out.txt\n")
    if engine == "rattler-build":
        source = {
            {"git_url": "git"}.get(key, key.removeprefix("git_")): value for key, value in source.items()
        }
    section = "source:\n" + "".join(f"  {key}: {value}\n" for key, value in source.items())
    if engine == "rattler-build":
        pit.write(f"recipes/{name}/recipe.yaml", f"package: {{name: {name}, version: '1.0'}}\n{section}")
    else:
        pit.recipe(name, section)


def unpacked(outcome, tmp_path):
    folder = tmp_path / f"unpacked-{len(list(tmp_path.glob('unpacked-*')))}"
    extract(outcome.packages[0], folder)
    return folder


def seen(pit, *words, engine="mamba", **options):
    """The words that the script printed."""
    outcome = pit.build(*words, *(["--engine=stock"] if engine == "stock" else []), **options)
    return (unpacked(outcome, pit.root.parent) / "out.txt").read_text().split()


def released(server, name="thing"):
    """A repository whose tag v1.0 is on a release branch, while main has moved on."""
    repository = server.repository(name)
    repository.commit({"data": "first"}, tag="v0.9")
    repository.git("switch", "--create", "release")
    commit = repository.commit({"data": "released"}, tag="v1.0")
    repository.git("switch", "main")
    repository.commit({"data": "later"})
    return repository, commit


def with_submodules(server):
    """Absolute, relative and nested ones; `leaf` is needed at two commits, neither of them a tip."""
    leaf = server.repository("others/leaf")
    old, new = leaf.commit({"data": "old"}), leaf.commit({"data": "new"})
    leaf.commit({"data": "unreleased"})
    middle = server.repository("team/middle")
    middle.add_submodule("leaf", old, f"{server.url}/others/leaf")
    top = server.repository("team/top")
    top.add_submodule("deps/middle", middle.commit({"data": "middle"}), "../middle")
    top.add_submodule("deps/leaf", new, f"{server.url}/others/leaf")
    top.add_submodule("unwanted", new, f"{server.url}/nowhere")
    top.git("config", "--file=.gitmodules", "submodule.unwanted.update", "none")
    top.commit(tag="v1.0")
    return "for each in deps/middle deps/middle/leaf deps/leaf; do cat $each/data; echo; done"


def with_lfs(server):
    lfs = {"PATH": os.pathsep.join([str(program("git-lfs").parent), os.environ["PATH"]])}
    repository = server.repository("big.git")
    repository.git("lfs", "install", "--local", "--skip-repo", env=lfs)
    repository.git("lfs", "track", "*.bin", env=lfs)
    for text in ("tagged", "later"):
        (repository.path / "data.bin").write_text(text)
        repository.git("add", "--all", env=lfs)
        repository.git("commit", f"--message={text}", env=lfs)
        repository.git("tag", text)
    assert "oid sha256" in repository.git("show", "tagged:data.bin")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_tag_on_a_release_branch_is_fetched_alone(pit, server, engine):
    _, commit = released(server)
    script = "cat data; echo; git rev-list HEAD; git describe; git cat-file --batch-all-objects --batch-check"
    ref = {"tag": "v1.0"} if engine == "rattler-build" else {"git_rev": "v1.0"}
    add_recipe(pit, script, engine, git_url=f"{server.url}/thing", git_depth=1, **ref)
    words = seen(pit, engine=engine)
    assert words[:3] == ["released", commit, "v1.0"]
    assert words.count("commit") == 1


@pytest.mark.parametrize(
    ("depth", "plain"), [(-1, False), (2, False), (2, True)], ids=["all", "two", "web server"]
)
def test_a_build_gets_the_history_that_it_asks_for_and_no_other_branch(pit, server, depth, plain):
    repository, _ = released(server)
    repository.commit({"data": "last"})
    repository.git("update-server-info")
    server.plain = plain
    script = "git rev-list --all --topo-order; git tag"
    add_recipe(pit, script, git_url=f"{server.url}/thing/.git", git_rev="main", git_depth=depth)
    history = repository.git("rev-list", f"--max-count={depth}", "main").split()
    assert seen(pit) == [*history, *(["v0.9"] if depth < 0 else [])]


@pytest.mark.parametrize("engine", ENGINES)
def test_submodules_of_every_kind_are_checked_out(pit, server, engine):
    script = with_submodules(server)
    script += "; ls unwanted; git submodule init; git submodule update --recursive >&2"
    add_recipe(pit, script, engine, git_url=f"{server.url}/team/top", git_depth=1)
    assert seen(pit, engine=engine) == ["middle", "old", "new"]


def test_a_server_of_the_first_protocol_gives_submodules_too(pit, server):
    add_recipe(pit, with_submodules(server), git_url=f"{server.url}/team/top", git_rev="v1.0", git_depth=1)
    old_protocol = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "protocol.version",
        "GIT_CONFIG_VALUE_0": "0",
    }
    assert seen(pit, env=old_protocol) == ["middle", "old", "new"]


def test_a_remote_repository_cannot_have_a_local_submodule(pit, server):
    private = server.repository("private")
    top = server.repository("top")
    top.add_submodule("taken", private.commit({"data": "private"}), str(private.path))
    top.commit()
    add_recipe(pit, "cat taken/data", git_url=f"{server.url}/top")
    assert "the submodule taken" in pit.build(status=1).job["reason"]


@pytest.mark.parametrize("engine", ENGINES)
def test_lfs_files_are_those_of_the_commit(pit, server, engine):
    with_lfs(server)
    more = {"tag": "tagged", "lfs": "true"} if engine == "rattler-build" else {"git_rev": "tagged"}
    script = "cat data.bin; echo; git describe --tags --dirty"
    add_recipe(pit, script, engine, git_url=f"{server.url}/big.git", **more)
    assert seen(pit, engine=engine) == ["tagged", "tagged"]


@pytest.mark.slow
def test_a_damaged_lfs_file_is_fetched_again(pit, server):
    with_lfs(server)
    add_recipe(pit, "cat data.bin", git_url=f"{server.url}/big.git", git_rev="tagged")
    pit.build()
    (file,) = pit.cache.glob("sources/git/*/lfs/objects/*/*/*")
    file.write_bytes(file.read_bytes().upper())
    assert seen(pit, "--force") == ["tagged"]


@pytest.mark.slow
def test_ref_builds_any_branch_tag_or_commit(pit, server):
    repository, commit = released(server)
    repository.git("update-ref", "refs/pull/7/head", "v0.9^{}")
    add_recipe(pit, "cat data", git_url=f"{server.url}/thing", git_rev="v1.0", git_depth=1)
    expected = {
        "main": "later",
        "v0.9": "first",
        "pull/7/head": "first",
        commit: "released",
        "main~1": "first",
    }
    for name in (commit[:9], "tags/v1.0", repository.git("rev-parse", "v1.0"), f"v0.9-1-g{commit[:7]}"):
        expected[name] = "released"
    for ref, data in expected.items():
        assert seen(pit, f"--ref=thing={ref}") == [data], ref
    assert "has no branch, tag or commit `mian`" in pit.build("--ref=thing=mian", status=2).err
    assert "not the name of" in pit.build("--ref=thing=--upload-pack=x", status=2).err
    assert "both choose source 1" in pit.build("--ref=thing=main", "--source=thing=variants", status=2).err
    pit.recipe("other")
    assert "has no git source" in pit.build("other", "--ref=other=main", status=2).err


def test_a_branch_that_moves_during_a_run_gives_every_job_one_commit(pit, server):
    repository, _ = released(server)
    tip = repository.git("rev-parse", "main")
    script = f"git rev-parse HEAD; git -C {repository.path} update-ref refs/heads/main v0.9^{{}}"
    for name in ("one", "two"):
        add_recipe(pit, script, name=name, git_url=f"{server.url}/thing", git_rev="main", git_depth=1)
    for package in pit.build("-j1").packages:
        extract(package, pit.root.parent / package.stem)
        assert (pit.root.parent / package.stem / "out.txt").read_text().strip() == tip


def test_a_recipe_yaml_is_held_to_its_expected_commit(pit, server):
    released(server)
    add_recipe(
        pit, "true", "rattler-build", git_url=f"{server.url}/thing", tag="v1.0", expected_commit="a" * 40
    )
    assert "not the recipe's aaaa" in pit.build(status=1).job["reason"]


@pytest.mark.parametrize("key", ["git_url", "path"])
def test_a_tag_that_a_build_can_see_is_an_input(pit, server, key):
    repository, _ = released(server)
    add_recipe(pit, "echo $GIT_DESCRIBE_TAG", **{key: repository.path})
    assert seen(pit) == ["v0.9"]
    assert pit.build().job["status"] == "cached"
    repository.git("tag", "v2.0")
    assert seen(pit) == ["v2.0"]


def test_a_tag_on_another_branch_is_no_input_and_no_tag_demands_a_new_name(pit, server):
    repository, _ = released(server)
    add_recipe(pit, "cat data", git_url=f"{server.url}/thing", git_rev="v1.0")
    pit.build("--publish=local")
    repository.commit(tag="v2.0")
    assert pit.build().job["status"] == "cached"
    repository.git("tag", "alias", "v1.0^{}")
    assert pit.build("--skip-existing=local").job["status"] == "skipped"


@pytest.mark.parametrize("engine", ENGINES)
def test_the_package_records_its_url_commit_and_tag(pit, server, tmp_path, engine):
    _, commit = released(server)
    add_recipe(pit, "true", engine, git_url=f"{server.url}/thing", git_rev="v1.0")
    package = unpacked(pit.build(*(["--engine=stock"] if engine == "stock" else [])), tmp_path)
    assert commit in (package / "info/git").read_text() and "v1.0" in (package / "info/git").read_text()
    for name in ("recipe.yaml", "rendered_recipe.yaml") if engine == "rattler-build" else ("meta.yaml",):
        text = (package / "info/recipe" / name).read_text()
        assert commit in text and f"{server.url}/thing" in text and "sources/0" not in text


@pytest.mark.parametrize("key", ["git_url", "path"])
def test_a_clean_checkout_looks_clean_with_its_submodules_in_place(pit, server, tmp_path, key):
    with_submodules(server)
    git(tmp_path, "clone", "--recursive", f"{server.url}/team/top")
    # Git trusts a file's time only once that is older than the index.
    time.sleep(1)
    git(tmp_path / "top", "update-index", "--refresh")
    script = "git diff-index --quiet HEAD -- && git ls-files --recurse-submodules deps/leaf"
    add_recipe(pit, script, **{key: tmp_path / "top" if key == "path" else f"{server.url}/team/top"})
    assert seen(pit) == ["deps/leaf/data"]


@pytest.mark.slow
def test_the_index_and_the_depth_of_a_checkout_are_inputs(pit, server, tmp_path):
    released(server)
    git(tmp_path, "clone", "--depth=1", "--no-tags", f"{server.url}/thing", "clone")
    (tmp_path / "clone/new").touch()
    add_recipe(pit, "git rev-list --count HEAD; git ls-files", path=tmp_path / "clone")
    assert seen(pit) == ["1", "data"]
    git(tmp_path / "clone", "fetch", "--unshallow")
    assert seen(pit) == ["2", "data"]
    git(tmp_path / "clone", "add", "new")
    assert seen(pit) == ["2", "data", "new"]


@pytest.mark.parametrize("kind", ["worktree", "submodule", "shallow clone", "partial clone"])
@pytest.mark.parametrize("key", ["path", "git_url"])
def test_a_checkout_of_any_kind_is_a_source_and_is_left_alone(pit, server, tmp_path, key, kind):
    repository, commit = released(server)
    checkout = tmp_path / "outer" / "checkout"
    checkout.parent.mkdir()
    if kind == "worktree":
        repository.git("worktree", "add", checkout, "release")
    elif kind == "submodule":
        git(checkout.parent, "init")
        git(checkout.parent, "submodule", "add", "-b", "release", repository.path, "checkout")
    else:
        repository.git("config", "uploadpack.allowFilter", "true")
        part = "--depth=1" if kind == "shallow clone" else "--filter=blob:none"
        git(tmp_path, "clone", part, "--branch=release", f"{server.url}/thing", checkout)
    git(checkout, "config", "http.extraheader", "Authorization: private")
    script = "git describe --dirty; git rev-parse HEAD; git config http.extraheader || true; git tag by-build"
    add_recipe(pit, script, **{key: checkout})
    assert seen(pit) == ["v1.0", commit]
    assert "by-build" not in git(checkout, "tag")


def test_a_shallow_clone_that_gains_its_history_is_built_again(pit, server, tmp_path):
    released(server)
    git(tmp_path, "clone", "--depth=1", f"{server.url}/thing", "clone")
    add_recipe(pit, "git rev-list --count HEAD", git_url=tmp_path / "clone")
    assert seen(pit) == ["1"]
    git(tmp_path / "clone", "fetch", "--unshallow")
    assert seen(pit) == ["2"]


def test_a_recipe_at_the_root_of_its_repository_sees_its_tags(pit):
    folder = pit.recipe("thing", "source:\n  path: .\n", "{{ environ.get('GIT_DESCRIBE_TAG', '0') }}").parent
    for words in (["init"], ["add", "."], ["commit", "--message=."], ["tag", "4.5.6"]):
        git(folder, *words)
    assert pit.build().packages[0].name.startswith("thing-4.5.6-")


def test_a_users_git_settings_do_not_change_the_checkout(pit, server, tmp_path):
    server.repository("thing").commit({"data": "one\ntwo\n"})
    add_recipe(pit, "wc -c < data", git_url=f"{server.url}/thing")
    settings = pit.write("gitconfig", "[core]\n  autocrlf = true\n")
    assert seen(pit, env={"GIT_CONFIG_GLOBAL": str(settings), "GIT_DIR": str(tmp_path / "of-a-hook")}) == [
        "8"
    ]


def holders_of(text, *folders):
    return subprocess.run(["grep", "-rlF", text, *folders], capture_output=True, text=True).stdout.split()


@pytest.mark.parametrize("engine", ENGINES)
def test_a_password_in_a_git_url_is_used_and_reaches_no_package_or_record(pit, server, tmp_path, engine):
    released(server)
    server.credentials = "user:s3cret-word"
    url = server.url.replace("://", f"://{server.credentials}@")
    add_recipe(pit, "cat data .git/config", engine, git_url=f"{url}/thing")
    outcome = pit.build("--publish=local", *(["--engine=stock"] if engine == "stock" else []))
    assert "s3cret" not in outcome.out + outcome.err
    assert not holders_of("s3cret", unpacked(outcome, tmp_path), pit.root / ".recipes", pit.root / "channel")


def test_a_user_name_in_a_url_is_no_secret(pit, server):
    released(server, "acme-corp/thing")
    add_recipe(pit, "echo acme-corp", git_url=f"{server.url.replace('://', '://acme-corp@')}/acme-corp/thing")
    assert seen(pit) == ["acme-corp"]


def test_the_workspaces_own_git_credentials_go_to_no_source(pit, server):
    released(server)
    server.credentials = "ci:token"
    git(pit.root, "init")
    git(pit.root, "config", "http.extraheader", "Authorization: Basic Y2k6dG9rZW4=")
    add_recipe(pit, "true", git_url=f"{server.url}/thing")
    assert "cannot reach" in pit.build(status=1).job["reason"]


def test_a_password_in_an_archives_url_reaches_no_package(pit, tmp_path):
    body = tarball("server")
    with serving(body) as (port, _):
        source = {"url": f"http://user:s3cret-word@127.0.0.1:{port}/a.tar.gz?private_token=s3cret-2"}
        add_recipe(pit, "true", **source, sha256=hashlib.sha256(body).hexdigest())
        assert not holders_of("s3cret", unpacked(pit.build(), tmp_path))
        add_recipe(pit, "cat $RECIPE_DIR/meta.yaml", **source, sha256=hashlib.sha256(body).hexdigest())
        assert "is in out.txt" in pit.build(status=1).job["reason"]


def test_a_secret_in_a_pin_reaches_no_package_or_channel(pit, tmp_path):
    pit.write("variants/cpu.yaml", "pins: {mirror: 'https://u:s3cret-word@example.org/m'}")
    pit.recipe("thing", "about:\n  home: '{{ mirror }}'")
    assert not holders_of("s3cret", unpacked(pit.build("--publish=local"), tmp_path), pit.root / "channel")
    pit.write("variants/cpu.yaml", "pins: {mirror: none, upload_token: s3cret-and-long, token_bucket: 0.3.0}")
    assert "the pin `upload_token`" in pit.build(status=1).job["reason"]


def test_an_unreachable_repository_fails_its_own_job_and_a_known_one_is_built_as_last_seen(pit, server):
    released(server)
    add_recipe(pit, "cat data", git_url=f"{server.url}/thing", git_rev="main")
    pit.build()
    server.is_down = True
    add_recipe(pit, "true", name="new", git_url=f"{server.url}/new")
    outcome = pit.build("--force", status=1)
    assert outcome.statuses == {"new/cpu/linux-64": "failed", "thing/cpu/linux-64": "built"}
    assert "using main as last seen" in outcome.err


def test_a_plan_asks_no_server(pit, server):
    released(server)
    add_recipe(pit, "cat data", git_url=f"{server.url}/thing", git_rev="main")
    pit.plan("--solve")
    assert not server.requests
    pit.build()
    server.requests.clear()
    assert (pit.plan().job["status"], server.requests) == ("cached", [])


def test_the_sandbox_gets_a_git_source_with_its_submodules(pit, server):
    add_recipe(pit, with_submodules(server) + "; git describe", git_url=f"{server.url}/team/top")
    assert seen(pit, "--sandbox") == ["middle", "old", "new", "v1.0"]
