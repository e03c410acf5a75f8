"""A meta.yaml's `test: downstreams`. The expected outcomes are those of conda-build 26.3."""

import pytest

from tests.release.tested_packages import with_tests

CHANNELS = "sources: [up]\ntargets: {up: {type: directory, path: up}}\n"
BASE = """
    build:
      script: mkdir $PREFIX/share && echo good >$PREFIX/share/base.txt
      script_env: [UPLOAD_TOKEN]
    test:
      downstreams:
        - user
        - pinned
        - absent
"""
IS_GOOD = 'grep good $PREFIX/share/base.txt\ntest -z "$UPLOAD_TOKEN"'


@pytest.fixture
def published(pit, tmp_path):
    pit.env["UPLOAD_TOKEN"] = "not-for-downstreams-1234"
    pit.write("channels.yaml", CHANNELS)
    files = [
        with_tests(tmp_path, "base", "3.0", text="good, but not ours"),
        with_tests(tmp_path, "user", depends=["base <4"], test=IS_GOOD, secrets=["UPLOAD_TOKEN"]),
        with_tests(tmp_path, "pinned", depends=["base 3.*"], test="false"),
    ]
    pit.run("publish", *files, "--to", "up")
    return pit


@pytest.mark.slow
def test_they_run_against_the_new_package_unless_they_cannot_be_installed_with_it(published):
    published.recipe("base", BASE)
    built = published.build()
    assert built.tests == {
        ("base", "downstream user"): "passed",
        ("base", "downstream pinned"): "not run",
        ("base", "downstream absent"): "not run",
    }
    assert published.run("test", built.package("base"), "--json").tests == built.tests
    published.edit("recipes/base/meta.yaml", "echo good", "echo bad")
    assert published.build(status=1).tests["base", "downstream user"] == "failed"
    # The last solve is recent, but no longer fits.
    published.edit("recipes/base/meta.yaml", '"1.0"', '"4.0"')
    assert published.build().tests["base", "downstream user"] == "not run"


@pytest.mark.slow
def test_they_are_locked_and_known_without_the_recipe_in_the_package(published):
    published.recipe("base", BASE.replace("build:\n", "build:\n      include_recipe: false\n"))
    published.run("lock")
    assert published.build("--locked").tests["base", "downstream user"] == "passed"


@pytest.mark.slow
def test_another_output_is_tested_but_a_recipe_that_is_built_later_is_not(pit):
    pit.write("channels.yaml", "sources: []\n")
    pit.recipe(
        "family",
        """
        outputs:
          - name: one
            test: {downstreams: [two, later]}
          - name: two
            requirements: {run: [one]}
            test: {commands: [ls $PREFIX/conda-meta/one-1.0*]}
        """,
    )
    pit.recipe_yaml(
        "later", "requirements: {run: [one]}\ntests: [{script: [ls $PREFIX/conda-meta/one-1.0*]}]\n"
    )
    pit.run("lock")
    built = pit.build("--locked", "--output-folder", "out")
    assert built.tests == {
        ("one", "downstream two"): "passed",
        ("one", "downstream later"): "not run",
        ("two", "run_test.sh"): "passed",
        ("later", "script 0"): "passed",
    }
    # Once it is published it counts, although rattler-build made it.
    pit.write("channels.yaml", CHANNELS)
    pit.run("publish", built.package("later"), "--to", "up")
    pit.run("lock", "--update", "family")
    assert pit.build("family", "--locked").tests["one", "downstream later"] == "passed"
