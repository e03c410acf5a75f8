"""All that reads or edits a recipe's text without its engine."""

from contextlib import suppress
from pathlib import Path

from condabuild_tools.authoring import recipe_edit
from condabuild_tools.core.job import Relabel
from condabuild_tools.planning import recipe_text, text_checks, v1_requirements, v1_sources
from condabuild_tools.workspace import yaml_file
from condabuild_tools.workspace.recipes import Recipe
from tests.fuzz import mutations
from tests.fuzz.fuzzing import fuzz, inputs, refusing

META_YAML = """\
{% set version = "1.2.3" %}
{% set build = 2 %}
{% set number = build + 100 %}  # [cuda]
package:
  name: {{ name | lower }}
  version: {{ version }}
source:
  url: https://example.org/a-{{ version }}.tar.gz
  sha256: abc123
build:
  number: {{ number }}
  script_env: [TOKEN, "B"]
  skip: true  # [win and py < 38]
requirements:
  host: [zlib >=1, {{ pin_compatible('b', max_pin='x') }}]
outputs:
  - name: liba
    version: 1.2.3
    build: {number: 3, string: "h{{ environ.get('X') }}"}
    requirements:
      run:
        - liba =={{ version }}
extra:
  recipes:
    variants: [cpu*]
"""
RECIPE_YAML = """\
context:
  version: "1.2.3"
  build: 2
recipe: {name: a, version: "${{ version }}"}
source:
  - url: https://example.org/a-1.2.3.tar.gz
    sha256: abc123
build:
  number: ${{ build }}
outputs:
  - package:
      name: liba
      version: 1.2.3
    source: &source
      path: ../${{ flavour }}
      patches: [a.patch]
    requirements:
      host:
        - if: unix
          then: conda-forge::zlib >=1
extra:
  recipes: {explicit: true}
"""
LABELS = Relabel(version="2.0", nightly_date="20260101", build_number=7)


def read_without_rendering(recipe):
    recipe.might_build("liba")
    recipe.line_of("build", "number")
    text_checks.named_variables(recipe)
    switches = {"win": False, "linux": True}
    list(
        text_checks.selector_diagnostics(recipe.file, recipe.text, switches, {"win", "py"}, lambda: {"cuda"})
    )
    list(text_checks.float_diagnostics(recipe))
    with refusing():
        recipe.supports("cpu")


def edit_for_staging(text):
    recipe_text.relabel(recipe_text.quote_output_versions(recipe_text.expand_flow_lists(text)), LABELS)
    recipe_text.with_items(text, ("build", "script_env"), ["A"])
    recipe_text.replace_section(text, "source", "[]")


def edit_for_bump(text):
    recipe_edit.version_definition(text)
    with suppress(recipe_edit.NotWrittenError):
        recipe_edit.with_version(text, "1.2.3", "1.10")
    with suppress(recipe_edit.NotWrittenError):
        recipe_edit.with_replaced(text, "abc123", "def456")
    with suppress(recipe_edit.NotWrittenError):
        assert recipe_edit.with_build_number(text, recipe_edit.build_number(text)) == text
        recipe_edit.with_build_number(text, 7)


def edit_for_rattler_build(text):
    # As in a run, where the render has applied the limits before.
    yaml_file.parse(text, Path("recipe.yaml"))
    v1_sources.with_marks(text)
    v1_sources.with_sources(text, [{"path": "a", v1_sources.WRITTEN_AS: [0]}], Path("recipe"), {"flavour"})
    v1_sources.with_origins(text, {"../": {"git": "a"}})
    v1_requirements.adapted(text, {"version": "1"}, {"zlib": "zlib 2"}, {"host": {"b": "b 1"}})


@inputs(60, 9000)
def test_recipe_texts(tmp_path, count):
    def trial(random):
        name, text = random.choice([("meta.yaml", META_YAML)] * 2 + [("recipe.yaml", RECIPE_YAML)])
        (tmp_path / name).write_text(mutations.of_text(random, text), encoding="utf-8")
        recipe = Recipe("a", tmp_path / name)
        read_without_rendering(recipe)
        edit_for_staging(recipe.text)
        edit_for_bump(recipe_edit.read_exactly(recipe.file))
        if recipe.is_v1:
            edit_for_rattler_build(recipe.text)

    fuzz(trial, count)
