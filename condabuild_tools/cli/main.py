"""The `recipes` entry point. A command's module is imported only when it runs, to keep start-up short."""

import atexit
import contextlib
import gc
import importlib
import os
import signal
import sys
from pathlib import Path

import click

from condabuild_tools import __version__
from condabuild_tools.cli.session import fail, json_was_asked_for
from condabuild_tools.cli.wildcards import with_files_expanded
from condabuild_tools.core import process
from condabuild_tools.core.errors import EXIT_FAILED, EXIT_INTERRUPTED, InputError, suggest

# Help section -> command -> "module:attribute" under this package.
COMMANDS: dict[str, dict[str, str]] = {
    "Build": {
        "build": "build:build",
        "plan": "plan:plan",
        "render": "plan:render",
        "lock": "plan:lock",
        "fetch": "fetch:fetch",
        "test": "test:test",
        "shell": "shell:shell",
        "compare": "compare:compare",
    },
    "Inspect packages": {
        # Looking inside what was built.
        "audit": "audit:audit",
        "diff": "audit:diff",
        "sbom": "sbom:sbom",
        "rebuild": "rebuild:rebuild",
    },
    "Publish": {
        # Channels and releases.
        "publish": "publish:publish",
        "nightly": "nightly:nightly",
        "release": "nightly:release",
        "channel": "channel:channel",
        "bundle": "bundle:bundle",
    },
    "Write recipes": {
        "new": "new:new",
        "import": "importing:import_",
        "export": "new:export",
        "lint": "lint:lint",
        "bump": "bump:bump",
        "outdated": "bump:outdated",
        "migrate": "migrate:migrate",
        "check": "check:check",
    },
    "Scale out": {
        # More than one machine.
        "worker": "worker:worker",
        "workers": "workers:workers",
        "ci": "ci:ci",
    },
    "Workspace and machine": {
        "init": "workspace:init",
        "list": "workspace:list_workspace",
        "schema": "workspace:schema",
        "doctor": "machine:doctor",
        "toolchain": "toolchain:toolchain",
        "clean": "machine:clean",
        "completion": "machine:completion",
    },
}
_LOCATIONS = {name: location for section in COMMANDS.values() for name, location in section.items()}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_LOCATIONS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _LOCATIONS:
            if ctx.resilient_parsing:
                return None
            raise click.UsageError(f"no command named `{cmd_name}`. {suggest(cmd_name, _LOCATIONS)}", ctx)
        module, _, attribute = _LOCATIONS[cmd_name].partition(":")
        command: click.Command = getattr(importlib.import_module(f"{__package__}.{module}"), attribute)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in COMMANDS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            rows = [(name.ljust(10), each.get_short_help_str()) for name, each in commands.items() if each]
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Example: recipes build pytorch --variant cu116",
)
@click.version_option(__version__, prog_name="recipes")
@click.option(
    "-C",
    "folder",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Run as if started in DIR.",
)
@click.option("--json", "as_json", is_flag=True, hidden=True)
@click.option("-v", "--verbose", is_flag=True, hidden=True)
def recipes(folder: Path | None, as_json: bool, verbose: bool) -> None:
    """Build, test and publish conda recipes across named variants."""
    if folder:
        os.chdir(folder)


def main() -> None:
    # Imports make many objects and no garbage; the default would search them all some hundred times.
    gc.set_threshold(200_000)
    # Or pydantic would read every installed distribution's metadata to look for some.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    status = [EXIT_FAILED]
    # Registered first, so it runs last: py-rattler's threads can crash an interpreter's teardown.
    atexit.register(lambda: _leave(status[0]))
    try:
        _run()
    except SystemExit as ending:
        status[0] = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
        raise
    finally:
        # Downloads that were started on a guess must not hold up the exit.
        process.stop_all()


def _leave(status: int) -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    os._exit(status)


def _run() -> None:
    # A CI runner cancels with SIGTERM; clean up as after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    words = with_files_expanded(sys.argv[1:]) if sys.platform == "win32" else sys.argv[1:]
    try:
        sys.exit(recipes.main(words, prog_name="recipes", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        hint = f"See `{context.command_path} --help`." if context else ""
        fail(InputError(error.format_message(), hint=hint), as_json=json_was_asked_for())
    except click.Abort:
        sys.exit(EXIT_INTERRUPTED)
