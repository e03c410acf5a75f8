"""Edits to the staged copy of a recipe's text. They hold for every engine, and for `render --export`."""

import json
import re
from collections.abc import Callable, Sequence

from condabuild_tools.core.job import Relabel
from condabuild_tools.workspace.recipes import key_paths

#: How conda-build finds a selector: the line, an optional comment, and what stands in brackets.
SELECTOR = re.compile(r"(.[^#]*?)(#.*)?\[([^\[\]]++)\](?(2)[^()]*+)$")

KeyPaths = tuple[tuple[str, ...], ...]

_FLOW_LIST = re.compile(r"(\s*(?:-\s+)?)([\w-]+:\s*)?\[([^\[\]]+)\](\s+#.*)?\s*$")
_FLOW_ITEM = re.compile(r"""(?:\{\{.*?\}\}|"(?:\\.|[^"])*+"|'[^']*'|[^,])+""")
_JINJA = r"\$?\{\{.*?\}\}"
_BARE = r"[^\s#,{}]*+"
#: A quoted value, or a bare one whose Jinja runs from its first tag to its last.
_VALUE = (
    rf"""(?=[^\s#,}}])("(?:{_JINJA}|[^"])*+"|'(?:{_JINJA}|[^'])*+'"""
    rf"|{_BARE}(?:\{{[{{%].*?[}}%]\}}{_BARE})?)"
)


def is_flow_list(lines: list[str], position: int) -> bool:
    """Tells `run: [zlib]` from the old bare selector on a key with a block under it, `run: [win]`."""
    match = _FLOW_LIST.fullmatch(lines[position])
    if not match:
        return False
    later = (lines[number] for number in range(position + 1, len(lines)))
    following = (line for line in later if line.strip() and line.lstrip()[0] not in "#{")
    below = next(following, "")
    depth = len(below) - len(below.lstrip()) + below.lstrip().startswith("-")
    return not match[2] or depth <= len(match[1])


def expand_flow_lists(text: str) -> str:
    """conda-build would take `[a, b]` for a selector, and finds pins only in block lists."""
    lines = text.split("\n")
    fixed = []
    for position, line in enumerate(lines):
        match = _FLOW_LIST.fullmatch(line)
        if not match or not is_flow_list(lines, position):
            fixed.append(line)
            continue
        lead, key, items, comment = match[1], match[2], match[3], match[4] or ""
        if key:
            fixed.append(f"{lead}{key.rstrip()}{comment}")
            entries = (item.strip() for item in _FLOW_ITEM.findall(items))
            fixed += [f"{' ' * len(lead)}  - {entry}{comment}" for entry in entries if entry]
        else:
            fixed.append(line if comment or "-" not in lead else f"{line} #")
    return "\n".join(fixed)


def quote_output_versions(text: str) -> str:
    """conda-build reads outputs with a plain YAML loader, to which 2022.10 is the number 2022.1."""
    for key in (("outputs", "version"), ("outputs", "package", "version"), ("outputs", "build", "string")):
        text = _replace_values(text, key, lambda value: value if value[0] in "'\"*>|" else f'"{value}"')
    return text


def relabel(text: str, labels: Relabel) -> str:
    main_keys: KeyPaths = (("package", "version"), ("recipe", "version"))
    output_keys: KeyPaths = (("outputs", "version"), ("outputs", "package", "version"))
    if labels.version:
        old: set[str] = set()

        def remember(value: str) -> str:
            old.add(_unquoted(value))
            return f'"{labels.version}"'

        for keys in main_keys:
            text = _replace_values(text, keys, remember)
        for keys in output_keys:
            text = _replace_values(
                text, keys, lambda value: f'"{labels.version}"' if _unquoted(value) in old else value
            )
        text = _with_siblings_at(text, old, labels.version)
    if labels.nightly_date:
        for keys in (*main_keys, *output_keys):
            text = _replace_values(text, keys, lambda value: _dated(value, labels))
    if labels.build_number is not None:
        text = _with_build_number(text, labels.build_number)
    return text


def _with_siblings_at(text: str, old: set[str], version: str) -> str:
    """An output that asks for another as `libfoo =={{ version }}` means the one that is built with it."""
    names: set[str] = set()

    def remember(value: str) -> str:
        names.add(_unquoted(value))
        return value

    for keys in (("package", "name"), ("outputs", "name"), ("outputs", "package", "name")):
        _replace_values(text, keys, remember)
    if not (names and old):
        return text
    any_name, any_old = ("|".join(map(re.escape, sorted(group))) for group in (names, old))
    sibling = re.compile(rf"""^(\s*-\s+["']?(?:{any_name})[ =>]+)(?:{any_old})(?!\w|\.\w)""")
    return "\n".join(sibling.sub(lambda match: match[1] + version, line) for line in text.split("\n"))


def _dated(value: str, labels: Relabel) -> str:
    version = _unquoted(value)
    if "PKG_VERSION" in version:
        return value
    version = re.sub(r"(a0|[.]dev[0-9]*)$", "", version)
    suffix = f".dev{labels.nightly_date}"
    # A recipe.yaml is YAML before it is Jinja, so other quotes would clash with those in an expression.
    quote = value[0] if value[0] in "'\"" else "" if "${{" in value else '"'
    if not labels.raised or not re.search(r"\{[{%]", version):
        return f"{quote}{labels.raised.get(version, version)}{suffix}{quote}"
    # Only the engine knows what the expression gives. The marks keep 1.0 from matching in 11.0.
    swaps = (
        "".join(f"replace('^{old}^', '{new}') | " for old, new in labels.raised.items()) + "replace('^', '')"
    )
    if "${{" not in version:
        return f"{quote}{{% filter {swaps} %}}^{version}^{{% endfilter %}}{suffix}{quote}"
    return json.dumps(f"${{{{ ('^' ~ {_as_expression(quote, version)} ~ '^') | {swaps} }}}}{suffix}")


def _as_expression(quote: str, text: str) -> str:
    """Turn a recipe.yaml's `1.${{ x }}` into `'1.' ~ (x)`, since it can have no Jinja blocks."""
    text = text.replace("''", "'") if quote == "'" else text.replace('\\"', '"') if quote else text
    parts = enumerate(re.split(r"\$\{\{(.*?)\}\}", text))
    return " ~ ".join(
        f"({part.strip()})" if position % 2 else f"'{part}'" for position, part in parts if part
    )


def _with_build_number(text: str, number: int) -> str:
    counters: set[str] = set()

    def renumber(value: str) -> str:
        """Set the variable behind the number, so that an offset and the build string follow."""
        found = _counters_behind(" ".join(re.findall(_JINJA, value)), text, set())
        found = (
            found
            if len(found) == 1
            else {name for name in found if re.search("build|num", name, re.IGNORECASE)}
        )
        if len(found) != 1:
            return str(number)
        counters.update(found)
        return value

    for keys in (("build", "number"), ("outputs", "build", "number"), ("outputs", "number")):
        text = _replace_values(text, keys, renumber)
    for name in counters:
        text = re.sub(
            rf"""(\{{%-?\s*set\s+{name}\s*=\s*["']?)\d+(?=["']?\s*-?%\}})""", rf"\g<1>{number}", text
        )
        text = _replace_values(text, ("context", name), lambda _: str(number))
    lines = text.split("\n")
    paths = key_paths(lines)
    if ("build", "number") in paths or re.search(r"^build:\s*\{.*number:", text, re.MULTILINE):
        return text
    if re.search(r"^build:\s*\{[^{%]", text, re.MULTILINE):
        return re.sub(r"(?m)^(build:\s*\{)", rf"\g<1>number: {number}, ", text)
    if ("build",) not in paths:
        return f"{text}\nbuild:\n  number: {number}\n"
    start = paths.index(("build",))
    child = next(
        (lines[i] for i, path in enumerate(paths) if path[:1] == ("build",) and len(path) == 2), "  _"
    )
    indent = child[: len(child) - len(child.lstrip())]
    return "\n".join([*lines[: start + 1], f"{indent}number: {number}", *lines[start + 1 :]])


def _counters_behind(expression: str, text: str, seen: set[str]) -> set[str]:
    """Find the variables that an expression depends on, and that the recipe sets to one plain number."""
    lines = text.split("\n")
    context = [line for line, path in zip(lines, key_paths(lines), strict=True) if path[:1] == ("context",)]
    counters = set()
    for name in set(re.findall(r"(?<![\w.])[A-Za-z_]\w*", expression)) - seen:
        seen.add(name)
        values = re.findall(rf"\{{%-?\s*set\s+{name}\s*=(.*?)-?%\}}", text)
        values += re.findall(rf"(?m)^\s+{name}:([^#\n]*)", "\n".join(context))
        if any(value.strip(" \"'").isdigit() for value in values):
            counters.add(name)
        else:
            counters |= _counters_behind(" ".join(values), text, seen)
    return counters


def without_section(text: str, key: str) -> str:
    lines = text.split("\n")
    return "\n".join(line for line, path in zip(lines, key_paths(lines), strict=True) if path[:1] != (key,))


def replace_section(text: str, key: str, replacement: str) -> str:
    """Put `replacement` in the place of a top-level section, or add it."""
    return f"{without_section(text, key)}\n{key}: {replacement}\n"


def with_items(text: str, keys: tuple[str, ...], items: Sequence[str]) -> str:
    """Add items to the list at a key path, and the keys that the text lacks."""
    lines = expand_flow_lists(text).split("\n")
    paths = key_paths(lines)
    depth = next((n for n in range(len(keys), 0, -1) if keys[:n] in paths), 0)
    start = paths.index(keys[:depth]) + 1 if depth else len(lines)
    below = (
        line for line, path in zip(lines[start:], paths[start:], strict=True) if path[:depth] == keys[:depth]
    )
    child = next((line for line in below if line.strip() and line.lstrip()[0] != "#"), "    " * depth)
    indent = child[: len(child) - len(child.lstrip())]
    added = [f"{indent}{'  ' * level}{key}:" for level, key in enumerate(keys[depth:])]
    added += [f"{indent}{'  ' * len(keys[depth:])}- {item}" for item in items]
    return "\n".join([*lines[:start], *added, *lines[start:], ""])


def _unquoted(value: str) -> str:
    return value[1:-1] if value[0] in "'\"" else value


def _replace_values(text: str, keys: tuple[str, ...], change: Callable[[str], str]) -> str:
    """Change the value at a key path, also where its parent is a one-line `{key: value}`."""
    in_block = re.compile(rf"^([\s-]*{keys[-1]}:\s+){_VALUE}(?=\s*(#|\[|$))")
    in_braces = re.compile(rf"(:\s*\{{(?:.*,)?\s*{keys[-1]}:\s+){_VALUE}(?=\s*([,}}#]|$))")
    lines = text.split("\n")
    for position, path in enumerate(key_paths(lines)):
        if pattern := in_block if path == keys else in_braces if path == keys[:-1] else None:
            lines[position] = pattern.sub(lambda match: match[1] + change(match[2]), lines[position], count=1)
    return "\n".join(lines)
