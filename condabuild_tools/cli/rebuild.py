"""`recipes rebuild`."""

import os
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from condabuild_tools.building.options import COMPILER_CACHES
from condabuild_tools.cli.diff_text import FILES_SHOWN
from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import EXIT_FAILED, RecipesError, place

if TYPE_CHECKING:
    from condabuild_tools.release.rebuilding.rebuild import Outcome

_LINE_WIDTH = 160


@command(example="recipes rebuild channel/linux-64/blasdot-1.0.0-cpu_h1234567_0.conda")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--recipe", metavar="RECIPE", help="Its recipe's name or folder, if that is not as recorded.")
@click.option(
    "--source",
    "sources",
    metavar="PATH",
    multiple=True,
    type=click.Path(exists=True, resolve_path=True, path_type=Path),
    help="The checkout, for a package that was built from one.",
)
@click.option(
    "-c", "--channel", "channels", metavar="CHANNEL", multiple=True, help="One more source of packages."
)
@click.option(
    "--compiler-cache",
    type=click.Choice(COMPILER_CACHES),
    default="ccache",
    help="The one that it was built with.",
)
@click.option("--sandbox", is_flag=True, help="Do not trust the package or the recipe.")
def rebuild(
    session: Session,
    file: Path,
    recipe: str | None,
    sources: tuple[Path, ...],
    channels: tuple[str, ...],
    compiler_cache: str,
    sandbox: bool,
) -> int:
    """Build a package again from its record, and compare the bytes."""
    from condabuild_tools.release.rebuilding.rebuild import Rebuild
    from condabuild_tools.solving.services import Services

    with Services(session.workspace, session.report, channels=channels, sandboxed=sandbox) as services:
        rebuilding = Rebuild(file.absolute(), compiler_cache, services)
        outcome = rebuilding.outcome
        if not (mounting := rebuilding.mounting_command()):
            try:
                rebuilding.run(recipe, sources)
            except RecipesError as error:
                error.hint = "\n  ".join(filter(None, [error.hint, *_next_steps(outcome)]))
                raise
            finally:
                session.document["rebuild"] = asdict(outcome)
    if mounting:
        _start_again(session, mounting)
    session.show("\n".join(_lines(outcome)))
    return 0 if outcome.identical else EXIT_FAILED


def _start_again(session: Session, mounting: list[str]) -> None:
    """Replace this process with the same command, run under `mounting`."""
    context = click.get_current_context()
    # Not the words as typed, since -C has had its effect.
    given = {**context.params, "as_json": session.as_json, "verbose": session.verbose}
    words = []
    for option in (each for each in context.command.params if isinstance(each, click.Option)):
        flag, value = option.opts[-1], given[str(option.name)]
        for each in filter(None, value if option.multiple else [value]):
            words.append(flag if option.is_flag else f"{flag}={each}")
    ourselves = [sys.executable, "-P", "-m", "condabuild_tools", "rebuild"]
    session.display.pause()
    os.execv(mounting[0], [*mounting, *ourselves, *words, "--", given["file"]])


def _lines(outcome: "Outcome") -> Iterator[str]:
    name = outcome.package.name
    if outcome.identical:
        yield f"{name}: {click.style('identical', fg='green')} (SHA-256 {outcome.sha256})"
    else:
        yield f"{name}: {click.style('differs', fg='red')} from its rebuild"
    yield from (f"  with {filename}, {origin}" for filename, origin in outcome.dependencies.items())
    if outcome.identical:
        return
    if outcome.changes:
        yield "Not as recorded:"
        yield from (f"  {change}" for change in outcome.changes)
    yield "What differs (- original, + rebuild):"
    for each in outcome.differences[:FILES_SHOWN]:
        yield f"  {each.path}: {each.how}"
        yield from (f"    {line[:_LINE_WIDTH]}" for line in each.lines)
    if len(outcome.differences) > FILES_SHOWN:
        yield f"  and {len(outcome.differences) - FILES_SHOWN} more, which --json lists"
    if outcome.unrecorded:
        yield f"The values of these variables were not recorded: {', '.join(outcome.unrecorded)}."
    if not outcome.changes:
        yield "The recorded inputs are the same. Look for a time or a random value in the build."
    yield from _next_steps(outcome)


def _next_steps(outcome: "Outcome") -> Iterator[str]:
    if outcome.commit:
        commit, dirty, _ = outcome.commit.partition("-dirty")
        more = ", with changes that were not committed" if dirty else ""
        yield f"Release {outcome.release} was made from the workspace's commit {commit}{more}."
    if outcome.rebuilt:
        yield f"Rebuilt package: {place(outcome.rebuilt)}"
    if outcome.log:
        yield f"Log: {place(outcome.log)}"
