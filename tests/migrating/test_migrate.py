"""`recipes migrate`, from the edits to the published set."""

import os
import shutil
import signal
import sys

import pytest

from tests.channels.clients import install
from tests.channels.packages import write_package
from tests.migrating.support import migrate, numbers, pin, published, recipe, snapshot, states
from tests.support.small_channel import small_channel
from tests.support.workspaces import payload_of

NEEDS_LIBA_1 = "grep -q ^1 $PREFIX/share/liba.txt"


@pytest.fixture
def pair(small):
    """`plugin` is built against `core`, and that against liba 1."""
    pin(small, liba="1", python='"3.11"')
    recipe(small, "core", host=["liba"], exports=True)
    recipe(small, "plugin", host=["core"])
    return small


@pytest.mark.slow
def test_a_stack_of_ten_moves_to_a_new_library_and_python_through_a_failure(small):
    pin(small, liba="1", python='"3.11"')
    python = {"run": ["python"]}
    recipe(small, "base")
    recipe(small, "core", host=["liba", "base"], run=["base"], exports=True)
    recipe(small, "codec", host=["liba", "core"], v1=True, exports=True, script=NEEDS_LIBA_1)
    recipe(small, "bounded", host=["liba >=1"])
    recipe(small, "plugin", host=["core"])
    recipe(small, "manual", run=["core"], noarch=True)
    recipe(small, "pypure", host=["python"], **python)
    recipe(small, "pycore", host=["python", "core"], **python)
    recipe(small, "pycodec", host=["python", "codec"], v1=True, **python)
    recipe(small, "app", host=["python", "pycodec"], run=["python", "pycodec", "pycore", "pypure", "manual"])
    small.build("--publish", "local")
    before = published(small)
    words = ("liba=2", "python+=3.12", "--publish", "local")

    first = migrate(small, *words, status=1)
    waiting = ["pycodec/py3.11", "pycodec/py3.12", "app/py3.11", "app/py3.12"]
    done = ["core", "bounded", "plugin", "pycore/py3.11", "pycore/py3.12", "pypure/py3.12"]
    assert states(first) == {
        "codec": "failed",
        **dict.fromkeys(waiting, "waiting"),
        **dict.fromkeys(done, "done"),
    }
    reasons = {job["reason"] for job in first.json["migration"]["jobs"] if job["state"] == "waiting"}
    assert reasons == {"on codec/cpu/linux-64"}
    outdated = {each["recipe"] for each in first.json["outdated"]}
    assert outdated == {"core", "codec", "bounded"}
    assert published(small) == before
    assert "liba=2 python+=3.12: 6 of 11 done, 1 failed, 4 waiting" in small.run("migrate", "--dry-run").out

    small.edit("recipes/codec/recipe.yaml", NEEDS_LIBA_1, "echo ported")
    second = migrate(small, *words)
    built = {job.replace("/cpu/linux-64", "") for job, status in second.statuses.items() if status == "built"}
    assert built == {"codec", *waiting}
    assert second.json["migration"]["finished"]
    assert numbers(small) == {name: int(name not in ("base", "manual", "pypure")) for name in numbers(small)}
    assert len(published(small)) == len(before) + 11
    assert payload_of(second.package("bounded")) == {"share/bounded.txt": "2.0"}

    url, source = (small.root / "channel").as_uri(), small_channel().as_uri()
    for version in ("3.11", "3.12"):
        stems = install(
            "micromamba", url, "-c", source, "app", "plugin", "bounded", "liba=2", f"python={version}"
        )
        assert "liba-2.0-0" in stems
        assert {stem.rsplit("-", 2)[0] for stem in stems} >= numbers(small).keys()

    files = snapshot(small)
    again = migrate(small, *words)
    assert set(again.statuses.values()) == {"skipped"}
    assert (again.json["edits"], again.json["published"]) == ([], [])
    assert {k: v for k, v in snapshot(small).items() if ".recipes" not in k.parts}.items() <= files.items()


def test_a_dry_run_shows_the_edits_and_the_order_and_changes_nothing(pair):
    recipe(pair, "other")
    files = snapshot(pair)
    shown = pair.run("migrate", "liba=2", "--dry-run", "--publish", "local").out
    assert "variants/cpu.yaml\n  -  liba: 1\n  +  liba: 2\n" in shown
    assert "core: build number 0 -> 1 (liba 1 -> 2)" in shown
    assert "plugin: build number 0 -> 1 (built against core)" in shown
    assert "waiting  on core/cpu/linux-64" in shown
    assert "other" not in shown
    assert snapshot(pair) == files


@pytest.mark.slow
def test_adding_a_python_builds_only_the_new_jobs_even_with_an_empty_cache(small):
    pin(small, python='"3.11"')
    recipe(small, "core")
    recipe(small, "pycore", host=["python", "core"], run=["python"])
    recipe(small, "script", host=["python"], noarch=True)
    outputs = "".join(
        f"  - name: {name}\n    script: {name}.sh\n{needs}"
        for name, needs in (
            ("libsplit", ""),
            ("pysplit", "    requirements: {host: [python], run: [python]}\n"),
        )
    )
    small.recipe("split", f"build:\n  number: 0\noutputs:\n{outputs}")
    for name in ("libsplit", "pysplit"):
        small.write(f"recipes/split/{name}.sh", f"date +%N > $PREFIX/{name}.txt\n")
    small.build("--publish", "local")
    before = published(small)
    shutil.rmtree(small.cache / "builds")

    outcome = migrate(small, "python=3.11,3.12", "--publish", "local")
    assert states(outcome) == {"pycore/py3.12": "done", "split": "done"}
    assert outcome.statuses["core/cpu/linux-64"] == "skipped"
    assert set(numbers(small).values()) == {0}
    new = [(stem.split("-")[0], "py312" in stem) for stem in published(small) if stem not in before]
    assert new == [("pycore", True), ("pysplit", True)]


@pytest.mark.slow
def test_committed_locks_follow_so_that_a_locked_build_works(pair):
    recipe(pair, "manual", run=["core"], noarch=True)
    recipe(pair, "other", host=["checker"])
    pair.run("lock")
    outcome = migrate(pair, "liba=2")
    assert sorted(path.split("/")[-2] for path in outcome.json["locks"]) == ["core", "manual", "plugin"]
    assert "lock --update" not in outcome.err
    statuses = pair.build("--locked").statuses
    assert statuses["core/cpu/linux-64"] == statuses["plugin/cpu/linux-64"] == "cached"
    assert migrate(pair).json["locks"] == []


@pytest.mark.slow
def test_published_packages_tell_what_a_pin_changed_by_hand_left_behind(pair, tmp_path):
    pair.build("--publish", "local")
    pair.run("publish", write_package(tmp_path, "stray", "1.0", depends=["liba >=1,<2"]), "--to", "local")
    pair.edit("variants/cpu.yaml", "liba: 1", "liba: 2")
    outcome = migrate(pair, "liba=2", "--no-build")
    assert {each["recipe"] for each in outcome.json["outdated"]} == {"core", None}
    assert "needs `liba >=1,<2`, and no recipe here builds it" in outcome.err
    assert numbers(pair) == {"core": 1, "plugin": 1}

    # As in a fresh clone, on the machine for another platform.
    shutil.rmtree(pair.root / ".recipes")
    assert states(migrate(pair, "liba=2", "--publish", "local")) == {"core": "done", "plugin": "done"}
    assert numbers(pair) == {"core": 1, "plugin": 1}


@pytest.mark.slow
def test_a_recipe_that_holds_on_to_the_old_version_fails_until_it_is_left_out(small):
    pin(small, liba="1")
    recipe(small, "held", host=["liba <2"])
    recipe(small, "core", host=["liba"])
    outcome = migrate(small, "liba=2", "--publish", "local", status=1)
    assert states(outcome) == {"core": "done", "held": "failed"}
    assert "held still needs `liba >=1.1,<2" in outcome.err
    assert states(migrate(small, "--exclude", "held", "--publish", "local")) == {"core": "done"}
    assert [stem.split("-")[0] for stem in published(small)] == ["core"]


@pytest.mark.slow
def test_a_second_migration_joins_an_unfinished_one_and_raises_no_number_twice(pair):
    recipe(pair, "checked", host=["liba", "checker"])
    recipe(pair, "late", host=["checker"])
    migrate(pair, "liba=2", "--no-build")
    outcome = migrate(pair, "checker=1")
    assert "joins the unfinished migration to liba=2" in outcome.err
    assert states(outcome) == dict.fromkeys(["core", "plugin", "checked", "late"], "done")
    assert set(numbers(pair).values()) == {1}

    migrate(pair, "checker=2", "--no-build")
    assert numbers(pair) == {"core": 1, "plugin": 1, "checked": 2, "late": 2}
    pair.run("migrate", "--abandon")
    assert "there is no migration" in pair.run("migrate", status=2).err


@pytest.mark.parametrize("words", [("liba=2",), pytest.param((), marks=pytest.mark.slow)])
def test_a_run_that_stopped_between_two_edits_is_completed(pair, words):
    # The process ends, as on a kill, just before the second recipe is written.
    hook = pair.write(
        "../hook/sitecustomize.py",
        """
        import os, sys
        sys.addaudithook(lambda event, a: event == "os.rename" and "plugin/meta" in str(a[1]) and os._exit(9))
        """,
    )
    pair.run(
        "migrate", "liba=2", status=9, env={"PYTHONPATH": os.pathsep.join([str(hook.parent), *sys.path])}
    )
    assert numbers(pair) == {"core": 1, "plugin": 0}
    pair.run("migrate", *words, "--no-build")
    assert numbers(pair) == {"core": 1, "plugin": 1}
    assert "liba: 2" in (pair.root / "variants/cpu.yaml").read_text()


@pytest.mark.slow
def test_edits_that_were_reverted_are_made_again(pair):
    files = {path: content for path, content in snapshot(pair).items() if content}
    migrate(pair, "liba=2", "--no-build")
    for path, content in files.items():
        path.write_bytes(content)
    migrate(pair, "liba=2", "--no-build")
    assert numbers(pair) == {"core": 1, "plugin": 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["libaa=2"], "Did you mean `liba`?"),
        (["liba="], "`liba=` is not a pin"),
        (["liba==2"], "is not a pin"),
        (["no/such.yaml"], "neither a pin nor a file"),
        (["icu87"], "Did you mean `icu78`?"),
        (["channels.yaml"], "channels.yaml: is not a migration file"),
        (["liba=2", "--publish", "nowhere"], "no target named `nowhere`"),
        (["liba=2", "--platform", "win-64"], "win-64 cannot be built on linux-64"),
        (["liba=3"], "variants/cpu.yaml:4 has `liba <3`, which excludes liba 3"),
        (["checker=2"], "recipes/computed/meta.yaml:5: the build number is computed"),
        (["libb=1,2"], "would both write"),
    ],
)
def test_a_wrong_request_changes_no_file(pair, words, message):
    pair.write("variants/cpu.yaml", "pins:\n  liba: 1\nconstraints:\n  - liba <3\n")
    pair.recipe("computed", "build:\n  number: {{ 1 + 1 }}\nrequirements:\n  host:\n    - checker\n")
    pair.recipe("fixed", "build:\n  string: same\nrequirements:\n  host:\n    - libb\n")
    files = snapshot(pair)
    assert message in pair.run("migrate", *words, status=2).err
    assert files.items() <= snapshot(pair).items()


def test_a_variant_that_cross_compiles_is_migrated_and_resumed_here(small):
    small.write("variants/cross.yaml", "platforms: [osx-arm64]\ncross_compile: true\npins:\n  flavour: 1\n")
    small.recipe("thing", "build:\n  number: 0\n  script: test {{ variant_name }}{{ flavour }} != cross2\n")
    pin(small, flavour="1")
    words = ("flavour=2", "--platform", "osx-arm64")
    refusal = small.run("migrate", *words, status=2).err
    assert "on linux-64 under cpu" in refusal and "choose --variant cross." in refusal

    only_cross = small.run("migrate", "flavour=2", "--variant", "cross", "--platform", "win-64", status=2)
    assert "no variant that moves is for win-64" in only_cross.err

    job = "thing/cross/osx-arm64"
    assert migrate(small, *words, "--variant", "cross", status=1).statuses == {job: "failed"}
    assert migrate(small, "--platform", "osx-arm64", status=1).statuses == {job: "failed"}
    # A variant that cannot build that platform joins, and the failure still holds all back.
    joined = migrate(small, "flavour=2", "--publish", "local", status=1)
    assert joined.statuses == {job: "failed", "thing/cpu/linux-64": "built"} and not published(small)

    small.edit("recipes/thing/meta.yaml", "!= cross2", "!= other")
    assert migrate(small).json["migration"]["finished"]
    small.write("variants/cpu.yaml", "no_such_key: 1")
    assert "Forgot" in small.run("migrate", "--abandon").out


@pytest.mark.slow
def test_an_interrupted_run_shows_what_is_done(pair):
    recipe(pair, "plugin", host=["core"], script="sleep 600")
    with pair.start("migrate", "liba=2") as process:
        assert any("plugin/cpu/linux-64: building" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 130
    assert states(migrate(pair, "--dry-run")) == {"core": "done", "plugin": "ready"}


@pytest.mark.slow
def test_a_chosen_variant_takes_along_those_that_extend_it_and_warns_of_a_shared_filename(small):
    pin(small, liba="1")
    small.write("variants/next.yaml", "extends: cpu\n")
    small.write("variants/tiny.yaml", "extends: next\npins: {checker: 1}\n")
    recipe(small, "bounded", host=["liba >=1"])
    recipe(small, "core", host=["liba", "checker"])
    outcome = migrate(small, "liba=2", "--variant", "next", "--dry-run")
    assert sorted(states(outcome)) == ["bounded/next/linux-64", "core/next/linux-64", "core/tiny/linux-64"]
    assert "bounded/cpu/linux-64 and bounded/next/linux-64 would both write" in outcome.err


@pytest.mark.slow
def test_a_recipe_can_be_excluded_after_it_failed_and_taken_in_again(pair):
    recipe(pair, "codec", host=["liba"], script=NEEDS_LIBA_1)
    pair.build("--publish", "local")
    words = ("liba=2", "--publish", "local")
    migrate(pair, *words, status=1)
    assert states(migrate(pair, *words, "--exclude", "codec")) == {"core": "done", "plugin": "done"}
    assert numbers(pair) == {"codec": 0, "core": 1, "plugin": 1}
    assert len([stem for stem in published(pair) if stem.startswith("codec")]) == 1

    pair.edit("recipes/codec/meta.yaml", NEEDS_LIBA_1, "echo ported")
    recipe(pair, "latecomer", host=["liba"])
    assert states(migrate(pair, *words)).keys() == {"core", "plugin", "codec", "latecomer"}
    assert numbers(pair) == {"codec": 1, "core": 1, "plugin": 1, "latecomer": 0}


def test_edits_that_were_undone_are_not_taken_for_done(pair):
    migrate(pair, "liba=2", "--no-build")
    pin(pair, liba="1", python='"3.11"', other="1")
    assert "no longer has the migration's `liba`" in migrate(pair, status=2).err


@pytest.mark.slow
def test_a_migration_file_lowers_no_recipes_own_pin(small):
    pin(small, python='"3.11"')
    recipe(small, "ahead", host=["liba"])
    small.write("recipes/ahead/conda_build_config.yaml", "liba:\n  - '2'\n")
    file = small.write("liba11.yaml", "migrator_ts: 1\n__migrator:\n  kind: version\nliba:\n  - '1.1'\n")
    assert migrate(small, file, "--dry-run").json["edits"] == []
    recipe(small, "behind", host=["liba"])
    small.write("recipes/behind/conda_build_config.yaml", "liba:\n  - '1.0'\n")
    assert "recipes migrate liba=2" in migrate(small, file, "--dry-run", status=2).err
