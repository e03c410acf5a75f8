"""Turns a renderer's error into one that names the user's file and line, and a next step."""

import difflib
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from condabuild_tools.core.diagnostic import Diagnostic, DiagnosticError
from condabuild_tools.core.files import read_text
from condabuild_tools.toolchain.driver_client import TaskError
from condabuild_tools.workspace.recipes import Recipe

_YAML_HINT = "Indent with spaces, and put a value in quotes if it holds `: ` or starts with a sign."
_ALIKE = 0.5


def explained(
    error: TaskError, recipe: Recipe, staged: Path, configs: Mapping[Path, Path], unset: Collection[str]
) -> DiagnosticError:
    """`configs` gives the user's file for each staged one. `unset` are variables that the recipe lacks."""
    if mistake := error.mistake:
        copy = Path(mistake["file"] or recipe.file.name)
        file = configs.get(copy, recipe.folder / copy.name)
        line = _line_behind(mistake["text"], mistake["line"], read_text(file))
        return DiagnosticError(Diagnostic("render-error", file, line, error.message, _YAML_HINT))
    text = error.message.replace(str(staged), str(recipe.folder))
    text = re.sub(r"\AFailed to render jinja template in .*:\n", "", text)
    line, hint = None, "Run with -v to see all that the renderer said."
    if name := re.search(r"'(\w+)' is undefined|has no attribute '(\w+)'|undefined variable '(\w+)'", text):
        word = name[1] or name[2] or name[3]
        lines = enumerate(recipe.text.split("\n"), 1)
        line = next((n for n, each in lines if re.search(rf"\{{[{{%].*\b{word}\b", each)), None)
        if word in unset:
            text, hint = f"{word} is not set", f"Set {word} in the environment or under the variant's `env`."
        else:
            hint = f"Pin `{word}` in the variant, or set it in the recipe."
    elif number := re.search(r"\bline (\d+)|recipe\.yaml:(\d+)", text):
        line = int(number[1] or number[2])
    elif not recipe.is_v1:
        line = _line_of_wrong_jinja(recipe.text) or _line_with_quoted(text, recipe)
    if recipe.is_v1 and "--experimental" in text:
        hint = "Set `experimental: true` under `extra: recipes:`."
    return DiagnosticError(Diagnostic("render-error", recipe.file, line, text, hint))


def _line_behind(rendered: str, position: int, written: str) -> int | None:
    """Find the line of a file, from 1, that became the line at `position`, from 0, of its rendering."""
    before, after = written.split("\n"), rendered.split("\n")
    position = min(position, len(rendered.rstrip().split("\n")) - 1)
    for kind, start, end, first, last in difflib.SequenceMatcher(
        None, before, after, autojunk=False
    ).get_opcodes():
        if first <= position < last:
            if kind == "equal":
                return start + position - first + 1
            nearest = difflib.get_close_matches(after[position], before[start:end], n=1, cutoff=_ALIKE)
            return before.index(nearest[0], start) + 1 if nearest else start + 1 if end > start else None
    return None


def _line_of_wrong_jinja(text: str) -> int | None:
    """Find the line of a Jinja syntax error, which conda-build reports without it."""
    import jinja2

    try:
        jinja2.Environment().parse(text)
    except jinja2.TemplateSyntaxError as error:
        return error.lineno
    return None


def _line_with_quoted(message: str, recipe: Recipe) -> int | None:
    """Find the only line that holds what a message quotes, or ends with."""
    lines = recipe.text.split("\n")
    for quoted in (
        *re.findall(r"""['"`]([^'"`\n]{3,})['"`]""", message),
        message.rpartition(": ")[2].rstrip("."),
    ):
        found = [number for number, line in enumerate(lines, 1) if quoted and quoted in line]
        if len(found) == 1:
            return found[0]
    return None
