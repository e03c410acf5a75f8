"""A comparison of two releases as lines of text."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from condabuild_tools.cli.table import format_size

if TYPE_CHECKING:
    from condabuild_tools.release.diff import (
        FileFacts,
        OutcomeChange,
        PackageChange,
        ReleaseDiff,
        Side,
        SourceChange,
    )

COMMITS_SHOWN = 20
_STATES = {"failed": "was held back", "withdrawn": "was rolled back", "pruned": "is pruned"}


def release_diff_lines(diff: "ReleaseDiff", *, all_commits: bool) -> Iterator[str]:
    """Yield the comparison line by line. Commit messages and records are other people's text."""
    for line in _lines(diff, None if all_commits else COMMITS_SHOWN):
        yield "".join(character if character.isprintable() else " " for character in line)


def _lines(diff: "ReleaseDiff", commits_shown: int | None) -> Iterator[str]:
    old, new = diff.old, diff.new
    yield f"{_title(old)} -> {_title(new)}"
    for side in (old, new) if old != new else (old,):
        yield from _notes(side)
    if diff.pruned:
        yield f"  Pruned, and so not compared: {', '.join(diff.pruned)}"
    yield from _section("Commits", (line for each in diff.sources for line in _source(each, commits_shown)))
    if diff.jobs:
        yield from _section("Jobs", map(_outcome, diff.jobs))
    sizes = f" ({_sizes(old.size, new.size)})" if old.size and new.size else ""
    yield from _section(f"Packages{sizes}", (line for each in diff.packages for line in _package(each)))
    yield from _section(f"Tests ({_counts(old)} -> {_counts(new)})", map(_outcome, diff.tests))


def _title(side: "Side") -> str:
    return f"{side.name} ({side.id})" if side.name else side.id


def _notes(side: "Side") -> Iterator[str]:
    if side.state in _STATES:
        yield f"  {_title(side)} {_STATES[side.state]}"
    yield from ("    " + problem.partition("\n")[0] for problem in side.problems)
    yield from (f"  {_title(side)} has yanked files: {reason or 'no reason given'}" for reason in side.yanks)


def _section(title: str, lines: Iterable[str]) -> Iterator[str]:
    indented = [f"  {line}" for line in lines]
    yield from ("", f"{title}:" if indented else f"{title}: no change is recorded", *indented)


def _source(change: "SourceChange", commits_shown: int | None) -> Iterator[str]:
    def short(state: str | None) -> str | None:
        if not (state and change.place):
            return state
        return state[:12] + ("-dirty" if state.endswith("-dirty") else "")

    place = f" ({change.place})" if change.recipe and change.place else ""
    yield _change(f"{change.recipe or change.place}{place}", short(change.old), short(change.new))
    log = change.log or []
    for each in log[:commits_shown]:
        yield f"    {each.sign} {each.commit[:12]} {each.date} {each.subject} ({each.author})"
    if hidden := len(log) - len(log[:commits_shown]):
        yield f"    and {hidden} more, which -v shows"
    if change.no_log:
        yield f"    no log: {change.no_log}"


def _package(change: "PackageChange") -> Iterator[str]:
    def build(file: "FileFacts | None") -> str | None:
        return f"{file.version} {file.build}" if file else None

    old, new = change.old, change.new
    yield _change(f"{change.name} [{', '.join(change.labels)}]", build(old), build(new))
    if sizes := [file.size for file in (old, new) if file and file.size]:
        yield f"    size: {_sizes(old.size, new.size) if old and new else format_size(sizes[0])}"
    for title, differences in (("depends", change.depends), ("constrains", change.constrains)):
        for each in differences or ():
            bounds = (None if text is None else text or "*" for text in (each.old, each.new))
            yield f"    {title}: {_change(each.name, *bounds)}"
    if old and new and change.depends is None and not old.key.endswith(".whl"):
        yield "    depends: not known, as the channel lacks one of the files"


def _outcome(change: "OutcomeChange") -> str:
    subject = ": ".join(filter(None, [change.subject, change.name]))
    return _change(f"{subject} [{change.label}]", change.old, change.new)


def _change(subject: str, old: str | None, new: str | None) -> str:
    sign = "+" if old is None else "-" if new is None else "~"
    return f"{sign} {subject}  {' -> '.join(each for each in (old, new) if each is not None)}"


def _sizes(old: int | None, new: int | None) -> str:
    growth = f", {new / old - 1:+z.0%}" if old and new else ""
    return " -> ".join(format_size(size) if size else "?" for size in (old, new)) + growth


def _counts(side: "Side") -> str:
    return ", ".join(f"{count} {outcome}" for outcome, count in side.tests.items()) or "none"
