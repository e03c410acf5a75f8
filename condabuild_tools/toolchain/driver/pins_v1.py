"""The pins of a recipe.yaml. Unlike conda-build, rattler-build tells `false` from `"false"`."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from .errors import reading_yaml
from .messages import VariantConfig
from .pins import as_list, zip_groups
from .rattler_json import VariantValue
from .rattler_renderer import Renderer

# The workspace's sources take the place of `channel_sources`; the rest mean nothing to rattler-build.
_LEFT_OUT = {"channel_sources", "pin_run_as_build", "extend_keys", "ignore_version", "ignore_build_only_deps"}
_BOOLEAN = re.compile(r"true|True|TRUE|false|False|FALSE")


class _Unquoted(str):
    """A boolean or a whole number, kept as text while the layers are merged."""

    __slots__ = ()


class _Loader(yaml.BaseLoader):  # type: ignore[misc]
    """Leaves numbers as text, as both engines do in a conda_build_config.yaml."""

    typed = _BOOLEAN

    def construct_scalar(self, node: Any) -> str:
        is_typed = not node.style and self.typed.fullmatch(node.value)
        return _Unquoted(node.value) if is_typed else str(node.value)


class _VariantsLoader(_Loader):
    typed = re.compile(rf"{_BOOLEAN.pattern}|-?\d+")


def typed(value: Any) -> Any:
    """Give pins the types that rattler-build is to see."""
    if isinstance(value, dict):
        return {key: typed(each) for key, each in value.items()}
    if isinstance(value, list):
        return [typed(each) for each in value]
    if isinstance(value, _Unquoted):
        return value.lower() == "true" if _BOOLEAN.fullmatch(value) else int(value)
    return value


def as_text(value: VariantValue) -> str:
    return value if isinstance(value, str) else _Unquoted(value)


def normalised(name: str) -> str:
    """rattler-build takes `r-base` and `r_base` for one key."""
    return re.sub(r"[-.]", "_", name)


def layer_from(pins: Mapping[str, Any]) -> VariantConfig:
    """Make pins ready for `overlay`: each key is normalised, and has a list of text."""
    layer: VariantConfig = {
        normalised(key): [as_text(value) for value in as_list(values)]
        for key, values in pins.items()
        if key not in _LEFT_OUT and key != "zip_keys" and as_list(values)
    }
    if groups := zip_groups(dict(pins)):
        layer["zip_keys"] = [[normalised(key) for key in group] for group in groups]
    return layer


def read_config(file: Path, renderer: Renderer) -> VariantConfig:
    """Read a variants.yaml, or a conda_build_config.yaml with its selectors."""
    if not file.is_file():
        return {}
    if file.name == "variants.yaml":
        text = file.read_text(encoding="utf-8")
        with reading_yaml(text, str(file)):
            pins = yaml.load(text, _VariantsLoader) or {}
    else:
        # Only here, as importing conda-build takes longer than all else that a render does.
        from .configuration import make_config, read_config_file

        config = make_config(str(renderer.folder), renderer.subdir, renderer.build_subdir)
        pins = read_config_file(file, config, _Loader)
    if not isinstance(pins, dict):
        raise ValueError(f"{file.name} must hold `key: [values]` lines")
    pins = {key: values for key, values in pins.items() if key not in _LEFT_OUT}
    is_plain = file.name != "variants.yaml" and not re.search(r'"if": |\$\{\{', json.dumps(pins))
    return layer_from(pins if is_plain else _evaluated(pins, renderer))


def _evaluated(pins: dict[str, Any], renderer: Renderer) -> dict[str, Any]:
    """Have rattler-build evaluate each `if` and `${{ }}`, by rendering a recipe that uses every value.

    Each value is given a key of its own, so that their order and repetitions survive.
    """
    leaves = [(key, leaf) for key in pins if key != "zip_keys" for leaf in _leaves(pins[key])]
    numbered = {f"value{number}": [typed(leaf)] for number, (_, leaf) in enumerate(leaves)}
    recipe = renderer.folder / "pins" / "recipe.yaml"
    recipe.parent.mkdir(exist_ok=True)
    uses_all = {"variant": {"use_keys": list(numbered)}}
    recipe.write_text(json.dumps({"package": {"name": "pins", "version": "0"}, "build": uses_all}))
    (output,) = renderer.render(recipe, numbered)
    values = output["build_configuration"]["variant"]
    evaluated: dict[str, Any] = {"zip_keys": pins.get("zip_keys", [])}
    for name, (key, _) in zip(numbered, leaves, strict=True):
        if name in values:
            evaluated.setdefault(key, []).append(values[name])
    return evaluated


def _leaves(items: object) -> Iterator[object]:
    """Yield each value of a list, inside all the conditions that lead to it."""
    for item in [items] if isinstance(items, dict) else as_list(items):
        if isinstance(item, dict) and "if" in item:
            for branch, condition in (("then", item["if"]), ("else", f"not ({item['if']})")):
                for leaf in _leaves(item.get(branch)):
                    yield {"if": str(condition), "then": [leaf]}
        else:
            yield item
