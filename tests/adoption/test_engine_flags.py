"""The flags that people bring from conda-build and rattler-build."""

import json
import re
import subprocess
import textwrap
import zipfile
from pathlib import Path

import pytest
import zstandard

from condabuild_tools.cli import engine_flags
from condabuild_tools.cli.build import build
from condabuild_tools.core.archive import read_info
from condabuild_tools.toolchain.environments import CONDA_BUILD, program_in, provision
from tests.support.programs import CACHE
from tests.support.workspaces import REPOSITORY, payload_of, quick_first

USES_PINS = """
    build:
      string: py{{ py }}_np{{ numpy }}
    requirements:
      host:
        - python
        - numpy
"""
V1_USES_PINS = "requirements:\n  host:\n    - python\n    - numpy\n"
WRITES_A_FILE = "build:\n  script: mkdir -p $PREFIX/share && echo one >$PREFIX/share/NAME.txt\n"


def pins_of(outcome, *keys):
    return sorted(tuple(job["pins"][key] for key in keys) for job in outcome.json["jobs"] if job["pins"])


@pytest.mark.parametrize("command", [["conda-build"], ["rattler-build", "build"]])
def test_every_flag_of_the_engines_has_an_answer(command):
    program = program_in(provision(CONDA_BUILD, CACHE, print, None), command[0])
    printed = subprocess.run(
        [program, *command[1:], "--help"], capture_output=True, text=True, check=True
    ).stdout
    headings = re.findall(r"(?m)^ {2,6}(--?\w.*?)(?:  |$)", printed)
    theirs = {flag for line in headings for flag in re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", line)}
    own = {flag for each in build.params for flag in (*each.opts, *each.secondary_opts)}
    tables = (
        engine_flags.SAME_AS,
        engine_flags.BEFORE_A_RECIPE,
        engine_flags.ALREADY_SO,
        engine_flags.INSTEAD,
    )
    assert len(theirs) > 30
    assert theirs - own.union(*tables) <= {"-h", "--help"}
    page = (REPOSITORY / "docs/engine-flags.md").read_text()
    documented = set(re.findall(r"(?<![\w-])--?[A-Za-z][\w-]*", page))
    assert {*engine_flags.SAME_AS, *engine_flags.ALREADY_SO} <= documented


def test_a_foreign_flag_is_translated_passed_over_or_answered(pit):
    pit.recipe("app")
    went_on = pit.plan("--recipe=recipes/app", "--target-platform", "osx-arm64", "--no-anaconda-upload")
    assert list(went_on.jobs) == ["app/cpu/osx-arm64"]
    assert went_on.err == "--no-anaconda-upload is not needed: nothing is uploaded without --publish.\n"
    stopped = pit.build("--croot", "somewhere", status=2)
    assert stopped.err.count("\n") == 1
    assert "RECIPES_CACHE_DIR" in stopped.json["error"]["message"]


def test_a_python_that_no_variant_lists_is_built_with_the_last_zipped_row(pit):
    pit.write(
        "variants/cpu.yaml", "pins: {python: [3.11, 3.12], numpy: [1.23, 1.26]}\nzip_keys: [python, numpy]"
    )
    pit.write("variants/old.yaml", "pins: {python: 3.9, numpy: 1.21}")
    pit.recipe("app", USES_PINS)
    new = pit.plan("--variant", "cpu", "--python", "311", "--python", "3.13")
    assert pins_of(new, "python", "numpy") == [("3.11", "1.23"), ("3.13", "1.26")]
    listed_by_one = pit.plan("--python", "3.9")
    assert listed_by_one.statuses == {"app/old/linux-64/py3.9": "planned", "app/cpu/linux-64": "skipped"}


@pytest.mark.parametrize("is_v1", [False, True])
def test_pins_from_flags_win_over_files(pit, is_v1):
    pit.recipe_yaml("app", V1_USES_PINS) if is_v1 else pit.recipe("app", USES_PINS)
    file = pit.write("pins.yaml", "python:\n  - '3.9'\nnumpy:\n  - '1.20'\n")
    for flags in (
        ["--variants", "{python: [3.10, 3.11]}", "--numpy", "2.0"],
        ["--variant", "python=3.10,3.11", "--variant", "numpy=2.0"],
    ):
        planned = pit.plan("--variant-config", file, *flags)
        assert pins_of(planned, "python", "numpy") == [("3.10", "2.0"), ("3.11", "2.0")]
    assert pins_of(pit.plan("-e", file), "python", "numpy") == [("3.12", "1.20")]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--variants", "python=3.12"], "{python: [3.11, 3.12]}"),
        (["--variants", "{a: {b: c}}"], "--variants"),
        (["--variant", "python="], "KEY=VALUE"),
        (["--extra-meta", "sha"], "KEY=VALUE"),
        (["--package-format", "zip"], "tar.bz2"),
        (["--package-format", "conda:23"], "from -7 to 22"),
        (["--zstd-compression-level", "best"], "`max`"),
        (["--package-format", "conda:3", "--zstd-compression-level", "4"], "different levels"),
        (["--override-channels"], "-c CHANNEL"),
        (["-m", "migration.yaml"], "recipes migrate"),
        (["--clobber-file", "migration.yaml"], "rattler-build has no"),
    ],
)
def test_a_wrong_value_is_refused_with_the_right_form(pit, flags, said):
    pit.recipe_yaml("app")
    pit.write("migration.yaml", "__migrator:\n  kind: version\nzlib:\n  - '2'\n")
    assert said in pit.plan(*flags, status=2).err


def test_append_and_clobber_files_reach_the_named_recipe_and_its_key(small):
    small.recipe("base", WRITES_A_FILE.replace("NAME", "base"))
    small.recipe("app", "source:\n  path: src\nrequirements:\n  run:\n    - base\n")
    small.write("recipes/app/src/file", "")
    small.write("append.yaml", "requirements:\n  run: [liba]\n")
    small.write("clobber.yaml", WRITES_A_FILE.replace("NAME", "app") + "  number: 7\n")
    flags = ["app", "--append-file", "append.yaml", "--clobber-file", "clobber.yaml"]
    built = small.build(*flags, "--extra-meta", "sha=abc", "url=a=b")
    assert [path.name for path in built.packages] == ["base-1.0-0.conda", "app-1.0-7.conda"]
    info = read_info(built.package("app"), "info/index.json", "info/about.json")
    assert json.loads(info["info/index.json"])["depends"] == ["base", "liba"]
    assert json.loads(info["info/about.json"])["extra"].items() >= {"sha": "abc", "url": "a=b"}.items()
    small.edit("clobber.yaml", "echo one", "echo two")
    again = small.build(*flags, "--extra-meta", "sha=abc", "url=a=b")
    assert list(again.statuses.values()) == ["cached", "built"]
    assert payload_of(again.package("app")) == {"share/app.txt": "two\n"}


def test_a_mistake_in_a_clobber_file_names_that_file(pit):
    pit.recipe("app")
    pit.write("clobber.yaml", "build:\n  number: 1\n string: a\n")
    assert (
        pit.plan("--clobber-file", "clobber.yaml", status=2).json["error"]["file"].endswith("/clobber.yaml")
    )


@pytest.mark.parametrize("kind", quick_first(["recipe", "recipe_yaml"]))
def test_output_foretells_the_files_of_the_older_format(small, kind):
    write = getattr(small, kind)
    write("base", WRITES_A_FILE.replace("NAME", "base"))
    check = "test -f $PREFIX/share/base.txt"
    tests = f"test:\n  commands:\n    - {check}\n" if kind == "recipe" else f"tests:\n  - script: {check}\n"
    write("app", "requirements:\n  host:\n    - liba\n    - base\n  run:\n    - base\n" + tests)
    flags = ["app", "--package-format", "tar.bz2", "--output-folder", "dist"]
    foretold = small.run("build", *flags, "--output").out.split()
    assert not (small.root / "dist").exists()
    built = small.build(*flags, "--publish", "local")
    assert foretold == [str(built.package("app"))]
    assert set(built.tests.values()) == {"passed", "untested"}
    assert payload_of(built.package("base")) == {"share/base.txt": "one\n"}
    index = json.loads((small.root / "channel/linux-64/repodata.json").read_text())
    assert sorted(index["packages"]) == sorted(path.name for path in built.packages)
    assert set(small.build(*flags, "--zstd-compression-level=22").statuses.values()) == {"cached"}


@pytest.mark.parametrize(
    ("kind", "engine"),
    [
        ("recipe", "mamba"),
        pytest.param("recipe_yaml", "mamba", marks=pytest.mark.slow),
        pytest.param("recipe", "stock", marks=pytest.mark.slow),
        pytest.param("recipe", "boa", marks=pytest.mark.slow),
    ],
)
def test_the_payload_is_compressed_at_the_level_that_is_asked_for(pit, kind, engine):
    # The zeros are more than the window of level 19 holds.
    script = "cp $RECIPE_DIR/text $PREFIX && head -c 9000000 /dev/zero >$PREFIX/zeros"
    getattr(pit, kind)("app", f"build:\n  script: {script}\n")
    pit.write("recipes/app/text", "".join(each.read_text() for each in sorted(REPOSITORY.glob("docs/*.md"))))
    for flag, level in (
        ("--package-format=conda:min", -7),
        ("--package-format=conda:0", 0),
        ("--zstd-compression-level=22", 22),
    ):
        with zipfile.ZipFile(pit.build(flag, "--engine", engine).package("app")) as package:
            payload = package.read(next(name for name in package.namelist() if name.startswith("pkg-")))
        by_the_library = zstandard.compress(zstandard.decompress(payload), level)
        assert len(payload) == pytest.approx(len(by_the_library), rel=0.01)
        windows = {zstandard.get_frame_parameters(each).window_size for each in (payload, by_the_library)}
        assert len(windows) == 1
    again = pit.build("--package-format=conda:max", "--engine", engine)
    assert list(again.statuses.values()) == ["cached"]


def test_output_names_the_file_in_the_cache_where_no_folder_is_given(small):
    small.recipe("app", WRITES_A_FILE)
    foretold = Path(small.run("build", "--output").out.strip())
    assert not foretold.exists()
    assert small.build().packages == [foretold]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["recipe", "recipe_yaml"])
def test_overlinking_fails_only_when_asked(pit, kind):
    compiler = "{{ compiler('c') }}" if kind == "recipe" else "${{ compiler('c') }}"
    getattr(pit, kind)(
        "app",
        f"""
        build:
          script:
            - mkdir -p $PREFIX/bin
            - echo 'char *zlibVersion(); int main() {{ return !zlibVersion(); }}' >app.c
            - $CC $LDFLAGS app.c -l:libz.so.1 -o $PREFIX/bin/app
        requirements:
          build:
            - {compiler}
          host:
            - libpng
        """,
    )
    pit.build()
    failed = pit.build("--error-overlinking", status=1)
    assert "libz.so" in Path(failed.job["log"]).read_text() + failed.job["reason"]
    assert pit.build("--error-overdepending", status=1)


def test_a_new_python_joins_the_recipes_own_zipped_rows(project):
    project.write("meta.yaml", "package:\n  name: app\n  version: '1'\n" + textwrap.dedent(USES_PINS))
    project.write(
        "conda_build_config.yaml", "python: [3.11, 3.12]\nnumpy: [1.23, 1.26]\nzip_keys: [python, numpy]"
    )
    planned = project.plan("--python", "3.11", "--python", "3.14t")
    assert pins_of(planned, "python", "numpy") == [("3.11", "1.23"), ("3.14.* *_cp314t", "1.26")]
    assert "app/default/linux-64/py3.14t" in planned.jobs


@pytest.mark.parametrize("words", [["--skip-existing", "."], ["--skip-existing=all"], ["--skip-existing"]])
def test_skip_existing_needs_no_target(project, offline, words):
    project.write("meta.yaml", "package:\n  name: app\n  version: '1'\n")
    assert "only the jobs in the cache" in project.build(*offline, "--output", *words).err


def test_an_output_folder_costs_no_published_or_foreign_file(small):
    small.recipe("app", WRITES_A_FILE)
    built = small.build("--publish", "local", "--skip-existing", "app").packages[0]
    foreign = [
        small.write(f"mine/{name}", "{}") for name in ("noarch/repodata.json", "linux-64/app-1.0-0.tar.bz2")
    ]
    small.build("--output-folder", "mine")
    assert [each.read_text() for each in foreign] == ["{}", "{}"]
    small.edit("recipes/app/meta.yaml", "echo one", "echo two")
    assert "is published" in small.build("--output-folder", "channel", status=1).err
    assert (small.root / "channel/linux-64" / built.name).read_bytes() == built.read_bytes()
