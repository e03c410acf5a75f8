"""Has rattler-build render a recipe.yaml, and describes its builds as `rendering` does for meta.yaml."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from . import rattler_json
from .link import Link
from .messages import Build, RenderedOutput, RenderResult, Requirements, VariantConfig
from .pins import as_list, overlay, plain_pins, zip_groups
from .pins_v1 import as_text, layer_from, normalised, read_config, typed
from .rattler_json import Output
from .rattler_renderer import Renderer
from .yaml_limits import limit_yaml

#: One value for each of some pins.
Row = dict[str, str]


def run(
    link: Link,
    *,
    recipe: str,
    folder: str,
    subdir: str,
    build_subdir: str,
    base: list[str],
    layers: list[VariantConfig | str],
    given_keys: list[str],
) -> RenderResult:
    """Render a recipe.yaml. Pins come, weakest first, from `base`, its own files and `layers`."""
    limit_yaml(recipe, [*base, *(each for each in layers if isinstance(each, str))])
    renderer = Renderer(Path(folder), subdir, build_subdir)
    own_files = [Path(recipe, "conda_build_config.yaml"), Path(recipe, "variants.yaml")]
    own = [read_config(file, renderer) for file in own_files]
    merged: VariantConfig = {}
    for pins in (*(read_config(Path(file), renderer) for file in base), *own):
        merged = overlay(merged, pins, by_position=True)
    for layer in layers:
        if isinstance(layer, str):
            merged = overlay(merged, read_config(Path(layer), renderer), by_position=True)
        else:
            merged = overlay(merged, layer_from(layer), given_keys=given_keys)

    file = Path(recipe, "recipe.yaml")
    outputs = renderer.render(file, typed(merged))
    rows = _rows(outputs, merged)
    builds = []
    for row in rows:
        narrowed = overlay(merged, {key: [value] for key, value in row.items()})
        if len(rows) == 1:
            group = outputs
        elif len({_name(each) for each in outputs}) == 1:
            group = [each for each in outputs if _pins(each, merged).items() >= row.items()]
        else:
            group = renderer.render(file, typed(narrowed))
        if group:
            builds.append(_describe(group, narrowed, row))
    return {
        "builds": _without_repeats(builds),
        "pins": typed(merged),
        "own_pins": plain_pins(own[0] | own[1]),
        "reads_source": False,
        "selectors": [],
        "platform_switches": {},
    }


def _name(output: Output) -> str:
    return output["recipe"]["package"]["name"]


def _pins(output: Output, config: VariantConfig) -> Row:
    """Return the pins that an output uses, spelt as in `config`."""
    siblings = set(map(normalised, output["build_configuration"]["subpackages"]))
    pins = {}
    for name, value in output["build_configuration"]["variant"].items():
        key = normalised(name)
        spellings = [each for each in as_list(config.get(key)) if typed(each) == value]
        if spellings or key not in siblings:
            pins[key] = spellings[0] if spellings else as_text(value)
    return pins


def _rows(outputs: Sequence[Output], config: VariantConfig) -> list[Row]:
    """List the combinations of values that each get a job: every output's own, joined."""
    axes = {key for key, values in config.items() if key != "zip_keys" and len(as_list(values)) > 1}
    if _shares_work_between_pythons(outputs):
        axes.discard("python")
        axes -= _following_python(config)
    by_name: dict[str, list[Row]] = {}
    for output in outputs:
        own = {key: value for key, value in _pins(output, config).items() if key in axes}
        by_name.setdefault(_name(output), []).append(own)
    rows: list[Row] = [{}]
    for own_rows in by_name.values():
        joined = [row | own for row in rows for own in own_rows if _go_together(row, own, config)]
        alone = [row for row in (*rows, *own_rows) if not any(row.items() <= each.items() for each in joined)]
        rows = list({json.dumps(row, sort_keys=True): row for row in (*joined, *alone)}.values())
    return rows


def _shares_work_between_pythons(outputs: Sequence[Output]) -> bool:
    """Say whether something is compiled without Python. A job for each Python would compile it again."""
    for output in outputs:
        configuration = output["build_configuration"]
        if configuration["target_platform"] != "noarch" and "python" not in configuration["variant"]:
            return True
        for staging in output["recipe"].get("staging_caches", []):
            if "python" not in staging.get("requirements", {}).get("host", []):
                return True
    return False


def _following_python(config: VariantConfig) -> set[str]:
    """Return the keys whose value the Python decides, because they are zipped with it."""
    pythons = as_list(config.get("python"))
    group = next((group for group in zip_groups(config) if "python" in group), [])
    return {key for key in group if len(set(zip(pythons, config[key], strict=False))) == len(set(pythons))}


def _go_together(first: Row, second: Row, config: VariantConfig) -> bool:
    if any(first.get(key, value) != value for key, value in second.items()):
        return False
    both = first | second
    for group in zip_groups(config):
        keys = [key for key in group if key in both]
        if keys and tuple(both[key] for key in keys) not in zip(*(config[key] for key in keys), strict=True):
            return False
    return True


def _without_repeats(builds: Sequence[Build]) -> list[Build]:
    """Leave out a build whose packages another one makes as well."""
    packages = [{(each["name"], json.dumps(each["pins"])) for each in build["outputs"]} for build in builds]
    return [
        build
        for position, (build, own) in enumerate(zip(builds, packages, strict=True))
        if own not in packages[:position] and not any(own < other for other in packages)
    ]


def _describe(group: Sequence[Output], config: VariantConfig, row: Row) -> Build:
    outputs = [_describe_output(each, config) for each in group]
    shared = {
        key: value
        for output in outputs
        for key, value in output["pins"].items()
        if all(other["pins"].get(key, value) == value for other in outputs)
    }
    sources, requirements = [], Requirements()
    for each, output in zip(group, outputs, strict=True):
        # Staging outputs are to the job what the top level of a meta.yaml is.
        for staging in each["recipe"].get("staging_caches", []):
            sources += staging.get("source", [])
            for section, specs in _requirements(staging.get("requirements", {}), output["pins"]).items():
                requirements[section] = list(dict.fromkeys([*requirements.get(section, []), *specs]))
        sources += each["recipe"].get("source", [])
    return {
        "config": typed(config),
        "axes": {key: row[key] for key in sorted(row) if key in shared},
        "pins": shared,
        "requirements": requirements,
        "sources": list({json.dumps(source): source for source in sources}.values()),
        "settings": group[0]["recipe"].get("extra", {}).get("recipes"),
        "script_env": [],
        "scripts": [],
        "unknown_keys": [],
        "text": json.dumps([each["recipe"] for each in group]),
        "outputs": outputs,
    }


def _describe_output(output: Output, config: VariantConfig) -> RenderedOutput:
    recipe, pins = output["recipe"], _pins(output, config)
    tests = [(test, section) for test in recipe.get("tests", []) for section in ("build", "run")]
    return {
        "name": _name(output),
        "version": str(recipe["package"]["version"]),
        "build": recipe["build"]["string"],
        "subdir": output["build_configuration"]["target_platform"],
        "requirements": {
            **_requirements(recipe.get("requirements", {}), pins),
            "test": [spec for test, section in tests for spec in rattler_json.specs_of(test, section)],
        },
        "pins": pins,
    }


def _requirements(rendered: rattler_json.Requirements, pins: Row) -> Requirements:
    """Give the specs closely enough to tell which jobs are needed. rattler-build finalises them later."""

    def specs(entries: Iterable[rattler_json.Requirement], pins: Row) -> list[str]:
        found = []
        for entry in entries:
            if isinstance(entry, dict):
                found += [str(arguments["name"]) for arguments in entry.values()]
            elif pin := pins.get(normalised(entry)):
                found.append(f"{entry} {pin}.*" if pin.replace(".", "").isalnum() else f"{entry} {pin}")
            else:
                found.append(entry)
        return found

    return {
        "build": specs(rendered.get("build", []), pins),
        "host": specs(rendered.get("host", []), pins),
        "run": specs(rendered.get("run", []), {}),
    }
