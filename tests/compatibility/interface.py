"""What a program may rely on: commands, flags and JSON keys. Run as a script, it prints the first two."""

import json

import click

# Run in this order on the workspace that record.py writes, each with --json. After it, its exit status.
COMMANDS = {
    "list": 0,
    "plan --solve": 0,
    "render base": 0,
    "lock": 0,
    "build --output-folder out": 0,
    "build broken": 1,
    "build no-such-recipe": 2,
    "test user": 0,
    "lint base": 1,
    "audit out/noarch/base-1.0-any.conda": 0,
    "nightly --to nightly --date 20260101": 0,
    "nightly --to nightly --date 20260102": 0,
    "diff out/noarch/base-1.0-any.conda channel/nightly/noarch/base-1.0.dev20260101-any.conda": 0,
    "publish out/noarch/base-1.0-any.conda --to scratch": 0,
    "channel status nightly": 0,
    "channel verify nightly": 0,
    "channel promote nightly --to stable": 0,
    "channel rollback nightly": 0,
    "channel prune nightly --keep 1": 0,
    "channel index nightly": 0,
    "ci generate": 0,
    "ci plan --for release --output-folder in": 0,
    "ci build base/cpu/noarch --from in --output-folder in/base": 0,
    "ci test base/cpu/noarch --from in --output-folder tested": 0,
}


def command_line(command, name="recipes"):
    """A line for each command, each spelling of each flag, and each choice of a value."""
    yield name
    for option in command.params:
        if isinstance(option, click.Option):
            for flag in (*option.opts, *option.secondary_opts):
                yield f"{name} {flag}" if option.is_flag or option.count else f"{name} {flag} VALUE"
                if isinstance(option.type, click.Choice):
                    yield from (f"{name} {flag} {choice}" for choice in option.type.choices)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for word in command.list_commands(context):
            yield from command_line(command.get_command(context, word), f"{name} {word}")


def keys_of(value, path=""):
    """The path and type of each value in a JSON document that is not null, as `.jobs[].id: str`."""
    if value is not None:
        yield f"{path or '.'}: {type(value).__name__}"
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from keys_of(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from keys_of(inner, f"{path}[]")


def json_keys(pit):
    """By command."""
    found = {}
    for command, status in COMMANDS.items():
        found[command] = sorted(set(keys_of(pit.run(*command.split(), "--json", status=status).json)))
    return found


if __name__ == "__main__":
    from condabuild_tools.cli.main import recipes

    print(json.dumps(list(command_line(recipes))))
