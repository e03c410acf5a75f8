import os
import shutil


def test_init_makes_a_workspace_that_builds_also_with_spaces_in_every_path(pit, tmp_path):
    pit.cache = pit.cache.rename(tmp_path / "my cache")
    pit.run("init", "../my packages")
    pit.root = tmp_path / "my packages"
    outcome = pit.build("--publish", "local")
    assert [test["outcome"] for test in outcome.job["tests"]] == ["passed", "passed"]
    assert (pit.root / "channel/noarch" / outcome.packages[0].name).exists()
    assert "already a workspace" in pit.run("init", status=2).err
    assert [each["name"] for each in pit.run("list", "--json").json["recipes"]] == ["hello"]


def test_a_wrong_command_line_still_gives_one_json_document(pit):
    assert "No such option" in pit.build("--varient", "cpu", status=2).json["error"]["message"]
    assert "Did you mean `cpu`?" in pit.build("--variant", "cpuu", status=2).json["error"]["hint"]
    assert "Did you mean `local`?" in pit.build("--publish", "locl", status=2).json["error"]["hint"]
    (pit.root / "channels.yaml").unlink()
    outcome = pit.run("list", status=2)
    assert "recipes init" in outcome.err
    assert "Traceback" not in outcome.err


def test_completion_offers_the_workspaces_names(pit):
    assert "_RECIPES_COMPLETE" in pit.run("completion", "bash").out
    asking = {
        "_RECIPES_COMPLETE": "bash_complete",
        "COMP_WORDS": "recipes build --variant c",
        "COMP_CWORD": "3",
    }
    assert pit.run(env=asking).out.split() == ["plain,cpu"]


def test_doctor_names_what_is_missing(pit, tmp_path):
    pit.write("variants/gpu.yaml", "host_tools: {frob: {version: 2.*, command: [bin/frob]}}")
    pit.cache = tmp_path / "empty"
    states = {check["name"]: check["state"] for check in pit.run("doctor", "--json").json["checks"]}
    assert (states["conda-build"], states["frob for gpu"], states["source conda-forge"]) == (
        "absent",
        "absent",
        "ok",
    )


def test_clean_trims_by_age_and_then_by_size(pit, tmp_path):
    pit.cache = tmp_path / "own"
    for name, days in (("aaa", 40), ("bbb", 20), ("ccc", 10), ("ddd", 0)):
        entry = pit.cache / "builds" / name
        entry.mkdir(parents=True)
        (entry / "file").write_bytes(bytes(1_000_000))
        moment = entry.stat().st_mtime - days * 86400
        os.utime(entry, (moment, moment))
    shutil.copytree(pit.cache / "builds/aaa", pit.cache / "toolchain/tool")

    def left_after(*words):
        pit.run("clean", *words)
        return [path.name for path in sorted(pit.cache.glob("*/*"))]

    assert pit.run("clean", "--json").json["parts"]["builds"] == {"size": 4_000_000, "removed": 0}
    assert left_after("--all", "--dry-run") == ["aaa", "bbb", "ccc", "ddd", "tool"]
    assert left_after("--older-than", "30d") == ["bbb", "ccc", "ddd", "tool"]
    assert left_after("--max-size", "2MB") == ["ccc", "ddd", "tool"]
    assert left_after("--all") == ["tool"]
