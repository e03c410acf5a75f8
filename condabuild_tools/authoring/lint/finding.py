"""What a lint rule is given, and what it reports."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from condabuild_tools.core.job import Job
from condabuild_tools.workspace.recipes import Recipe


@dataclass(frozen=True)
class Finding:
    rule: str
    file: Path
    line: int
    message: str
    mend: str
    fails: bool = True
    #: Gives the recipe's text with the fault fixed, where that cannot change what is meant.
    fix: Callable[[str], str] | None = field(default=None, compare=False)

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.rule,
            "severity": "error" if self.fails else "warning",
            "file": str(self.file),
            "line": self.line,
            "message": self.message,
            "mend": self.mend,
            "fixable": self.fix is not None,
        }


@dataclass(frozen=True)
class Subject:
    recipe: Recipe
    #: Its jobs for every variant and platform on which it renders.
    jobs: Sequence[Job]
    #: The recipes of the workspace that build each of its packages.
    owners: Mapping[str, set[str]]
    #: The git revision that a change is measured from.
    base: str | None

    def finding(self, rule: str, line: int | None, message: str, mend: str, **more: Any) -> Finding:
        return Finding(rule, self.recipe.file, line or 1, message, mend, **more)
