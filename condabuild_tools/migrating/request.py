"""What `recipes migrate` was asked for: KEY=VALUE, KEY+=VALUE and migration files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from condabuild_tools.core.errors import InputError, nearest
from condabuild_tools.core.files import read_text
from condabuild_tools.core.specs import key_for
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain.environments import PINNING, provision
from condabuild_tools.workspace import yaml_file

_ASSIGNMENT = re.compile(r"([A-Za-z_][\w.-]*?)(\+?)=(.*)", re.ASCII | re.DOTALL)
# The comma in `>=1,<2` is part of the value.
_BETWEEN_VALUES = re.compile(r",(?!\s*[<>=!~])")
_FORMS = "Write KEY=VALUE, KEY=A,B for an axis, KEY+=VALUE to add to one, or the path of a migration file."


@dataclass(frozen=True)
class Assignment:
    values: list[str]
    #: Whether they join the present values, or take their place.
    adds: bool


@dataclass(frozen=True)
class Request:
    #: As typed.
    words: tuple[str, ...]
    assignments: dict[str, Assignment]
    files: tuple[Path, ...]

    @property
    def axes(self) -> list[str]:
        """The keys that are to gain or lose a value, and keep their others."""
        texts = [text for text in map(read_text, self.files) if re.search(r"(?m)^\s+operation:", text)]
        named = [key for text in texts for key in re.findall(r"(?m)^\s+primary_key:\s*(\w+)", text)]
        return [*(key for key, each in self.assignments.items() if each.adds), *named]


def read_request(words: Sequence[str], services: Services) -> Request:
    assignments: dict[str, Assignment] = {}
    files = []
    for word in words:
        parts = _ASSIGNMENT.fullmatch(word)
        if not parts or Path(word).is_file():
            files.append(_migration_file(word, services))
            continue
        key, adds = key_for(parts[1]), bool(parts[2])
        listed = parts[3].strip().removeprefix("[").removesuffix("]")
        values = [value.strip().strip("\"'") for value in _BETWEEN_VALUES.split(listed)]
        is_sound = all(value and value.isprintable() and not value.startswith("=") for value in values)
        if not is_sound or parts[1].endswith("-") or key == "zip_keys":
            raise InputError(f"`{word}` is not a pin", hint=_FORMS)
        earlier = assignments.get(key, Assignment([], adds))
        assignments[key] = Assignment([*earlier.values, *values], earlier.adds and adds)
    return Request(tuple(words), assignments, tuple(files))


def _migration_file(word: str, services: Services) -> Path:
    """A path, or else the name of a migration in the toolchain's conda-forge-pinning."""
    file = Path(word)
    if not file.exists() and re.fullmatch(r"[\w.-]+", word):
        prefix = provision(PINNING, services.cache, services.report, services.toolchain_channel)
        shipped = {each.stem: each for each in prefix.glob("share/conda-forge/migrations/*.yaml")}
        name = word.removesuffix(".yaml")
        if name not in shipped:
            match = nearest(name, shipped)
            raise InputError(
                f"`{word}` is neither a pin, a file nor a migration in {PINNING.name}",
                hint=f"Did you mean `{match}`?" if match else _FORMS,
            )
        return shipped[name]
    if not file.is_file():
        raise InputError(f"`{word}` is neither a pin nor a file", hint=_FORMS)
    _check_is_migration(file.resolve())
    return file.resolve()


def _check_is_migration(file: Path) -> None:
    try:
        data = yaml_file.load(file).data
    except InputError as error:
        # Selectors may choose between two entries for one key.
        if "is already set" in error.message:
            return
        raise
    if not isinstance(data, dict) or not data.keys() & {"__migrator", "migrator_ts"}:
        hint = "Give plain pins as KEY=VALUE."
        raise InputError("is not a migration file: it has no `__migrator`", file=file, hint=hint)
