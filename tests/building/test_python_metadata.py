"""A relabelled package's Python metadata, as pip and importlib see it once it is installed."""

import hashlib
import json

import pytest

from condabuild_tools.building.finishing import PayloadEdits
from condabuild_tools.building.python_metadata import distributions_in, edits_for, own_projects
from condabuild_tools.core.archive import PATHS_JSON, members, read_info
from tests.support.workspaces import payload_of, quick_first

PIP_INSTALL = "$PYTHON -m pip install . --no-deps --no-build-isolation"

CHECK = """
import base64, hashlib, importlib.metadata, sys
expected = sys.argv[1]
for name in ("mlib-python", "mapp"):
    distribution = importlib.metadata.distribution(name)
    assert distribution.version == expected, distribution.version
    for file in filter(lambda file: file.hash, distribution.files):
        if file.name == "METADATA":
            found = base64.urlsafe_b64encode(hashlib.sha256(file.read_binary()).digest()).rstrip(b"=")
            assert found.decode() == file.hash.value and expected in str(file), file
assert importlib.metadata.version("vendored") == "0.3"
"""
VENDORED = (
    "mkdir $SP_DIR/vendored-0.3.dist-info; "
    "printf 'Metadata-Version: 2.1\\\\nName: vendored\\\\nVersion: 0.3\\\\n' "
    ">$SP_DIR/vendored-0.3.dist-info/METADATA"
)


def project(pit, recipe, name, requires=()):
    call = f"setup(name={name!r}, version='1.0.0', install_requires={requires!r})"
    pit.write(f"recipes/{recipe}/src/setup.py", f"from setuptools import setup\n{call}\n")


def assert_lists_its_files(package):
    listed = json.loads(read_info(package, PATHS_JSON)[PATHS_JSON])["paths"]
    files = {member.name: file.read() for member, file in members(package, "pkg") if file}
    facts = {name: (hashlib.sha256(data).hexdigest(), len(data)) for name, data in files.items()}
    assert {each["_path"]: (each["sha256"], each["size_in_bytes"]) for each in listed} == facts


@pytest.mark.parametrize(
    "case",
    quick_first(
        [
            ("--date", "20260101", "1.0.0.dev20260101", "==1.0.0"),
            ("--date", "20260101", "1.0.0.dev20260101", ">=1.0.0"),
            ("--version", "2.5", "2.5", "==1.0.0"),
        ]
    ),
)
def test_pip_agrees_with_a_relabelled_family(small, case):
    flag, value, version, bound = case
    project(small, "mlib", "mlib-python")
    project(small, "mapp", "mapp", [f"mlib_python{bound}"])
    small.recipe(
        "mlib",
        f"""
        source: {{path: src}}
        build:
          script: "{PIP_INSTALL}; {VENDORED}"
        requirements: {{host: [python, pip, setuptools], run: [python]}}
        """,
        version="1.0.0",
    )
    small.write("recipes/mapp/check.py", CHECK)
    small.recipe_yaml(
        "mapp",
        f"""
        source: {{path: src}}
        build: {{noarch: python, script: {PIP_INSTALL}}}
        requirements: {{host: [python, pip, setuptools], run: [python, mlib]}}
        tests:
          - script: [pip check, python check.py {version}]
            requirements: {{run: [pip]}}
            files: {{recipe: [check.py]}}
        """,
        version="1.0.0",
    )
    built = small.build("mlib", "mapp", flag, value)
    assert [test["outcome"] for test in built.json["jobs"][-1]["tests"]][-1] == "passed"
    for package in built.packages:
        assert_lists_its_files(package)
    assert (
        f"{version}.dist-info/METADATA"
        in read_info(built.package("mlib"), "info/files")["info/files"].decode()
    )


def test_egg_info_is_relabelled_but_a_real_conflict_and_the_description_stay(pit):
    site = "$PREFIX/lib/python3.12/site-packages"
    pit.write(
        "recipes/eggs/build.sh",
        f"""
        mkdir -p {site}/eggs-1.0-py3.12.egg-info {site}/eggs/_vendor/six-1.0.dist-info
        cd {site}
        printf 'Name: eggs\\nVersion: 1.0\\n\\nVersion: 1.0\\n' >eggs-1.0-py3.12.egg-info/PKG-INFO
        printf 'ham>=1.0\\n\\n[new]\\nham>=2\\n' >eggs-1.0-py3.12.egg-info/requires.txt
        printf 'Name: ham\\nVersion: 1.0\\n' >ham-1.0-py3.12.egg-info
        printf 'Name: six\\nVersion: 1.0\\n' >eggs/_vendor/six-1.0.dist-info/METADATA
        """,
    )
    pit.recipe("eggs")
    (package,) = pit.build("--date", "20260101", "--no-test").packages
    new = "1.0.dev20260101"
    assert {path.partition("site-packages/")[2]: text for path, text in payload_of(package).items()} == {
        f"eggs-{new}-py3.12.egg-info/PKG-INFO": f"Name: eggs\nVersion: {new}\n\nVersion: 1.0\n",
        f"eggs-{new}-py3.12.egg-info/requires.txt": f"ham=={new}\n\n[new]\nham>=2\n",
        f"ham-{new}-py3.12.egg-info": f"Name: ham\nVersion: {new}\n",
        "eggs/_vendor/six-1.0.dist-info/METADATA": "Name: six\nVersion: 1.0\n",
    }
    assert_lists_its_files(package)

    agreeing = distributions_in(package)
    assert edits_for(agreeing, own_projects(agreeing, "1.0", new)) == PayloadEdits()
