"""Renders a recipe without solving, and describes each build that it stands for."""

import contextlib
import difflib
import json
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from conda_build import render
from conda_build.metadata import FIELDS, MetaData, get_selectors, select_lines
from conda_build.utils import ensure_list, expand_reqs, rm_rf
from conda_build.variants import get_package_variants

from . import patches
from .configuration import make_config, merge_layers
from .corrections import correct_conda_build
from .errors import MistakeError
from .fast_rendering import speed_up_rendering
from .limits import check_combinations, limit_rendering
from .link import Link
from .messages import Build, RenderedOutput, RenderResult, UnknownKey, VariantConfig
from .observing import Observer
from .pins import overlay, plain_pins
from .requirements import requirements_of
from .unused_axes import unmentioned_axes, with_first_values

# Keys that conda-build reads although its own table lacks them.
_ALSO_READ = {
    "build": {"runpath_whitelist", "activate_in_script", "binary_has_prefix_files", "run_post"},
    "test": {"script"},
    "outputs": {"package", "noarch", "noarch_python", "string", "app", "source", "checksums"},
}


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
    """Render a meta.yaml. Pins come, weakest first, from `base`, its own file and `layers`."""
    speed_up_rendering()
    patches.render_without_solving()
    correct_conda_build()
    limit_rendering(recipe, [*base, *(each for each in layers if isinstance(each, str))])
    patches.fetch_sources_through(link, folder)
    Observer(link, folder).start()
    config = make_config(folder, subdir, build_subdir)
    own_file = Path(recipe, "conda_build_config.yaml")
    merged = merge_layers([*base, own_file, *layers, {"target_platform": [subdir]}], config, given_keys)
    own_pins = plain_pins(merge_layers([own_file], config))
    check_combinations(merged)
    file = Path(recipe, "meta.yaml")
    unused = unmentioned_axes(merged, file.read_text(encoding="utf-8"))
    with _running_jinja(file, config):
        with contextlib.suppress(_AxisIsUsedError):
            return _render(link, recipe, config.copy(), merged, own_pins, unused)
        return _render(link, recipe, config, merged, own_pins, set())


class _AxisIsUsedError(Exception):
    """A script or an expression uses a pin that was cut to its first value."""


@contextlib.contextmanager
def _running_jinja(file: Path, config: Any) -> Iterator[None]:
    """Raise MistakeError for an exception from an expression in `file`, such as a division by zero."""
    try:
        yield
    except Exception as error:
        # Jinja gives a template frames of its own.
        lines = [
            line
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_code.co_filename == str(file)
        ]
        if not lines:
            raise
        text = select_lines(file.read_text(encoding="utf-8"), get_selectors(config), variants_in_place=True)
        raise MistakeError(str(error), {"file": None, "text": text, "line": lines[-1] - 1}) from error


def _render(
    link: Link,
    recipe: str,
    config: Any,
    merged: VariantConfig,
    own_pins: dict[str, list[str]],
    unused: set[str],
) -> RenderResult:
    pins = with_first_values(merged, unused)
    _write_config(Path(recipe, "conda_build_config.yaml"), pins)
    draft = MetaData(recipe, config=config)
    variants = get_package_variants(draft)
    reads_source = bool(draft.needs_source_for_render and draft.get_section("source"))
    builds = []
    for row, sources in _sources_by_row(draft, variants) if reads_source else [({}, None)]:
        narrowed = config.copy()
        if row:
            _write_config(Path(recipe, "conda_build_config.yaml"), overlay(pins, row))
            rm_rf(config.work_dir)
        if sources:
            narrowed.clobber_sections_file = link.call("place_sources", sources=sources)
        rendered = [
            each.metadata for each in render.render_recipe(recipe, config=narrowed, bypass_env_check=True)
        ]
        for metadata in rendered:
            if build := _describe(metadata, merged, unused):
                # The recipe's own, and not the local copies that the clobber file put in their place.
                build["sources"] = sources or build["sources"]
                builds.append(build)
    selectors = get_selectors(rendered[0].config)
    return {
        "builds": builds,
        "pins": merged,
        "own_pins": own_pins,
        "reads_source": reads_source,
        "selectors": sorted(selectors),
        "platform_switches": {
            name: value
            for name, value in selectors.items()
            if isinstance(value, bool) and name not in merged and not name.startswith("py")
        },
    }


def _write_config(file: Path, pins: VariantConfig) -> None:
    file.write_text(json.dumps(pins, indent=1).replace("]\n", "] #\n"))


def _sources_by_row(draft: Any, variants: list[dict[str, Any]]) -> list[tuple[VariantConfig, Any]]:
    """Give the sources for each combination of the top level's pins, or once if they are all the same."""
    draft.config.variant, draft.config.variants, draft.config.input_variants = variants[0], variants, variants
    axes = draft.get_used_loop_vars()
    found: list[tuple[VariantConfig, Any]] = []
    for variant in draft.get_reduced_variant_set(axes):
        draft.config.variant = variant
        draft.parse_again(permit_undefined_jinja=True, allow_no_other_outputs=True, bypass_env_check=True)
        found.append(({key: [variant[key]] for key in axes}, draft.get_section("source")))
    return found if any(sources != found[0][1] for _, sources in found) else [({}, found[0][1])]


def _describe(top: Any, merged: VariantConfig, unused: set[str]) -> Build | None:
    """Describe one build, or return None if the recipe skips it."""
    if unused and unused & (top.get_used_vars() | top.get_used_vars(force_global=True)):
        raise _AxisIsUsedError
    if top.skip():
        return None
    # One that `conda render` wrote is final from the start.
    if not top.final:
        # conda-build passes over errors in its first rounds of rendering; this round raises them.
        top.parse_again(permit_undefined_jinja=False, allow_no_other_outputs=True, bypass_env_check=True)
    outputs = _outputs_of(top)
    if any(unused & output.get_used_vars() for output in outputs):
        raise _AxisIsUsedError
    outputs = [metadata for metadata in outputs if not metadata.skip()]
    if not outputs:
        return None
    used = {key: top.config.variant[key] for key in top.get_used_vars()}
    axes: VariantConfig = {key: [used[key]] for key in used if len(ensure_list(merged.get(key))) > 1}
    script_env: set[str] = set()
    scripts: list[str] = []
    for metadata in (top, *outputs):
        script_env.update(metadata.get_value("build/script_env", []))
        for key in ("build/script", "test/commands"):
            scripts += map(str, ensure_list(metadata.get_value(key, [])))
    return {
        "config": overlay(merged, axes),
        "axes": {key: used[key] for key in sorted(axes)},
        "pins": used,
        "requirements": requirements_of(top),
        "sources": top.get_section("source"),
        "settings": top.get_section("extra").get("recipes"),
        "script_env": sorted(script_env),
        "scripts": scripts,
        "unknown_keys": list(_unknown_keys(top.meta)),
        "text": json.dumps(yaml.load(render.output_yaml(top), yaml.BaseLoader)),
        "outputs": [_describe_output(output) for output in outputs],
    }


def _describe_output(output: Any) -> RenderedOutput:
    return {
        "name": output.name(),
        "version": output.version(),
        "build": output.build_id(),
        "subdir": "noarch" if output.noarch or output.noarch_python else output.config.host_subdir,
        "requirements": requirements_of(output),
        "pins": {key: output.config.variant[key] for key in sorted(output.get_used_vars())},
    }


def _outputs_of(top: Any) -> list[Any]:
    found = top.copy().get_output_metadata_set(bypass_env_check=True)
    for description, output in found:
        kind = str(getattr(description.get("type"), "name", description.get("type") or "conda"))
        if kind == "wheel":
            raise ValueError(f"output `{output.name()}` has `type: wheel`, which is not a conda package")
    return [output for _, output in found]


def _unknown_keys(meta: dict[str, Any], inside: tuple[str, ...] = ()) -> Iterator[UnknownKey]:
    """Find the keys of a recipe, or of one of its outputs, that conda-build ignores."""

    def check(mapping: object, section: str | None, path: tuple[str, ...]) -> Iterator[UnknownKey]:
        if not isinstance(mapping, dict):
            return
        known = {*FIELDS[section], *_ALSO_READ.get(section, ())} if section else set(FIELDS)
        for key in mapping:
            if key not in known:
                nearest = difflib.get_close_matches(str(key), sorted(known), n=1, cutoff=0.75)
                yield {"path": [*path, str(key)], "nearest": nearest[0] if nearest else None}

    yield from check(meta, "outputs" if inside else None, inside)
    for section in ("package", "build", "test", "about"):
        yield from check(meta.get(section), section, (*inside, section))
    yield from check(expand_reqs(meta.get("requirements") or {}), "requirements", (*inside, "requirements"))
    for source in ensure_list(meta.get("source")):
        yield from check(source, "source", (*inside, "source"))
    if not inside:
        for output in ensure_list(meta.get("outputs")):
            yield from _unknown_keys(output, ("outputs",))
