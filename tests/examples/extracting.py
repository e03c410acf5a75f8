"""Finds the `recipes` command lines in the docs and in --help, and has the command line parse them."""

import re
import shlex
from dataclasses import dataclass

import click

from condabuild_tools.cli.main import recipes
from tests.support.workspaces import REPOSITORY

_FENCED = re.compile(r"^ *```.*?\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
_PROMPT = re.compile(r"^\s*(?:\w*\$\s+|Example: )?")
_COMMENT = re.compile(r"\s+#\s.*")
# At the start of a command, after any variables, up to the command's end.
_CALL = re.compile(
    r"""(?:^|&& |; |\| |\$\()(?:\w+=\S+ )*(?:\S*bin/)?recipes (?=[-\w])((?:'[^']*'|"[^"]*"|[^&;>)'"])*)"""
)
_PLACEHOLDER = re.compile(
    r"\b(COMMAND|DIR|FILE|FOLDER|FROM|ID|JOB|KEY|KIND|N|NAME|NEW|OLD|PATH|RECIPE|REV|SPEC|TARGET|URL|GIT_URL"
    r"|VARIANT|VERSION)\b|\[--|\.\.\."
)


@dataclass(frozen=True)
class Example:
    #: One line of shell, without prompt and comment.
    text: str
    place: str
    is_in_a_sentence: bool = False

    @property
    def is_synopsis(self):
        return bool(_PLACEHOLDER.search(self.text))

    def parse(self):
        """Raise click.UsageError if `recipes` would. Returns whether the line is one that can be run."""
        is_whole = not self.is_synopsis
        for call in _CALL.findall(self.text):
            words = shlex.split(re.sub(r"[][]|\.\.\.", "", call) if self.is_synopsis else call)
            try:
                is_whole &= _parse(words, check_values=not self.is_synopsis)
            except (click.MissingParameter, click.BadOptionUsage):
                # A sentence may just name a command or a flag.
                if not self.is_in_a_sentence:
                    raise
                is_whole = False
        return is_whole


def _parse(words, *, check_values):
    """Parse as `recipes` does, but look for no file. Returns whether the words reach a command."""
    command, context = recipes, None
    while True:
        context = command.context_class(command, context, **command.context_settings)
        values, words, _ = command.make_parser(context).parse_args(words)
        for parameter in command.params:
            value = values.get(parameter.name)
            given = [value] if isinstance(value, str) else value if isinstance(value, list | tuple) else []
            if parameter.required and not given:
                raise click.MissingParameter(ctx=context, param=parameter)
            if check_values and not isinstance(parameter.type, click.Path | click.File):
                for each in given:
                    parameter.type.convert(each, parameter, context)
        if not isinstance(command, click.Group):
            if words and not context.allow_extra_args:
                raise click.UsageError(f"unexpected arguments: {words}")
            return True
        if not words or words[0] == "COMMAND":
            return isinstance(values.get("version"), bool) or isinstance(values.get("help"), bool)
        _, command, words = command.resolve_command(context, words)


def in_markdown(text, place):
    for block in _FENCED.findall(text):
        yield from _in_lines(block, place)
    for span in re.findall(r"`([^`]+)`", _FENCED.sub("", text)):
        if _CALL.search(line := " ".join(span.replace("\\|", "|").split())):
            yield Example(line, place, is_in_a_sentence=True)


def _in_lines(text, place):
    for line in re.sub(r"\s*\\\n\s*", " ", text).splitlines():
        if _CALL.search(line := _COMMENT.sub("", _PROMPT.sub("", line)).strip()):
            yield Example(line, place)


def _in_help(command, context):
    place = f"{context.command_path} --help"
    yield from _in_lines(command.epilog or "", place)
    yield from in_markdown(command.get_help(context), place)
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            inner = command.get_command(context, name)
            yield from _in_help(inner, click.Context(inner, context, name))


def all_examples():
    pages = [REPOSITORY / "README.md", REPOSITORY / "CONTRIBUTING.md", *sorted(REPOSITORY.glob("docs/*.md"))]
    for page in pages:
        yield from in_markdown(page.read_text(), str(page.relative_to(REPOSITORY)))
    yield from _in_help(recipes, click.Context(recipes, info_name="recipes"))
