"""Edits the text of rattler-build's rendered_recipe.yaml."""

import re
from datetime import UTC, datetime

_TIME = re.compile(r"(?m)^(  timestamp: ).*")
#: The kernel and processor of the machine, once for each of the two platforms.
_MACHINE = re.compile(r"(?m)^(    virtual_packages:)\n(    - .*\n)+")
#: The record of another output, which was installed before it was finished and so had other bytes.
_SIBLING = re.compile(r"(?m)^    - .*\n(      .*\n)*      channel: file:.*/output/?\n")
_FILE_FACTS = re.compile(r"(?m)^      (md5|sha256|size|timestamp): .*\n")
#: As rattler-build indents them: a record's later fields, and all below them.
_ALL_BUT_FILENAME = re.compile(r"(?m)^      (?!fn: ).*\n")


def only_filenames(text: str) -> str:
    """Keep the solved environments, with little more than each filename, as YAML is slow to parse."""
    _, heading, rest = text.partition("\nfinalized_")
    return heading + _ALL_BUT_FILENAME.sub("", rest)


def repeatable(text: str, moment: int) -> str:
    """Take out what no second build could repeat. All else stays as rattler-build wrote it."""
    recipe, heading, rest = text.partition("\nbuild_configuration:\n")
    rest = _TIME.sub(rf"\g<1>{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%SZ}", rest, count=1)
    rest = _MACHINE.sub(r"\1 []\n", rest, count=2)
    rest = _SIBLING.sub(lambda record: _FILE_FACTS.sub("", record[0]), rest)
    return recipe + heading + rest
