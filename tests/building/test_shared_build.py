"""One top-level build for several Pythons, as the PyTorch recipe has it, and its zip archive."""

import json
import subprocess

import pytest

from tests.support.programs import conda_forge_prefix
from tests.support.workspaces import PINS, Sandpit

RECIPE = """
requirements:
  build:
    - {{ compiler("c") }}
outputs:
  - name: libcore
    script: install.sh
    requirements:
      run:
        - libzlib
    test:
      commands:
        - test -f $PREFIX/lib/libcore.so
  - name: core
    script: bindings.sh
    requirements:
      build:
        - {{ compiler("c") }}
      host:
        - python
      run:
        - python
        - {{ pin_subpackage("libcore", exact=True) }}
    test:
      imports:
        - core
extra:
  recipes:
    gpu_tests:
      core: ["false"]
"""
CONFIG = """\
add_library(core SHARED IMPORTED)
set_target_properties(core PROPERTIES IMPORTED_LOCATION $PREFIX/lib/libcore.so)
"""


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    pit = Sandpit.under(tmp_path_factory.mktemp("shared"))
    pit.write("variants/cpu.yaml", PINS + '  python: ["3.11", "3.12"]\n')
    pit.recipe("core-split", RECIPE)
    pit.write(
        "recipes/core-split/build.sh",
        f"""
        echo ran >> {pit.root}/runs
        for n in 1 2 3; do echo "int part$n(void) {{ return $n; }}" > $n.c; $CC -fPIC -c $n.c; done
        $CC -shared -Wl,-soname,libcore.so 1.o 2.o 3.o -o libcore.so
        """,
    )
    pit.write(
        "recipes/core-split/install.sh",
        "mkdir -p $PREFIX/lib/cmake/core\ncp libcore.so $PREFIX/lib\n"
        f"cat > $PREFIX/lib/cmake/core/coreConfig.cmake <<END\n{CONFIG}END\n",
    )
    pit.write(
        "recipes/core-split/bindings.sh",
        'echo "int python = $CONDA_PY;" > bindings.c; $CC -c bindings.c; touch $SP_DIR/core.py\n',
    )
    pit.recipe(
        "user", "requirements:\n  host: [python, core]\n  run: [python, core]\ntest:\n  imports: [core]\n"
    )
    return pit, pit.run("nightly", "--to=local", "--date=20260101", "--json")


def test_the_top_level_script_runs_once_and_each_package_counts_its_own_compilations(night):
    pit, outcome = night
    job = outcome.jobs["core-split/cpu/linux-64"]
    assert (pit.root / "runs").read_text() == "ran\n"
    counts = [(name.split("-")[0], sum(each.values())) for name, each in job["compilations"].items()]
    assert counts == [("libcore", 3), ("core", 1), ("core", 1)]
    assert outcome.jobs["user/cpu/linux-64/py3.11"]["needs"] == [job["id"]]


def test_a_gpu_test_can_be_for_one_package(night):
    tests = night[1].jobs["core-split/cpu/linux-64"]["tests"]
    assert [each["package"].split("-")[0] for each in tests if "GPU" in each["name"]] == ["core", "core"]


def test_the_gate_rehearses_each_python_with_its_own_files(night):
    record = json.loads((night[0].root / "channel/releases/20260101/release.json").read_text())
    assert [each["python"] for each in record["installs"]] == ["3.11", "3.12"]
    for install in record["installs"]:
        tag = "py" + install["python"].replace(".", "")
        assert sorted(tag in key for key in install["expects"]) == [False, True, True]


def test_the_id_of_one_pythons_job_selects_the_shared_one(night):
    words = [
        "shell",
        "core-split",
        "--job=core-split/cpu/linux-64/py3.12",
        "--",
        "sh",
        "-c",
        "echo $PKG_NAME",
    ]
    assert night[0].run(*words).out.strip() == "core-split"


def test_a_runner_takes_the_id_of_one_pythons_job(night, tmp_path):
    pit, folders = night[0], ["--from", tmp_path / "in", "--output-folder", tmp_path / "out"]
    pit.edit("channels.yaml", "targets:", "ci: {install: 'git+https://example.org/r.git@v1'}\ntargets:")
    pit.run("ci", "generate")
    pit.run("ci", "plan", "--for=nightly", "--date=20260101", "--output-folder", tmp_path / "in")
    outcome = pit.run("ci", "build", "core-split/cpu/linux-64/py3.12", *folders, "--json")
    assert outcome.statuses == {"core-split/cpu/linux-64": "cached"}
    pit.run("ci", "build", "core-split/cpu/linux-64/py3.9", *folders, status=2)


def test_a_bundle_serves_a_cmake_project_wherever_it_is_unpacked(night, tmp_path):
    made = night[0].run("bundle", "libcore", "-c", "local", "--to", tmp_path, "--json").json
    tools = conda_forge_prefix("cmake", "ninja") / "bin"
    subprocess.run([tools / "cmake", "-E", "tar", "xf", made["bundle"]], cwd=tmp_path, check=True)
    assert (tmp_path / "libcore/lib/libz.so.1").is_symlink()
    assert any((tmp_path / "libcore/licenses/libzlib").iterdir())
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.19)\nproject(user NONE)\nfind_package(core REQUIRED)\n"
        "get_target_property(file core IMPORTED_LOCATION)\nfile(COPY ${file} DESTINATION found)\n"
    )
    configure = [tools / "cmake", "-B", "build", "-GNinja", f"-DCMAKE_MAKE_PROGRAM={tools / 'ninja'}"]
    subprocess.run([*configure, f"-DCMAKE_PREFIX_PATH={tmp_path / 'libcore'}"], cwd=tmp_path, check=True)
    assert (tmp_path / "build/found/libcore.so").is_file()
