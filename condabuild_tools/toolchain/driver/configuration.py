"""conda-build's Config for one job, and the variant keys that go into it."""

import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any

from conda.base.context import reset_context
from conda_build.config import CondaPkgFormat, Config
from conda_build.metadata import get_selectors, select_lines
from conda_build.utils import ensure_list
from conda_build.variants import parse_config_file

from .errors import reading_yaml
from .messages import VariantConfig


def make_config(folder: str, subdir: str, build_subdir: str, **settings: Any) -> Any:
    # No file is read, so neither the user's nor the machine's .condarc has a say.
    reset_context(search_path=())
    # Said of every recipe without `outputs`.
    logging.getLogger("conda_build.metadata").addFilter(lambda line: "parsed outputs" not in str(line.msg))
    system, _, architecture = build_subdir.partition("-")
    config = Config(
        croot=folder,
        set_build_id=False,
        _platform=system,
        _arch=architecture,
        ignore_system_variants=True,
        conda_pkg_format=CondaPkgFormat.V2,
        anaconda_upload=False,
        locking=False,
        verify=False,
        verbose=False,
        suppress_variables=True,
        **settings,
    )
    config.host_subdir = subdir
    return config


def merge_layers(
    layers: list[VariantConfig | Path | str], config: Any, given_keys: Collection[str] = ()
) -> VariantConfig:
    """Merge pins and conda_build_config.yaml files, which come weakest first."""
    merged: VariantConfig = {}
    for layer in layers:
        if isinstance(layer, dict):
            merged = overlay(merged, layer, given_keys=given_keys)
        elif Path(layer).is_file():
            merged = overlay(merged, read_config_file(Path(layer), config), by_position=True)
    return merged


def read_config_file(file: Path, config: Any, *loader: type) -> Any:
    selected = select_lines(file.read_text(encoding="utf-8"), get_selectors(config), variants_in_place=False)
    with reading_yaml(selected, str(file)):
        return parse_config_file(str(file), config, *loader)


def zip_groups(pins: VariantConfig) -> list[list[str]]:
    """Read `zip_keys`, which holds either one group or a list of groups."""
    groups = [group for group in ensure_list(pins.get("zip_keys")) if group]
    if groups and isinstance(groups[0], str):
        return [groups]
    return [list(group) for group in groups]


def overlay(
    base: VariantConfig, top: VariantConfig, *, by_position: bool = False, given_keys: Collection[str] = ()
) -> VariantConfig:
    """Merge two configs, letting `top` win. conda-build would refuse to override part of a zipped group.

    Where the new values pick rows of such a group, its other keys follow; otherwise they leave the group.
    With `by_position`, as many values as the group has rows replace those in the rows, as under conda-build.
    A value of one of `given_keys` that is in no row gets a copy of the last.
    """
    merged = {**base, **top}
    for key in base.keys() & top.keys():
        weaker, stronger = base[key], top[key]
        if isinstance(weaker, dict) and isinstance(stronger, dict):
            merged[key] = weaker | stronger
    groups = zip_groups(top)
    regrouped = {key for group in groups for key in group}
    for whole_group in zip_groups(base):
        group = [key for key in whole_group if key in base and key not in regrouped]
        wanted = {key: ensure_list(top[key]) for key in group if key in top}
        fills_rows = by_position and all(len(wanted[key]) == len(ensure_list(base[key])) for key in wanted)
        picked = None if fills_rows else _rows_with(wanted, group, base, given_keys)
        if picked is not None:
            for key in group:
                merged[key] = [row[key] for row in picked]
        elif not fills_rows:
            group = [key for key in group if key not in wanted]
        if len(group) > 1:
            groups.append(group)
    merged.pop("zip_keys", None)
    return {**merged, "zip_keys": groups} if groups else merged


def _rows_with(
    wanted: dict[str, list[str]], group: list[str], pins: VariantConfig, given_keys: Collection[str]
) -> list[dict[str, str]] | None:
    """Pick the rows of a zipped group that hold the wanted values. Returns None if a value is in no row."""
    columns = zip(*(ensure_list(pins[key]) for key in group), strict=True)
    rows = [dict(zip(group, values, strict=True)) for values in columns]
    picked = [row for row in rows if all(_is_among(row[key], wanted[key]) for key in wanted)]
    for key in wanted:
        for value in wanted[key]:
            if not any(_is_among(row[key], [value]) for row in picked):
                if key not in given_keys or len(wanted) > 1 or not rows:
                    return None
                picked.append({**rows[-1], key: value})
    return picked


def _is_among(value: str, wanted: list[str]) -> bool:
    """Say whether a value is wanted. `3.10` picks what conda-forge writes as `3.10.* *_cpython`."""
    return value in wanted or value.split(".* ")[0] in wanted


def plain_pins(pins: VariantConfig) -> dict[str, list[str]]:
    """Keep the keys whose values are text."""
    lists = {key: ensure_list(values) for key, values in pins.items()}
    return {key: values for key, values in lists.items() if all(isinstance(each, str) for each in values)}
