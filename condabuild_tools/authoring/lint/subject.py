"""What a lint rule is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from condabuild_tools.core.diagnostic import Diagnostic
from condabuild_tools.core.job import Job
from condabuild_tools.workspace.recipes import Recipe


@dataclass(frozen=True)
class Subject:
    recipe: Recipe
    #: Its jobs for every variant and platform on which it renders.
    jobs: Sequence[Job]
    #: The recipes of the workspace that build each of its packages.
    owners: Mapping[str, set[str]]
    #: The git revision that a change is measured from.
    base: str | None

    def finding(self, rule: str, line: int | None, message: str, hint: str, **more: Any) -> Diagnostic:
        return Diagnostic(rule, self.recipe.file, line or 1, message, hint, **more)
