"""Environments are installed as conda installs them, and one that cannot be stops no build."""

import json

from condabuild_tools.core.archive import members
from tests.support.workspaces import payload_of


def test_link_scripts_run_in_the_order_of_requirements_also_from_a_lock(small):
    for name, needs in (("zebra", ""), ("mole", "zebra"), ("ant", "mole")):
        small.recipe(name, f"requirements:\n  run: [{needs}]\n" if needs else "")
        small.write(f"recipes/{name}/post-link.sh", 'echo post $PKG_NAME >> "$PREFIX/.order"')
    small.write(
        "recipes/ant/pre-link.sh", 'test -e "$SOURCE_DIR/info/index.json" && echo pre ant >> "$PREFIX/.order"'
    )
    small.recipe("user", "build:\n  script: cp $PREFIX/.order $PREFIX/seen\nrequirements:\n  host: [ant]\n")
    small.run("lock")
    seen = payload_of(small.build("--locked").package("user"))["seen"]
    assert seen.splitlines() == ["pre ant", "post zebra", "post mole", "post ant"]


def test_a_link_scripts_messages_are_shown_and_not_packaged(small):
    small.recipe("chatty")
    small.write("recipes/chatty/post-link.sh", 'echo a word of advice >> "$PREFIX/.messages.txt"')
    small.recipe("broken")
    small.write("recipes/broken/post-link.sh", 'echo no licence server >> "$PREFIX/.messages.txt"; exit 1')
    small.recipe("user", "build:\n  script: ls -A $PREFIX > $PREFIX/seen\nrequirements:\n  host: [chatty]\n")
    built = small.build("-v", status=1)
    assert "no licence server" in built.jobs["broken/cpu/linux-64"]["reason"]
    assert "a word of advice" in built.err
    assert ".messages.txt" not in payload_of(built.package("user"))["seen"]


def test_an_abi3_requirements_bytecode_is_not_packaged(small):
    needs = "requirements:\n  host: [python]\n  run: [python]\n"
    small.recipe(
        "abi3", f"build:\n  python_version_independent: true\n  script: touch $SP_DIR/abi3.py\n{needs}"
    )
    small.recipe("user", "build:\n  script: python -c 'import abi3'\nrequirements:\n  host: [python, abi3]\n")
    assert [member.name for member, _ in members(small.build().package("user"), "pkg")] == []


def test_what_cannot_be_installed_here_is_built_and_reported_as_not_run(small):
    test = "test:\n  commands: ['false']\n"
    small.recipe("pythonless", "build:\n  noarch: python\n")
    small.recipe("windows", f"build:\n  noarch: generic\nrequirements:\n  run: [__win]\n{test}")
    small.recipe_yaml(
        "windows2", "build: {noarch: generic}\nrequirements: {run: [__win]}\ntests: [{script: exit 1}]"
    )
    small.recipe(
        "split", "outputs:\n  - name: arm\n    target: linux-aarch64\n    test:\n      commands: ['false']\n"
    )
    built = small.build()
    assert built.package("arm").parent.name == "linux-aarch64"
    assert set(built.tests.values()) == {"not run"}
    assert {name for name, _ in built.tests} == {"pythonless", "windows", "windows2", "arm"}


def test_jobs_of_one_run_that_ask_for_the_same_names_get_their_own_answers(small):
    small.write("variants/old.yaml", "constraints: [liba 1.0.*]")
    build = "build:\n  string: {{ variant_name }}\n  script: cp $PREFIX/share/liba.txt $PREFIX/seen\n"
    small.recipe("thing", f"{build}requirements:\n  host: [liba]\n")
    built = small.build("--variant=cpu", "--variant=old")
    assert sorted(payload_of(package)["seen"] for package in built.packages) == ["1.0", "2.0"]


def test_jobs_of_one_run_that_ask_for_the_same_get_their_own_variants_dependency(small):
    small.write("variants/other.yaml", "description: no pins")
    named = "build:\n  string: {{ variant_name }}\n  script: "
    small.recipe("base", named + "printf {{ variant_name }} >$PREFIX/base\n")
    small.recipe("top", named + "cp $PREFIX/base $PREFIX/seen\nrequirements:\n  host: [base]\n")
    built = small.build("--variant=cpu", "--variant=other")
    seen = {file.stem: payload_of(file)["seen"] for file in built.packages if file.name.startswith("top")}
    assert seen == {"top-1.0-cpu": "cpu", "top-1.0-other": "other"}


def test_python_brings_pip_to_the_tests_and_not_to_the_run_requirements(small):
    small.recipe("thing", "requirements:\n  run: [python]\ntest:\n  commands: [python -m pip --version]\n")
    job = small.build().job
    assert "pip" not in [package["name"] for package in job["environments"]["run"]]
    assert [test["outcome"] for test in job["tests"]] == ["passed"]


def test_no_test_needs_no_environment_to_test_in(small):
    small.recipe("untestable", "test:\n  requires: [absent]\n  commands: ['true']\n")
    small.recipe_yaml("uninstallable", "requirements: {run: [absent]}\n")
    assert set(small.build(status=1).statuses.values()) == {"failed"}
    assert small.build("--no-test").tests == {
        ("untestable", "tests"): "not run",
        ("uninstallable", "install"): "not run",
        ("uninstallable", "tests"): "not run",
    }


def test_a_test_finds_conda_the_unpacked_packages_and_the_last_scripts_files(small, tmp_path):
    commands = [f"conda list --json > {tmp_path}/listed", "test -e from-python"]
    small.recipe("thing", f"test:\n  commands: {json.dumps(commands)}\n")
    small.write(
        "recipes/thing/run_test.py",
        """
        import json, os, pathlib
        record = json.loads(next(pathlib.Path(os.environ["PREFIX"]).glob("conda-meta/thing-*")).read_text())
        assert pathlib.Path(record["link"]["source"], "info/index.json").exists()
        open("from-python", "w").close()
        """,
    )
    small.recipe("flagged", "test:\n  commands: [touch TEST_FAILED]\n")
    assert small.build(status=1).tests == {
        ("thing", "run_test.py"): "passed",
        ("thing", "run_test.sh"): "passed",
        ("flagged", "run_test.sh"): "failed",
    }
    assert "thing" in {package["name"] for package in json.loads((tmp_path / "listed").read_text())}


def test_a_failing_link_script_stops_only_a_run_that_tests(small):
    small.recipe("thing")
    small.write("recipes/thing/post-link.sh", "exit 1")
    (install, _) = small.build("--no-test").job["tests"]
    assert (install["outcome"], install["detail"][:21]) == ("not run", "the post-link script ")
    assert "post-link script of thing failed" in small.build(status=1).job["reason"]


def test_a_file_that_two_packages_have_gets_a_warning(small):
    small.recipe("below", "build:\n  script: echo below >$PREFIX/both\n")
    small.recipe("above", "build:\n  script: echo above >$PREFIX/both\nrequirements:\n  run: [below]\n")
    assert "above and below each have both;" in small.build("-v").err
