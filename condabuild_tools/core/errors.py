"""Every way in which a command can fail, and its exit status."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

EXIT_FAILED = 1
EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130


class RecipesError(Exception):
    """A job, check or upload failed. `hint` is the next step."""

    exit_code = EXIT_FAILED

    def __init__(
        self, message: str, *, hint: str = "", file: Path | str | None = None, line: int | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.file = Path(file) if file else None
        self.line = line

    def __str__(self) -> str:
        if self.file is None:
            return self.message
        return f"{place(self.file, self.line)}: {self.message}"


class InputError(RecipesError):
    """The command, a config file or a recipe is wrong, or nothing was selected."""

    exit_code = EXIT_BAD_INPUT


def place(file: Path, line: int | None = None) -> str:
    """`file:line`, relative to the working folder where the file lies inside it."""
    here = Path.cwd()
    shown = file.relative_to(here) if file.is_relative_to(here) else file
    return f"{shown}:{line}" if line else str(shown)


def nearest(word: str, known: Iterable[str]) -> str | None:
    matches = get_close_matches(word, sorted(known), n=1)
    return matches[0] if matches else None


def suggest(word: str, known: Iterable[str]) -> str:
    """A hint for a name that does not exist: the nearest one, or else all of them."""
    names = sorted(known)
    if match := nearest(word, names):
        return f"Did you mean `{match}`?"
    return f"Choose from: {', '.join(names)}." if names else "There are none yet."
