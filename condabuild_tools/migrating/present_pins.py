"""The pins that a migration starts from."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from condabuild_tools.authoring.variant_algebra import PinLists
from condabuild_tools.core.job import Job
from condabuild_tools.migrating.variant_edit import PINNING_KEY, own_pins
from condabuild_tools.planning.global_pinning import base_files
from condabuild_tools.planning.jobs import Cell, render_requests
from condabuild_tools.planning.rendering import render
from condabuild_tools.planning.selection import Selection
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.recipes import Recipe
from condabuild_tools.workspace.variants import Variant


def present_pins(
    variant: Variant, subdir: str, axes: Sequence[str], jobs: Sequence[Job], services: Services
) -> PinLists:
    """Return the variant's pins. For an axis that it leaves to its recipes, add what their `jobs` have."""
    own = own_pins(variant, subdir)
    pins = _with_base_files(variant, subdir, services) if base_files(variant, services) else own
    pins = pins | {key: own[key] for key in own.keys() & {PINNING_KEY}}
    for axis in (each for each in axes if each not in own):
        rows = _rows_of(axis, [job for job in jobs if job.subdir == subdir])
        # A platform that was not rendered follows the others, but what they zip may not exist there.
        rows = rows or {key: values for key, values in _rows_of(axis, jobs).items() if key == axis}
        if not set(rows.get(axis, [])) <= set(pins.get(axis, [])):
            groups = [group for group in pins.get("zip_keys", []) if rows.keys().isdisjoint(group)]
            pins = {**pins, **rows, "zip_keys": [*groups, list(rows)] if len(rows) > 1 else groups}
    return pins


def _with_base_files(variant: Variant, subdir: str, services: Services) -> PinLists:
    """The engine merges the variant with the global pinning, as it renders an empty recipe."""
    with tempfile.TemporaryDirectory() as folder:
        recipe = Recipe("global-pinning", Path(folder, "meta.yaml"))
        recipe.file.write_text("package:\n  name: global-pinning\n  version: '0'\n")
        (request,) = render_requests(Cell(recipe, variant.name, subdir), Selection(), services)
        rendered, _ = render(request, services)
    pins = {key: [value] if isinstance(value, str) else value for key, value in rendered["pins"].items()}
    return {key: value for key, value in pins.items() if isinstance(value, list)}


def _rows_of(axis: str, jobs: Sequence[Job]) -> PinLists:
    """Collect the jobs' values for an axis, with the keys that all of them zip with it and agree on."""
    configs = [
        job.config for job in jobs if job.platform != "noarch" and axis in job.used_pins & {*job.config}
    ]
    if not configs:
        return {}
    zipped = [
        key for group in configs[0].get("zip_keys", []) if axis in group for key in group if key != axis
    ]
    columns = {}
    for key in (axis, *zipped):
        if all(len(config.get(key, ())) == len(config[axis]) for config in configs):
            pairs = (pair for config in configs for pair in zip(config[axis], config[key], strict=True))
            columns[key] = list(dict.fromkeys((_text(leading), _text(value)) for leading, value in pairs))
    return {
        key: [value for _, value in pairs]
        for key, pairs in columns.items()
        if len(pairs) == len(columns[axis])
    }


def _text(value: object) -> str:
    """The jobs of a recipe.yaml have booleans and numbers."""
    return str(value).lower() if isinstance(value, bool) else str(value)
