"""Limits on what conda-build expands a recipe to. Jinja and pins each make gigabytes out of a few lines."""

import contextlib
import math
import sys
from collections.abc import Iterator
from typing import Any

import jinja2
import psutil
from conda_build import metadata, variants
from conda_build.utils import ensure_list

from .errors import LimitError
from .pins import zip_groups
from .rattler_renderer import MAX_JINJA_MEMORY, MAX_TEXT_BYTES
from .replacing import Function, replace
from .yaml_limits import limit_yaml

MAX_COMBINATIONS = 50_000
#: Keys whose list is one value, and no axis.
_NO_AXES = {"zip_keys", "extend_keys", "ignore_version", "ignore_build_only_deps", "pin_run_as_build"}


def limit_rendering(recipe: str, configs: list[str]) -> None:
    limit_yaml(recipe, configs)

    @replace(metadata.MetaData, "_get_contents", "self permit_undefined_jinja")
    def run_jinja(original: Function, *arguments: Any, **keywords: Any) -> Any:
        with _little_memory():
            return original(*arguments, **keywords)

    @replace(jinja2.Template, "render", "self")
    def render(original: Function, template: Any, *arguments: Any, **keywords: Any) -> str:
        pieces, size = [], 0
        for piece in template.generate(*arguments, **keywords):
            pieces.append(piece)
            size += len(piece) or 1
            if size > MAX_TEXT_BYTES:
                raise LimitError(f"renders to more than the limit of {MAX_TEXT_BYTES >> 20} MiB")
        return "".join(pieces)

    @replace(variants, "explode_variants", "spec")
    def combine(original: Function, pins: dict[str, Any]) -> Any:
        check_combinations(pins)
        return original(pins)


def check_combinations(pins: dict[str, Any]) -> None:
    """conda-build lists every combination of all pins, also of those that the recipe does not use."""
    followers = {key for group in zip_groups(pins) for key in group[1:]}
    no_axes = {*_NO_AXES, *followers, *ensure_list(pins.get("extend_keys"))}
    sizes = {
        key: len(each) or 1 for key, each in pins.items() if isinstance(each, list) and key not in no_axes
    }
    if math.prod(sizes.values()) > MAX_COMBINATIONS:
        longest = sorted(sizes, key=lambda key: (-sizes[key], key))[:3]
        shown = ", ".join(f"{key} has {sizes[key]} values" for key in longest)
        raise LimitError(f"its pins have more than the limit of {MAX_COMBINATIONS:,} combinations: {shown}")


@contextlib.contextmanager
def _little_memory() -> Iterator[None]:
    """Have the kernel refuse an allocation past the limit, as one expression can ask for terabytes."""
    if sys.platform != "linux":
        yield
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    limit = psutil.Process().memory_info().data + MAX_JINJA_MEMORY
    resource.setrlimit(resource.RLIMIT_DATA, (limit if soft < 0 else min(limit, soft), hard))
    try:
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
    except MemoryError:
        raise LimitError(
            f"its Jinja needs more than the limit of {MAX_JINJA_MEMORY >> 20} MiB of memory"
        ) from None
