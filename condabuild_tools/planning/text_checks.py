"""Faults in a recipe's text that its engine passes over in silence."""

import ast
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

from condabuild_tools.core.diagnostic import Diagnostic
from condabuild_tools.core.errors import nearest
from condabuild_tools.core.files import read_text
from condabuild_tools.core.secrets import is_secret
from condabuild_tools.planning.recipe_text import SELECTOR, is_flow_list
from condabuild_tools.toolchain.driver.messages import EXPERIMENTAL, UnknownKey
from condabuild_tools.toolchain.script_environment import ALLOWED, for_conda
from condabuild_tools.workspace.recipes import Recipe, key_paths

_VARIABLE = re.compile(r"""(?:environ(?:\.get\(|\[)|getenv\(|\benv\.(?:get|exists)\()\s*["'](\w+)["']""")
_COMPUTED_VARIABLE = re.compile(r"""\benv\.(?:get|exists)\((?!\s*["']\w+["']\s*[,)]|\s*$)""")
_TEMPLATE = re.compile(r"""\{%-?\s*(?:import|include|extends|from)\s+["']([^"']+)["']""")
_CODE = re.compile(r"\{\{(.*?)\}\}|\{%(.*?)%\}|#\s*\[([^\[\]\n]+)\][ \t]*$", re.MULTILINE)
_SCRIPT_ENV_ITEM = re.compile(r"[-\[,]\s*[\"']?([A-Za-z_]\w*)[\"']?\s*(?=$|[#,\]\[])")
_FLOAT_LITERAL = re.compile(r"\{%-?\s*set\s+(\w+)\s*=\s*(\d+\.\d+0)\s*-?%\}")
# conda-build sets these itself; the user's would only mislead it.
_SET_BY_CONDA_BUILD = re.compile(
    r"(BUILD_)?PREFIX|(SRC|RECIPE|SP)_DIR|PYTHON|PY_VER|CPU_COUNT|PATH|HOME|CONDA_(PREFIX|PY|NPY|BUILD(_STATE)?)"
    r"|PKG_(NAME|VERSION|BUILDNUM|HASH|BUILD_STRING)|GIT_(DESCRIBE_\w+|FULL_HASH|BUILD_STR)"
)
# conda-forge writes `x in (undefined, "None")` to ask whether x is unset.
_ALWAYS_DEFINED = {"undefined", "int", "float", "len", "str", "list", "dict", "tuple", "variant_name"}
# Old recipes use these, which conda-build once defined or leaves False on purpose.
_LEGACY = re.compile(r"py\d{2,3}|vc\d*|win(32|64)|armv\w+|ppc64|osx64|linux(32|64)|cuda")


def named_variables(recipe: Recipe, config_text: str = "", pins: Collection[str] = ()) -> list[str]:
    """The variables that a recipe asks for: through `environ`, `script_env`, or a bare name that is set."""
    lines = recipe.text.split("\n")
    text = "\n".join([*_with_templates(recipe.text, recipe.folder, set()), config_text])
    names = set(_VARIABLE.findall(text))
    for line, path in zip(lines, key_paths(lines), strict=True):
        if path[-1:] in (("script_env",), ("secrets",)) and not line.lstrip().startswith("#"):
            names.update(_SCRIPT_ENV_ITEM.findall(re.sub(r"\s#.*", "", line)))
    optional = {EXPERIMENTAL} if recipe.is_v1 else _bare_names(text) - set(pins)
    if recipe.is_v1 and any(computed_variable_diagnostics(recipe)):
        # rattler-build cannot be watched, but such a name is most often written out in the `context`.
        optional |= {word for word in re.findall(r"\w+", text) if not is_secret(word)}
    names |= optional & os.environ.keys()
    return sorted(name for name in names if not _SET_BY_CONDA_BUILD.fullmatch(name))


def is_users_variable(name: str) -> bool:
    """Whether its value can come from the user's environment, and not from us or conda-build."""
    is_ours = name not in ALLOWED and name in for_conda(Path(), {})
    return not (is_ours or _SET_BY_CONDA_BUILD.fullmatch(name))


def _with_templates(text: str, folder: Path, seen: set[str]) -> Iterator[str]:
    """Yield a template, and those of its folder that it imports or includes."""
    yield text
    for name in _TEMPLATE.findall(text):
        if (
            name not in seen
            and ".." not in name
            and not Path(name).is_absolute()
            and (folder / name).is_file()
        ):
            seen.add(name)
            yield from _with_templates(read_text(folder / name), folder, seen)


def _bare_names(text: str) -> set[str]:
    """The upper-case names that Jinja and selectors look up. conda-build offers them every variable."""
    code = re.sub(r"""(["']).*?\1""", "", "\n".join(map("".join, _CODE.findall(text))))
    defined = re.findall(r"\bset\s+(\w+)", code) + re.findall(r"(?m)^(\w+)\s*:", text)
    return set(re.findall(r"(?<![\w.])[A-Z][A-Z\d_]+\b", code)) - set(defined)


def unused_script_diagnostics(recipe: Recipe, files: Collection[str]) -> Iterator[Diagnostic]:
    """rattler-build runs build.sh unasked only for a recipe.yaml that has no `outputs`."""
    if "build.sh" in files and (line := recipe.line_of("outputs")):
        scripts = (recipe.folder / name for name in files if name.endswith(".sh") and name != "build.sh")
        texts = [recipe.text, *(script.read_text(errors="replace") for script in scripts if script.is_file())]
        if not any(
            re.search(r"""\bbuild\.sh|(file|script):\s*["']?build(?![\w.-])""", text) for text in texts
        ):
            message, hint = "no output runs build.sh", "Name it as an output's `script`, or remove it."
            yield Diagnostic("unused-script", recipe.file, line, message, hint, fails=False)


def computed_variable_diagnostics(recipe: Recipe) -> Iterator[Diagnostic]:
    for number, line in enumerate(recipe.text.split("\n"), 1):
        if _COMPUTED_VARIABLE.search(line.partition("# ")[0]):
            message = "this finds one of your variables only if its whole name stands somewhere in the recipe"
            hint = "Write the name out, or set it under the variant's `env`."
            yield Diagnostic("computed-variable", recipe.file, number, message, hint, fails=False)


def selector_diagnostics(
    file: Path,
    text: str,
    switches: Mapping[str, bool],
    defined: Collection[str],
    defined_elsewhere: Callable[[], Collection[str]],
) -> Iterator[Diagnostic]:
    """conda-build takes an unknown name for False. `defined_elsewhere` is asked only if there is one."""
    lines = text.split("\n")
    for position, (line, path) in enumerate(zip(lines, key_paths(lines), strict=True)):
        match = SELECTOR.match(line.rstrip())
        if (
            not match
            or line.lstrip().startswith("#")
            or "about" in path
            or path[:2] == ("extra", "recipe-maintainers")
        ):
            continue
        if not match[2] and is_flow_list(lines, position):
            continue
        try:
            selector = ast.parse(match[3].strip(), mode="eval").body
            # In `win and x`, a feedstock may pin `x` for Windows alone.
            nodes = list(ast.walk(selector)) if _outcome(selector, switches) is None else []
        except (SyntaxError, RecursionError, MemoryError):
            continue
        compared = {node.left for node in nodes if isinstance(node, ast.Compare)}
        for node in nodes:
            if not isinstance(node, ast.Name) or node.id in defined or node.id in _ALWAYS_DEFINED:
                continue
            if _LEGACY.fullmatch(node.id) or node.id in (others := defined_elsewhere()):
                if node in compared or re.fullmatch(r"py\d+", node.id):
                    message = f"`{node.id}` is not set here, so the selector takes it for False"
                    yield Diagnostic(
                        "unset-selector", file, position + 1, message, "Pin it in the variant.", False
                    )
                continue
            guess = nearest(node.id, defined) or nearest(node.id, others)
            hint = f"Did you mean `{guess}`?" if guess else "Pin it in a variant or conda_build_config.yaml."
            if not match[2]:
                hint += " If the brackets are no selector, put the value in quotes."
            message = f"unknown selector `{node.id}`: conda-build would take it for False"
            yield Diagnostic("unknown-selector", file, position + 1, message, hint)


def _outcome(selector: ast.expr, switches: Mapping[str, bool]) -> bool | None:
    """What a selector comes to by these names alone, or None if its other names matter."""
    if isinstance(selector, ast.Name):
        return switches.get(selector.id)
    if isinstance(selector, ast.UnaryOp) and isinstance(selector.op, ast.Not):
        outcome = _outcome(selector.operand, switches)
        return None if outcome is None else not outcome
    if isinstance(selector, ast.BoolOp):
        outcomes = {_outcome(each, switches) for each in selector.values}
        deciding = isinstance(selector.op, ast.Or)
        if deciding in outcomes:
            return deciding
        return None if None in outcomes else not deciding
    return None


def float_diagnostics(recipe: Recipe) -> Iterator[Diagnostic]:
    for number, line in enumerate(recipe.text.split("\n"), 1):
        if (match := _FLOAT_LITERAL.search(line)) and str(float(match[2])) != match[2]:
            message = f"{match[2]} is read as the number {float(match[2])}"
            yield Diagnostic(
                "version-as-float", recipe.file, number, message, f'Quote it: {match[1]} = "{match[2]}".'
            )


def key_diagnostics(recipe: Recipe, unknown_keys: list[UnknownKey]) -> Iterator[Diagnostic]:
    """A key close to a real one is a typo. Any other does no harm, and nor does one under `about`."""
    for entry in unknown_keys:
        path, guess = entry["path"], entry["nearest"]
        if guess or "about" not in path:
            message = f"conda-build ignores the unknown {'key' if path[1:] else 'section'} `{path[-1]}`"
            hint = f"Did you mean `{guess}`?" if guess else "Remove it, or move it under `extra`."
            line = recipe.line_of(*path) or recipe.line_of(containing=path[-1])
            yield Diagnostic(
                "unknown-key", recipe.file, line, message, hint, bool(guess) and "about" not in path
            )


def unset_diagnostics(
    recipe: Recipe, rendered_values: list[str], unset: Collection[str]
) -> Iterator[Diagnostic]:
    """A variable that is not set renders as `None`."""
    spoilt = [value for value in rendered_values if re.search(r"(?<![A-Za-z])None(?![A-Za-z])", value)]
    if spoilt:
        for name in unset:
            use = re.compile(rf"""(environ\.get|getenv)\(\s*["']{name}["']\s*\)""")
            for number, line in enumerate(recipe.text.split("\n"), 1):
                if use.search(line.partition(" #")[0]) and not re.search(r"\{%-?\s*(el)?if\b", line):
                    message = f"{name} is not set, so this renders as `{spoilt[0]}`"
                    hint = (
                        f"Set {name} in the environment or under the variant's `env`, or give it a default."
                    )
                    yield Diagnostic("unset-variable", recipe.file, number, message, hint)


def sandboxed_git_diagnostics(recipe: Recipe) -> Iterator[Diagnostic]:
    """For a run in the sandbox, where a folder is copied without its .git."""
    variable = re.search(r"GIT_(DESCRIBE_[A-Z]+|BUILD_STR|FULL_HASH)", recipe.text)
    if variable and not recipe.line_of("source", "git_url"):
        message = f"{variable[0]} is not set in the sandbox, which gives a `path` source no .git"
        hint = "Write the source as `git_url: ..`, or run a recipe that you trust without the sandbox."
        line = recipe.line_of(containing=variable[0])
        yield Diagnostic("sandboxed-git", recipe.file, line, message, hint, fails=False)
