"""Spares conda-build the work that it repeats, as it renders a whole recipe several times for each output.

Each answer is remembered by all that goes into it, or for only one render, so no result changes.
"""

import contextlib
import functools
import os
import pickle
import platform
import re
import sys
from collections import deque
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jinja2
import yaml
from conda_build import build, environ, jinja_context, metadata

from .replacing import Function, replace

_NAMESPACES_KEPT = 32
_USED_BY_FUNCTIONS = re.compile("_compiler|_stdlib|^cdt_|^CONDA_BUILD_SYSROOT$")


def warm_up() -> None:
    """Do once, before tasks are forked, what each would do at its first render."""
    # It runs the program `file`.
    platform.architecture = functools.cache(platform.architecture)
    platform.architecture()
    jinja2.Environment().from_string("{% set number = 0 %}{{ number }}").render()


def speed_up_rendering() -> None:
    _remember_parses()
    _remember_selections()
    _remember_descriptions()

    @replace(metadata, "UnicodeDammit", "markup", build)
    def decode(original: Function, text: bytes) -> Any:
        """Decode as UTF-8, which staged recipes are. Guessing loads megabytes of language models."""
        return SimpleNamespace(unicode_markup=text.decode())

    @replace(metadata, "find_used_variables_in_text", "variant recipe_text")
    @functools.cache
    def find_pins(original: Function, keys: tuple[str, ...], text: str, **options: Any) -> Any:
        """Ask only about pins that the text could use. conda-build reads every line once for each."""
        words = text.replace("-", "_")
        possible = (key for key in keys if key in words or _USED_BY_FUNCTIONS.search(key))
        return original(tuple(possible), text, **options)

    @replace(jinja_context, "context_processor", "initial_metadata")
    def pin_once(original: Function, *arguments: Any, **keywords: Any) -> Any:
        """Work each pin out once for a render, during which no output changes."""
        context = original(*arguments, **keywords)
        return context | {"pin_subpackage": functools.cache(context["pin_subpackage"])}


def _remember_parses() -> None:
    templates: dict[tuple[Any, ...], Any] = {}
    documents: dict[tuple[Function, str], bytes] = {}
    requirements: dict[str, list[Any]] = {}
    selectors: dict[str, Any] = {}
    scripts: dict[tuple[Any, ...], set[str]] = {}
    frozen: dict[str, Any] = {}
    metadata.output_re = SimpleNamespace(findall=functools.cache(metadata.output_re.findall))

    @replace(jinja2.Environment, "compile", "self source")
    def compile_template(original: Function, environment: Any, *arguments: Any) -> Any:
        if arguments not in templates:
            templates[arguments] = original(environment, *arguments)
        return templates[arguments]

    @replace(metadata, "Expr", "expr model")
    def compile_selector(original: Function, text: str, model: Any) -> Any:
        if text not in selectors:
            selectors[text] = original(text, model=model)
        return selectors[text]

    @replace(metadata, "find_used_variables_in_shell_script", "variants file_path")
    def find_pins(original: Function, keys: Any, script: str) -> set[str]:
        key = (tuple(keys), Path(script).read_bytes())
        if key not in scripts:
            scripts[key] = original(keys, script)
        return set(scripts[key])

    @replace(metadata, "deepfreeze", "o")
    def freeze(original: Function, pins: dict[str, Any]) -> Any:
        if (text := repr(pins)) not in frozen:
            frozen[text] = original(pins)
        return frozen[text]

    def parsed(parse: Function, text: str) -> Any:
        """Each caller gets a copy of its own to change."""
        if (parse, text) not in documents:
            documents[parse, text] = pickle.dumps(parse(text))
        return pickle.loads(documents[parse, text])

    replace(metadata, "yamlize", "data")(parsed)

    @replace(yaml, "safe_load", "stream")
    def safe_load(original: Function, stream: Any) -> Any:
        # A recipe's setup.py may call it too.
        is_conda_builds = sys._getframe(2).f_globals.get("__name__") == metadata.__name__
        return parsed(_safe_load, stream) if is_conda_builds else original(stream)

    @replace(metadata.MetaData, "ms_depends", "self typ")
    def parse_requirements(original: Function, recipe: Any, typ: str = "run") -> list[Any]:
        is_cross = recipe.config.host_subdir != recipe.config.build_subdir
        written = recipe.get_value(f"requirements/{typ}", [])
        key = repr(
            [typ, written, recipe.get_value("package/name"), is_cross, not recipe.undefined_jinja_vars]
        )
        if key not in requirements:
            requirements[key] = original(recipe, typ)
        return list(requirements[key])


def _remember_descriptions() -> None:
    valid_names: set[str] = set()
    #: For each render under way, the recipe's variables by the recipe and `skip_build_id`.
    renders: list[dict[tuple[Any, bool], dict[str, str]]] = []

    @replace(metadata.MetaData, "name", "self")
    def name_of(original: Function, recipe: Any) -> str:
        """Check each name once. conda-build asks for it some 10,000 times for each of 30 outputs."""
        package = recipe.meta.get("package")
        written = package.get("name") if isinstance(package, dict) else None
        if isinstance(written, str) and written in valid_names:
            return written
        name: str = original(recipe)
        if name:
            valid_names.add(name)
        return name

    @replace(metadata.MetaData, "_get_contents", "self permit_undefined_jinja")
    def run_jinja(original: Function, *arguments: Any, **keywords: Any) -> Any:
        renders.append({})
        try:
            return original(*arguments, **keywords)
        finally:
            renders.pop()

    @replace(environ, "meta_vars", "meta skip_build_id")
    def describe(original: Function, recipe: Any, skip_build_id: bool = False) -> dict[str, str]:
        """A render asks three times, and each answer runs git where the source is a repository."""
        known = renders[-1] if renders else {}
        if (recipe, skip_build_id) not in known:
            known[recipe, skip_build_id] = original(recipe, skip_build_id)
        return dict(known[recipe, skip_build_id])


def _safe_load(text: str) -> Any:
    # A mistake is left to the slower parser, whose message is the one that users know.
    with contextlib.suppress(yaml.YAMLError, UnicodeError):
        return yaml.load(text, yaml.CSafeLoader)
    return yaml.load(text, yaml.SafeLoader)


def _remember_selections() -> None:
    class Namespace(dict[str, Any]):
        """The names that selectors can use, and the texts that were selected with them."""

        texts: dict[str, str]

    namespaces: deque[tuple[Any, Namespace]] = deque(maxlen=_NAMESPACES_KEPT)

    @replace(metadata, "get_selectors", "config")
    def selectors(original: Function, config: Any) -> Namespace:
        platforms = (config.host_subdir, config.build_subdir)
        # The variables as they are stored, since decoding them is most of the original's work.
        inputs = (platforms, dict(vars(os.environ)["_data"]), dict(config.variant))
        for earlier, namespace in namespaces:
            if earlier == inputs:
                return namespace
        namespace = Namespace(original(config))
        namespace.texts = {}
        namespaces.appendleft((inputs, namespace))
        return namespace

    @replace(metadata, "select_lines", "text namespace variants_in_place")
    def select(original: Function, text: str, namespace: Any, variants_in_place: bool) -> str:
        texts = namespace.texts if isinstance(namespace, Namespace) else {}
        if text not in texts:
            texts[text] = original(text, namespace, variants_in_place)
        return texts[text]
