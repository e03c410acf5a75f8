"""`recipes compare` finds each kind of difference, and none in recipes of awkward shapes."""

import pytest

from tests.support.small_channel import PYTHONS

#: Only the plain engines read a recipe where it lies.
PLAIN = "[[ $RECIPE_DIR != */staged/* ]]"


def differences(outcome):
    (found,) = outcome.json["comparisons"]
    return {
        each["name"].partition(": ")[2] or each["name"]: (each["plain"], each["ours"])
        for each in found["differences"]
    }


def test_it_finds_other_files_contents_modes_requirements_and_test_environments(small):
    small.write("variants/cpu.yaml", "constraints: [liba 1.0, checker 1.*]")
    small.write(
        "recipes/thing/build.sh",
        f"""
        cd $PREFIX; cp share/liba.txt content; touch mode same
        if {PLAIN}; then chmod 755 mode; touch extra; fi
        """,
    )
    tests = "tests:\n  - requirements: {run: [checker]}\n    script: 'true'\n"
    small.recipe_yaml("thing", "requirements: {host: [liba]}\n" + tests)
    found = differences(small.run("compare", "--json", status=1))
    assert found["content"] == ('"2.0"', '"1.0"')
    assert found["extra"] == ('""', None)
    assert found["mode: mode"] == ("755", "644")
    assert found["info/index.json: depends"] == ('["liba >=2.0,<3"]', '["liba 1.0.*", "liba >=1.0,<2"]')
    assert found["shell test 1: package checker"] == ("2.0 0", "1.0 0")
    assert not any("same" in name for name in found)
    assert list(small.root.glob(".recipes/jobs/*--plain/packages/linux-64/thing-*.conda"))


def test_a_tests_build_environment_is_compared(small):
    small.write("variants/cpu.yaml", "constraints: [checker 1.*]")
    small.recipe_yaml(
        "thing", "tests:\n  - {script: 'true', requirements: {build: [checker]}, files: {recipe: [a]}}\n"
    )
    small.write("recipes/thing/a", "")
    found = differences(small.run("compare", "--json", status=1))
    assert found == {"shell test 1: build package checker": ("2.0 0", "1.0 0")}


@pytest.mark.slow
def test_flags_that_conda_build_takes_from_the_users_shell_make_a_difference(small):
    small.recipe("thing", "build:\n  script: echo $CFLAGS >$PREFIX/flags\n")
    found = differences(small.run("compare", "--json", status=1, env={"CFLAGS": "-O9"}))
    assert found == {"flags": ('"-O9\\n"', '"\\n"')}


@pytest.mark.slow
def test_a_recipe_that_fails_under_either_is_no_success(small):
    small.recipe_yaml("one", f"build:\n  script: '{PLAIN}'\n")
    small.recipe_yaml("both", "tests:\n  - script: 'false'\n")
    assert differences(small.run("compare", "one", "--json", status=1))["outcome"][0] == "passed"
    assert "fails under rattler-build too" in small.run("compare", "both", status=1).out
    small.recipe_yaml("blocked", "requirements: {host: [one]}\n")
    assert "blocked/cpu: not compared" in small.run("compare", "blocked", status=1).out


def test_tests_get_conda_builds_variables_with_each_outputs_own_pins(small):
    small.write("variants/cpu.yaml", "pins: {numpy: '1.26', flavour: [fast, lean]}\nenv: {FROM_VARIANT: x}")
    small.recipe(
        "thing",
        """
        outputs:
          - name: part
            build:
              script_env:
                - MODE=fast
            requirements:
              run:
                - data  # [flavour == "fast"]
            test:
              commands:
                - test $MODE = fast -a $NPY_VER = 1.26 -a $(echo $PREFIX | wc -c) -gt 200
                - '[[ $PKG_BUILD_STRING == ${PKG_HASH:?}_0 ]]'
                - if [ $flavour = fast ]; then test -e $PREFIX/share/data.txt; fi
        """,
    )
    assert "the same 2 packages as under conda-build" in small.run("compare").out


@pytest.mark.slow
def test_tests_get_the_variants_python_and_numpy_where_conda_build_takes_its_defaults(small):
    small.write("variants/cpu.yaml", "pins: {numpy: '2.1', python: '3.11'}")
    small.recipe("thing", "test:\n  commands:\n    - echo seen $NPY_VER $PY_VER\n")
    assert "the same 1 package as under conda-build" in small.run("compare").out
    logs = small.root / ".recipes/jobs"
    assert "seen 2.1 3.11" in (logs / "thing--cpu--linux-64/test.log").read_text()
    assert "seen 1.26" in (logs / "thing--cpu--linux-64--plain/build.log").read_text()


SHAPES = {
    "a recipe that skips one value": 'build:\n  skip: true  # [flavour == "lean"]\n',
    "a pin that only the top level's script uses": """
        build:
          script: echo {{ flavour }} > $PREFIX/made
        outputs:
          - name: part
            files:
              - made
        """,
    "an output that is named as the recipe": """
        requirements:
          host:
            - liba
        outputs:
          - name: thing
          - name: part
            requirements:
              host:
                - liba
              run:
                - {{ pin_subpackage("thing", exact=True) }}
        """,
    "requirements with no host section": """
        build:
          script: ls $PREFIX/share > $PREFIX/seen
        requirements:
          build:
            - libb
        """,
    "features and pinned run requirements": """
        build:
          pin_depends: strict
          track_features:
            - slow
        requirements:
          run:
            - libb 1
        """,
    "a file of the host that is always included": """
        build:
          always_include_files:
            - share/liba.txt
          no_link:
            - share/liba.txt
        requirements:
          host:
            - liba
        """,
}


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_an_awkward_shape_shows_no_difference(small, shape):
    small.write("variants/cpu.yaml", "pins: {liba: ['1', '2'], flavour: [fast, lean]}")
    small.recipe("thing", SHAPES[shape])
    assert "thing/cpu: the same" in small.run("compare").out


NOARCH_BESIDE_AN_EXTENSION = """
outputs:
  - name: pure
    script: make.sh
    build:
      noarch: python
    requirements:
      host:
        - python
      run:
        - python
  - name: extension
    script: make.sh
    requirements:
      host:
        - python
      run:
        - python
        - {{ pin_subpackage("pure", exact=True) }}
"""


@pytest.mark.slow
@pytest.mark.parametrize("top", ["", "requirements:\n  host:\n    - python"], ids=["one job", "two jobs"])
def test_a_noarch_output_is_built_with_the_python_that_conda_build_takes(small, top):
    small.write("variants/cpu.yaml", f"pins:\n  python: {PYTHONS}")
    small.recipe("thing", top + NOARCH_BESIDE_AN_EXTENSION)
    small.write("recipes/thing/make.sh", 'echo "# $PY_VER" > $SP_DIR/$PKG_NAME.py')
    assert "thing/cpu: the same 3 packages" in small.run("compare").out
