"""All that has meaning in a package, as text that is equal for two builds of one recipe."""

import hashlib
import json
import re
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from condabuild_tools.core import archive

Facts = dict[str, str]
#: Takes the names of a build's folders out of some content.
Normalise = Callable[[bytes], bytes]

# These say when, where and with what a package was built, or repeat other facts.
_PASSED_OVER_KEYS = {
    "info/index.json": {"timestamp"},
    "info/about.json": {"channels", "root_pkgs", "env_vars"},
}
# The recipe as it was staged, git's description of a checkout, and our record of the build.
_PASSED_OVER = re.compile(
    r"info/(git|recipe/(parent/)?(meta\.yaml\.template|recipe\.yaml|conda_build_config\.yaml|recipe_log\.\w+))"
    rf"|info/recipe/parent/meta\.yaml|{re.escape(archive.PROVENANCE_JSON)}"
)
_LONGEST_SHOWN = 200


def facts_of(package: Path, normalise: Normalise) -> Facts:
    facts: Facts = {}
    for component in ("info", "pkg"):
        for member, stream in archive.members(package, component):
            if not (member.isdir() or _PASSED_OVER.fullmatch(member.name)):
                content = normalise(stream.read() if stream else member.linkname.encode())
                facts.update(_facts_in(member, content))
    return facts


def hashed_pins_in(facts: Facts) -> set[str]:
    start = "info/hash_input.json: "
    return {name.removeprefix(start) for name in facts if name.startswith(start)}


def _facts_in(member: tarfile.TarInfo, content: bytes) -> Iterator[tuple[str, str]]:
    name = member.name
    if not member.isfile():
        yield name, f"link to {content.decode(errors='replace')}"
    elif name == "info/paths.json":
        for entry in json.loads(content)["paths"]:
            # The file itself is compared.
            kept = {
                key: each for key, each in entry.items() if key not in ("_path", "sha256", "size_in_bytes")
            }
            yield f"{name}: {entry['_path']}", json.dumps(kept, sort_keys=True)
    elif re.fullmatch(r"info/[^/]+\.json", name):
        yield from _keys_of(name, json.loads(content))
    elif name == "info/recipe/meta.yaml":
        recipe = YAML(typ="base").load(content)
        yield from _keys_of(f"{name}: requirements", recipe.get("requirements") or {})
    elif name == "info/recipe/rendered_recipe.yaml":
        yield from _environments_in(name, YAML(typ="base").load(content))
    else:
        if not name.startswith("info/"):
            yield f"{name}: mode", f"{member.mode:o}"
        # It holds its source's time, and the name of a temporary folder.
        yield name, "bytecode" if name.endswith(".pyc") else _summary(content)


def _keys_of(name: str, document: Any) -> Iterator[tuple[str, str]]:
    for key, value in document.items() if isinstance(document, dict) else [("", document)]:
        if key not in _PASSED_OVER_KEYS.get(name, ()):
            is_a_set = isinstance(value, list) and all(isinstance(each, str) for each in value)
            yield f"{name}: {key}", json.dumps(sorted(value) if is_a_set else value, sort_keys=True)


def _environments_in(name: str, rendered: Any) -> Iterator[tuple[str, str]]:
    for section, label in (("finalized_dependencies", ""), ("finalized_cache_dependencies", "staging ")):
        for role, environment in (rendered.get(section) or {}).items():
            for record in environment.get("resolved", []) if isinstance(environment, dict) else ():
                yield f"{name}: {label}{role}: {record['name']}", f"{record['version']} {record['build']}"


def _summary(content: bytes) -> str:
    if len(content) <= _LONGEST_SHOWN and content.isascii():
        return json.dumps(content.decode())
    return f"{len(content)} bytes, SHA-256 {hashlib.sha256(content).hexdigest()[:16]}"
