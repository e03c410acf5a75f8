"""The settings of one recipe under one variant: the variant's, its release's and the command line's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from condabuild_tools.core.specs import stands_for, version_in
from condabuild_tools.planning.selection import Selection
from condabuild_tools.toolchain.driver.messages import EXPERIMENTAL
from condabuild_tools.workspace.recipes import Recipe
from condabuild_tools.workspace.releases import VersionSet
from condabuild_tools.workspace.variants import Resolved, Variant
from condabuild_tools.workspace.workspace import Workspace


class UnsupportedError(Exception):
    """The cell has no jobs, for the reason given."""


def cell_settings(
    recipe: Recipe,
    variant: Variant,
    subdir: str,
    release: VersionSet | None,
    on_branches: Mapping[str, str],
    selection: Selection,
    workspace: Workspace,
) -> Resolved:
    """Return the variant's settings, with the release's pins and those that were asked for."""
    settings = variant.on(subdir)
    if recipe.scope.experimental:
        settings = replace(settings, env={**settings.env, EXPERIMENTAL: "true"})
    pythons = settings.pins.get("python", [])
    if release:
        settings = _pinned(settings, release.pins(on_branches), release.origin)
    if release and (supported := release.row.python):
        shared = [each for each in pythons if version_in(each) in supported]
        # The variant's own entries are kept where they will do, since other pins may be zipped with them.
        pythons = supported if _lacking(selection.pythons, shared) else shared or supported[-1:]
        if set(pythons) <= set(settings.pins.get("python", [])):
            settings = _with_values(settings, "python", pythons, release.origin)
        else:
            settings = _pinned(settings, {"python": pythons}, release.origin)
    elif pythons:
        pythons = [*pythons, *_unlisted_pythons(selection, subdir, workspace)]
    if selection.pythons:
        offered = pythons or selection.pythons
        chosen = [each for each in offered if any(stands_for(asked, each) for asked in selection.pythons)]
        if chosen:
            settings = _with_values(settings, "python", chosen, "--python")
        # One that is only needed keeps its own, since a release's row can offer its member more Pythons.
        elif recipe in selection.chosen_recipes(workspace):
            raise UnsupportedError(f"it has Python {', '.join(pythons)} ({settings.pin_origins['python']})")
    for key, values in selection.pins.items():
        settings = _with_values(settings, key, values, "the command line")
    return settings


def _unlisted_pythons(selection: Selection, subdir: str, workspace: Workspace) -> list[str]:
    """A Python that one of the chosen variants lists is built only under those that do."""
    variants = selection.chosen_variants(workspace) if selection.pythons else []
    listed = [each for variant in variants for each in variant.on(subdir).pins.get("python", [])]
    return _lacking(selection.pythons, listed)


def _lacking(wanted: Sequence[str], pins: Sequence[str]) -> list[str]:
    return [each for each in wanted if not any(stands_for(each, pin) for pin in pins)]


def _pinned(settings: Resolved, pins: Mapping[str, list[str]], origin: str) -> Resolved:
    groups = [[key for key in group if key not in pins] for group in settings.zip_keys]
    return replace(
        settings,
        pins={**settings.pins, **pins},
        pin_origins={**settings.pin_origins, **dict.fromkeys(pins, origin)},
        zip_keys=[group for group in groups if len(group) > 1],
    )


def _with_values(settings: Resolved, key: str, values: list[str], origin: str) -> Resolved:
    """Give a pin these values. Those zipped with it keep their rows, and give a new value their last."""
    listed = settings.pins.get(key, [])
    rows = [(position, each) for position, each in enumerate(listed) if each in values]
    added = [(-1, each) for each in values if each not in listed]
    origins = {**settings.pin_origins, key: origin} if added else settings.pin_origins
    return replace(settings.with_rows(key, rows + added), pin_origins=origins)
