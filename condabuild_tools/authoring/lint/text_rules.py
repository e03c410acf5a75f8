"""Rules on a recipe's text. They hold even for a recipe that does not render."""

import re
from collections.abc import Iterator

from condabuild_tools.authoring import recipe_edit
from condabuild_tools.authoring.lint.subject import Subject
from condabuild_tools.core.diagnostic import Diagnostic
from condabuild_tools.core.secrets import is_secret
from condabuild_tools.planning.recipe_text import expand_flow_lists, is_flow_list
from condabuild_tools.workspace import history
from condabuild_tools.workspace.recipes import Recipe, key_paths

_TEST_KEYS = {"imports", "commands", "script", "downstreams"}
_DESCRIPTIVE = (("about",), ("extra",))


def missing_license(subject: Subject) -> Iterator[Diagnostic]:
    recipe = subject.recipe
    stated = re.search(r"""(?m)^[^#\n]*\blicense *: *["']?(?!(?i:unknown|none)\b)[^\s#"']""", recipe.text)
    if not stated:
        yield subject.finding(
            "missing-license",
            recipe.line_of("about", "license") or recipe.line_of("about") or recipe.line_of("package"),
            "no licence is stated",
            "Add `license`, as an SPDX name, and `license_file` under `about`.",
        )


def missing_test(subject: Subject) -> Iterator[Diagnostic]:
    recipe = subject.recipe
    paths = key_paths(recipe.text.split("\n"))
    is_written = any("tests" in keys[:-1] or ("test" in keys and keys[-1] in _TEST_KEYS) for keys in paths)
    if not (
        is_written
        or re.search(r"\btest: *\{|\btests: *\[ *\{", recipe.text)
        or any(recipe.folder.glob("run_test.*"))
    ):
        yield subject.finding(
            "missing-test",
            recipe.line_of("test") or recipe.line_of("package"),
            "there is no test, so a broken package would pass",
            "Add `imports` or `commands` under `test`.",
        )


def flow_list_lines(recipe: Recipe) -> dict[int, str]:
    """By number, the lines that end in a list in brackets, and so look as if they had a selector."""
    lines = [line.rstrip() for line in recipe.text.split("\n")]
    return {
        position + 1: line
        for position, line in enumerate(lines)
        if line.endswith("]") and "#" not in line and is_flow_list(lines, position)
    }


def flow_list(subject: Subject) -> Iterator[Diagnostic]:
    if subject.recipe.is_v1:
        return
    for number in flow_list_lines(subject.recipe):
        yield subject.finding(
            "flow-list",
            number,
            "plain conda-build takes these brackets for a selector, and drops the line",
            "Write each item on a line of its own.",
            fails=False,
            fix=_with_block_lists,
        )


def _with_block_lists(text: str) -> str:
    expanded = expand_flow_lists(text.replace("\r\n", "\n"))
    return expanded.replace("\n", "\r\n") if "\r\n" in text else expanded


def secret_in_script_env(subject: Subject) -> Iterator[Diagnostic]:
    lines = subject.recipe.text.split("\n")
    for number, (line, keys) in enumerate(zip(lines, key_paths(lines), strict=True), 1):
        entry = re.match(r"""\s*-\s*["']?(\w+)""", line)
        if entry and keys[-1:] == ("script_env",) and is_secret(entry[1]):
            yield subject.finding(
                "secret-in-script-env",
                number,
                f"the build script gets the secret {entry[1]}; the job fails if it ends up in a package",
                "Do what needs the secret outside the build, or allow this rule.",
                fails=False,
            )


def same_build_number(subject: Subject) -> Iterator[Diagnostic]:
    recipe = subject.recipe
    before = history.text_at(subject.base, recipe.file) if subject.base else None
    if before is None or subject.base is None:
        return
    try:
        number = recipe_edit.build_number(recipe.text)
        if number > recipe_edit.build_number(before):
            return
    except recipe_edit.NotWrittenError:
        return
    if recipe_edit.version_definition(before) != recipe_edit.version_definition(recipe.text):
        return
    changed = [file for file in history.changed_files(subject.base, recipe.folder) if file != recipe.file]
    if _what_is_built(before) != _what_is_built(recipe.text):
        changed.insert(0, recipe.file)
    if changed:
        wanted = recipe_edit.build_number(before) + 1
        yield subject.finding(
            "same-build-number",
            recipe.line_of("build", "number") or recipe.line_of("build"),
            f"{changed[0].name} changed, but the version and build number did not, "
            "so a channel that has the package would keep the old one",
            f"Run `recipes bump {recipe.name}`.",
            fix=lambda text: recipe_edit.with_build_number(text, wanted),
        )


def _what_is_built(text: str) -> list[str]:
    """Without comments, spacing and the sections that only describe the package."""
    lines = re.split(r"\r?\n", text.removeprefix("\ufeff"))
    kept = (line for line, keys in zip(lines, key_paths(lines), strict=True) if keys[:1] not in _DESCRIPTIVE)
    return [bare for line in kept if (bare := re.sub(r"(^|\s)#(?!.*\[.*\]\s*$).*|\s", "", line))]


RULES = (missing_license, missing_test, flow_list, secret_in_script_env, same_build_number)
