"""A problem at a line of a recipe. Planning warns or refuses with it, and `lint` lists it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from condabuild_tools.core.errors import InputError, place


@dataclass(frozen=True)
class Diagnostic:
    rule: str
    file: Path
    line: int | None
    message: str
    hint: str
    #: Otherwise it is only a warning.
    fails: bool = True
    #: Corrects the recipe's text, where that cannot change what is meant.
    fix: Callable[[str], str] | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return f"{place(self.file, self.line)}: {self.message}. {self.hint}"

    def to_json(self) -> dict[str, object]:
        return {
            "id": self.rule,
            "severity": "error" if self.fails else "warning",
            "file": str(self.file),
            "line": self.line,
            "message": self.message,
            "mend": self.hint,
            "fixable": self.fix is not None,
        }


class DiagnosticError(InputError):
    """A recipe is refused for a diagnostic that fails."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic.message, hint=diagnostic.hint, file=diagnostic.file, line=diagnostic.line)
        self.diagnostic = diagnostic
