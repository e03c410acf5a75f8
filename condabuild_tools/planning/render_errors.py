"""Turns a renderer's error into one that names the user's file and line, and a next step."""

import difflib
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from condabuild_tools.core.diagnostic import Diagnostic, DiagnosticError
from condabuild_tools.core.files import read_text
from condabuild_tools.toolchain.driver_client import TaskError
from condabuild_tools.workspace.recipes import Recipe, key_paths

_YAML_HINT = "Indent with spaces, and put a value in quotes if it holds `: ` or starts with a sign."
_LIMIT_HINT = "Look for aliases, loops or lists of pins that multiply each other."
_ALIKE = 0.5


def explained(
    error: TaskError, recipe: Recipe, staged: Path, configs: Mapping[Path, Path], unset: Collection[str]
) -> DiagnosticError:
    """`configs` gives the user's file for each staged one. `unset` are variables that the recipe lacks."""
    text = error.message.replace(str(staged), str(recipe.folder)).removeprefix("Error: ")
    file, line, hint = (
        recipe.file,
        error.failure.get("line"),
        "Run with -v to see all that the renderer said.",
    )
    if mistake := error.failure.get("mistake"):
        copy = Path(mistake["file"] or recipe.staged_name)
        written = recipe.file if copy.name == recipe.staged_name else recipe.folder / copy.name
        file = configs.get(copy, written)
        line = _line_behind(mistake["text"], mistake["line"], read_text(file)) if mistake["text"] else None
        hint = _YAML_HINT if "YAML" in text else "Correct the expression on that line."
        hint = _LIMIT_HINT if error.kind == "LimitError" else hint
    elif recipe.is_v1:
        if "--experimental" in text:
            hint = "Set `experimental: true` under `extra: recipes:`."
        elif "undefined value" in text:
            hint = "Pin the name in the variant, or set it under `context`."
    elif jinja := re.match(r"(?s)Failed to render jinja template in .*?:\n(.*)", text):
        text, line = jinja[1], _line_of_wrong_jinja(recipe.text)
        if name := re.search(r"'(\w+)' is undefined|has no attribute '(\w+)'", text):
            word = name[1] or name[2]
            lines = enumerate(recipe.text.split("\n"), 1)
            line = next((n for n, each in lines if re.search(rf"\{{[{{%].*\b{word}\b", each)), None)
            hint = f"Pin `{word}` in the variant, or set it in the recipe."
            if word in unset:
                text, hint = (
                    f"{word} is not set",
                    f"Set {word} in the environment or under the variant's `env`.",
                )
    elif error.kind == "OutputTextError":
        line = recipe.line_of("outputs")
        hint = "Write each output out, with no loop, starting with an indented `- name:`."
        if late := re.match(r"(?:\s|#.*\n)*(about|extra|requirements|test):", recipe.text):
            line, hint = recipe.line_of(late[1]), "Move `package:` to the top."
            text = f"conda-build cannot read a recipe that starts with `{late[1]}:`"
        elif not line:
            text, hint = "has no package name", "Write `name:` and `version:` under `package:`."
    elif error.kind in ("AttributeError", "TypeError") and (shape := _wrong_shape(recipe)):
        line, text, hint = shape
    else:
        line = _line_named_in(text, recipe)
    return DiagnosticError(Diagnostic("render-error", file, line, text, hint))


def _wrong_shape(recipe: Recipe) -> tuple[int, str, str] | None:
    """Find a mapping where conda-build takes a list or text for granted."""
    lines = recipe.text.split("\n")
    paths = key_paths(lines)
    for position, (line, path) in enumerate(zip(lines, paths, strict=True)):
        is_mapping_item = re.match(r"\s*-\s+[\w.-]+:(\s|$)", line)
        if is_mapping_item and ("requirements" in path[:-2] or path[-2:-1] == ("requires",)):
            return position + 1, "a requirement must be text", "Write it as `name version`, with no colon."
        is_first_key = len(path) == 2 and paths[position - 1] == ("outputs",)
        if is_first_key and not line.lstrip().startswith("-") and lines[position - 1].strip() != "-":
            return position + 1, "`outputs` must be a list", "Start each output with `- `."
    return None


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


def _line_named_in(message: str, recipe: Recipe) -> int | None:
    """Find the line that a message numbers, the only one with what it quotes, or the key that it names."""
    if number := re.search(r"\bline (\d+)", message):
        return int(number[1])
    lines = recipe.text.split("\n")
    for quoted in (
        *re.findall(r"""['"`]([^'"`\n]{2,})['"`]""", message),
        message.rpartition(": ")[2].rstrip("."),
    ):
        found = [number for number, line in enumerate(lines, 1) if quoted and quoted in line]
        if len(found) == 1:
            return found[0]
    key = re.search(r"\b(package|source|build|requirements|test|about|outputs)[/ ](\w+)", message.lower())
    return recipe.line_of(key[1], key[2]) or recipe.line_of(key[1]) if key else None
