"""conda-build's Config for one job, and the variant keys that go into it."""

import logging
from pathlib import Path
from typing import Any

from conda.base.context import reset_context
from conda_build.config import CondaPkgFormat, Config
from conda_build.utils import ensure_list
from conda_build.variants import parse_config_file

Pins = dict[str, Any]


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


def merge_layers(layers: list[Pins | Path | str], config: Any) -> Pins:
    """Pins and conda_build_config.yaml files, weakest first."""
    merged: Pins = {}
    for layer in layers:
        if isinstance(layer, dict):
            merged = overlay(merged, layer)
        elif Path(layer).is_file():
            merged = overlay(merged, parse_config_file(str(layer), config))
    return merged


def zip_groups(pins: Pins) -> list[list[str]]:
    groups = [group for group in pins.get("zip_keys", []) if group]
    return [groups] if groups and isinstance(groups[0], str) else [list(group) for group in groups]


def overlay(base: Pins, top: Pins) -> Pins:
    """Let `top` win. conda-build would refuse to override part of a zipped group.

    Where the new values pick rows of such a group, its other keys follow; otherwise they leave the group.
    """
    merged = {**base, **top}
    for key in base.keys() & top.keys():
        if isinstance(base[key], dict) and isinstance(top[key], dict):
            merged[key] = base[key] | top[key]
    groups = zip_groups(top)
    regrouped = {key for group in groups for key in group}
    for whole_group in zip_groups(base):
        group = [key for key in whole_group if key in base and key not in regrouped]
        wanted = {key: ensure_list(top[key]) for key in group if key in top}
        rows = [
            dict(zip(group, values, strict=True))
            for values in zip(*(ensure_list(base[key]) for key in group), strict=True)
        ]
        picked = [row for row in rows if all(_is_among(row[key], values) for key, values in wanted.items())]
        if all(
            any(_is_among(row[key], [value]) for row in picked) for key in wanted for value in wanted[key]
        ):
            merged |= {key: [row[key] for row in picked] for key in group}
        else:
            group = [key for key in group if key not in wanted]
        if len(group) > 1:
            groups.append(group)
    merged.pop("zip_keys", None)
    return {**merged, "zip_keys": groups} if groups else merged


def _is_among(value: str, wanted: list[str]) -> bool:
    """`3.10` picks the row that conda-forge writes as `3.10.* *_cpython`."""
    return value in wanted or value.split(".* ")[0] in wanted
