"""The options that set pins and change packages, as conda-build and rattler-build have them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import click

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.files import read_text
from condabuild_tools.core.job import HIGHEST_ZSTD_LEVEL, LOWEST_ZSTD_LEVEL, GivenFile
from condabuild_tools.core.specs import key_for

Pins = dict[str, list[str]]

_FORMATS = {"conda": "conda", "2": "conda", "tar.bz2": "tar.bz2", "tar-bz2": "tar.bz2", "1": "tar.bz2"}
#: rattler-build's names for zstd's levels.
_NAMED_LEVELS = {"min": -7, "lowest": -7, "fast": -7, "default": 15, "normal": 15, "max": 22, "highest": 22}


class PackageFormat(NamedTuple):
    name: str | None = None
    zstd_level: int | None = None


def dotted(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    """Check versions, and read `312` as 3.12, as conda-build does."""
    for value in values:
        if not re.fullmatch(r"\d[\w.]*(\.\*)?", value, re.ASCII):
            raise click.BadParameter(f"`{value}` is not a version such as 3.12")
    versions = (re.sub(r"^(\d)(\d+t?)$", r"\1.\2", value.removesuffix(".*")) for value in values)
    # A free-threaded Python is told apart by its build string.
    return tuple(re.sub(r"^(\d)\.(\d+)t$", r"\1.\2.* *_cp\1\2t", version) for version in versions)


def pins_from_yaml(context: click.Context, parameter: click.Parameter, text: str | None) -> Pins:
    if text is None:
        return {}
    from condabuild_tools.workspace import yaml_file
    from condabuild_tools.workspace.variants import Settings

    try:
        pins = yaml_file.parse(text, Path()).data
        if isinstance(pins, dict) and "zip_keys" in pins:
            raise click.BadParameter("give `zip_keys` and its pins in a file, with -m")
        yaml_file.Document(Path(), {"pins": pins}).validate(Settings)
    except InputError as error:
        raise click.BadParameter(f"{error.message}. Write it as '{{python: [3.11, 3.12]}}'") from None
    return {key: [value] if isinstance(value, str) else value for key, value in pins.items()}


def pins_from_pairs(pairs: Sequence[str]) -> Pins:
    """Read each KEY=VALUE,VALUE that rattler-build takes after --variant."""
    from condabuild_tools.workspace.yaml_file import Boolean

    pins: Pins = {}
    for pair in pairs:
        key, _, values = pair.partition("=")
        if not re.fullmatch(r"[A-Za-z_][\w.-]*", key, re.ASCII) or not all(values.split(",")):
            raise click.BadParameter("write a pin as KEY=VALUE or KEY=VALUE,VALUE", param_hint="--variant")
        typed = (Boolean(each) if each.lower() in ("true", "false") else each for each in values.split(","))
        pins.setdefault(key_for(key), []).extend(typed)
    return pins


def config_files(
    context: click.Context, parameter: click.Parameter, files: tuple[Path, ...]
) -> tuple[Path, ...]:
    for file in files:
        if re.search(r"(?m)^__migrator\s*:", read_text(file)):
            message = f"{file.name} is one of conda-forge's migrations: apply it with `recipes migrate FILE`"
            raise click.BadParameter(message)
    return files


def given_file(context: click.Context, parameter: click.Parameter, file: Path | None) -> GivenFile | None:
    return GivenFile(file, read_text(file)) if file else None


def package_format(context: click.Context, parameter: click.Parameter, value: str | None) -> PackageFormat:
    """rattler-build writes a compression level after the format, as in `conda:22`."""
    if value is None:
        return PackageFormat()
    name, _, level = value.lower().removeprefix(".").partition(":")
    if name not in _FORMATS:
        raise click.BadParameter("it is `conda` or `tar.bz2`")
    if not level or _FORMATS[name] != "conda":
        return PackageFormat(_FORMATS[name])
    return PackageFormat("conda", zstd_level(context, parameter, level))


def zstd_level(context: click.Context, parameter: click.Parameter, value: str | None) -> int | None:
    if value is None:
        return None
    levels = {str(each): each for each in range(LOWEST_ZSTD_LEVEL, HIGHEST_ZSTD_LEVEL + 1)} | _NAMED_LEVELS
    if value.lower() not in levels:
        numbers = f"from {LOWEST_ZSTD_LEVEL} to {HIGHEST_ZSTD_LEVEL}"
        raise click.BadParameter(f"the level is a number {numbers}, or `min`, `default` or `max`")
    return levels[value.lower()]


def extra_meta(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all(re.match(r"[^=]+=", pair) for pair in pairs):
        raise click.BadParameter("write it as KEY=VALUE")
    return dict(pair.split("=", 1) for pair in pairs)
