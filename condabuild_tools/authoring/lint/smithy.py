"""conda-smithy's findings, each given an id, a line and a hint."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from condabuild_tools.authoring import recipe_edit
from condabuild_tools.authoring.lint.text_rules import flow_list_lines
from condabuild_tools.authoring.other_tools import ask
from condabuild_tools.core.diagnostic import Diagnostic
from condabuild_tools.core.errors import InputError
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain.environments import CONDA_SMITHY
from condabuild_tools.workspace.recipes import Recipe


def _one_final_newline(text: str) -> str:
    return text.rstrip() + ("\r\n" if "\r\n" in text else "\n")


def _tidy_selectors(text: str) -> str:
    return re.sub(r"(?m)^([^#\n]*[^#\s])[ \t]+#[ \t]*(\[[^\n]+\])[ \t]*(?=\r?$)", _spaced, text)


def _spaced(found: re.Match[str]) -> str:
    return found[0] if found[0].endswith(f"  # {found[2]}") else f"{found[1]}  # {found[2]}"


def _tidy_variables(text: str) -> str:
    return re.sub(r"\{\{ *(\w[^{}\n]*?) *(?<![ +-])\}\}|\{\{ *(\w[^{}\n]*?) +\}\}", r"{{ \1\2 }}", text)


def _tidy_assignments(text: str) -> str:
    return re.sub(r"\{% *set +(\w+) *= *([^\n]*?[^ +-]) *%\}", r"{% set \1 = \2 %}", text)


def _with_a_build_number(text: str) -> str:
    return recipe_edit.with_entry(text, "build", ["number: 0"])


@dataclass(frozen=True)
class _Kind:
    #: None for what one of our own rules reports.
    rule: str | None
    pattern: str
    keys: tuple[str, ...] = ()
    hint: str = "Do as conda-smithy says."
    fix: Callable[[str], str] | None = None


_KINDS = (
    _Kind(
        None,
        "must have some tests|license item is expected|license cannot be unknown|When defining a source/url",
    ),
    _Kind(None, "top level meta key .* is unexpected|unexpected subsection"),
    _Kind("smithy-maintainers", "maintainers", ("extra",), "List them under `extra: recipe-maintainers`."),
    _Kind("smithy-home", "home(page)? item is expected", ("about",), "Add the project's URL under `about`."),
    _Kind("smithy-summary", "summary item is expected", ("about",), "Add `summary` under `about`."),
    _Kind(
        "smithy-license", "(?i)licen[cs]e", ("about", "license"), "Use an SPDX name, and add `license_file`."
    ),
    _Kind("smithy-order", "keys are in an unexpected order|should be defined in the following order"),
    _Kind(
        "smithy-stdlib", "stdlib", ("requirements", "build"), "List `{{ stdlib('c') }}` beside the compiler."
    ),
    _Kind(
        "smithy-number", "build/number", ("build",), "Add `number: 0` under `build`.", _with_a_build_number
    ),
    _Kind("smithy-selector", "Selectors are suggested", (), "Write `value  # [selector]`.", _tidy_selectors),
    _Kind("smithy-jinja", "Jinja2 variable references", (), "Write `{{ name }}`.", _tidy_variables),
    _Kind("smithy-jinja", "Jinja2 variable definitions", (), "Write `{% set a = b %}`.", _tidy_assignments),
    _Kind("smithy-final-newline", "too (few|many) lines", (), "End with one line break.", _one_final_newline),
    _Kind("smithy-noarch", "noarch", ("build", "noarch")),
    _Kind("smithy-requirements", "requirements|pin_", ("requirements",)),
    _Kind("smithy", "package.version", ("package", "version"), "Put it in quotes."),
    _Kind("smithy", ""),
)
RULE_NAMES = tuple(dict.fromkeys(kind.rule for kind in _KINDS if kind.rule))
#: conda-forge asks for these, but a workspace of one's own can do without.
CONDA_FORGE_ONLY = ("smithy-maintainers", "smithy-home")
#: conda-forge.yml is mostly about conda-forge's CI, and gains keys faster than our conda-smithy does.
_OF_FEEDSTOCK_SETTINGS = "In conda-forge.yml"


def smithy_findings(
    recipes: Mapping[Recipe, Mapping[str, str]], services: Services, *, everything: bool = False
) -> dict[Recipe, list[Diagnostic]]:
    """Each recipe comes with the pins of one of its jobs. `everything` includes what our own rules report."""
    request = {
        "recipes": [
            {"file": recipe.file, "name": recipe.staged_name, "pins": pins, "flow_lists": _flow_lists(recipe)}
            for recipe, pins in recipes.items()
        ]
    }
    roots = [each.project for each in recipes]
    answers = ask(CONDA_SMITHY, "smithy_lint.py", request, services, readable=roots)
    return {
        recipe: list(_findings(recipe, answer, everything))
        for recipe, answer in zip(recipes, answers, strict=True)
    }


def _flow_lists(recipe: Recipe) -> list[str]:
    try:
        return list(flow_list_lines(recipe).values())
    except InputError:
        return []


def _findings(recipe: Recipe, answer: Mapping[str, list[str]], everything: bool) -> Iterator[Diagnostic]:
    for message in (*answer["errors"], *answer["hints"]):
        if message.startswith(_OF_FEEDSTOCK_SETTINGS):
            continue
        fails = message in answer["errors"]
        kind = next(kind for kind in _KINDS if re.search(kind.pattern, message))
        if kind.rule or everything:
            line = _line_of(recipe, kind, message) or 1
            yield Diagnostic(
                kind.rule or "smithy",
                recipe.file,
                line,
                " ".join(message.split()),
                kind.hint,
                fails,
                kind.fix,
            )


def _line_of(recipe: Recipe, kind: _Kind, message: str) -> int | None:
    if stated := re.search(r"lines \[(\d+)", message):
        # conda-smithy counts from 0 in all these messages but one.
        return int(stated[1]) + (kind.fix is not _tidy_variables)
    if kind.fix is _one_final_newline:
        return recipe.text.rstrip().count("\n") + 1
    quoted = (
        recipe.line_of(containing=words) for words in re.findall(r"[`:] ?([\w-]+[<>=][^`\s]+)", message)
    )
    return next(filter(None, quoted), None) or recipe.line_of(*kind.keys) or recipe.line_of(*kind.keys[:1])
