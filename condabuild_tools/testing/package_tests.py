"""Reads the tests that conda-build or rattler-build put into a package."""

import json
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from ruamel.yaml import YAML

from condabuild_tools.core.archive import read_unpacked_index
from condabuild_tools.core.specs import name_of
from condabuild_tools.solving.build_directory import ON_WINDOWS, SCRIPT_SUFFIX

_IMPORT = re.compile(r"""^print\("import: u?'([\w.]+)'"\)$""", re.MULTILINE)
_SHELL = "call" if ON_WINDOWS else "bash -e"
_INTERPRETERS = {".py": "python -s", ".pl": "perl", ".lua": "lua", ".r": "Rscript", SCRIPT_SUFFIX: _SHELL}
_INTERPRETER_PACKAGES = {".py": "python", ".pl": "perl", ".lua": "lua", ".r": "r-base"}


class _ScriptSection(TypedDict, total=False):
    """The long form of a test's `script` in a recipe.yaml."""

    content: str | list[str]
    interpreter: str
    env: dict[str, str]


@dataclass(frozen=True)
class Script:
    name: str
    #: Shell text.
    text: str
    #: Its working folder starts as a copy of this one.
    files: Path | None = None


@dataclass
class PackageTests:
    imports: list[str] = field(default_factory=list)
    scripts: list[Script] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)
    #: Tests of kinds that we do not run.
    unsupported: list[str] = field(default_factory=list)
    #: The test's own files; in a recipe.yaml, those of the first test that has any.
    files: Path | None = None


def read_tests(unpacked: Path) -> PackageTests:
    """Read the tests of a package that is unpacked in a folder."""
    info = unpacked / "info"
    return _from_rattler_build(info / "tests") if (info / "tests").is_dir() else _from_conda_build(info)


def with_interpreters(requires: list[str], depends: list[str], script_suffixes: list[str]) -> list[str]:
    """Add the interpreters that the test scripts need to their requirements, as conda-build does."""
    required = {name_of(spec) for spec in (*depends, *requires)}
    packages = (_INTERPRETER_PACKAGES.get(suffix) for suffix in script_suffixes)
    return [*requires, *(package for package in packages if package and package not in required)]


def _from_conda_build(info: Path) -> PackageTests:
    folder = info / "test"
    tests = PackageTests(files=folder if folder.is_dir() else None)
    if (listing := folder / "test_time_dependencies.json").exists():
        tests.requires = json.loads(listing.read_bytes())
    depends = read_unpacked_index(info.parent).get("depends", [])
    suffixes = []
    for suffix, interpreter in _INTERPRETERS.items():
        if not (file := folder / f"run_test{suffix}").exists():
            continue
        if suffix == ".py":
            text = file.read_text(errors="replace")
            tests.imports = _IMPORT.findall(text)
            if "(begin) ---" not in text and len(tests.imports) == text.count("\nimport "):
                continue
        tests.scripts.append(Script(file.name, f"{interpreter} {file.name}", folder))
        suffixes.append(suffix)
    tests.requires = with_interpreters(tests.requires, depends, suffixes)
    rendered = info / "recipe" / "meta.yaml"
    if rendered.exists() and re.search(
        r"^  downstreams:", rendered.read_text(errors="replace"), re.MULTILINE
    ):
        tests.unsupported.append("downstreams")
    return tests


def _from_rattler_build(folder: Path) -> PackageTests:
    tests, listing = PackageTests(), folder / "tests.yaml"
    listed = YAML(typ="safe").load(listing) if listing.exists() else None
    for position, test in enumerate(listed or []):
        if "python" in test:
            tests.imports += test["python"].get("imports", [])
            if test["python"].get("pip_check", True):
                tests.requires.append("pip")
                tests.scripts.append(Script("pip check", "python -m pip check"))
        elif "script" in test:
            tests.requires += [spec for section in test.get("requirements", {}).values() for spec in section]
            files = folder / str(position)
            tests.scripts.append(
                Script(f"script {position}", _shell_text(test["script"]), files if files.is_dir() else None)
            )
        elif "perl" in test:
            tests.scripts += [
                Script(f"use {each}", f'perl -e "use {each};"') for each in test["perl"]["uses"]
            ]
        elif "r" in test:
            names = test["r"]["libraries"]
            tests.scripts += [Script(f"library {each}", f'Rscript -e "library({each})"') for each in names]
        elif "package_contents" not in test:  # rattler-build checks those while it packages.
            tests.unsupported.append(next(iter(test)))
    tests.files = next((script.files for script in tests.scripts if script.files), None)
    return tests


def _shell_text(section: _ScriptSection | str | list[str]) -> str:
    script: _ScriptSection = section if isinstance(section, dict) else {"content": section}
    content = script.get("content", "")
    text = "\n".join(content) if isinstance(content, list) else str(content)
    if (interpreter := script.get("interpreter", "bash")) not in ("bash", "cmd"):
        program = {"rscript": "Rscript -", "nushell": "nu --stdin /dev/stdin"}.get(
            interpreter, f"{interpreter} -"
        )
        text = f"{program} <<'END_OF_TEST'\n{text}\nEND_OF_TEST"
    exports = [f"export {name}={shlex.quote(str(value))}" for name, value in script.get("env", {}).items()]
    return "\n".join([*exports, text])
