"""Runs conda-smithy's linter on recipe folders, without the checks that ask GitHub."""

import json
import sys
from pathlib import Path

from conda_smithy import lint_recipe
from conda_smithy.utils import render_meta_yaml


def lint(folder: str, pins: dict[str, str]) -> dict[str, list[str]]:
    """conda-smithy knows no variant, so a recipe that calls a method of a pin gets a second try with them."""
    assignments = "".join(
        f"{{% set {key} = {value!r} %}}" for key, value in pins.items() if key.isidentifier()
    )
    for prelude in ("", assignments):
        lint_recipe.render_meta_yaml = lambda text, prelude=prelude: render_meta_yaml(prelude + text)
        try:
            errors, hints = lint_recipe.main(folder, conda_forge=False, return_hints=True)
        except Exception as error:
            errors, hints = [], [f"conda-smithy cannot read the recipe: {error}"]
        else:
            break
    return {"errors": errors, "hints": hints}


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(
        json.dumps([lint(**each) for each in json.loads(Path(sys.argv[1]).read_bytes())["recipes"]])
    )
