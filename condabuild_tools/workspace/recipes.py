"""Finds recipes, and reads what can be known of one without rendering it."""

import functools
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from condabuild_tools.core.durations import parse_duration
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.files import read_text
from condabuild_tools.workspace import yaml_file
from condabuild_tools.workspace.audit_rules import AuditRules
from condabuild_tools.workspace.yaml_file import Strict, TextOrList

RECIPE_FILES = ("meta.yaml", "recipe.yaml", "recipe/meta.yaml", "recipe/recipe.yaml")
#: Where else a project keeps its recipe.
PROJECT_FOLDERS = ("conda.recipe", "conda-recipe", "conda_recipe", "conda", ".conda")
CONFIG_FILE = "conda_build_config.yaml"
#: Selectors and Jinja are found by regular expressions, whose time grows faster than a line does.
MAX_LINE_LENGTH = 20_000

_CONDA_BUILDS_STEMS = ("meta", "conda", "conda_build_config", "recipe_append", "recipe_clobber")
#: A Jinja statement, or a selector after a line's content.
_CONDA_BUILDS_SYNTAX = re.compile(
    r"^ *\{%-? *set |^ *+[^#\n].*# *\[(?:[^][\n]|\[[^][\n]*+\])++\] *$", re.MULTILINE
)
_KEY = re.compile(r"(\s*(?:-\s+)?)([\w-]+)\s*:(?:\s|$)")
_NAME_VALUE = re.compile(r"(?:^[ \t-]*|[{,] *)name:\s*((?:\{\{.*?\}\}|\{%.*?%\}|[^,#\[}\n])+)", re.MULTILINE)
_SET_NAME = re.compile(r"\{%-?\s*(?:set|for)\s+(\w+)")
_SET_TEXT = re.compile(r"""\{%-?\s*set\s+(\w+)\s*=\s*["']([\w.+-]+)["']\s*-?%\}""")
_CONTEXT_TEXT = re.compile(r"""^\s+(\w+):\s+["']?([\w.+-]+)["']?\s*$""")
_EXPRESSION = re.compile(r"\$?\{\{\s*+(?:(\w++)\s*+(?:\|\s*lower\s*)?|.*?)\}\}")


class LintSettings(Strict):
    allow: TextOrList = Field(default=[], description="Ids of lint rules that this recipe may break")


class Scope(Strict):
    """The settings that decide whether a recipe is rendered at all, so they cannot be templated."""

    variants: TextOrList = Field(default=["*"], description="Globs of the variants that it supports")
    explicit: bool = Field(default=False, description="Built only when named, or needed by one that is")
    optional: bool = Field(default=False, description="Its failure does not hold back a nightly")
    nightly: bool = Field(default=True, description="Whether a nightly adds the date to its version")
    experimental: bool = Field(default=False, description="Turns on rattler-build's experimental features")
    host_tools: TextOrList = Field(default=[], description="The variant's host tools that it needs")
    upstream: str | None = Field(default=None, description="`pypi:PROJECT` or a git URL, for `outdated`")
    lint: LintSettings = Field(default_factory=LintSettings)


class WheelSettings(Strict):
    variants: TextOrList = Field(default=["*"], description="Globs of the variants that get a wheel")
    outputs: TextOrList = Field(default=["*"], description="Globs of the packages that become wheels")
    exclude: TextOrList = Field(default=[], description="Globs of the libraries not to embed")
    requires: TextOrList | None = Field(default=None, description="In place of the project's requirements")


def _switch(value: object) -> object:
    return {"true": {}, "false": None}.get(str(value).lower(), value)


def _for_every_package(value: object) -> object:
    if isinstance(value, dict):
        return value
    return {"*": value} if value else {}


class RecipeSettings(Scope):
    """`extra: recipes:` in a recipe."""

    gpu_tests: Annotated[
        dict[str, TextOrList],
        BeforeValidator(
            _for_every_package, json_schema_input_type=str | list[str] | dict[str, str | list[str]]
        ),
    ] = Field(default={}, description="Test commands that need a GPU; or such a list for each package")
    audit: AuditRules = Field(default_factory=AuditRules)
    wheel: Annotated[
        WheelSettings | None, BeforeValidator(_switch, json_schema_input_type=bool | WheelSettings)
    ] = Field(default=None, description="Make a wheel beside the conda package")
    timeout: Annotated[
        float | None, BeforeValidator(lambda value: parse_duration(str(value)), json_schema_input_type=str)
    ] = Field(default=None, description="The longest that one of its jobs may take, such as 45m")
    test_retries: int = Field(default=0, ge=0, description="How often to run a package's failed tests again")


def read_recipe_text(file: Path) -> str:
    """Read a recipe, or a conda_build_config.yaml."""
    text = read_text(file)
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > MAX_LINE_LENGTH:
            message = f"this line is longer than the limit of {MAX_LINE_LENGTH:,} characters"
            raise InputError(
                message, file=file, line=number, hint="Break it, or move it to a file of its own."
            )
    return text


def key_paths(lines: list[str]) -> list[tuple[str, ...]]:
    """For each line of templated YAML, the keys that lead to it, its own included."""
    stack: list[tuple[int, str]] = []
    paths = []
    for line in lines:
        content = line.lstrip()
        if content and not content.startswith(("#", "{%", "{#")):
            key = _KEY.match(line)
            # A list's items may stand level with its key.
            indent = len(key[1]) if key else len(line) - len(content) + content.startswith("-")
            while stack and stack[-1][0] >= indent:
                stack.pop()
            if key:
                stack.append((indent, key[2]))
        paths.append(tuple(name for _, name in stack))
    return paths


@dataclass(frozen=True)
class Recipe:
    name: str
    #: Its meta.yaml or recipe.yaml. The latter may have another name.
    file: Path

    @classmethod
    def at(cls, path: Path) -> "Recipe | None":
        """The recipe in a folder, feedstock or project, or of a recipe file."""
        # A file that is a link goes by its own name and folder.
        path = path.parent.resolve() / path.name if path.is_file() else path.resolve()
        if is_recipe_yaml_by_another_name(path):
            return cls(path.stem, path)
        candidates = [path] if path.name in RECIPE_FILES else [path / name for name in RECIPE_FILES]
        file = next((candidate for candidate in candidates if candidate.is_file()), None)
        if file is None:
            inside = (path / folder / name for folder in PROJECT_FOLDERS for name in RECIPE_FILES[:2])
            return next((cls(path.name, each) for each in inside if each.is_file()), None)
        folder = file.parent.parent if file.parent.name == "recipe" else file.parent
        return cls(folder.name, file)

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def project(self) -> Path:
        """The project or feedstock that it belongs to, or else its own folder."""
        name, above = self.folder.name, self.folder.parent
        # These two are also found in a home folder, which is nobody's project.
        if name in ("conda", ".conda"):
            return above if (above / ".git").exists() else self.folder
        return above if name in ("recipe", *PROJECT_FOLDERS) else self.folder

    @property
    def is_v1(self) -> bool:
        return self.file.name != "meta.yaml"

    @property
    def has_another_name(self) -> bool:
        """Whether it is a recipe.yaml by another name."""
        return self.file.name != self.staged_name

    @property
    def staged_name(self) -> str:
        """The name of its file in our copies of it, as in its packages."""
        return "recipe.yaml" if self.is_v1 else "meta.yaml"

    @functools.cached_property
    def text(self) -> str:
        return read_recipe_text(self.file)

    @functools.cached_property
    def scope(self) -> Scope:
        lines = self.text.split("\n")
        # Other lines are blanked, not dropped, so that an error has the right line.
        kept = [
            line
            if path[:2] == ("extra", "recipes")[: len(path)]
            and (len(path) < 3 or path[2] in Scope.model_fields)
            else ""
            for line, path in zip(lines, key_paths(lines), strict=True)
        ]
        text = "\n".join("" if "{%" in line or "{#" in line else line for line in kept)
        section = re.search(r"^ *extra\s*:", text, re.MULTILINE)
        start = section.start() if section else len(text)
        if not re.search(r"(^ +|[{,] *)recipes\s*:", re.sub(r"#.*", "", text[start:]), re.MULTILINE):
            return Scope()
        document = yaml_file.parse("\n" * text.count("\n", 0, start) + text[start:], self.file)
        if not isinstance(document.data, dict) or not isinstance(document.data.get("extra"), dict):
            raise document.error("extra: expected `key: value` lines", "extra")
        settings = document.data["extra"].setdefault("recipes", None)
        if isinstance(settings, dict):
            document.data["extra"]["recipes"] = {k: v for k, v in settings.items() if k in Scope.model_fields}
        return document.validate(Scope, ("extra", "recipes"))

    def supports(self, variant: str) -> bool:
        return any(fnmatchcase(variant, pattern) for pattern in self.scope.variants)

    @functools.cached_property
    def package_name(self) -> str | None:
        """The name that it gives itself, if that can be known without rendering it."""
        lines = self.text.split("\n")
        paths = zip(lines, key_paths(lines), strict=True)
        named = [line for line, path in paths if path in (("package", "name"), ("recipe", "name"))]
        names = self._names_in("\n".join(named))
        is_known = len(names) == 1 and re.fullmatch(r"\w[\w.+-]*", names[0])
        # By custom, `zlib-split` is the recipe whose outputs are zlib's packages.
        return names[0].removesuffix("-split") if is_known else None

    @functools.cached_property
    def name_patterns(self) -> set[str]:
        try:
            return {self.name, *self._names_in(self.text)}
        except InputError:
            return {self.name}

    def _names_in(self, text: str) -> list[str]:
        """Read each `name:` in a part of the recipe, with `*` for what only the engine can work out."""
        lines, assigned = self.text.split("\n"), _SET_NAME.findall(self.text)
        known = {name: value for name, value in _SET_TEXT.findall(self.text) if assigned.count(name) == 1}
        for line, path in zip(lines, key_paths(lines), strict=True):
            if path[:-1] == ("context",) and (variable := _CONTEXT_TEXT.match(line)):
                known[variable[1]] = variable[2]
        values = (_EXPRESSION.sub(lambda m: known.get(m[1], "*"), each) for each in _NAME_VALUE.findall(text))
        return [re.sub(r"\{%.*%\}", "*", value).strip("\"'} ").lower() for value in values]

    def might_build(self, package: str) -> bool:
        """A cheap guess that errs towards yes, to spare rendering every recipe in the workspace."""
        patterns = self.name_patterns
        return package in patterns or any(fnmatchcase(package, each) for each in patterns if "*" in each)

    def line_of(self, *keys: str, containing: str = "") -> int | None:
        """The first line whose key path ends in `keys` and that holds `containing`."""
        lines = self.text.split("\n")
        for number, (line, path) in enumerate(zip(lines, key_paths(lines), strict=True), 1):
            if (
                path[len(path) - len(keys) :] == keys
                and containing in line
                and not line.lstrip().startswith("#")
            ):
                return number
        return None


def is_recipe_yaml_by_another_name(file: Path) -> bool:
    """rattler-build builds a file of any name. One that is meant for conda-build is not taken for that."""
    is_yaml = file.suffix in (".yaml", ".yml") and file.is_file()
    if not is_yaml or file.name == "recipe.yaml" or file.stem.lower() in _CONDA_BUILDS_STEMS:
        return False
    try:
        text = read_recipe_text(file)
    except InputError:
        return False
    paths = set(key_paths(text.split("\n")))
    return bool(paths & {("package",), ("outputs", "package")}) and not _CONDA_BUILDS_SYNTAX.search(text)


def find_recipes(folder: Path) -> dict[str, Recipe]:
    found = {path.name: Recipe.at(path) for path in sorted(folder.glob("[!.]*/"))}
    return {name: Recipe(name, recipe.file) for name, recipe in found.items() if recipe}
