"""Merges layers of pins. It imports no conda-build, which a recipe.yaml may do without."""

from collections.abc import Collection
from typing import Any

from .messages import VariantConfig


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | set | dict) else [value]


def zip_groups(pins: VariantConfig) -> list[list[str]]:
    """Read `zip_keys`, which holds either one group or a list of groups."""
    groups = [group for group in as_list(pins.get("zip_keys")) if group]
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
        wanted = {key: as_list(top[key]) for key in group if key in top}
        fills_rows = by_position and all(len(wanted[key]) == len(as_list(base[key])) for key in wanted)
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
    columns = zip(*(as_list(pins[key]) for key in group), strict=True)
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
    lists = {key: as_list(values) for key, values in pins.items()}
    return {key: values for key, values in lists.items() if all(isinstance(each, str) for each in values)}
