"""`channel verify --test`."""

import json
import shutil

import pytest

from condabuild_tools.release.publish_set import BuiltSet
from tests.channels.sites import KINDS
from tests.release.tested_packages import add_source, job_of, publish, with_tests
from tests.support.small_channel import small_channel
from tests.support.workspaces import TARGETS, Sandpit, quick_first

MKL_WORKS = "grep works $PREFIX/share/mkl.txt"


def release(site, date, *parts):
    publish(site, BuiltSet(date, [job for job, _ in parts], [file for _, file in parts]))


def outcomes(site, *words, status=0):
    tests = site.run("channel", "verify", "t", "--test", "--json", *words, status=status).json["tests"]
    return {(test["package"], test["name"]): test["outcome"] for test in tests}


@pytest.mark.parametrize("kind", quick_first([each for each in KINDS if isinstance(each, str)]))
def test_a_new_dependency_that_solves_but_does_not_work_is_caught(make_site, kind, tmp_path):
    site = make_site(kind, private=True)
    # The tests' own requirements must not bring the old one back.
    helper = with_tests(tmp_path, "helper", depends=["mkl 1.*"])
    add_source(site, with_tests(tmp_path, "mkl", "1.0", text="works"), helper)
    core = with_tests(tmp_path, "core", depends=["mkl"], test=MKL_WORKS)
    extra = with_tests(tmp_path, "extra", depends=["mkl"], test=MKL_WORKS, requires=["helper"])
    release(site, "20260301", job_of(core), job_of(extra))
    add_source(site, with_tests(tmp_path, "mkl", "2.0", text="crashes"))
    assert outcomes(site, status=1) == {
        ("core-1.0-0.conda", "run_test.sh"): "failed",
        ("extra-1.0-0.conda", "scripts"): "not run",
    }


@pytest.mark.slow
def test_it_follows_yanks_and_variants(family, tmp_path):
    site = family.site
    family.mark("cuda", "optional: true\n")
    for date, version, test in (("20260301", "1.0", "true"), ("20260302", "1.1", "false")):
        cuda = with_tests(tmp_path, "core", version, "cuda", test="false", depends=["__cuda"], build_number=1)
        mac = with_tests(tmp_path, "core", version, "mac", subdir="osx-arm64")
        cpu = with_tests(tmp_path, "core", version, "cpu", test=test)
        release(site, date, job_of(cpu), job_of(mac), job_of(cuda, "cuda", optional=True))
    assert outcomes(site, "--variant", "cpu", status=1) == {
        ("core-1.1-cpu.conda", "run_test.sh"): "failed",
        ("core", "install"): "not run",
    }
    site.run("channel", "yank", "t", "core 1.1", "--reason", "it crashes")
    assert outcomes(site) == {
        ("core-1.0-cpu.conda", "run_test.sh"): "passed",
        ("core", "install"): "not run",
        ("core-1.0-cuda.conda", "run_test.sh"): "failed",
    }
    assert (
        "no released variant"
        in site.run("channel", "verify", "t", "--test", "--variant", "x", status=2).stderr
    )


@pytest.mark.slow
def test_with_no_release_the_newest_version_of_each_package_is_tested(site, tmp_path):
    site.publish(
        with_tests(tmp_path, "core", "1.9", test="false"),
        with_tests(tmp_path, "core", "1.10", test="true"),
        with_tests(tmp_path, "data", subdir="noarch", noarch="generic", depends=["core"]),
        with_tests(tmp_path, "special", test="false", depends=["__accelerator"]),
    )
    assert outcomes(site, "--sandbox", "--junit", tmp_path / "tests.xml") == {
        ("core-1.10-0.conda", "run_test.sh"): "passed",
        ("data-1.0-0.conda", "install"): "untested",
        ("special ==1.0", "install"): "not run",
    }
    assert "core-1.10-0.conda" in (tmp_path / "tests.xml").read_text()


def test_the_tests_flags_need_test(site):
    assert "Add --test" in site.run("channel", "verify", "t", "--junit", "x.xml", status=2).stderr


@pytest.mark.slow
def test_both_recipe_formats_are_imported_and_tested_without_their_recipes(small, tmp_path):
    small.write("channels.yaml", f"sources: [upstream, {json.dumps(str(small_channel()))}]\n{TARGETS}")
    small.write(
        "channels.yaml",
        (small.root / "channels.yaml").read_text() + "  upstream: {type: directory, path: up}\n",
    )
    small.run("publish", with_tests(tmp_path, "mkl", "1.0", text="works"), "--to", "upstream")
    module = "import sys; assert open(sys.prefix + '/share/mkl.txt').read() == 'works'"
    for name in ("old", "new"):
        small.write(f"recipes/{name}/build.sh", f'echo "{module}" >$SP_DIR/{name}.py\n')
    needs = "requirements: {host: [python], run: [python, mkl]}\n"
    small.recipe("old", needs + "test: {imports: [old], requires: [checker], commands: [test -d $SP_DIR]}\n")
    small.recipe_yaml("new", needs + "tests: [{python: {imports: [new]}}, {script: [python -m new]}]\n")
    small.run("nightly", "--to", "local", "--date", "20260301")

    elsewhere = Sandpit.under(tmp_path / "elsewhere")
    shutil.rmtree(elsewhere.root)
    shutil.copytree(small.root, elsewhere.root, ignore=shutil.ignore_patterns("recipes", "variants", "jobs"))
    verify = ("channel", "verify", "local", "--test")
    assert "local is sound; tests: 5 passed" in elsewhere.run(*verify).out
    elsewhere.run("publish", with_tests(tmp_path, "mkl", "2.0", text="crashes"), "--to", "upstream")
    elsewhere.run("channel", "verify", "local")
    failed = elsewhere.run(*verify, status=1)
    assert "test `import old`" in failed.err
    assert "test `import new`" in failed.err
    assert "AssertionError" in failed.err
