"""Has rattler-build render a recipe.yaml, and describes its builds as `rendering` does for meta.yaml."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NotRequired, TypedDict

import yaml
from conda_build.utils import ensure_list

from .configuration import make_config, merge_layers, overlay
from .link import Link
from .messages import Build, RenderedOutput, RenderResult, VariantConfig

_CONDA_BUILD_ONLY = ("pin_run_as_build", "extend_keys", "ignore_version", "ignore_build_only_deps")

# The parts of rattler-build's JSON that are read here.
#: A spec, or a call such as {"pin_subpackage": {"name": ...}}.
_RenderedRequirement = str | dict[str, dict[str, str]]


class _V1Requirements(TypedDict, total=False):
    build: list[_RenderedRequirement]
    host: list[_RenderedRequirement]
    run: list[_RenderedRequirement]
    run_exports: dict[str, list[_RenderedRequirement]]


class _V1Test(TypedDict, total=False):
    requirements: _V1Requirements


class _V1Extra(TypedDict, total=False):
    recipes: object


class _V1Recipe(TypedDict):
    package: dict[str, str]
    build: dict[str, str]
    source: NotRequired[list[dict[str, object]]]
    requirements: NotRequired[_V1Requirements]
    tests: NotRequired[list[_V1Test]]
    extra: NotRequired[_V1Extra]


class _V1Configuration(TypedDict):
    target_platform: str
    variant: dict[str, str | int | bool]
    subpackages: dict[str, dict[str, str]]


class _V1Output(TypedDict):
    recipe: _V1Recipe
    build_configuration: _V1Configuration


def run(
    link: Link,
    *,
    recipe: str,
    folder: str,
    subdir: str,
    build_subdir: str,
    files: list[str],
    base: list[str],
    pins: VariantConfig,
) -> RenderResult:
    """Render a recipe.yaml. Pins come, weakest first, from `base`, its own files, the variant and `files`."""
    config = make_config(folder, subdir, build_subdir)
    merged = merge_layers([*base, Path(recipe, "conda_build_config.yaml"), pins, *files], config)
    merged = {key: value for key, value in merged.items() if key not in _CONDA_BUILD_ONLY}
    # The workspace's sources decide, and rattler-build refuses to be given both.
    merged.pop("channel_sources", None)
    ours = Path(folder, "variants.yaml")
    ours.write_text(json.dumps(merged))
    own = [path for path in [Path(recipe, "variants.yaml")] if path.exists()]
    search_path = os.pathsep.join(str(Path(sys.prefix, name)) for name in ("bin", "Library/bin"))
    command = [shutil.which("rattler-build", path=search_path) or "rattler-build", "build", "--render-only"]
    command += ["--recipe", recipe, "--ignore-recipe-variants", "--color=never", "--log-style=plain"]
    command += ["--target-platform", subdir, "--build-platform", build_subdir]
    command += [f"--variant-config={path}" for path in (*own, ours)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise ValueError(done.stderr[done.stderr.find("Error") :])
    rendered: list[_V1Output] = json.loads(done.stdout or "[]")
    # Outputs can depend on each other across variants, so those of one recipe stay in one job.
    is_split = "outputs" in yaml.load(Path(recipe, "recipe.yaml").read_text(), yaml.BaseLoader)
    groups = [rendered] if is_split and rendered else [[each] for each in rendered]
    builds = [_describe(group, merged) for group in groups]
    # The recipe's own variants.yaml has axes too, and jobs that no axis tells apart would share one id.
    for build in builds:
        for key, value in build["pins"].items():
            if any(other["pins"].get(key, value) != value for other in builds):
                build["axes"][key] = value
    return {"builds": builds, "reads_source": False, "selectors": []}


def _describe(group: list[_V1Output], merged: VariantConfig) -> Build:
    outputs = [_output(each) for each in group]
    shared = {
        key: value
        for output in outputs
        for key, value in output["pins"].items()
        if all(other["pins"].get(key, value) == value for other in outputs)
    }
    axes = {key: value for key, value in shared.items() if len(ensure_list(merged.get(key, value))) > 1}
    sources = {json.dumps(source): source for each in group for source in each["recipe"].get("source", [])}
    return {
        "config": overlay(
            merged, {key: [value] for key, value in shared.items() if key != "target_platform"}
        ),
        "axes": axes,
        "pins": shared,
        "requirements": {},
        "sources": list(sources.values()),
        "settings": group[0]["recipe"].get("extra", {}).get("recipes"),
        "script_env": [],
        "scripts": [],
        "unknown_keys": [],
        "text": json.dumps([each["recipe"] for each in group]),
        "outputs": outputs,
    }


def _output(rendered: _V1Output) -> RenderedOutput:
    recipe, configuration = rendered["recipe"], rendered["build_configuration"]
    siblings = configuration["subpackages"]
    pins = {key: str(value) for key, value in configuration["variant"].items() if key not in siblings}

    def spec_of(entry: _RenderedRequirement, *, pinned: bool = False) -> str:
        if isinstance(entry, dict):
            return str(next(iter(entry.values()))["name"])
        pin = pins.get(entry.replace("-", "_")) or pins.get(entry)
        return f"{entry} {pin}" if pin and pinned else str(entry)

    requirements = recipe.get("requirements", {})
    tests = (test.get("requirements", {}).get("run", []) for test in recipe.get("tests", []))
    exports = requirements.get("run_exports", {})
    return {
        "name": recipe["package"]["name"],
        "version": str(recipe["package"]["version"]),
        "build": recipe["build"]["string"],
        "subdir": configuration["target_platform"],
        "requirements": {
            "build": [spec_of(entry, pinned=True) for entry in requirements.get("build", [])],
            "host": [spec_of(entry, pinned=True) for entry in requirements.get("host", [])],
            "run": [spec_of(entry) for entry in requirements.get("run", [])],
            "test": [spec_of(entry) for entries in tests for entry in entries],
            "run_exports": [spec_of(entry) for kind in ("weak", "strong") for entry in exports.get(kind, [])],
        },
        "pins": pins,
    }
