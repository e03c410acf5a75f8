"""Whatever rendering really reads is an input, and what we write ourselves is none."""

import dataclasses
import subprocess
import sys

import pytest

from condabuild_tools.core.archive import read_info
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.events import silent
from condabuild_tools.planning import rendering
from condabuild_tools.planning.planner import make_plan
from condabuild_tools.planning.selection import Selection
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.cache import Cache
from condabuild_tools.workspace.workspace import Workspace
from tests.support.workspaces import payload_of, quick_first

#: Each gives the version, which FILE holds and the variable MY_NO too.
IN_JINJA = {
    "a file": "load_file_data('FILE')['v']",
    "a computed name": "environ['MY' ~ '_NO']",
    "a pattern in a file": r"load_file_regex(load_file='FILE', regex_pattern='\\d').group(0)",
    "a computed name with a default": "environ.get('my_no' | upper, '0')",
    "an attribute": "environ.MY_NO",
    "os.getenv": "os.getenv('MY' ~ '_NO')",
}
IN_SETUP_PY = {
    "a file": "json.load(open('FILE'))['v']",
    "whether a file exists": "'2' if os.path.exists('FILE.2') else '1'",
    "a variable": "os.environ.get('MY_NO', '0')",
    "a variable in a path": "os.path.expandvars('$MY_NO')",
    "a pattern": "str(1 + len(glob.glob('FILE.2')))",
    "whether a file can be read": "'2' if os.access('FILE.2', os.R_OK) else '1'",
    "a link": "os.readlink('FILE.link')",
}
UNREPEATABLE = {
    "time.strftime('%Y')": "reads the clock",
    "datetime.date.today().strftime('%Y')": "reads the clock",
    "subprocess.getoutput('echo 1')": "runs a program",
    "str(subprocess.call(['git', '-C', '/', 'describe']))": "runs a program",
    "str(len(os.listdir('/')))": "lists a folder",
}


def planned_version(pit, tmp_path, number):
    (tmp_path / "v.json").write_text(f'{{"v": "{number}"}}')
    (tmp_path / f"v.json.{number}").touch()
    (tmp_path / "v.json.link").unlink(missing_ok=True)
    (tmp_path / "v.json.link").symlink_to(str(number))
    outcome = pit.plan(env={"MY_NO": str(number)})
    assert "warning" not in outcome.err
    return outcome.job["outputs"][0]["version"]


def with_setup_py(pit, version):
    imports = "import datetime, glob, json, os, setuptools, subprocess, time"
    pit.write("project/setup.py", f"{imports}\nsetuptools.setup(version={version})\n")
    pit.recipe(
        "thing", "source:\n  path: ../../project\n", version="{{ load_setup_py_data().get('version') }}"
    )


@pytest.mark.parametrize("way", quick_first(IN_JINJA, 2))
def test_what_a_template_reads(small, tmp_path, way):
    expression = IN_JINJA[way].replace("FILE", str(tmp_path / "v.json"))
    small.recipe("thing", version=f"{{{{ {expression} }}}}")
    assert [planned_version(small, tmp_path, number) for number in (1, 2)] == ["1", "2"]


@pytest.mark.parametrize("way", quick_first(IN_SETUP_PY))
def test_what_a_setup_py_reads(small, tmp_path, way):
    with_setup_py(small, IN_SETUP_PY[way].replace("FILE", str(tmp_path / "v.json")))
    assert [planned_version(small, tmp_path, number) for number in (1, 2)] == ["1", "2"]


def test_the_build_gets_an_observed_variable_but_a_setup_py_gets_no_secret(small):
    env = {"MY_NO": "3", "MY_TOKEN": "12345678", "CFLAGS": "-O9", "DATABASE": "db://me:word@host.invalid"}
    with_setup_py(small, f"'.'.join(os.environ.get(name, '0') for name in {list(env)})")
    (package,) = small.build(env=env).packages
    assert package.name == "thing-3.0.0.0-0.conda"


@pytest.mark.slow
def test_git_in_the_source_and_a_path_inside_a_command_do_not_keep_a_job_from_the_cache(small, tmp_path):
    with_setup_py(small, "str(subprocess.call(['git', 'describe', '--match=v*'], cwd=os.getcwd()))")
    with (small.root / "recipes/thing/meta.yaml").open("a") as recipe:
        recipe.write(f'test:\n  commands:\n    - date +%N >"{tmp_path}/written"\n')
    assert "warning" not in small.build().err
    assert small.build().job["status"] == "cached"


def test_a_source_that_is_an_output_folder_is_taken_whole(small):
    small.write("dist/README", "")
    small.recipe("first")
    small.build("--output-folder=dist")
    small.recipe("second", "source:\n  path: ../../dist\nbuild:\n  script: ls linux-64 >$PREFIX/seen\n")
    assert payload_of(small.build("second").package("second")) == {"seen": "first-1.0-0.conda\n"}


def test_a_template_that_reads_the_clock_is_not_cached_and_says_so(small):
    small.recipe("thing", "about:\n  summary: at {{ time.time() }}\n")
    assert "reads the clock" in small.build().err
    assert small.build().job["status"] == "built"


@pytest.mark.parametrize("expression", quick_first(UNREPEATABLE))
def test_nor_is_a_setup_py_that_reads_what_has_no_hash(small, expression):
    with_setup_py(small, expression)
    assert UNREPEATABLE[expression] in small.plan().err
    assert not any(small.cache.glob("renders/*"))


@pytest.mark.parametrize("kind", quick_first(["recipe", "recipe_yaml"]))
def test_a_patch_at_an_absolute_path(small, tmp_path, kind):
    small.write("project/file", "0\n")
    source = f"source:\n  path: ../../project\n  patches:\n    - {tmp_path}/fix.patch\n"
    getattr(small, kind)("thing", source + "build:\n  script: cp file $PREFIX\n")
    for text in "12":
        (tmp_path / "fix.patch").write_text(f"--- a/file\n+++ b/file\n@@ -1 +1 @@\n-0\n+{text}\n")
        assert payload_of(small.build().package("thing")) == {"file": f"{text}\n"}


@pytest.mark.slow
def test_a_licence_of_one_output_at_an_absolute_path(small, tmp_path):
    small.recipe("thing", f"outputs:\n  - name: part\n    about:\n      license_file: {tmp_path}/LICENCE\n")
    for text in ("one", "two"):
        (tmp_path / "LICENCE").write_text(text)
        licences = read_info(small.build().package("part"), "info/licenses/LICENSE0.txt")
        assert list(licences.values()) == [text.encode()]


def test_a_folder_of_licences_at_a_long_absolute_path(small, tmp_path):
    folder = tmp_path / ("a name with spaces " * 5).strip()
    folder.mkdir()
    small.recipe("thing", f"about:\n  license: MIT\n  license_file: {folder}/\n")
    for text in ("one", "two"):
        (folder / "LICENCE").write_text(text)
        assert small.build().job["status"] == "built"
    assert small.build().job["status"] == "cached"


def test_a_folder_that_is_only_named_is_not_read(small, tmp_path):
    (tmp_path / "named").mkdir()
    small.recipe_yaml("thing", f"context: {{separator: /, folder: {tmp_path}/named/}}\n")
    small.build()
    (tmp_path / "named" / "file").touch()
    assert small.build().job["status"] == "cached"


@pytest.mark.slow
def test_a_script_that_is_named_without_its_suffix(small, tmp_path):
    small.recipe_yaml("thing", f"build:\n  script:\n    file: {tmp_path}/script\n")
    for text in "12":
        (tmp_path / "script.sh").write_text(f"echo {text} >$PREFIX/made")
        assert payload_of(small.build().package("thing")) == {"made": f"{text}\n"}


def test_a_recipe_yaml_that_computes_a_variables_name(small):
    small.recipe_yaml("thing", "context: {name: MY_NO}\n", version="${{ env.get(name, default=0) }}")
    planned = small.plan(env={"MY_NO": "7"})
    assert planned.job["outputs"][0]["version"] == "7"
    assert "recipe.yaml:3: this finds one of your variables only if" in planned.err


def test_a_render_that_never_ends_is_refused(small, monkeypatch):
    small.recipe("thing", "{% for each in range(10 ** 15) %}{% endfor %}\n")
    monkeypatch.setattr(rendering, "RENDER_SECONDS", 3)
    workspace = dataclasses.replace(Workspace.find(small.root), cache=Cache(small.cache))
    with Services(workspace, silent) as services, pytest.raises(InputError, match="was not rendered within"):
        make_plan(Selection(), services)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux names the file behind standard output")
def test_our_own_output_in_a_source_is_no_input_but_the_users_file_beside_it_is(small):
    small.recipe("thing", "source:\n  path: ../..\nbuild:\n  script: find . -type f >$PREFIX/seen\n")
    small.write("out/notes", "mine")

    def build(*words):
        with (small.root / "build.log").open("w") as log:
            assert small.start("build", *words, stdout=log, stderr=log).wait() == 0
        return (small.root / "build.log").read_text()

    words = ("--output-folder=out", "--junit=reports/junit.xml")
    assert ": built" in build(*words)
    assert ": cached" in build(*words)
    assert ": cached" in build()
    with subprocess.Popen(["tee", "build.log"], cwd=small.root, stdin=subprocess.PIPE) as tee:
        assert small.start("build", stdout=tee.stdin, stderr=tee.stdin).wait() == 0
    assert ": cached" in (small.root / "build.log").read_text()
    small.write("out/notes", "changed")
    assert "source changed: out/notes)" in build(*words)
    small.write("reports/junit.xml", "now mine")
    assert "source added: reports/junit.xml)" in build()


def test_a_setup_py_has_yaml_as_it_is(small):
    with_setup_py(small, "yaml.safe_load(stream='!v 1.5').text")
    own_tag = "class V:\n    text = '1.5'\nyaml.SafeLoader.add_constructor('!v', lambda *_: V())\n"
    small.edit("project/setup.py", "setuptools.setup(", f"import yaml\n{own_tag}setuptools.setup(")
    assert small.plan().job["outputs"][0]["version"] == "1.5"
