"""What KEY=VALUE and KEY+=VALUE make of a variant's pins. Zipped pins stay in step."""

from collections.abc import Mapping

from condabuild_tools.authoring.variant_algebra import PinLists
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.job import python_tag
from condabuild_tools.migrating.request import Assignment

Values = dict[str, list[str]]


def with_assignments(pins: PinLists, assignments: Mapping[str, Assignment], variant: str) -> PinLists:
    result = dict(pins)
    alone = dict(assignments)
    for group in pins.get("zip_keys", []):
        if given := {key: alone.pop(key) for key in group if key in alone}:
            result |= _zipped({key: pins[key] for key in group if key in pins}, given, variant)
    for key, assignment in alone.items():
        if key in pins or not assignment.adds:
            result[key] = list(dict.fromkeys(_assigned(key, pins.get(key, []), assignment)))
    return result


def _assigned(key: str, old: list[str], assignment: Assignment) -> list[str]:
    values = assignment.values
    if key == "python":
        # `3.12` means the `3.12.* *_cpython` that is there already.
        spellings = {python_tag(each): each for each in old}
        values = [value if " " in value else spellings.get(python_tag(value), value) for value in values]
    return [*old, *values] if assignment.adds else values


def _zipped(old: Values, given: Mapping[str, Assignment], variant: str) -> Values:
    """The group's leading key decides which rows there are. The others have to fill them."""
    leader = "python" if "python" in old else next(iter(old))
    new = {key: _assigned(key, old.get(key, []), assignment) for key, assignment in given.items()}
    if len(given) == 1 and leader in given:
        new[leader] = (
            new[leader] if len(new[leader]) == len(old[leader]) else list(dict.fromkeys(new[leader]))
        )
    leading = new.setdefault(leader, old[leader])
    for key in old.keys() - {leader}:
        if key not in new:
            new[key] = _following(old[leader], leading, old[key])
        elif len(new[key]) == 1:
            new[key] = new[key] * len(leading)
        if len(new[key]) != len(leading):
            adds = leader in given and given[leader].adds
            example = f"`{key}+=VALUE`" if adds else f"`{key}=` with {len(leading)} values, or one for all"
            raise InputError(
                f"variant {variant} zips `{key}` with `{leader}`, so it needs a value for each of "
                + ", ".join(leading),
                hint=f"Give {example}.",
            )
    # A row that was added before must not come twice.
    rows = dict.fromkeys(zip(*new.values(), strict=True))
    return {key: [row[position] for row in rows] for position, key in enumerate(new)}


def _following(old_leading: list[str], leading: list[str], values: list[str]) -> list[str]:
    """A zipped key's values for the new rows. Fewer than that, where a row's value cannot be told."""
    if len(set(values)) == 1:
        return values[:1] * len(leading)
    pairs = list(zip(old_leading, leading, strict=False))
    if len(leading) == len(old_leading) and all(new == old or new not in old_leading for old, new in pairs):
        return values
    return [values[old_leading.index(each)] for each in leading if each in old_leading]
