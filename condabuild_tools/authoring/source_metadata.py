"""What a Python project says that it requires. Its files are only read: none of its code runs."""

import ast
import configparser
import tomllib
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from email.parser import HeaderParser
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from condabuild_tools.core.errors import RecipesError


@dataclass(frozen=True)
class SourceMetadata:
    #: The file that states the requirements.
    file: str
    project: str
    #: Those of an extra have a marker that names it.
    requires: list[Requirement]
    python: SpecifierSet
    build_requires: list[Requirement]


@dataclass(frozen=True)
class _Stated:
    """What one file says. `requires` is None where it leaves them to another file, or to code."""

    project: str = ""
    requires: list[str] | None = None
    python: str = ""
    #: Whether it says that there are requirements elsewhere, so that a silent setup.py proves nothing.
    defers: bool = False


def read_metadata(files: Mapping[str, str]) -> SourceMetadata | None:
    """`files` holds texts by name. None means that they are not those of a Python project."""
    readers = {
        "METADATA": _from_wheel,
        "PKG-INFO": _from_headers,
        "requires.txt": _from_requires_txt,
        "pyproject.toml": _from_pyproject,
        "setup.cfg": _from_setup_cfg,
        "setup.py": _from_setup_py,
    }
    stated: dict[str, _Stated] = {}
    try:
        for name in (name for name in readers if name in files):
            stated[name] = readers[name](files[name])
            requires = stated[name].requires
            if requires or (requires is not None and not any(each.defers for each in stated.values())):
                build_system = tomllib.loads(files.get("pyproject.toml", "")).get("build-system", {})
                return SourceMetadata(
                    name,
                    next((each.project for each in stated.values() if each.project), ""),
                    [Requirement(each) for each in requires],
                    SpecifierSet(next((each.python for each in stated.values() if each.python), "")),
                    [Requirement(each) for each in build_system.get("requires", [])],
                )
    except (ValueError, TypeError, AttributeError, SyntaxError, RecursionError, configparser.Error) as error:
        cause = str(error).partition("\n")[0]
        raise RecipesError(f"the source's metadata is not valid: {cause}") from error
    if stated:
        raise RecipesError("the source states its requirements only to its own build, which is not run")
    return None


def _from_headers(text: str) -> _Stated:
    headers = HeaderParser().parsestr(text)
    requires = headers.get_all("Requires-Dist")
    # Before version 2.2, setuptools left the requirements out.
    is_complete = headers.get("Metadata-Version", "1.0").strip() >= "2.2"
    is_dynamic = "requires-dist" in map(str.lower, headers.get_all("Dynamic", []))
    if requires is None and is_complete and not is_dynamic:
        requires = []
    return _Stated(headers.get("Name", ""), requires, headers.get("Requires-Python", ""))


def _from_wheel(text: str) -> _Stated:
    stated = _from_headers(text)
    return replace(stated, requires=stated.requires or [])


def _from_requires_txt(text: str) -> _Stated:
    sections: dict[str, list[str]] = {"": []}
    title = ""
    for line in _lines(text):
        if line.startswith("["):
            title = line.strip("[]")
        else:
            sections.setdefault(title, []).append(line)
    return _Stated(requires=list(_with_markers(sections)))


def _from_pyproject(text: str) -> _Stated:
    document = tomllib.loads(text)
    project, poetry = document.get("project"), document.get("tool", {}).get("poetry", {})
    if project is None or ("dependencies" in poetry and "dependencies" not in project):
        return _Stated()
    sections = {"": project.get("dependencies", []), **project.get("optional-dependencies", {})}
    requires = None if "dependencies" in project.get("dynamic", []) else list(_with_markers(sections))
    return _Stated(project.get("name", ""), requires, project.get("requires-python", ""), requires is None)


def _from_setup_cfg(text: str) -> _Stated:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    with_dash = parser.get("options", "install-requires", fallback=None)
    listed = parser.get("options", "install_requires", fallback=with_dash)
    extras = parser["options.extras_require"] if "options.extras_require" in parser else dict[str, str]()
    sections = {"": listed or "", **extras}
    is_here = listed is not None and not any(each.startswith("file:") for each in sections.values())
    return _Stated(
        parser.get("metadata", "name", fallback=""),
        list(_with_markers(sections)) if is_here else None,
        parser.get("options", "python_requires", fallback=""),
        defers=listed is not None and not is_here,
    )


def _from_setup_py(text: str) -> _Stated:
    """Only arguments of `setup()` that are written out, in the call or in a variable used nowhere else."""
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text)
    nodes = list(ast.walk(tree))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    setups = [call for call in calls if ast.unparse(call.func) in ("setup", "setuptools.setup")]
    if len(setups) != 1:
        return _Stated()
    mentions = [node.id for node in nodes if isinstance(node, ast.Name)]
    variables = {
        ast.unparse(node.targets[0]): node.value for node in tree.body if isinstance(node, ast.Assign)
    }
    given = {keyword.arg: keyword.value for keyword in setups[0].keywords}
    written: dict[str | None, Any] = {}
    for key, value in given.items():
        if isinstance(value, ast.Name) and mentions.count(value.id) == 2:
            value = variables.get(value.id, value)
        with suppress(ValueError):
            written[key] = ast.literal_eval(value)
    # None stands for `**arguments`.
    is_computed = "install_requires" not in written and bool({None, "install_requires", "pbr"} & given.keys())
    sections = {"": written.get("install_requires", []), **written.get("extras_require", {})}
    requires = None if is_computed else list(_with_markers(sections))
    return _Stated(str(written.get("name", "")), requires, written.get("python_requires", ""))


def _with_markers(sections: Mapping[str, str | Iterable[str]]) -> Iterator[str]:
    """Flatten lists of requirements whose titles are, as in setuptools, `EXTRA`, `:MARKER` or both."""
    for title, listed in sections.items():
        extra, _, shared = title.partition(":")
        for line in _lines(listed) if isinstance(listed, str) else listed:
            requirement = Requirement(line)
            markers = [str(each) for each in (requirement.marker, shared) if each]
            markers += [f'extra == "{extra}"'] if extra else []
            requirement.marker = None
            joined = " and ".join(f"({each})" if " or " in each else each for each in markers)
            yield f"{requirement} ; {joined}" if joined else str(requirement)


def _lines(text: str) -> list[str]:
    lines = (line.partition(" #")[0].strip() for line in text.splitlines())
    return [line for line in lines if line and not line.startswith("#")]
