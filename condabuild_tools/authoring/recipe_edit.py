"""Changes single values in a recipe's text, and leaves every other byte as it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.files import read_text
from condabuild_tools.workspace.recipes import key_paths

_SET = re.compile(r"\{%-?\s*set\s+(\w+)\s*=\s*+((?:.*?\S)??)\s*+-?%\}")
_COMMENT = re.compile(r"(^|\s)#.*")
_SOURCE_KEYS = {"url", "fn", "file_name", "git_rev", "git_tag", "tag", "rev"}
_HAS_VERSION = {"package", "recipe", "outputs"}

Span = tuple[int, int]


class NotWrittenError(ValueError):
    """The value is computed or comes from elsewhere, so no edit of this text can change it."""


@dataclass(frozen=True)
class _Line:
    start: int
    #: Without its comment.
    text: str
    keys: tuple[str, ...]

    def spans(self, pattern: str, within: Span | None = None) -> list[Span]:
        """Where the pattern's first group stands in the whole text."""
        found = re.compile(pattern).finditer(self.text, *(within or ()))
        return [(self.start + each.start(1), self.start + each.end(1)) for each in found]


def read_exactly(file: Path) -> str:
    """With its byte order mark and line ends, so that writing it back changes nothing."""
    read_text(file)
    try:
        return file.read_bytes().decode()
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text", file=file, hint="Save it as UTF-8.") from None


def with_version(text: str, old: str, new: str) -> str:
    lines = _lines(text)
    literal = rf"(?<![\w.])({re.escape(old)})(?![\w.])"
    variables = [(name, line.spans(literal, value)) for name, line, value in _variables(lines)]
    holding = {name for name, spans in variables if spans}
    # Another variable may hold the same number by chance.
    meant = holding & _names_in(lines, "version", _HAS_VERSION) or holding & {"version"}
    spans = [span for name, found in variables if name in meant for span in found]
    for line in lines:
        if _may_state_version(line):
            spans += line.spans(rf"""\bversion\s*:\s*["']?{literal}""")
    if not spans:
        raise NotWrittenError(f"the version {old} is not written in the recipe")
    # Unquoted, 1.10 would be read as the number 1.1.
    is_plain = bool(re.fullmatch(r"\d+(\.\d+){2,}", new))
    edits = {
        (start, end): new
        if text[start - 1] in "\"'" or (is_plain and not _in_jinja(text, start))
        else f'"{new}"'
        for start, end in spans
    }
    in_url = rf"(?<![\d.])(?<![^\W\dv])({re.escape(old)})(?!\.?\d)"
    for line in lines:
        if "source" in line.keys and line.keys[-1] in _SOURCE_KEYS and not meant:
            host = re.search(r"://[^/]*", line.text)
            edits |= dict.fromkeys(line.spans(in_url, (host.end() if host else 0, len(line.text))), new)
    return _edited(text, edits)


def version_definition(text: str) -> list[str]:
    """The parts of the text that decide the version."""
    lines = _lines(text)
    names = _names_in(lines, "version", _HAS_VERSION)
    parts = [line.text[slice(*value)] for name, line, value in _variables(lines) if name in names]
    parts += [line.text for line in lines if "version" in line.text and _may_state_version(line)]
    return ["".join(part.split()) for part in parts]


def _may_state_version(line: _Line) -> bool:
    return bool(_HAS_VERSION & set(line.keys[-2:])) and line.keys[-1] in {"version", *_HAS_VERSION}


def build_number(text: str) -> int:
    """The lowest that is written down; a recipe may add to it for some of its builds."""
    written = [int(text[start:end]) for start, end in _build_numbers(text)]
    return 0 if _leaves_one_unwritten(text) else min(written)


def with_build_number(text: str, number: int) -> str:
    """Several written numbers keep their distances, which rank one flavour over another."""
    shift = number - build_number(text)
    if not shift:
        return text
    edited = _edited(text, {span: str(int(text[slice(*span)]) + shift) for span in _build_numbers(text)})
    return with_entry(edited, "build", [f"number: {number}"]) if _leaves_one_unwritten(text) else edited


def _leaves_one_unwritten(text: str) -> bool:
    """Say whether the recipe, or one of its outputs, has the number 0 by default."""
    lines = [line for line in _lines(text) if re.search(r"\b(name|number)\s*:", line.text)]
    numbered = [line.keys for line in lines if "build" in line.keys[-2:] and "number" in line.text]
    outputs = [line for line in lines if line.keys in (("outputs", "name"), ("outputs", "package", "name"))]
    has_top_level = any(keys[0] == "build" for keys in numbered)
    return not _build_numbers(text) or (not has_top_level and len(numbered) < len(outputs))


def with_entry(text: str, section: str, entry: list[str]) -> str:
    """Put lines at the start of a top-level section, which is made in its usual place if absent."""
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = [line for line in _lines(text) if line.text.strip() and not line.text.lstrip().startswith("{")]
    own = [line for line in lines if line.keys[:1] == (section,)]
    if own and own[0].text.partition(":")[2].strip():
        raise NotWrittenError(f"`{section}` is written on one line, so `{entry[0]}` cannot be added")
    indent = re.findall(r"^ *", own[1].text)[0] if len(own) > 1 else "  "
    added = "".join(f"{indent}{each}{newline}" for each in entry)
    if own:
        at = text.find("\n", own[0].start) + 1 or len(text)
    else:
        later = {"requirements", "test", "tests", "outputs", "about", "extra"} if section == "build" else ()
        at = next((line.start for line in lines if line.keys[:1] and line.keys[0] in later), len(text))
        added = f"{section}:{newline}{added}" + (newline if at < len(text) else "")
    return text[:at] + ("" if text[:at].endswith("\n") or not at else newline) + added + text[at:]


def with_replaced(text: str, old: str, new: str) -> str:
    """Replace a hash or a URL wherever it stands outside a comment."""
    pattern = rf"(?i)(?<!\w)({re.escape(old)})(?!\w)"
    spans = [span for line in _lines(text) for span in line.spans(pattern)]
    if not spans:
        raise NotWrittenError(f"`{old}` is not written in the recipe")
    return _edited(text, dict.fromkeys(spans, new))


def _build_numbers(text: str) -> list[Span]:
    lines = _lines(text)
    own = [line for line in lines if line.keys[-2:] == ("build", "number") or line.keys == ("build",)]
    spans = [span for line in own for span in line.spans(r"""\bnumber\s*:\s*["']?(\d{1,19})\b""")]
    names = _names_in(lines, "number", {"build"})
    whole_number = r"""(?:(?<=[=:])|(?<=[=:] )|(?<=[=:]  ))["']?(\d{1,19})["']?$"""
    for name, line, value in _variables(lines):
        # An offset such as `cuda_bonus = 100` is no build number.
        if name in names and (len(names) == 1 or re.search("build|num", name, re.IGNORECASE)):
            spans += line.spans(whole_number, value)
    if not spans and any(re.search(r"\bnumber\s*:", line.text) for line in own):
        raise NotWrittenError("the build number is computed, not written in the recipe")
    return spans


def _names_in(lines: list[_Line], key: str, parents: set[str]) -> set[str]:
    """The recipe's own variables that the values of `key` are made from, directly or not."""
    definitions = [(name, line.text[slice(*value)]) for name, line, value in _variables(lines)]
    waiting = [
        expression
        for line in lines
        if line.keys[-1:] == (key,) and parents & set(line.keys[-2:-1])
        for expression in re.findall(r"\{\{(.*?)\}\}", line.text)
    ]
    names: set[str] = set()
    while waiting:
        words = set(re.findall(r"[A-Za-z_]\w*", waiting.pop())) - names
        names |= words & {name for name, _ in definitions}
        waiting += [value for name, value in definitions if name in words]
    return names


def _variables(lines: list[_Line]) -> Iterator[tuple[str, _Line, Span]]:
    """Each `{% set %}` and `context:` entry, with where its value stands in the line."""
    for line in lines:
        for found in _SET.finditer(line.text):
            yield found[1], line, found.span(2)
        entry = re.match(r"\s+(\w+)\s*:\s*(.*)", line.text.rstrip())
        if entry and line.keys == ("context", entry[1]):
            yield entry[1], line, entry.span(2)


def _lines(text: str) -> list[_Line]:
    found = list(re.finditer(r"(?:^\ufeff|(?<![^\n]))([^\r\n]*)", text))
    paths = key_paths([each[1] for each in found])
    return [
        _Line(each.start(1), _COMMENT.sub("", each[1]), keys) for each, keys in zip(found, paths, strict=True)
    ]


def _in_jinja(text: str, position: int) -> bool:
    return text.rfind("{%", 0, position) > text.rfind("%}", 0, position)


def _edited(text: str, edits: dict[Span, str]) -> str:
    for (start, end), new in sorted(edits.items(), reverse=True):
        text = text[:start] + new + text[end:]
    return text
