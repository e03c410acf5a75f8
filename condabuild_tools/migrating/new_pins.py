"""Works out the pins that a request gives each variant on each platform."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from condabuild_tools.authoring.all_variants import USUAL_PLATFORMS
from condabuild_tools.authoring.variant_algebra import Migrated, PinLists, PlatformPins, with_migrations
from condabuild_tools.core.errors import InputError, nearest
from condabuild_tools.core.events import Notice
from condabuild_tools.core.job import Job
from condabuild_tools.core.specs import key_for, version_in
from condabuild_tools.core.versions import is_above
from condabuild_tools.migrating.affected import Renders
from condabuild_tools.migrating.assigning import with_assignments
from condabuild_tools.migrating.present_pins import present_pins
from condabuild_tools.migrating.published import admits
from condabuild_tools.migrating.request import Request
from condabuild_tools.migrating.variant_edit import PINNING_KEY, own_pins
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.variants import Variant


@dataclass(frozen=True)
class NewPins:
    #: By variant and subdir, the keys that change.
    changes: dict[tuple[str, str], PinLists] = field(default_factory=dict)
    #: The request's keys that mean something here, whether or not they change.
    keys: set[str] = field(default_factory=set)
    #: The recipes that a migration file leaves out.
    excluded: set[str] = field(default_factory=set)


def platforms_of(variant: Variant, others: Sequence[str]) -> list[str]:
    """Those that it lists. If it is for any, those that it has settings for, and `others`."""
    special = [subdir for _, model in variant.layers for subdir in model.per_platform]
    return list(variant.inherited("platforms") or dict.fromkeys([*others, *special]))


def new_pins(
    request: Request,
    variants: Sequence[Variant],
    subdirs: Sequence[str],
    renders: Renders,
    services: Services,
) -> NewPins:
    """`subdirs` are those to build for, and `renders` the recipes under the present pins."""
    pairs = [
        (each, subdir) for each in variants for subdir in platforms_of(each, [*subdirs, *USUAL_PLATFORMS])
    ]
    before = {
        (each.name, subdir): present_pins(each, subdir, request.axes, renders.jobs_in(each.name), services)
        for each, subdir in pairs
    }
    in_use = {variant.name: renders.keys_in(variant.name) for variant in variants}
    sets = [PlatformPins(before[each.name, subdir], subdir, each.on(subdir).env) for each, subdir in pairs]
    if request.files:
        migrated = with_migrations(sets, request.files, services)
    else:
        migrated = [Migrated(each.pins, [], []) for each in sets]
    found, notices = NewPins(), []
    for (variant, subdir), step in zip(pairs, migrated, strict=True):
        old, own = before[variant.name, subdir], own_pins(variant, subdir)
        relevant = {*own, *in_use[variant.name], PINNING_KEY}
        here = [before[variant.name, each] for each in subdirs if (variant.name, each) in before]
        kept = _set_apart(request.assignments.keys(), old, here)
        origins = variant.on(subdir).pin_origins
        for key in sorted(kept & origins.keys()):
            notices.append(
                f"{origins[key]} keeps `{key}` as it is for {subdir}; --platform {subdir} moves it"
            )
        assignments = {key: each for key, each in request.assignments.items() if key in relevant - kept}
        jobs = renders.jobs_in(variant.name)
        ahead = {key for key in set(step.keys) - old.keys() if _is_ahead(jobs, key, step.pins.get(key, []))}
        from_files = {key: values for key, values in step.pins.items() if key not in ahead}
        new = with_assignments(from_files, assignments, variant.name)
        found.keys.update(key for key in (*assignments, *step.keys) if key in relevant and key in new)
        found.excluded.update(step.excluded)
        changes = found.changes[variant.name, subdir] = _changes(old, new, own, relevant)
        _check_constraints(variant, subdir, changes)
    for notice in dict.fromkeys(notices):
        services.report(Notice(notice))
    _check_known(request, found.keys, {key for each in in_use.values() for key in each}, variants)
    return found


def _is_ahead(jobs: Sequence[Job], key: str, new: Sequence[str]) -> bool:
    """Say whether the recipes' own pins are past a migration file's. A variant's pin would lower them."""
    if not all(re.fullmatch(r"[\d.]+", each) for each in new):
        return False
    own = {job.recipe: version_in(str(job.pins[key])) for job in jobs if key in job.pins}
    own = {name: each for name, each in own.items() if re.fullmatch(r"\d+(\.\d+)*", each)}
    ahead = [name for name, version in own.items() if new and all(is_above(version, each) for each in new)]
    if ahead and any(is_above(each, version) for version in own.values() for each in new):
        raise InputError(
            f"{ahead[0]} already has {key} {own[ahead[0]]}, and the file would lower it to {', '.join(new)}",
            hint="A variant's pin holds for every recipe, also an excluded one. "
            f"Move the others up, with `recipes migrate {key}={own[ahead[0]]}`.",
        )
    return bool(ahead)


def _set_apart(keys: Collection[str], pins: PinLists, here: Sequence[PinLists]) -> set[str]:
    """Return the keys that are not meant for a platform, as with another compiler's version.

    They have other values there than on the platforms that are built for, or are zipped with such a key.
    """
    apart = {key for key in keys if here and all(pins.get(key) != each.get(key) for each in here)}
    zipped = [group for group in pins.get("zip_keys", []) if apart.intersection(group)]
    return apart.union(*zipped).intersection(keys)


def _changes(old: PinLists, new: PinLists, own: PinLists, relevant: set[str]) -> PinLists:
    """What the variant's files must say for it to have the new pins, as far as they matter to it."""
    changed = [key for key in new if key in relevant and key != "zip_keys" and new[key] != old.get(key)]
    changes = {key: new[key] for key in changed}
    # A group from elsewhere holds only for its own rows, so the variant takes it over whole.
    groups = own.get("zip_keys", [])
    for group in new.get("zip_keys", []):
        if changes.keys() & set(group):
            changes |= {key: new[key] for key in group if key in new}
            if set(group) not in map(set, groups):
                others = [each for each in groups if set(each).isdisjoint(group)]
                groups = changes["zip_keys"] = [*others, [key for key in group if key in new]]
    return changes


def _check_constraints(variant: Variant, subdir: str, changes: PinLists) -> None:
    for constraint in variant.on(subdir).constraints:
        key = key_for(constraint.name)
        for value in changes.get(key, []):
            if not admits(constraint.spec, value):
                raise InputError(
                    f"{constraint.origin} has `{constraint.spec}`, which excludes {key} {value}",
                    hint=f"Change it first, or leave out {variant.name} by naming the others with --variant.",
                )


def _check_known(request: Request, known: set[str], in_use: set[str], variants: Sequence[Variant]) -> None:
    for key, assignment in request.assignments.items():
        if key in known:
            continue
        if assignment.adds and key in in_use:
            hint = f"Give all of its values, as in `{key}=A,B`."
            raise InputError(f"no variant pins `{key}`, so there is nothing to add to", hint=hint)
        match = nearest(key, in_use.union(*(own_pins(each, "") for each in variants)) - {key})
        hint = f"Did you mean `{match}`?" if match else "`recipes list` shows the recipes and variants."
        raise InputError(f"no variant pins `{key}`, and no recipe uses it", hint=hint)
