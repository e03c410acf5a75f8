"""The result of `recipes check` as Markdown. What a recipe wrote stays text: no markup, links or mentions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from condabuild_tools.cli.diff_text import diff_lines, outline_lines
from condabuild_tools.cli.requirement_text import review_lines
from condabuild_tools.core.diagnostic import Diagnostic
from condabuild_tools.core.errors import place
from condabuild_tools.core.record import summarise
from condabuild_tools.core.results import JobResult

if TYPE_CHECKING:
    from condabuild_tools.authoring.check import Comparison
    from condabuild_tools.authoring.requirement_review import RequirementReview


@dataclass
class Summary:
    scope: str
    #: Why the recipes ran unconfined, if they did.
    no_sandbox: str | None
    findings: Sequence[Diagnostic] = ()
    results: Sequence[JobResult] = ()
    comparisons: list["Comparison"] = field(default_factory=list)
    requirements: list["RequirementReview"] = field(default_factory=list)
    #: What stopped the check before its end.
    error: str | None = None

    @property
    def passed(self) -> bool:
        is_clean = not any(finding.fails for finding in self.findings)
        return is_clean and not self.error and all(result.succeeded for result in self.results)

    def markdown(self) -> str:
        return "\n\n".join(self._blocks()) + "\n"

    def _blocks(self) -> Iterator[str]:
        yield f"## Recipe check: {'passed' if self.passed else 'failed'}"
        confinement = (
            f"**No sandbox:** {_code(self.no_sandbox)}" if self.no_sandbox else "Run in the sandbox."
        )
        yield f"{self.scope} {confinement}"
        if self.error:
            yield _fenced([self.error])
        if self.findings:
            yield "### Lint"
            yield _table(
                ["Level", "Rule", "Where", "Finding"],
                (
                    [
                        "error" if f.fails else "warning",
                        f.rule,
                        place(f.file, f.line),
                        f"{f.message} ({f.hint})",
                    ]
                    for f in self.findings
                ),
            )
        yield "### Jobs"
        yield from self._jobs()
        if self.requirements:
            yield "### Against the source's metadata"
            yield _fenced((line for each in self.requirements for line in review_lines(each)), "diff")
        if self.comparisons:
            yield "### Against what is published"
        for each in self.comparisons:
            yield f"{_code(each.package)} " + (f"against {_code(each.target)}:" if each.target else "is new.")
            if each.diff:
                yield _fenced([*diff_lines(each.diff), *self._audit(each.package)], "diff")
            elif each.outline:
                yield _fenced([*outline_lines(each.outline), *self._audit(each.package)])

    def _audit(self, package: str) -> Iterator[str]:
        records = [result.record for result in self.results]
        # A job stops at the first package that fails.
        if not any(test.package == package for each in records for test in each.tests):
            yield "audit: not run"
            return
        findings = dict.fromkeys(f for record in records for f in record.findings if f.package == package)
        yield "audit:" if findings else "audit: no findings"
        yield from (f"  {'error' if f.fails else 'warning'} {f.rule}: {f.message}" for f in findings)

    def _jobs(self) -> Iterator[str]:
        if not self.results:
            yield "The changes affect no job." if self.passed else "None was run."
            return
        yield _table(
            ["Job", "Status", "Tests", "Why"],
            (
                [r.job.id, r.status, summarise(r.record.tests), r.reason.partition("\n")[0]]
                for r in self.results
            ),
        )
        for result in self.results:
            notes = [result.reason] if result.status == "failed" else []
            shown_below = {each.package for each in self.comparisons}
            findings = (each for each in result.record.findings if each.package not in shown_below)
            notes += [f"audit {each.rule}: {each.message}" for each in findings if not each.fails]
            if notes:
                yield f"{_code(result.job.id)}:"
                yield _fenced(notes)


def _ticks(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    ticks, line = _ticks(text, 1), " ".join(text.split())
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`" if line else ""


def _fenced(lines: Iterable[str], language: str = "") -> str:
    text = "\n".join(lines)
    return f"{_ticks(text, 3)}{language}\n{text}\n{_ticks(text, 3)}"


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    cells = [[_code(cell).replace("|", "\\|") for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells))
