"""Says where a job does not get the pins that its recipe or feedstock asks for."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from condabuild_tools.core import specs
from condabuild_tools.core.diagnostic import Diagnostic
from condabuild_tools.core.files import read_text
from condabuild_tools.core.job import Constraint, Job
from condabuild_tools.core.specs import stands_for, version_in
from condabuild_tools.planning.feedstock import CiConfig, values_in
from condabuild_tools.workspace.recipes import CONFIG_FILE, Recipe
from condabuild_tools.workspace.variants import Resolved

Pins = Mapping[str, Sequence[str]]


def overridden_pins(
    recipe: Recipe, own: Pins, configs: Sequence[CiConfig], variant: str, pins: Pins
) -> Iterator[Diagnostic]:
    """Compare the variant's `pins` with the recipe's `own`, or with those of its feedstock's CI."""
    changes = []
    for key, values in pins.items():
        theirs = values_in(configs, key) or own.get(key, ())
        keeps_all = all(any(stands_for(new, old) for new in values) for old in theirs)
        adds_none = all(any(stands_for(new, old) for old in theirs) for new in values)
        if theirs and not (keeps_all and adds_none):
            changes.append(f"{key} {_listed(theirs)} -> {_listed(values)}")
    if changes and not _allows_overrides(recipe):
        file = configs[0].file.parent if configs else _own_file(recipe)
        message = f"the variant {variant} overrides {'; '.join(changes)}"
        hint = "If that is meant, `lint: {allow: overridden-pin}` under `extra: recipes:` ends this warning."
        yield Diagnostic("overridden-pin", file, None, message, hint, fails=False)


def _allows_overrides(recipe: Recipe) -> bool:
    """A file of fallback pins can say so itself, as conda-smithy refuses `extra: recipes:`."""
    file = _own_file(recipe)
    is_marked = file.is_file() and "# allow: overridden-pin" in read_text(file)
    return is_marked or "overridden-pin" in recipe.scope.lint.allow


def stale_pins(recipe: Recipe, own: Pins, configs: Sequence[CiConfig]) -> Iterator[Diagnostic]:
    """Find pins that were edited in the recipe after conda-smithy wrote its CI files."""
    for key, values in own.items():
        rendered = values_in(configs, key)
        if rendered and not any(stands_for(new, old) for new in values for old in rendered):
            message = f"`{key}: {_listed(values)}` has no effect, as .ci_support/ has {_listed(rendered)}"
            hint = "If the edit is yours, run `conda smithy rerender`, or put the pin in the variant."
            yield Diagnostic("overridden-pin", _own_file(recipe), None, message, hint, fails=False)


def _listed(values: Sequence[str]) -> str:
    return ", ".join(dict.fromkeys(map(version_in, values)))


def _own_file(recipe: Recipe) -> Path:
    file = recipe.folder / "variants.yaml"
    return file if recipe.is_v1 and file.is_file() else recipe.folder / CONFIG_FILE


def bind_escaping_pins(
    job: Job, settings: Resolved, recipe: Recipe
) -> tuple[list[Constraint], list[Diagnostic]]:
    """Make a constraint of each pin that a requirement escapes, or warn where that cannot be done.

    conda-build applies a pin only to a bare name, so `mkl >=2020` would escape `mkl: 2022.2`.
    """
    section = "host" if job.specs("host") else "build"
    own = {output.name for output in job.outputs}
    used = job.used_pins
    constraints, warnings = [], []
    for spec in job.specs(section):
        name = specs.name_of(spec)
        key = name.replace("-", "_")
        values = settings.pins.get(key, [])
        if not values or key in used or name in own or spec == name:
            continue
        fitting = [
            value for value in values if value[:1].isdigit() and specs.matches(spec, version_in(value))
        ]
        repeats_the_pin = len(values) == 1 and version_in(values[0]) in spec
        if fitting and (len(values) == 1 or job.platform == "noarch"):
            constraints.append(
                Constraint(specs.as_prefix(f"{name} {fitting[-1]}"), settings.pin_origins[key], True)
            )
        elif job.platform != "noarch" and not repeats_the_pin:
            message = f"`{spec}` escapes the pin `{key}: {', '.join(values)}` of {settings.pin_origins[key]}"
            hint = f"Also list a bare `{name}` to build with the pin."
            line = recipe.line_of(section, containing=name)
            warnings.append(Diagnostic("escaped-pin", recipe.file, line, message, hint, fails=False))
    return list(dict.fromkeys(constraints)), warnings
