import hashlib

import pytest

from condabuild_tools.authoring.upstream import Upstream
from tests.support.workspaces import quick_first

RECIPE = """\
{{% set version = "1.9" %}}
# Keep 1.9 in this comment.
package:
  name: tool
  version: {{{{ version }}}}

source:
  url: {url}/tool-{{{{ version }}}}.tar.gz  # [unix]
  sha256: {unix}  # [unix]
  url: {url}/tool-win-{{{{ version }}}}.tar.gz  # [win]
  sha256: {win}  # [win]

build:
  number:   4
"""


def sha256(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


def test_a_new_version_gets_each_platforms_hash_and_nothing_else_changes(pit, index):
    before = "\ufeff" + RECIPE.format(url=index.url, unix="a" * 64, win="b" * 64).replace("\n", "\r\n")
    file = pit.write("recipes/tool/meta.yaml", "")
    file.write_bytes(before.encode())
    unix = index.archive("tool-1.10", {"README": "unix"})

    assert "tool-win-1.10.tar.gz" in pit.run("bump", "tool", "1.10", status=1).err
    win = index.archive("tool-win-1.10", {"README": "win"})
    assert "+  number:   0" in pit.run("bump", "tool", "1.10", "--dry-run").out
    assert file.read_bytes() == before.encode()

    pit.run("bump", "tool", "1.10")

    after = before.replace('"1.9"', '"1.10"').replace("a" * 64, sha256(unix)).replace("b" * 64, sha256(win))
    assert file.read_bytes() == after.replace("  4", "  0").encode()
    assert [path.name for path in (pit.root / "recipes").iterdir()] == ["tool"]


PYTHON_PROJECT = """
build:
  number: 0
  noarch: python
requirements:
  host: [python, pip, setuptools]
  run: [python >=3.9, click >=7, six]
"""
PYPROJECT = """
[build-system]
requires = ["hatchling"]
[project]
name = "tool"
requires-python = ">=3.11"
dependencies = ["rich>=13", "click>=8.1"]
"""


@pytest.mark.parametrize("kind", quick_first(["archive", "git"]))
def test_a_new_version_is_compared_with_the_new_sources_metadata(pit, index, commit, tmp_path, kind):
    pit.write("variants/cpu.yaml", "platforms: [linux-64]\npins: {python: 3.12}")
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')"
    index.archive("tool-2.0", {"pyproject.toml": PYPROJECT, "setup.py": trap})
    commit(index.folder / "tool-2.0", "v2.0")
    source = {
        "archive": f"url: {index.url}/tool-{{{{ version }}}}.tar.gz\n  sha256: {'a' * 64}",
        "git": f"git_url: {index.folder}/tool-2.0\n  git_rev: v{{{{ version }}}}",
    }
    header = '{% set version = "1.0" %}\npackage:\n  name: tool\n  version: {{ version }}\n'
    file = pit.write("recipes/tool/meta.yaml", f"{header}source:\n  {source[kind]}\n{PYTHON_PROJECT}")

    assert pit.run("bump", "tool", "2.0").out.splitlines()[-6:] == [
        "tool: the requirements differ from the source's pyproject.toml",
        "  ~ run: the source needs python>=3.11, but the recipe has python >=3.9",
        "  + run: the source needs rich>=13, which the recipe lacks",
        "  ~ run: the source needs click>=8.1, but the recipe has click >=7",
        "  - run: the recipe has six, which the source does not list",
        "  + host: the source needs hatchling, which the recipe lacks",
    ]
    assert file.read_text().endswith(PYTHON_PROJECT)
    assert not (tmp_path / "ran").exists()


def test_a_feedstock_is_bumped_with_its_cis_pins_and_no_workspace(pit, index):
    for name in ("channels.yaml", "variants/cpu.yaml"):
        (pit.root / name).unlink()
    pit.write("tool/.ci_support/linux_64_.yaml", "python_min: ['3.10']")
    text = RECIPE.format(url=index.url, unix="a" * 64, win="b" * 64)
    text += "requirements:\n  run:\n    - python >={{ python_min }}\n"
    file = pit.write("tool/recipe/meta.yaml", text)
    new = index.archive("tool-2.0", {"setup.py": "setup(python_requires='>=3.11')"})

    assert "but the recipe has python >=3.10" in pit.run("bump", "./tool", "2.0").out

    assert sha256(new) in file.read_text()
    assert sorted(path.name for path in pit.root.iterdir()) == ["tool", "variants"]


def test_dependents_are_raised_through_the_whole_graph(pit):
    pit.write("variants/cpu.yaml", "platforms: [linux-64]")
    needs = {"base": "zlib", "middle": "base", "top": "middle", "other": "zlib"}
    files = [
        pit.recipe(name, f"build:\n  number: 1\nrequirements:\n  host:\n    - {need}\n")
        for name, need in needs.items()
    ]

    pit.run("bump", "base", "--dependents")

    assert ["number: 2" in file.read_text() for file in files] == [True, True, True, False]


def test_a_version_from_elsewhere_is_refused(pit):
    pit.write("variants/cpu.yaml", "platforms: [linux-64]\npins: {wanted: 1.0}")
    pit.recipe("tool", version="{{ wanted }}")
    assert "meta.yaml:3: the version 1.0 is not written" in pit.run("bump", "tool", "2.0", status=2).err


def test_outdated_asks_the_index_and_git_tags(pit, index, commit, tmp_path):
    pit.write("variants/cpu.yaml", "platforms: [linux-64]")
    releases = {v: index.archive(f"tool-{v}", {"README": v}) for v in ("1.9", "1.10", "1.11", "2.0rc1")}
    places = {
        v: index.add("tool", file, "data-yanked" if v == "1.11" else "") for v, file in releases.items()
    }
    file = pit.recipe("tool", "source:\n  url: {}\n  sha256: {}\n".format(*places["1.9"]), version="1.9")
    (upstream := tmp_path / "upstream").mkdir()
    commit(upstream, "v1.0", "v1.1rc1", "nightly-2030", "docs/9.0")
    pit.recipe("tagged", f"source:\n  git_url: {upstream}\n  git_rev: v1.0\n")
    pit.recipe("gone", "extra:\n  recipes:\n    upstream: pypi:gone\n")
    pit.recipe("plain")

    found = pit.run("outdated", "--json", status=1).json["recipes"]

    assert {each["recipe"]: (each["status"], each["newest"]) for each in found} == {
        "tool": ("outdated", "1.10"),
        "tagged": ("current", "1.0"),
        "gone": ("failed", None),
        "plain": ("no upstream", None),
    }
    pit.run("bump", "tool", "--latest")
    assert all(part in file.read_text() for part in ('"1.10"', *places["1.10"]))


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("https://example.org/packages/source/t/tool-x/tool_x-1.0.tar.gz", "pypi:tool-x"),
        ("https://example.org/owner/tool/archive/refs/tags/v1.0.tar.gz", "https://example.org/owner/tool"),
        ("https://example.org/owner/tool/releases/download/v1/t.tgz", "https://example.org/owner/tool"),
        ("https://example.org/group/sub/tool/-/archive/1.0/t.tgz", "https://example.org/group/sub/tool"),
    ],
)
def test_the_upstream_is_inferred_from_an_address(url, address):
    assert Upstream.of([{"url": url}], None) == Upstream(address)
