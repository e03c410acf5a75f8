"""--source and --ref reach each of a recipe's sources, or say that they cannot."""

import pytest
from conda_package_streaming.extract import extract

from tests.building.test_git_sources import released, seen
from tests.support.git_server import serving_git

TWO_SOURCES = {
    "meta.yaml": """
        package: {name: thing, version: "1.0"}
        source:
          - path: ../../own-first
          - path: ../../own-second
            folder: second
        build:
          script: cat note second/note > $PREFIX/out.txt
        """,
    "recipe.yaml": """
        context: {which: second}
        recipe: {name: thing, version: "1.0"}
        outputs:
          - package: {name: thing}
            source:
              - path: ../../own-first
              - if: unix
                then:
                  path: ../../own-${{ which }}
                  target_directory: second
            build:
              script: cat note second/note > $PREFIX/out.txt
        """,
}


@pytest.mark.parametrize("file", TWO_SOURCES)
def test_source_reaches_each_source_in_order_or_by_number(pit, file):
    pit.write(f"recipes/thing/{file}", TWO_SOURCES[file])
    for name in ("own-first", "own-second", "one", "two"):
        pit.write(f"{name}/note", f"{name}\n")
    assert seen(pit) == ["own-first", "own-second"]
    assert seen(pit, "--source=thing=one", "--source=thing=two") == ["one", "two"]
    assert seen(pit, "--source=thing:2=two") == ["own-first", "two"]
    for too_many in (["--source=thing:3=one"], ["--source=thing=one"] * 3):
        assert "Its sources are number 1, 2" in pit.build(*too_many, status=2).err


@pytest.mark.slow
def test_ref_reaches_the_git_source_of_an_output(pit, tmp_path):
    with serving_git(tmp_path / "server") as server:
        released(server)
        pit.write(
            "recipes/thing/recipe.yaml",
            f"""
            context: {{version: "1.0"}}
            recipe: {{name: thing, version: "1.0"}}
            outputs:
              - package: {{name: thing}}
                source:
                  git: {server.url}/thing
                  tag: v${{{{ version }}}}
                  depth: 1
                build:
                  script: cp data $PREFIX/out.txt
              - package: {{name: older}}
                source: {{git: "{server.url}/thing", tag: v0.9}}
                build:
                  script: grep first data
              - package: {{name: same}}
                source: {{git: "{server.url}/thing", tag: v1.0, depth: 1}}
                build:
                  script: cp data $PREFIX/out.txt
            """,
        )

        def built(*words):
            outcome = pit.build(*words)
            for package in outcome.packages:
                extract(package, tmp_path / package.stem.split("-")[0])
            return [(tmp_path / name / "out.txt").read_text() for name in ("thing", "same")]

        assert built() == ["released", "released"]
        assert built("--ref=thing=main") == ["later", "later"]


def test_a_source_that_differs_within_one_job_is_refused(pit):
    pit.write("variants/cpu.yaml", "pins:\n  python: ['3.11', '3.12']\n")
    pit.write(
        "recipes/thing/recipe.yaml",
        """
        recipe: {name: thing, version: "1.0"}
        outputs:
          - package: {name: core}
          - package: {name: thing}
            source:
              path: ${{ python }}
        """,
    )
    assert "source 1 cannot be replaced" in pit.plan("--source=thing=variants", status=2).err


def test_a_checkout_of_another_version_than_the_label_gets_a_warning(pit):
    pit.recipe("thing", version="2.7.1")
    pit.write("checkout/version.txt", "2.9.0a0\n")
    assert "labelled 2.7.1, but its version.txt says 2.9.0a0" in pit.plan("--source=thing=checkout").err
    assert "warning" not in pit.plan("--source=thing=checkout", "--version=2.9.0").err
    pit.write("checkout/version.txt", "2.7.1a0\n")
    assert "warning" not in pit.plan("--source=thing=checkout").err
