"""What a feedstock's CI builds: one run of the engine for each file in .ci_support/."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from condabuild_tools.core import platforms
from condabuild_tools.core.job import BuildFlags
from condabuild_tools.core.specs import stands_for, version_in
from condabuild_tools.core.versions import natural_order
from condabuild_tools.planning.staging import check_trusted_path
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace import yaml_file
from condabuild_tools.workspace.recipes import Recipe
from condabuild_tools.workspace.variants import Resolved
from condabuild_tools.workspace.yaml_file import Document

CI_SUPPORT = ".ci_support"
FORGE_FILE = "conda-forge.yml"
#: People name a build by these, and by the compilers only where nothing else tells it apart.
_FIRST_AXES = ("python", "cuda_compiler_version")
_TOOLS = re.compile(r".*_(compiler|stdlib)(_version)?|docker_image|cdt_name|channel_.*|numpy")


@dataclass(frozen=True)
class CiConfig:
    """One file that conda-smithy wrote. The global pinning and the migrations are already in it."""

    file: Path
    pins: Mapping[str, list[str]]


def feedstock_files(recipe: Recipe) -> list[Path]:
    """Name what lies beside a feedstock's recipe/ and shapes its packages."""
    is_feedstock = recipe.folder.name == "recipe"
    return [recipe.folder.parent / name for name in (CI_SUPPORT, FORGE_FILE) if is_feedstock]


def platform_of(file: Path) -> str | None:
    """Return the platform of a CI file. A noarch feedstock's has it only in its name."""
    named = (each for each in platforms.KNOWN if f"{file.stem}_".startswith(f"{each.replace('-', '_')}_"))
    return next(named, None) if file.parent.name == CI_SUPPORT else None


def ci_configs(recipe: Recipe, subdir: str, services: Services) -> list[CiConfig]:
    if not feedstock_files(recipe):
        return []
    configs = []
    for file in sorted(
        (recipe.project / CI_SUPPORT).glob("*.yaml"), key=lambda each: natural_order(each.name)
    ):
        if platform_of(file) == subdir:
            data = _mapping_in(file, recipe, services).data
            pins = {key: values for key, values in data.items() if _is_pin(values)}
            configs.append(CiConfig(file, pins))
    return configs


def with_feedstock_flags(flags: BuildFlags, recipe: Recipe, services: Services) -> BuildFlags:
    """Fill in what the command line leaves open from `conda_build:` in conda-forge.yml."""
    file = recipe.project / FORGE_FILE
    if not (feedstock_files(recipe) and file.is_file()):
        return flags
    document = _mapping_in(file, recipe, services)
    settings = document.data.get("conda_build") or {}
    if not isinstance(settings, dict):
        raise document.error("conda_build: expected `key: value` lines", "conda_build")
    # conda-forge gives it to conda-build alone.
    is_strict = str(settings.get("error_overlinking")).lower() == "true" and not recipe.is_v1
    if flags.error_overlinking is None and is_strict:
        flags = replace(flags, error_overlinking=True)
    if flags.package_format is None and settings.get("pkg_format") in ("1", "tar"):
        flags = replace(flags, package_format="tar.bz2")
    return flags


def axes_of(configs: Sequence[CiConfig]) -> list[str]:
    """Choose the fewest keys, by and large, whose values tell the files apart."""

    def kinds(keys: Sequence[str]) -> int:
        return len({tuple(str(config.pins.get(key)) for key in keys) for config in configs})

    keys = sorted({key for config in configs for key in config.pins})
    axes: list[str] = []
    for key in (
        *_FIRST_AXES,
        *sorted(keys, key=lambda each: bool(_TOOLS.fullmatch(each)) or each.startswith("is_")),
    ):
        if kinds([*axes, key]) > kinds(axes):
            axes.append(key)
    return axes


def chosen_configs(
    configs: Sequence[CiConfig], settings: Resolved, given_keys: Collection[str]
) -> list[tuple[CiConfig, Resolved]]:
    """Share the pins out among the files. A pin picks the files that have its values, or else overrides."""
    axes = axes_of(configs)
    chosen = [(config, settings) for config in configs]
    for key in dict.fromkeys(key for key in (*axes, *settings.pins) if key in settings.pins):
        rivals = [config for config, _ in chosen]
        offered = values_in(rivals, key)
        is_offered = all(any(stands_for(each, value) for value in offered) for each in settings.pins[key])
        # That a variant's compiler is the one in the CUDA files does not ask for those alone.
        picks = key in axes or (is_offered and (key in given_keys or not _TOOLS.fullmatch(key)))
        narrowed = ((each, _narrowed(own, key, each, rivals if picks else [each])) for each, own in chosen)
        chosen = [(config, own) for config, own in narrowed if own.pins[key]]
    return chosen


def values_in(configs: Sequence[CiConfig], key: str) -> list[str]:
    return [value for config in configs for value in config.pins.get(key, ())]


def _narrowed(settings: Resolved, key: str, config: CiConfig, rivals: Sequence[CiConfig]) -> Resolved:
    """Keep the values of a pin that fall to this file, as the file spells them."""
    if key not in config.pins:
        return settings
    offered = values_in(rivals, key)
    rows = []
    for position, wanted in enumerate(settings.pins[key]):
        if any(stands_for(wanted, value) for value in offered):
            rows += [(position, value) for value in config.pins[key] if stands_for(wanted, value)]
        elif _nearest(wanted, offered) in config.pins[key]:
            rows.append((position, wanted))
    return settings.with_rows(key, list(dict.fromkeys(rows)))


def _nearest(wanted: str, values: Sequence[str]) -> str:
    """Choose the value whose file serves one that no file has: the highest of its major version."""

    def nearness(value: str) -> tuple[bool, list[str | int], bool]:
        shares_major = wanted.partition(".")[0] == value.partition(".")[0]
        numbers = natural_order(version_in(value)) if value[:1].isdigit() else []
        return shares_major, numbers, not value.endswith("t")

    return max(values, key=nearness)


def _is_pin(values: object) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(each, str) for each in values)


def _mapping_in(file: Path, recipe: Recipe, services: Services) -> Document:
    if services.sandboxed:
        check_trusted_path(file, recipe, services.workspace)
    document = yaml_file.load(file)
    if not isinstance(document.data or {}, dict):
        raise document.error("expected `key: value` lines", hint="Restore it from the feedstock.")
    return replace(document, data=document.data or {})
