import jinja2
import pytest
from ruamel.yaml import YAML

from condabuild_tools.authoring.python_recipe import as_yaml
from condabuild_tools.planning.recipe_text import SELECTOR
from tests.support.published import sdist
from tests.support.workspaces import REPOSITORY

slow = pytest.mark.slow


def outcomes(job):
    return {test["outcome"] for test in job["tests"]}


@pytest.mark.slow
def test_templates_lint_clean_and_build(pit):
    pit.edit("variants/cpu.yaml", "pins:", "platforms: [linux-64]\npins:")
    for template in ("python", "c-extension", "cmake"):
        pit.run("new", f"my-{template}", "--template", template, "--maintainer", "conda-forge/core")

    checked = pit.run("check", "--json", "--no-sandbox")

    assert checked.json["findings"] == []
    assert [(job["status"], outcomes(job), job["audit"]) for job in checked.jobs.values()] == [
        ("built", {"passed"}, [])
    ] * 3


@slow
def test_the_cuda_template_builds_for_the_variants_architectures(pit):
    assert "variants/cu128.yaml" in pit.run("new", "kernels", "--template", "cuda").out

    checked = pit.run("check", "kernels", "--variant", "cu12*", "--json")

    assert (checked.json["findings"], checked.job["audit"]) == ([], [])
    assert "passed" in outcomes(checked.job)
    rules = pit.write("rules.yaml", "cuda_architectures: [8.6]")
    refusal = pit.run("audit", *checked.packages, "--no-install", "--rules", rules, status=1).out
    assert "has no device code for 8.6, only for 7.5, 8.0, 9.0, 9.0+PTX" in refusal


@slow
def test_the_torch_extension_template_builds(pit):
    pit.edit("variants/cpu.yaml", "pins:", "constraints: [pytorch 2.6.* cpu_generic*]\npins:")
    pit.run("new", "my-operator", "--template", "torch-extension")

    checked = pit.run("check", "--json")

    assert (checked.json["findings"], outcomes(checked.job)) == ([], {"passed"})


@slow
def test_the_steps_of_contributing_md_work_on_a_real_project(pit, index, commit):
    for version in ("2.0.0", "2.1.0"):
        index.add("iniconfig", sdist("iniconfig", version))
    commit(pit.root)
    steps = [
        line.split()[1:]
        for line in (REPOSITORY / "CONTRIBUTING.md").read_text().splitlines()
        if line.startswith("recipes ")
    ]
    assert [step[0] for step in steps] == ["new", "check", "outdated", "bump", "check"]

    built = [package.name for step in steps for package in _packages_after(pit, step)]

    assert [name.split("-")[1] for name in built] == ["2.0.0", "2.1.0"]


def _packages_after(pit, step):
    outcome = pit.run(*step, "--json")
    assert not outcome.json.get("findings")
    return outcome.packages if step == ["check"] else []


def test_a_project_on_the_index_and_a_local_one_give_clean_recipes(pit, index):
    project = {
        "pyproject.toml": """
[build-system]
requires = ["setuptools>=61"]
[project]
name = "Tiny.Tool"
version = "1.10"
description = "Costs {{ 6 * 7 }}: cheap # [win]"
requires-python = ">=3.10"
dependencies = ["six>=1.16"]
license = "Zlib"
scripts = {tiny = "tiny:main"}
""",
        "tiny/__init__.py": "def main(): pass",
        "LICENCE": "Do as you like.",
    }
    _, sha256 = index.add("tiny-tool", index.archive("tiny_tool-1.10", project))
    for path, text in project.items():
        pit.write(f"project/{path}", text)

    pit.run("new", "tiny-tool")
    pit.run("new", "./project")

    text = (pit.root / "recipes/tiny-tool/meta.yaml").read_text()
    for part in ('"1.10"', sha256, "noarch: python", "- six >=1.16", "tiny = tiny:main", "- LICENCE", "Zlib"):
        assert part in text
    assert "imports:\n    - tiny\n" in text
    assert "path: ../../project" in (pit.root / "recipes/tiny.tool/meta.yaml").read_text()
    assert pit.run("lint", "--json").json["findings"] == []


@slow
def test_a_cmake_archive_gives_a_recipe_that_builds(pit, index):
    lists = "cmake_minimum_required(VERSION 3.18)\nproject(Tiny VERSION 2.10 LANGUAGES C)\n"
    lists += "add_executable(tiny tiny.c)\ninstall(TARGETS tiny)\n"
    archive = index.archive("tiny", {"CMakeLists.txt": lists, "tiny.c": "int main(void) { return 0; }"})

    pit.run("new", archive)

    assert pit.run("check", "--json", "--no-sandbox").packages[0].name.startswith("tiny-2.10-")


@pytest.mark.parametrize(
    "text", ["{{ 6 * 7 }}", "a # [win]", "see [docs]", "a: b", "1.10", "no", '"é\\', "{% x"]
)
def test_a_projects_text_stays_text(text):
    line = f"summary: {as_yaml(text)}"
    assert not SELECTOR.match(line)
    assert YAML(typ="safe").load(jinja2.Template(line).render()) == {"summary": text}


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["taken", "--template", "python"], "already exists"),
        (["../escape", "--template", "python"], "cannot be a package's name"),
        (["absent"], "no project named `absent`"),
        (["./variants"], "has no pyproject.toml"),
    ],
)
def test_bad_input_writes_nothing(pit, index, words, complaint):
    pit.recipe("taken")
    before = set(pit.root.parent.glob("workspace/**/*"))
    assert complaint in pit.run("new", *words, status=2).err
    assert set(pit.root.parent.glob("workspace/**/*")) == before
