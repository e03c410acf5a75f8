"""The command lines that the page gives users, written so that POSIX shells and Windows read them alike."""

import re
import shlex
from collections.abc import Mapping, Sequence

from condabuild_tools.channels.release_record import Install, install_command

_PIXI_FOLDER = "my-project"
#: pixi solves for the virtual packages that its manifest declares, and not for the machine's.
_PIXI_SYSTEM_REQUIREMENTS = {"__cuda": "cuda", "__glibc": "glibc", "__linux": "linux", "__osx": "macos"}
_NEEDS_NO_QUOTES = re.compile(r"[\w%+=:./-][\w@%+=:./-]*", re.ASCII)
_ACTIVE_IN_DOUBLE_QUOTES = re.compile(r'["$`\\]|!(?!=)')


def conda_command(install: Install, channels: Sequence[str]) -> str:
    return _line(shlex.split(install_command(install, channels)))


def pixi_command(install: Install, channels: Sequence[str]) -> str:
    """Return the line that makes a workspace. pixi's channel priority is strict by default."""
    options = [word for channel in channels for word in ("-c", channel)]
    return _line(
        ["pixi", "init", _PIXI_FOLDER, *options],
        ["cd", _PIXI_FOLDER],
        *_system_requirements(install.virtual_packages),
        ["pixi", "add", *install.specs],
    )


def pip_command(index_url: str, requirements: Sequence[str], *, pre: bool, self_contained: bool) -> str:
    """Return the line that takes `requirements` from our index alone, and what they need from the user's.

    With --extra-index-url, pip would prefer any higher version of those names that the other index has.
    """
    ours = ["pip", "install", *(["--pre"] if pre else []), "--index-url", index_url]
    if self_contained:
        return _line([*ours, *requirements])
    return _line([*ours, "--no-deps", *requirements], ["pip", "install", *requirements])


def conda_command_for_package(name: str, channel_url: str) -> str:
    """With no release to say which other channels a package needs, the user's own stay in force."""
    return _line(["conda", "install", "-c", channel_url, name])


def pixi_command_for_package(name: str, channel_url: str) -> str:
    return _line(
        ["pixi", "init", _PIXI_FOLDER],
        ["cd", _PIXI_FOLDER],
        ["pixi", "workspace", "channel", "add", "--prepend", channel_url],
        ["pixi", "add", name],
    )


def _system_requirements(virtual_packages: Mapping[str, str]) -> list[list[str]]:
    return [
        ["pixi", "workspace", "system-requirements", "add", requirement, virtual_packages[name]]
        for name, requirement in _PIXI_SYSTEM_REQUIREMENTS.items()
        if virtual_packages.get(name)
    ]


def _line(*commands: Sequence[str]) -> str:
    return " && ".join(" ".join(map(_quoted, words)) for words in commands)


def _quoted(word: str) -> str:
    """Prefer double quotes, since cmd.exe knows no others and would take `>=11.6` for a redirection."""
    if _NEEDS_NO_QUOTES.fullmatch(word):
        return word
    return shlex.quote(word) if _ACTIVE_IN_DOUBLE_QUOTES.search(word) else f'"{word}"'
