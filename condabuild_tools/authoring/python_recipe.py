"""Writes the meta.yaml of a Python project from what grayskull found out about it."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from condabuild_tools.core.specs import name_of

OLDEST_PYTHON = "3.9"
UNDECIDED_LICENCE = "LicenseRef-Proprietary"
_REQUIREMENT = re.compile(r"([\w.-]+(?: [\w.,<>=!*|+]+)?)\s*(# \[[\w\s<>=!()]+\])?")
_NOT_TEXT = {"true", "false", "yes", "no", "on", "off", "null"}
_COMPILER = re.compile(r"<\{ (compiler\('\w+'\)) \}\}")


#: A section's keys, each with its text or list. Empty ones are left out.
_Section = Mapping[str, str | list[str] | None]


def as_yaml(text: str) -> str:
    """A stranger's text as one YAML value, in which neither Jinja nor a selector finds anything."""
    text = " ".join(text.split())
    if (
        re.fullmatch(r"[A-Za-z_./](?!.*: )[\w ./:=+,()'?&~@-]*[\w/.)]", text)
        and text.lower() not in _NOT_TEXT
    ):
        return text
    return re.sub(r"[{\[#]", lambda found: f"\\x{ord(found[0]):x}", json.dumps(text, ensure_ascii=False))


def python_recipe(name: str, project: Mapping[str, Any], source: Mapping[str, str], extra: str) -> str:
    required = {key: _requirements(specs) for key, specs in project["requirements"].items()}
    build, host, run = (required.get(key, []) for key in ("build", "host", "run"))
    if any("compiler(" in spec for spec in build):
        build.append("{{ stdlib('c') }}")
    if {name_of(spec) for spec in host} <= {"python", "pip", "wheel", "cython", "numpy", "setuptools-scm"}:
        host.append("setuptools")
    is_noarch = not project["is_compiled"]
    bounded = next((spec for spec in run if spec.startswith("python ")), f"python >={OLDEST_PYTHON}")
    # A package for one Python takes that Python's version from the variant.
    python = bounded if is_noarch else "python"
    host, run = ([python, *(spec for spec in specs if name_of(spec) != "python")] for specs in (host, run))
    sections: dict[str, _Section] = {
        "package": {"name": name, "version": '"{{ version }}"'},
        "source": {key: as_yaml(value) for key, value in source.items()},
        "build": {
            "number": "0",
            "noarch": "python" if is_noarch else None,
            "script": "{{ PYTHON }} -m pip install . -vv --no-deps --no-build-isolation",
            "entry_points": [as_yaml(each) for each in project["entry_points"]],
        },
        "requirements": {"build": build, "host": host, "run": run},
        "test": {
            "imports": [as_yaml(each) for each in project["imports"]],
            "requires": ["pip"],
            "commands": [each for each in project["commands"] if re.fullmatch(r"[\w. -]+", each)],
        },
        "about": {
            "home": as_yaml(project["home"]) if project["home"] else None,
            "summary": as_yaml(project["summary"] or name),
            "license": as_yaml(project["license"] or UNDECIDED_LICENCE),
            "license_file": [as_yaml(each) for each in project["license_files"]],
        },
    }
    blocks = [f'{{% set version = "{project["version"]}" %}}\n', *map(_block, sections.items()), extra]
    return "\n".join(filter(None, blocks))


def _requirements(specs: Iterable[str]) -> list[str]:
    lines = []
    for spec in specs:
        if compiler := _COMPILER.fullmatch(spec):
            lines.append(f"{{{{ {compiler[1]} }}}}")
        elif plain := _REQUIREMENT.fullmatch(spec.strip()):
            lines.append("  ".join(filter(None, plain.groups())))
        else:
            lines.append(as_yaml(spec))
    return lines


def _block(section: tuple[str, _Section]) -> str:
    title, entries = section
    lines = [f"{title}:"]
    for key, value in entries.items():
        if value and isinstance(value, list):
            lines += [f"  {key}:", *(f"    - {each}" for each in value)]
        elif value:
            lines.append(f"  {key}: {value}")
    return "\n".join(lines) + "\n"
