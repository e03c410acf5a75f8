"""recipe.yaml: its pins, environments, locks, scripts and tests."""

import json
import re
import shutil

import pytest
from ruamel.yaml import YAML

from condabuild_tools.building.engines.rattler import _check_used
from condabuild_tools.building.rendered_recipe import only_filenames
from condabuild_tools.core.archive import RENDERED_RECIPE, read_index, read_info
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import sha256_of
from condabuild_tools.core.lock import Lock, LockedEnvironment, now
from condabuild_tools.core.package import Package
from condabuild_tools.toolchain.driver.messages import EXPERIMENTAL
from condabuild_tools.toolchain.driver.rattler_cli import without_certificates
from tests.comparison.generator import PATCH
from tests.support.programs import install_qemu
from tests.support.small_channel import small_channel
from tests.support.workspaces import payload_of

LISTING = "build:\n  script: ls $PREFIX/conda-meta > $PREFIX/host\n"
STAGED = """
outputs:
  - staging: {name: all}
    requirements:
      build: ["${{ compiler('c') }}"]
      host: [libb 1.*]
    build:
      script: mkdir -p $PREFIX/share && cat $PREFIX/share/liba.txt > $PREFIX/share/core
  - package: {name: core}
    inherit: all
    requirements:
      run_exports: ["${{ pin_subpackage('core', exact=True) }}"]
      ignore_run_exports: {by_name: [ccrt]}
  - package: {name: user}
    requirements:
      host: [core, liba]
      run: ["${{ pin_compatible('liba', upper_bound='x.x', lower_bound=None) }}"]
    tests:
      - script: grep 1.1 $PREFIX/share/core
        requirements:
          run: ["${{ pin_subpackage('core', exact=True) }}"]
"""


def host_of(package):
    return sorted(
        name.removesuffix("-0.json") for name in payload_of(package)["host"].split() if name != "history"
    )


def test_pins_keep_their_types_and_their_order_of_precedence(small):
    small.write("variants/cpu.yaml", "pins: {off: false, text: 'false', strongest: variant}")
    small.write(
        "recipes/thing/conda_build_config.yaml", "own: [config]\nstrongest: [config]\nalso_off: [false]"
    )
    small.write(
        "recipes/thing/variants.yaml", "own:\n  - if: unix\n    then: unix\n    else: other\nstrongest: [own]"
    )
    words = ["'on' if off or also_off else 'off'", "'text' if text else 'none'", "own", "strongest"]
    name = "-".join(f"${{{{ {each} }}}}" for each in words)
    small.write("recipes/thing/recipe.yaml", f"package:\n  name: {name}\n  version: '1'")
    assert small.build().package("off-text-unix-variant")


def test_each_value_of_a_pin_is_a_job_with_all_its_outputs(small):
    small.write("variants/cpu.yaml", "pins: {liba: ['1', '7']}")
    outputs = "outputs:\n  - package: {name: a}\n    requirements: {host: [liba]}\n  - package: {name: b}\n"
    small.recipe_yaml("thing", outputs + "    requirements: {host: [liba, a]}\n")
    built = small.build(status=1)
    assert built.statuses == {"thing/cpu/linux-64/liba=1": "built", "thing/cpu/linux-64/liba=7": "failed"}
    assert "cpu.yaml:1 pins `liba: 7`" in built.err


def test_an_output_that_several_jobs_have_is_built_once_and_can_be_published(small):
    small.write("variants/cpu.yaml", "pins: {liba: ['1', '2']}")
    small.recipe_yaml(
        "thing",
        """
        outputs:
          - package: {name: common}
            build: {noarch: generic, script: date +%N > $PREFIX/common}
          - package: {name: docs}
            build: {noarch: generic}
          - package: {name: core}
            requirements: {host: [liba, common], run: ["${{ pin_subpackage('common', exact=True) }}"]}
          - package: {name: tools}
            requirements: {host: [liba, core], run: [core]}
            tests: [{script: test -e $PREFIX/common}]
        """,
    )
    first, second = small.build("--publish", "local").jobs.values()
    assert [output["name"] for output in second["outputs"]] == ["core", "tools"]
    assert second["needs"] == [first["id"]]
    assert len(list(small.root.glob("channel/*/*.conda"))) == 6


def test_each_environment_holds_what_was_solved_for_it_and_a_lock_keeps_it(small):
    small.write("variants/cpu.yaml", "constraints: [liba !=1.1]")
    small.recipe_yaml("thing", LISTING + "requirements:\n  build: [liba 2.*]\n  host: [libb 1.*]\n")
    small.run("lock")
    small.write("variants/cpu.yaml", "")
    assert host_of(small.build("--locked").package("thing")) == ["liba-1.0", "libb-1.0"]
    small.run("lock", "--update")
    assert host_of(small.build("--locked").package("thing")) == ["liba-1.1", "libb-1.0"]
    small.edit("recipes/thing/recipe.yaml", "libb 1.*", "libb")
    assert "the lock has no" in small.build("--locked", status=1).job["reason"]


def test_staging_outputs_and_run_exports_are_planned_as_they_are_built(small):
    small.recipe_yaml("thing", STAGED)
    rendered = small.run("render", "thing").out
    built = small.build("--sandbox")
    assert built.tests["user", "script 0"] == "passed"
    assert read_index(built.package("core"))["depends"] == ["libb 1.*"]
    depends = read_index(built.package("user"))["depends"]
    assert [spec.split(" h")[0] for spec in sorted(depends)] == [
        "core ==1.0",
        "liba <1.2.0a0",
        "liba >=1.1,<2",
    ]
    assert all(f"- {spec}\n" in rendered for spec in [*depends, "liba 1.1 0"])


def test_a_shortened_rendered_recipe_lists_every_package_that_was_used(small):
    def used(text):
        document = YAML(typ="safe").load(text)
        return {
            (section, role): [record["fn"] for record in document[section][role]["resolved"]]
            for section in ("finalized_dependencies", "finalized_cache_dependencies")
            for role in ("build", "host")
            if (document.get(section) or {}).get(role)
        }

    small.recipe_yaml("thing", STAGED)
    texts = [read_info(each, RENDERED_RECIPE)[RENDERED_RECIPE].decode() for each in small.build().packages]
    assert [used(only_filenames(text)) for text in texts] == [used(text) for text in texts]
    assert any("liba-1.1-0" in name for text in texts for names in used(text).values() for name in names)


def test_a_package_that_was_built_with_other_packages_than_its_lock_is_refused(small):
    small.recipe_yaml("thing", f"{LISTING}requirements:\n  host: [liba ==1.1]")
    (package,) = small.build().packages

    def lock_with(filename):
        packages = (Package("small", "linux-64", filename, ""),)
        return Lock((LockedEnvironment("host", "linux-64", (), (), packages),), now())

    _check_used(package, lock_with("liba-1.1-0.conda"))
    with pytest.raises(RecipesError, match=r"host environment .* differs from the lock in liba-1\.0-0"):
        _check_used(package, lock_with("liba-1.0-0.conda"))


def test_a_lock_is_refused_where_one_environment_would_get_anothers_packages(small):
    outputs = "outputs:\n  - package: {name: a}\n    requirements: {host: [checker]}\n"
    small.recipe_yaml(
        "thing", outputs + "  - package: {name: b}\n    requirements: {host: [checker, data]}\n"
    )
    small.run("lock")
    (lock,) = small.root.glob("locks/thing/*.yaml")
    older = next(small_channel().glob("linux-64/checker-1.0-*"))
    lock.write_text(
        re.sub(r"checker-2.0-0.conda \w+", f"{older.name} {sha256_of(older)}", lock.read_text(), count=1)
    )
    assert "the lock has no" in small.build("--locked", status=1).job["reason"]


def test_a_pin_binds_a_bounded_host_requirement_and_not_the_build_environment(small):
    small.write("variants/cpu.yaml", "pins: {liba: '1'}")
    small.recipe_yaml("thing", LISTING + "requirements:\n  build: [libb 2.*]\n  host: [liba >=1]\n")
    assert host_of(small.build().package("thing")) == ["liba-1.1"]


def test_a_pin_that_only_a_source_uses_is_in_the_hash(small):
    small.write("variants/cpu.yaml", "pins: {flavour: [fast, lean]}")
    small.write("recipes/one/src/greeting.txt", "hello\n")
    small.write("recipes/one/greeting.patch", PATCH)
    patches = "  patches:\n    - if: flavour == 'fast'\n      then: greeting.patch\n"
    small.recipe_yaml("one", f"source:\n  path: src\n{patches}build:\n  script: cp greeting.txt $PREFIX\n")
    small.recipe_yaml("two", "outputs:\n  - package: {name: two}\n    source:\n      path: ${{ flavour }}\n")
    for flavour in ("fast", "lean"):
        small.write(f"recipes/two/{flavour}/file", "")
    assert small.run("compare").out.count("the same 2 packages") == 2


def test_an_output_does_not_hide_the_published_package_that_it_is_built_with(small):
    small.recipe_yaml("liba", LISTING + "requirements:\n  host: [tool]\n", version="9.0")
    assert host_of(small.build().package("liba")) == ["liba-2.0", "tool-1.0"]


def test_each_test_has_its_own_environment_and_files(small):
    small.write("recipes/liba/answer.txt", "42")
    small.recipe_yaml(
        "liba",
        """
        build:
          script: touch $PREFIX/mine.txt
        tests:
          - requirements: {run: [checker 1.*]}
            files: {recipe: [answer.txt]}
            script: grep 42 answer.txt && grep 1 $PREFIX/share/checker.txt
          - requirements: {run: [checker 2.*], build: [data]}
            script: grep 2 $PREFIX/share/checker.txt && test -e $PREFIX/../test_build_env/share/data.txt
          - package_contents: {files: [mine.txt]}
          - downstream: libb
          - downstream: absent
          - requirements: {run: [checker 1.*]}
            script: exit 3
        """,
    )
    built = small.build(status=1)
    assert {name: outcome for (_, name), outcome in built.tests.items()} == {
        "script 0": "passed",
        "script 1": "passed",
        "downstream libb": "passed",
        "downstream absent": "not run",
        "script 4": "failed",
    }
    assert "`script 4` of liba" in built.job["reason"]
    assert "exit status 3" in built.job["reason"]
    assert small.run("shell", "liba", "--", "sh", "-c", "cat $PREFIX/share/checker.txt").out == "1"


def test_a_downstream_test_runs_all_of_that_packages_tests(small):
    small.recipe_yaml(
        "thing",
        """
        outputs:
          - package: {name: base}
            tests: [{downstream: user}]
          - package: {name: user}
            requirements: {run: [base]}
            tests: [{script: "true"}, {script: "false"}]
        """,
    )
    assert small.build(status=1).tests == {("base", "downstream user"): "failed"}


@pytest.mark.slow
def test_a_python_test_runs_under_each_python_that_it_names(small):
    small.write("recipes/mod/mod.py", "import sys\nassert sys.version_info >= (3, 12)\n")
    small.recipe_yaml(
        "mod",
        """
        build:
          noarch: python
          script: mkdir $PREFIX/site-packages && cp $RECIPE_DIR/mod.py $PREFIX/site-packages
        requirements: {run: [python]}
        tests:
          - python: {imports: [mod], pip_check: false}
          - python: {imports: [mod], pip_check: false, python_version: 3.11.*}
        """,
    )
    assert small.build(status=1).tests == {
        ("mod", "import mod"): "passed",
        ("mod", "imports with python 3.11.*"): "failed",
    }


def test_scripts_get_the_variants_env_as_text_and_only_the_secrets_that_they_ask_for(small, tmp_path):
    awkward = 'a "b" $(touch owned) `c` \\ $HOME'
    small.write("variants/cpu.yaml", f"env: {{FROM_VARIANT: {json.dumps(awkward)}, CMAKE_GENERATOR: Ninja}}")
    small.recipe_yaml(
        "spy",
        f"""
        build:
          script:
            content: env -0 > {tmp_path}/build; command -v bash > {tmp_path}/bash
            secrets: [ASKED_TOKEN]
        tests:
          - script: env -0 > {tmp_path}/test
        """,
    )
    small.build(env={"ASKED_TOKEN": "asked-value", "OTHER_TOKEN": "other-value"})
    for stage, tokens in (("build", {"ASKED_TOKEN"}), ("test", set())):
        seen = dict(entry.split("=", 1) for entry in (tmp_path / stage).read_text().split("\0") if entry)
        assert (seen["FROM_VARIANT"], seen["CMAKE_GENERATOR"]) == (awkward, "Ninja")
        assert {name for name in seen if "TOKEN" in name} == tokens
    # A configure script would write this path into the package.
    assert (tmp_path / "bash").read_text().strip() == shutil.which("bash")


def test_shell_sets_a_recipe_up_without_running_its_script(small, tmp_path):
    small.write("recipes/thing/src/greeting.txt", "hello\n")
    small.write("recipes/thing/greeting.patch", PATCH)
    source = "source: {path: src, patches: [greeting.patch]}\n"
    needs = "requirements:\n  build: [\"${{ compiler('c') }}\"]\n"
    small.recipe_yaml("thing", f"{source}build:\n  script: touch {tmp_path}/ran\n{needs}")
    assert small.run("shell", "thing", "--", "sh", "-c", "cat greeting.txt; echo $CC").out == "patched\ncc5\n"
    assert not (tmp_path / "ran").exists()


def test_a_nightly_satisfies_requirements_that_only_its_date_would_fail(small):
    small.recipe_yaml("base", version="2.0")
    needs = "context: {stem: ase}\nrequirements:\n  host:\n    - b${{ stem }} >=2.0\n"
    needs += "  run:\n    - if: unix\n      then: base >=2.0\n"
    small.recipe_yaml("top", needs + "tests:\n  - script: 'true'\n")
    small.run("nightly", "--to", "local", "--date", "20260102")
    (top,) = small.root.glob("channel/linux-64/top-1.0.dev20260102-*.conda")
    assert read_index(top)["depends"] == ["base ==2.0.dev20260102"]


def test_experimental_features_are_asked_for_and_what_they_read_is_an_input(small):
    small.write("recipes/thing/data.yaml", "n: 3")
    small.recipe_yaml("thing", "build:\n  number: ${{ load_from_file('data.yaml').n }}\n")
    assert "`experimental: true`" in small.plan(status=2).err
    small.edit("recipes/thing/recipe.yaml", "build:", "extra:\n  recipes:\n    experimental: true\nbuild:")
    assert read_index(small.build().package("thing"))["build_number"] == 3


@pytest.mark.parametrize(
    ("reader", "spelling"),
    [("recipe", "\\nenv"), ("recipe", " \\x65nv"), ("recipe", " en\\\n    v"), ("variants", "\\nenv")],
)
def test_a_render_that_asks_where_the_certificates_are_is_told(small, tmp_path, reader, spelling):
    (tmp_path / "mine").mkdir()
    asks = "${{" + spelling + ".get('SSL_' ~ 'CERT_DIR') | split('/') | last }}"
    if reader == "variants":
        small.write("recipes/thing/variants.yaml", f'place: ["{asks}"]')
        asks = "${{ place }}"
    small.recipe_yaml("thing", f'build:\n  string: "in_{asks}"\n')
    built = small.build(env={"SSL_CERT_DIR": str(tmp_path / "mine")})
    assert read_index(built.package("thing"))["build"] == "in_mine"


def test_an_experimental_render_keeps_the_certificates(small):
    recipe = small.write("recipe.yaml", "build:\n  script:\n    env: {MODE: fast}\n")
    assert "SSL_CERT_FILE" in without_certificates(recipe, {}, {})
    assert not without_certificates(recipe, {}, {EXPERIMENTAL: "true"})


def test_a_build_sh_that_no_output_runs_is_named(small):
    small.recipe_yaml("thing", "outputs:\n  - package: {name: thing}\n")
    small.write("recipes/thing/build.sh", "true")
    assert "recipe.yaml:4: no output runs build.sh" in small.plan().err
    small.edit("recipes/thing/recipe.yaml", "{name: thing}", "{name: thing}\n    build: {script: build.sh}")
    assert "build.sh" not in small.plan().err


@pytest.mark.slow
def test_compilations_are_cached_across_a_staging_output_and_its_heir(pit):
    compiles = "$CC -c $RECIPE_DIR/{0}.c && cp {0}.o $PREFIX"
    pit.recipe_yaml(
        "thing",
        f"""
        outputs:
          - staging: {{name: all}}
            requirements: {{build: ["${{{{ compiler('c') }}}}"]}}
            build: {{script: {compiles.format("first")}}}
          - package: {{name: thing}}
            inherit: all
            requirements: {{build: ["${{{{ compiler('c') }}}}"]}}
            build: {{script: {compiles.format("second")}}}
        """,
    )
    for name in ("first", "second"):
        pit.write(f"recipes/thing/{name}.c", f"int {name};")
    assert pit.build().job["compiler_cache"] == {"hits": 0, "misses": 2}
    assert pit.build("--force").job["compiler_cache"] == {"hits": 2, "misses": 0}


@pytest.mark.slow
def test_perl_r_and_ruby_tests_run(pit):
    tests = "  - perl: {uses: [strict]}\n  - r: {libraries: [stats]}\n  - ruby: {requires: [json, absent]}\n"
    pit.recipe_yaml("thing", f"tests:\n{tests}")
    assert pit.build(status=1).tests == {
        ("thing", "use strict"): "passed",
        ("thing", "library stats"): "passed",
        ("thing", "require json, absent"): "failed",
    }


@pytest.mark.slow
def test_another_architectures_tests_run_under_qemu(pit):
    install_qemu()
    pit.recipe_yaml("thing", "requirements: {run: [bzip2]}\ntests:\n  - script: bzip2 --help\n")
    assert pit.build("--platform", "linux-aarch64").tests == {("thing", "script 0"): "passed"}


def test_remembered_run_exports_give_the_same_lock_as_a_first_solve(small):
    small.recipe_yaml("thing", STAGED)
    # An empty package cache, in place of the shared one.
    (small.cache / "pkgs").unlink()
    first = small.run("lock", "--json").job["environments"]
    assert list(small.cache.glob("pkgs/*.run_exports.json"))
    assert small.run("lock", "--update", "--json").job["environments"] == first
    assert "ccrt" in {package["name"] for package in first["host"]}


def test_a_package_that_only_a_run_export_brings_can_be_pinned(small):
    small.recipe_yaml(
        "thing",
        """
        requirements:
          build: [cc_linux-64 5.*]
          host: [liba]
          run:
            - ${{ pin_compatible("ccrt", upper_bound="x") }}
        """,
    )
    (small.cache / "pkgs").unlink()
    depends = read_index(small.build().package("thing"))["depends"]
    assert any(re.fullmatch(r"ccrt >=.*,<.*", each) for each in depends)
    small.edit("recipes/thing/recipe.yaml", '"ccrt"', '"absent"')
    assert "Could not apply pin_compatible" in small.build(status=1).job["reason"]
