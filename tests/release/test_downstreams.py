"""The `downstreams` of channels.yaml, against sets that are written as tiny packages or really built."""

import json
import os
import shutil
import subprocess

import pytest

from condabuild_tools.channels.release_record import read_releases
from condabuild_tools.core.errors import InputError
from condabuild_tools.release.downstreams import check_downstreams, with_downstream_tests
from condabuild_tools.release.dry_run_channel import users_services
from condabuild_tools.release.publish_set import BuiltSet, publish_set
from condabuild_tools.workspace.workspace import Workspace
from tests.release.family import Family
from tests.release.tested_packages import add_source, job_of, with_tests
from tests.support.small_channel import small_channel
from tests.support.workspaces import TARGETS

IS_GOOD = "grep good $PREFIX/share/core.txt"


class Nights(Family):
    def __init__(self, site):
        super().__init__(site)
        self.folder = site.root.parent / "out"

    def name(self, **downstreams):
        self.site.settings["downstreams"] = downstreams
        self.site.configure()

    def core(self, date, text="good", variant="cpu", **index):
        if variant == "cuda":
            index |= {"depends": ["__cuda"], "build_number": 100}
        file = with_tests(self.folder, "core", f"1.0.dev{date}", variant, text=text, **index)
        return job_of(file, variant, optional=variant == "cuda" and self.has_optional_cuda)

    @property
    def has_optional_cuda(self):
        return "optional" in (self.site.root / "variants/cuda.yaml").read_text()

    def publish(self, date, *parts, problems=()):
        built = BuiltSet(
            date, [job for job, _ in parts], [file for _, file in parts if file], problems=problems
        )
        with users_services(Workspace.find(self.site.root), "t", self.events.append) as services:
            built = with_downstream_tests(built, services, self.site.channel)
            return publish_set(services, self.site.channel, built, dry_run=False).release


@pytest.fixture
def nights(site):
    return Nights(site)


def outcomes(release):
    tests = (test for job in release.jobs for test in job.tests if "install" in test)
    return {(test["name"].removeprefix("downstream "), test["install"]): test["outcome"] for test in tests}


def test_a_published_packages_tests_run_against_tonights_files_and_hold_the_set_back(nights):
    higher = with_tests(nights.folder, "core", "9.0", text="good")
    add_source(nights.site, higher, with_tests(nights.folder, "app", depends=["core"], test=IS_GOOD))
    nights.name(app={"package": "app"})
    held = nights.publish("20260301", nights.core("20260301", "bad"))
    assert held.problems == [
        "cpu/linux-64: downstream app failed: `run_test.sh` of app-1.0-0.conda: exit status 1"
    ]
    (recorded,) = read_releases(nights.site.channel.documents)
    assert (recorded.state, outcomes(recorded)) == ("failed", {("app", "cpu/linux-64"): "failed"})
    assert nights.site.channel.inventory() == {}


def test_a_command_that_fails_within_a_list_or_a_pipe_has_failed(nights):
    nights.name(listed={"commands": ["false && true", "true"]}, piped={"commands": ["false | cat"]})
    assert set(outcomes(nights.publish("20260301", nights.core("20260301"))).values()) == {"failed"}


def test_commands_see_their_files_and_no_secret(nights, monkeypatch, tmp_path):
    key = tmp_path / "signing.key"
    key.write_text("private")
    monkeypatch.setenv("SIGNING_KEY", "a-secret-of-the-publisher")
    (nights.site.root / "checks").mkdir()
    (nights.site.root / "checks/core.sh").write_text(IS_GOOD)
    no_variable = 'test -z "$SIGNING_KEY$UPLOADER$AWS_SECRET_ACCESS_KEY"'
    hidden = [f"test ! -e {key}", f"test ! -e /proc/{os.getpid()}/environ"]
    asking = with_tests(
        nights.folder, "app", depends=["core"], test=no_variable, secrets=["SIGNING_KEY", "UPLOADER"]
    )
    add_source(nights.site, asking)
    nights.name(
        confined={"files": "checks", "commands": ["bash checks/core.sh", no_variable, *hidden]},
        trusted={"sandbox": False, "package": "app", "commands": [IS_GOOD, no_variable, f"test -e {key}"]},
    )
    release = nights.publish("20260301", nights.core("20260301"))
    assert (release.state, list(outcomes(release).values())) == ("live", ["passed", "passed"])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["directory", "s3", "anaconda"])
def test_a_rerun_tests_the_published_files_with_the_new_ones(make_site, kind):
    nights = Nights(make_site(kind))
    nights.name(app={"commands": IS_GOOD})
    assert nights.publish("20260301", nights.core("20260301")).state == "live"
    nights.name(app={"commands": [IS_GOOD, "grep fine $PREFIX/share/vision.txt"]})

    def vision(text):
        return job_of(with_tests(nights.folder, "vision", "1.0.dev20260301", text=text, depends=["core"]))

    assert nights.publish("20260301", vision("broken")).state == "failed"
    release = nights.publish("20260301", vision("fine"))
    assert release.state == "live"
    assert [test["outcome"] for job in release.jobs if job.recipe == "vision" for test in job.tests] == [
        "passed"
    ]
    # Files that have passed are not tested again.
    nights.name(app={"commands": "false"})
    assert nights.publish("20260301").state == "live"


@pytest.mark.slow
def test_a_job_that_was_published_before_is_tested_by_its_published_bytes(nights):
    nights.name(app={"commands": "grep first $PREFIX/share/mutex.txt"})
    for date, text in (("20260301", "first"), ("20260302", "rebuilt")):
        mutex = job_of(with_tests(nights.folder, "mutex", text=text), inputs="the same")
        release = nights.publish(date, nights.core(date), mutex)
        assert (release.state, outcomes(release)) == ("live", {("app", "cpu/linux-64"): "passed"})


@pytest.mark.slow
def test_optional_variants_and_optional_downstreams_hold_nothing_back(nights):
    nights.mark("cuda", "optional: true\n")
    nights.name(app={"commands": IS_GOOD}, fragile={"commands": "false", "optional": True, "variants": "cp*"})
    release = nights.publish("20260301", nights.core("20260301"), nights.core("20260301", "bad", "cuda"))
    assert (release.state, release.keys) == ("live", {"linux-64/core-1.0.dev20260301-cpu.conda"})
    assert outcomes(release) == {
        ("app", "cpu/linux-64"): "passed",
        ("fragile", "cpu/linux-64"): "failed",
        ("app", "cuda/linux-64"): "failed",
    }
    assert "downstream fragile failed" in nights.warnings()
    assert "not in the cuda set: downstream app failed" in nights.warnings()


@pytest.mark.slow
def test_an_optional_recipe_that_failed_does_not_hold_the_set_back_through_a_downstream(nights):
    add_source(nights.site, with_tests(nights.folder, "player", depends=["core", "audio"], test="true"))
    nights.name(player={"package": "player"})
    audio, _ = job_of(with_tests(nights.folder, "audio"), optional=True)
    failed = audio.model_copy(update={"status": "failed", "files": []})
    release = nights.publish("20260301", nights.core("20260301"), (failed, None))
    assert (release.state, outcomes(release)) == ("live", {("player", "cpu/linux-64"): "not run"})


@pytest.mark.slow
def test_a_downstream_that_has_moved_on_does_not_hold_a_hotfix_back(nights):
    add_source(nights.site, with_tests(nights.folder, "app", depends=["core >=1.1"], test="true"))
    nights.name(
        app={"package": "app"}, script={"commands": "grep 1.0.1 $PREFIX/share/core.txt", "optional": True}
    )
    nights.publish("20260301", job_of(with_tests(nights.folder, "core", "1.1.0", test="true")))
    hotfix = nights.publish(
        "20260302", job_of(with_tests(nights.folder, "core", "1.0.1", text="1.0.1", test="true"))
    )
    assert (hotfix.state, list(outcomes(hotfix).values())) == ("live", ["not run", "passed"])
    tests = nights.site.run("channel", "verify", "t", "--test", "--json").json["tests"]
    assert [test["package"] for test in tests] == ["core-1.1.0-0.conda", "core-1.0.1-0.conda"]


@pytest.mark.slow
def test_what_cannot_run_is_not_run_and_what_cannot_be_installed_fails(nights):
    old = with_tests(nights.folder, "old", depends=["core <0.9"], test="true")
    add_source(nights.site, old, with_tests(nights.folder, "unrelated", test="false"))
    nights.name(
        old={"package": "old", "platforms": ["linux-64"]},
        unrelated={"package": "unrelated", "platforms": ["linux-64"]},
        mac={"commands": "false", "platforms": ["osx-arm64"]},
        slow={"commands": "sleep 600", "platforms": ["linux-64"], "timeout": "5s"},
    )
    release = nights.publish("20260301", nights.core("20260301"), nights.core("20260301", subdir="osx-arm64"))
    assert outcomes(release) == {
        ("old", "cpu/linux-64"): "failed",
        ("unrelated", "cpu/linux-64"): "not run",
        ("slow", "cpu/linux-64"): "failed",
        ("mac", "cpu/osx-arm64"): "not run",
    }
    unsolvable, late = release.problems
    assert "core <0.9" in unsolvable
    assert "timed out" in late


@pytest.mark.slow
def test_nothing_is_tested_once_a_required_job_has_failed(nights, tmp_path):
    nights.name(app={"commands": f"touch {tmp_path}/ran", "sandbox": False})
    job, _ = nights.core("20260301", variant="cuda")
    failed = job.model_copy(update={"status": "failed", "files": []})
    assert nights.publish("20260301", nights.core("20260301"), (failed, None)).state == "failed"
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_commands_run_in_a_checkout_and_may_be_retried(nights, tmp_path):
    repository = nights.site.root.parent / "app"
    repository.mkdir()
    (repository / "check.sh").write_text(IS_GOOD)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-qb", "main"], ["add", "."], [*identity, "commit", "-qm", "first"]):
        subprocess.run(["git", *words], cwd=repository, check=True)
    second_time = f"test -e {tmp_path}/once || {{ touch {tmp_path}/once; false; }}"
    nights.name(
        app={"git_url": "../app", "git_rev": "main", "commands": "bash check.sh"},
        flaky={"commands": second_time, "sandbox": False, "test_retries": 1},
    )
    release = nights.publish("20260301", nights.core("20260301"))
    assert (release.state, list(outcomes(release).values())) == ("live", ["passed", "flaky"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("requires: pytest", "nothing to run"),
        ("package: '>=1'", "names no package"),
        ("{commands: x, files: ../key}", "inside the workspace"),
        ("{commands: x, files: absent}", "does not exist"),
        ("{commands: x, variants: gpu}", "no variant matches `gpu`"),
        ("{commands: x, gpu: true}", "sandbox: false"),
        ("{commands: x, git_url: 'https://me:password@example.invalid/x'}", "password"),
        ("{commands: x, pythons: py312}", "as X.Y"),
        ("{comands: x}", "unknown key `comands`"),
    ],
)
def test_a_mistake_is_refused_with_its_line(pit, text, message):
    pit.write("channels.yaml", f"downstreams:\n  app:\n    {text}\n")
    with pytest.raises(InputError, match=message) as raised:
        check_downstreams(Workspace.find(pit.root))
    assert raised.value.line in (2, 3)


@pytest.mark.slow
def test_a_downstream_that_tests_with_another_python_gets_the_sets(small):
    sources = f"sources: [up, {json.dumps(str(small_channel()))}]\n"
    small.write("channels.yaml", f"{sources}{TARGETS}  up: {{type: directory, path: up}}\n")
    check = "python -c \"import sys; assert sys.version.startswith('3.12')\""
    noarch = "build: {noarch: generic}\nrequirements: {run: [core, python]}\n"
    small.recipe("old", f"{noarch}test: {{requires: [python 3.11], commands: [{json.dumps(check)}]}}\n")
    tests = [
        {"python": {"imports": ["json"], "python_version": "3.11.*"}},
        {"script": [check], "requirements": {"run": ["python 3.11.*"]}},
    ]
    small.recipe_yaml("new", f"{noarch}tests: {json.dumps(tests)}\n")
    small.build("--no-test", "--publish", "up")
    shutil.rmtree(small.root / "recipes")

    small.recipe("core", "requirements: {host: [python], run: [python]}\ntest: {downstreams: [old, new]}\n")
    small.edit(
        "channels.yaml", "targets:", "downstreams: {old2: {package: old}, new2: {package: new}}\ntargets:"
    )
    (job,) = small.run("release", "--to", "local", "--json").json["release"]["jobs"]
    names = (f"downstream {name}" for name in ("old", "new", "old2", "new2"))
    assert {test["name"]: test["outcome"] for test in job["tests"]} == dict.fromkeys(names, "passed")


@pytest.mark.slow
def test_nightly_runs_them_in_a_dry_run_and_on_what_runners_built(pit):
    downstreams = json.dumps({"app": {"commands": IS_GOOD}})
    pit.write("channels.yaml", f"sources: []\n{TARGETS}downstreams: {downstreams}\n")
    pit.recipe("core", "build:\n  script: mkdir $PREFIX/share && echo bad >$PREFIX/share/core.txt\n")
    held = pit.run("nightly", "--to", "local", "--date", "20260301", "--dry-run", status=1)
    assert "cpu/linux-64: downstream app failed: exit status 1" in held.err
    assert "Log: " in held.err
    assert not (pit.root / "channel").exists()

    pit.edit("recipes/core/meta.yaml", "bad", "good")
    pit.build("--date", "20260301", "--output-folder", "out")
    (job,) = pit.run("nightly", "--to", "local", "--from", "out", "--json").json["release"]["jobs"]
    assert {"name": "downstream app", "outcome": "passed"}.items() <= job["tests"][-1].items()
