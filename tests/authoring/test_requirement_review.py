import shutil
from pathlib import Path

import pytest

from condabuild_tools.authoring.requirement_review import compare, review_requirements
from condabuild_tools.authoring.source_metadata import read_metadata
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import silent
from condabuild_tools.core.job import Job, Output
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.workspace import Workspace

HEADERS = "Metadata-Version: 2.1\nName: tool\nRequires-Python: >=3.9\n"
SPELLINGS = {
    "PKG-INFO": HEADERS + 'Requires-Dist: a>=1\nRequires-Dist: b; extra == "x"\n',
    "requires.txt": "a>=1\n\n[x]\nb\n",
    "pyproject.toml": '[project]\ndependencies = ["a>=1"]\noptional-dependencies = {x = ["b"]}',
    "setup.cfg": "[options]\ninstall_requires =\n  # why\n  a>=1\n[options.extras_require]\nx = b\n",
    "setup.py": "NEEDS = ['a>=1']\nsetup(version=find(), install_requires=NEEDS, extras_require={'x': 'b'})",
}


def output(run, host=(), name="tool", subdir="noarch"):
    requirements = {"run": list(run), "host": ["python", *host]}
    return Output(name, "1.0", "0", subdir, requirements, {"python": "3.12"})


def job_of(*outputs, subdir="linux-64", sources=()):
    return Job("tool", "tool", Path("meta.yaml"), "cpu", subdir, subdir, outputs, sources=sources)


def mismatches(job, *requires, python=">=3"):
    lines = "".join(f"Requires-Dist: {each}\n" for each in requires)
    text = f"Metadata-Version: 2.4\nName: tool\nRequires-Python: {python}\n{lines}"
    return [f"{each.change} {each.name}" for each in compare(job, read_metadata({"PKG-INFO": text}))]


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_file_that_states_requirements_is_read(name):
    metadata = read_metadata({"PKG-INFO": HEADERS, name: SPELLINGS[name]})
    assert (metadata.file, metadata.project, str(metadata.python)) == (name, "tool", ">=3.9")
    assert list(map(str, metadata.requires)) == ["a>=1", 'b; extra == "x"']


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": "setup(install_requires=read('requirements.txt'))"},
        {"setup.py": "NEEDS = ['a']\nNEEDS.append('b')\nsetup(install_requires=NEEDS)"},
        {"setup.py": "setup(**arguments)"},
        {"setup.py": "setup()", "setup.cfg": "[options]\ninstall_requires = file: requirements.txt"},
        {"setup.py": "setup(pbr=True)"},
        {"pyproject.toml": '[project]\nname = "a"\n[tool.poetry.dependencies]\nb = "*"'},
        {"pyproject.toml": '[project]\ndynamic = ["dependencies"]'},
    ],
)
def test_requirements_that_only_a_build_knows_are_not_guessed(files):
    with pytest.raises(RecipesError, match="only to its own build"):
        read_metadata(files)


@pytest.mark.parametrize(
    ("recipe", "source", "expected"),
    [
        ("a >=1.4,<2", "a~=1.4", []),
        ("a >=1.4,<2.0a0", "a>=1.4.0,<2", []),
        ("a 1.4.*", "a==1.4.*", []),
        ("a 1.4", "a==1.4.*", []),
        ("a ==1.4.2", "a==1.4.2", []),
        ("a >=1", "a>1", ["changed a"]),
        ("a >=2.9.0.post0", "a>=2.9.0.post0", []),
        ("a ==0.47b0", "a==0.48b0", ["changed a"]),
        ("yaml", "pyyaml", ["added pyyaml", "dropped yaml"]),
        ("a", "a>=0.1", ["changed a"]),
        ("a >=1,<2", "a>=1", ["changed a"]),
        ("a >=1", "a>=1,!=1.5.1", ["changed a"]),
        ("typing_extensions", "Typing-Extensions", []),
        ("pytorch >=2", "torch>=2", []),
        ("matplotlib-base", "matplotlib[all]", []),
        ("msgpack-python >=1", "msgpack>=1.1", ["changed msgpack"]),
        ("__unix", "a; sys_platform == 'win32'", []),
        ("__unix", "a; python_version < '3.10'", []),
        ("__unix", "a; python_version < '3.11'", ["added a"]),
        ("a", "a; sys_platform == 'win32'", []),
        ("a", "a; extra == 'fast'", ["dropped a"]),
    ],
)
def test_requirements_are_compared_by_meaning(recipe, source, expected):
    assert mismatches(job_of(output(["python >=3.10", recipe])), source) == expected


def test_a_compiled_package_is_held_to_its_own_python_and_platform():
    job = job_of(output(["python", "libz"], host=["numpy", "libz"], subdir="win-64"), subdir="win-64")
    requires = ["numpy>=1.21", "tomli; python_version < '3.11'", "colorama; os_name == 'nt'"]
    assert mismatches(job, *requires, python=">=3.12.1") == ["added colorama"]
    assert mismatches(job, python=">=3.13") == ["changed python"]


def test_an_output_has_what_its_siblings_bring():
    job = job_of(
        output(["python", "a"], name="tool-base"),
        output(["python", "tool-base 1.0 0", "b"]),
        output(["python", "tool", "pytest"], name="tool-tests"),
    )
    assert mismatches(job, "a", "b", "c") == ["added c"]


@pytest.mark.parametrize("kind", ["gztar", "bztar", "xztar", "tar", "zip", "damaged"])
def test_the_source_is_read_from_any_archive(pit, tmp_path, kind):
    pit.recipe("tool")
    pit.write("tool-1.0/PKG-INFO", HEADERS)
    pit.write("tool-1.0/src/tool.egg-info/requires.txt", "a\r\n")
    pit.write("tool-1.0/vendored/other/PKG-INFO", SPELLINGS["PKG-INFO"])
    file = Path(shutil.make_archive(tmp_path / "a", kind.replace("damaged", "gztar"), pit.root, "tool-1.0"))
    if kind == "damaged":
        file.write_bytes(file.read_bytes()[:100])
    workspace = Workspace.find(pit.root)
    job = job_of(output(["python >=3.9"]), sources=({"url": str(file)},))

    review = review_requirements(workspace.recipe("tool"), [job], Services(workspace, silent))

    assert [each.source for each in review.mismatches] == ([] if kind == "damaged" else ["a"])
    assert ("cannot be read" in review.problem) == (kind == "damaged")
