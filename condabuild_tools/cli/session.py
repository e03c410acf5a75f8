"""What every command shares: --json, -v, the workspace, the display and the way out."""

import functools
import json
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from condabuild_tools.cli.display import Display
from condabuild_tools.cli.engine_flags import JobsCommand
from condabuild_tools.cli.table import format_table
from condabuild_tools.core.errors import EXIT_INTERRUPTED, RecipesError
from condabuild_tools.core.events import Notice
from condabuild_tools.core.secrets import mask, mask_data

if TYPE_CHECKING:
    from condabuild_tools.workspace.project import Project
    from condabuild_tools.workspace.workspace import Workspace

JSON_SCHEMA = 1
_RECIPE_PATHS = "recipe paths"


def note_recipes(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
    """The callback of an argument that names recipes. Its command then needs no workspace."""
    context.meta[_RECIPE_PATHS] = [
        Path(each) for each in ([value] if isinstance(value, str) else value or ())
    ]
    return value


class Session:
    def __init__(self, *, as_json: bool, verbose: bool) -> None:
        self.as_json = as_json
        self.verbose = verbose
        self.display = Display(verbose=verbose)
        self.report = self.display.report
        #: What --json prints at the end. Fill it as results arrive, so that a failure still shows them.
        self.document: dict[str, Any] = {}

    @functools.cached_property
    def workspace(self) -> "Workspace":
        from condabuild_tools.workspace import near_misses
        from condabuild_tools.workspace.workspace import Workspace

        paths = click.get_current_context().meta.get(_RECIPE_PATHS)
        if paths is None:
            workspace = Workspace.find(Path.cwd())
        elif found := next(filter(None, map(Workspace.nearest, (Path.cwd(), *paths))), None):
            workspace = found
        else:
            return self.project(paths or [Path()])
        for miss in near_misses.in_workspace(workspace.root):
            self.report(Notice(str(miss), warning=True))
        return workspace

    def project(self, paths: Sequence[Path]) -> "Project":
        from condabuild_tools.planning.package_names import with_package_names
        from condabuild_tools.workspace.project import Project

        # To name a recipe may mean to render it. A command with --no-sandbox has the sandbox by default.
        flags = click.get_current_context().params
        sandboxed = bool(flags.get("sandbox")) or flags.get("no_sandbox") is False
        return with_package_names(Project.of(paths, Path.cwd().resolve()), self.report, sandboxed=sandboxed)

    def workspace_or_none_needed(self) -> "Workspace":
        """For commands on package files, which outside a workspace use the default sources."""
        from condabuild_tools.workspace.workspace import Workspace

        return Workspace.find(Path.cwd(), required=False)

    def show(self, text: str) -> None:
        """Print part of the command's answer; with --json the document takes its place."""
        if not self.as_json:
            self.display.pause()
            click.echo(mask(text))

    def show_table(self, header: list[str], rows: list[list[str]]) -> None:
        self.show(format_table(header, rows))


def command(*, example: str, name: str | None = None, **settings: Any) -> Callable[..., click.Command]:
    """Make a command of `function(session, ...)`, which returns an exit status or None."""

    def decorate(function: Callable[..., int | None]) -> click.Command:
        @functools.wraps(function)
        def run(*, as_json: bool, verbose: bool, **arguments: Any) -> int:
            outer = click.get_current_context().find_root().params
            session = Session(
                as_json=as_json or bool(outer.get("as_json")), verbose=verbose or bool(outer.get("verbose"))
            )
            return _run(session, functools.partial(function, session, **arguments))

        indented = "\n".join(f"  {line}" for line in example.splitlines())
        made: click.Command = click.command(
            name, JobsCommand, epilog=f"\b\nExample:\n{indented}", **settings
        )(run)
        # click would cut a long summary off, where it can be wrapped.
        made.short_help = (made.help or "").partition("\n")[0]
        made.params += [
            click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON document."),
            click.Option(["-v", "--verbose"], is_flag=True, help="Show logs and tracebacks."),
        ]
        return made

    return decorate


def group(name: str, commands: list[click.Command], *, summary: str, example: str) -> click.Group:
    return click.Group(name, commands, help=summary, short_help=summary, epilog=f"Example: {example}")


def _run(session: Session, action: Callable[[], int | None]) -> int:
    try:
        try:
            status = action() or 0
        finally:
            session.display.pause()
    except (Exception, KeyboardInterrupt) as error:
        if isinstance(error, click.ClickException | BrokenPipeError):
            raise
        if session.verbose:
            click.echo(mask(traceback.format_exc()), err=True)
        fail(_explained(error), as_json=session.as_json, document=session.document)
    if session.as_json:
        _print_json(session.document)
    return status


def _explained(error: BaseException) -> RecipesError:
    if isinstance(error, RecipesError):
        return error
    if isinstance(error, KeyboardInterrupt):
        interrupted = RecipesError("interrupted", hint="Run the same command again to resume.")
        interrupted.exit_code = EXIT_INTERRUPTED
        return interrupted
    if isinstance(error, OSError) and error.strerror:
        return RecipesError(error.strerror, file=error.filename)
    return RecipesError(
        f"unexpected {type(error).__name__}: {error}", hint="Run again with -v and report the traceback."
    )


def fail(error: RecipesError, *, as_json: bool, document: Mapping[str, object] | None = None) -> NoReturn:
    click.echo(f"{click.style('error:', fg='red', bold=True)} {mask(str(error))}", err=True)
    if error.hint:
        click.echo(f"  {mask(error.hint)}", err=True)
    if as_json:
        details = {"message": error.message, "file": error.file, "line": error.line, "hint": error.hint}
        _print_json({"jobs": [], **(document or {}), "error": details})
    sys.exit(error.exit_code)


def json_was_asked_for() -> bool:
    """For a command line too wrong to parse."""
    return "--json" in sys.argv[1:]


def _print_json(document: Mapping[str, object]) -> None:
    click.echo(json.dumps(mask_data({"schema": JSON_SCHEMA, **document}), indent=2, default=str))
