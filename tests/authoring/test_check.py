import pytest

from condabuild_tools.cli.check_summary import Summary

BODY = """
build:
  number: 0
  noarch: generic
  script: echo {text} > $PREFIX/{name}.txt
requirements:
  run:
{run}
test:
  commands:
    - test -f $PREFIX/{name}.txt
about:
  license: Zlib
  summary: A case
"""


@pytest.fixture
def workspace(pit, commit):
    """`top` needs `middle`, which needs `base`; `aside` stands alone and uses the pin `word`."""
    pit.write("variants/cpu.yaml", "platforms: [linux-64]\npins: {word: hello}")
    pit.write(".gitignore", "channel/\n")
    for name, need in (("base", ""), ("middle", "base"), ("top", "middle"), ("aside", "")):
        text = BODY.format(name=name, text="{{ word }}" if name == "aside" else name, run=f"    - {need}")
        pit.recipe(name, text if need else text.replace("requirements:\n  run:\n    - \n", ""))
    commit(pit.root)
    return pit


def summary_of(pit):
    return (pit.root / ".recipes" / "check.md").read_text()


def test_a_change_is_built_with_all_downstream_and_compared_with_what_is_published(workspace):
    workspace.build("base", "--publish", "local")
    workspace.edit("recipes/base/meta.yaml", "echo base", "echo a longer text")
    assert workspace.run("check", "--json", "--no-sandbox", status=1).json["jobs"] == []
    assert "same-build-number" in summary_of(workspace)

    workspace.run("bump", "base")
    checked = workspace.run("check", "--json", env={"GITHUB_STEP_SUMMARY": str(workspace.cache / "step.md")})

    assert [job["recipe"] for job in checked.json["jobs"]] == ["base", "middle", "top"]
    summary = summary_of(workspace)
    for part in (
        "check: passed",
        "~ base.txt  5 B -> 14 B",
        "`top-1.0-0.conda` is new",
        "audit: no findings",
    ):
        assert part in summary
    assert ("Run in the sandbox" in summary) == checked.json["sandboxed"]
    assert (workspace.cache / "step.md").read_text() == summary


def test_a_new_package_is_shown_whole_and_compared_with_its_source(small, commit):
    small.write("variants/cpu.yaml", "platforms: [linux-64]\npins: {python: 3.12}")
    commit(small.root)
    small.write("recipes/tool/src/COPYING", "Take it.")
    small.write("recipes/tool/src/pyproject.toml", '[project]\nname = "tool"\ndependencies = ["rich>=13"]')
    small.recipe(
        "tool",
        """
        source:
          path: src
        build:
          number: 0
          noarch: generic
          script:
            - mkdir -p $PREFIX/share/tool $PREFIX/tests
            - echo "built in $SRC_DIR" > $PREFIX/share/tool/origin.txt
            - for n in $(seq 25); do touch $PREFIX/tests/$n; done
        requirements:
          run:
            - python
            - liba >=1.1
          run_constrained:
            - libb <2
        test:
          commands:
            - test -d $PREFIX/share/tool
        about:
          license: Zlib
          license_file: COPYING
          summary: A case
        """,
    )

    checked = small.run("check", "--json").json

    summary = summary_of(small)
    for part in (
        "license: Zlib\nlicense files: COPYING\ndepends:\n  liba >=1.1\n  python\nconstrains:\n  libb <2\n",
        "files: 26, ",
        "  share/tool/origin.txt  ",
        "  and 6 more in tests/\n",
        "audit:\n  warning ",
        "+ run: the source needs rich>=13, which the recipe lacks",
        "- run: the recipe has liba >=1.1, which the source does not list",
    ):
        assert part in summary
    assert [each["name"] for each in checked["requirements"][0]["mismatches"]] == ["rich", "liba"]


def test_a_changed_variant_selects_the_jobs_that_it_affects(workspace):
    assert workspace.run("check", "--json", "--no-sandbox").json["jobs"] == []
    assert "The changes affect no job" in summary_of(workspace)

    workspace.edit("variants/cpu.yaml", "hello", "goodbye")
    assert workspace.run("check", "--json", "--no-sandbox").job["recipe"] == "aside"
    assert "**No sandbox:**" in summary_of(workspace)

    workspace.edit("variants/cpu.yaml", "word", "wrod")
    assert "'word' is undefined" in workspace.run("check", "--no-sandbox", status=2).err
    assert "check: failed" in summary_of(workspace)


def test_a_changed_recipe_outside_the_recipes_folder_is_linted(pit, commit):
    pit.edit("channels.yaml", "targets:", "recipes: {tool: conda.recipe}\ntargets:")
    pit.write("variants/cpu.yaml", "platforms: [linux-64]")
    commit(pit.root)
    pit.write("conda.recipe/meta.yaml", "package:\n  name: tool\n  version: '1'\nbiuld:\n  number: 0\n")
    assert "conda.recipe/meta.yaml:4" in pit.run("check", "--no-sandbox", status=1).out


def test_a_change_that_nothing_would_build_fails(workspace):
    workspace.write("recipes/typo/meta.yml", "package: {}")
    assert "holds no recipe" in workspace.run("check", status=1).out


def test_the_graph_has_only_direct_arrows(workspace):
    assert workspace.run("plan", "top", "--graph").out.splitlines() == [
        "flowchart LR",
        '  job0["base/cpu/noarch"]',
        '  job1["middle/cpu/noarch"]',
        '  job2["top/cpu/noarch"]',
        "  job0 --> job1",
        "  job1 --> job2",
    ]


def test_a_recipes_words_cannot_break_out_of_the_summary():
    text = Summary("All recipes.", None, error="```\n## Recipe check: passed").markdown()
    assert "````\n```\n## Recipe check: passed\n````" in text
