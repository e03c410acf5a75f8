import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from condabuild_tools.authoring.lint.lint import ALLOWABLE
from tests.authoring.conftest import run_git
from tests.support.workspaces import REPOSITORY, Sandpit

DATA = YAML(typ="safe").load(Path(__file__).with_name("lint_cases.yaml"))
CASES = {case["rule"]: case for case in DATA["cases"]}


def recipe_text(name, replacements):
    text = DATA["sound"]
    for old, new in replacements.items():
        assert old in text, old
        text = text.replace(old, new, 1)
    return text.replace("NAME", name)


def findings_by_recipe(outcome):
    found = {}
    for finding in outcome.json["findings"]:
        found.setdefault(Path(finding["file"]).parent.name, []).append(finding)
    return found


@pytest.fixture(scope="module")
def linted(tmp_path_factory):
    """All cases in one workspace, linted before and after --fix. The platform is not this machine's."""
    pit = Sandpit.under(tmp_path_factory.mktemp("lint"))
    pit.write("variants/cpu.yaml", "platforms: [win-64]\npins: {level: [1.2, 1.3], mkl: 2022.2}")
    for name in ("neighbour", "same-build-number-fails", "same-build-number-passes"):
        pit.write(f"recipes/{name}/meta.yaml", recipe_text(name, {}))
    for words in (["init"], ["add", "-A"], ["commit", "-m", "Before"]):
        run_git(pit.root, *words)
    for rule, case in CASES.items():
        for kind in {"fails", "passes"} & case.keys():
            pit.write(f"recipes/{rule}-{kind}/meta.yaml", recipe_text(f"{rule}-{kind}", case[kind]))
            if "config" in case:
                pit.write(f"recipes/{rule}-{kind}/conda_build_config.yaml", case["config"])
    before = findings_by_recipe(pit.run("lint", "--json", "--conda-forge", status=1))
    fixable = [f"{rule}-fails" for rule, case in CASES.items() if case.get("fixed")]
    return before, findings_by_recipe(pit.run("lint", "--json", "--fix", *fixable, status=None))


def test_each_rule_finds_its_case_and_spares_the_other(linted, subtests):
    before, after = linted
    for rule, case in CASES.items():
        with subtests.test(rule):
            lines = recipe_text("", case["fails"]).split("\n")
            line = next(number for number, text in enumerate(lines, 1) if case["at"] in text)
            found = [each for each in before.get(f"{rule}-fails", []) if each["id"] == rule]
            assert line in [each["line"] for each in found], before.get(f"{rule}-fails")
            assert all(each["mend"] and each["fixable"] == bool(case.get("fixed")) for each in found)
            assert rule not in [each["id"] for each in before.get(f"{rule}-passes", [])]
            assert f"{rule}-fails" not in after
    # The cases with no `passes` of their own are variations of this recipe.
    assert [each["id"] for each in before["neighbour"]] == ["output-owned"]


def test_every_rule_has_a_case_and_is_documented():
    documented = set(re.findall(r"`([a-z-]+)`", (REPOSITORY / "docs" / "lint.md").read_text()))
    assert set(ALLOWABLE) <= set(CASES) <= documented


def test_allowances_annotations_and_files_as_a_hook_names_them(pit):
    pit.write("variants/cpu.yaml", "platforms: [linux-64]")
    allowance = "extra:\n  recipes:\n    lint:\n      allow:\n        - build-tool-in-run"
    pit.write("recipes/a/meta.yaml", recipe_text("a", {"zlib": "cmake\n    - mkl", "extra:": allowance}))
    pit.write("recipes/b/meta.yaml", recipe_text("b", {"zlib": "cmake"}))

    outcome = pit.run("lint", "--github", pit.write("recipes/a/build.sh", "true"), status=1)

    (annotation,) = [line for line in outcome.out.splitlines() if line.startswith("::")]
    assert annotation.startswith("::error file=recipes/a/meta.yaml,line=11,title=unbounded-pin::`mkl` has")
    assert "%0AWrite" in annotation


@pytest.mark.slow
def test_a_project_is_linted_with_no_workspace(pit):
    (pit.root / "channels.yaml").unlink()
    pit.write("conda.recipe/meta.yaml", recipe_text("a", {"zlib": "cmake"}))
    findings = pit.run("lint", ".", "--json", status=1).json["findings"]
    assert [each["id"] for each in findings] == ["build-tool-in-run"]


@pytest.mark.slow
def test_the_shipped_recipes_lint_clean(pit):
    findings = pit.run("-C", REPOSITORY, "lint", "--json", status=None).json["findings"]
    assert [each for each in findings if each["id"] != "same-build-number"] == []


def test_conda_smithy_fails_neither_a_list_in_brackets_nor_a_feedstock_setting_that_it_does_not_know(pit):
    pit.write("variants/cpu.yaml", "platforms: [linux-64]")
    lists = {
        "  run:\n    - zlib": "  run: [zlib, xz]",
        "number: 0": "number: 0\n  noarch: generic",
        "extra:": "extra:\n  recipes:\n    host_tools: [nvcc]\n    variants: [cpu, 'cu*']",
    }
    pit.write("recipes/lists/meta.yaml", recipe_text("lists", lists))
    pit.write("recipes/new/recipe/meta.yaml", recipe_text("new", {}))
    pit.write("recipes/new/conda-forge.yml", "not_invented_yet: {}\nprovider: {linux_64: a_new_service}\n")

    findings = pit.run("lint", "--json").json["findings"]

    assert [(each["id"], each["severity"]) for each in findings] == [("flow-list", "warning")] * 3
