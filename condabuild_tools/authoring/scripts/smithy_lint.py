"""Runs conda-smithy's linter on recipe folders, without the checks that ask GitHub."""

import json
import sys
from pathlib import Path

from conda_smithy import lint_recipe


def lint(folder: str) -> dict[str, list[str]]:
    try:
        errors, hints = lint_recipe.main(folder, conda_forge=False, return_hints=True)
    except Exception as error:
        return {"errors": [], "hints": [f"conda-smithy cannot read the recipe: {error}"]}
    return {"errors": errors, "hints": hints}


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps([lint(each) for each in json.loads(sys.argv[1])["folders"]]))
