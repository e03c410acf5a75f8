"""conda-build's Config for one job, and the variant keys that go into it."""

import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any

from conda.base.context import reset_context
from conda_build.config import CondaPkgFormat, Config
from conda_build.metadata import get_selectors, select_lines
from conda_build.variants import parse_config_file

from .errors import reading_yaml
from .messages import VariantConfig
from .pins import overlay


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
