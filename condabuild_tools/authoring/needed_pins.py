"""The variant keys that a recipe's text refers to, read without rendering it."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

import jinja2
import jinja2.meta

from condabuild_tools.core import platforms
from condabuild_tools.core.files import read_text
from condabuild_tools.planning.feedstock import CI_SUPPORT
from condabuild_tools.planning.global_pinning import base_files
from condabuild_tools.planning.rendering import keys_in
from condabuild_tools.planning.selection import Selection
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.recipes import CONFIG_FILE, Recipe

# What conda-build and rattler-build define themselves. Their upper-case names are left out by their case.
_BUILT_IN = re.compile(
    r"(target|build|host)_platform|variant_name|environ|os|time|datetime|compiler|stdlib|cdt|pin_\w+|load_\w+"
    r"|resolved_packages|(linux|osx|win)(32|64)?|unix|x86(_64)?|aarch64|arm64|ppc64le|s390x|py\d*k?|np"
    r"|python|python_impl|numpy|perl|lua|r_base|cran_mirror|ccache|[A-Z][A-Z0-9_]*"
)


def lacking_pins(
    recipe: Recipe, origin_pins: Mapping[str, list[str]], services: Services
) -> dict[str, list[str]]:
    """What the recipe needs, and neither brings along nor gets from every default variant.

    Each comes with the values that its origin had.
    """
    workspace = services.workspace
    own_files = [file for name in (CONFIG_FILE, "variants.yaml") if (file := recipe.folder / name).exists()]
    needed = needed_pins(recipe, origin_pins) - {
        key for file in own_files for key in keys_in(read_text(file))
    }
    ci_files = recipe.project.glob(f"{CI_SUPPORT}/*.yaml")
    of_ci = {key for file in ci_files for key in keys_in(read_text(file))}
    lacking = set() if workspace.variants else needed - of_ci
    if workspace.variants:
        for variant in Selection().chosen_variants(workspace):
            base = {key for file in base_files(variant, services) for key in keys_in(read_text(file))}
            if variant.inherited("ci_support"):
                base |= of_ci
            lacking |= needed - base - set(variant.on(platforms.native()).pins)
    return {key: origin_pins.get(key, []) for key in sorted(lacking)}


def needed_pins(recipe: Recipe, candidates: Iterable[str]) -> set[str]:
    """Its undefined variables, the keys behind its compilers, and those `candidates` that it names."""
    text = re.sub(r"(?m)(^|\s)#(?!\s*\[).*", "", recipe.text)
    needed = {key for key in candidates if _is_named(key, text)}
    if not recipe.is_v1:
        with suppress(jinja2.TemplateError):
            variables = jinja2.meta.find_undeclared_variables(jinja2.Environment().parse(text))
            assigned = set(re.findall(r"\bset\s+(\w+)", text))
            needed |= {name for name in variables - assigned if not _BUILT_IN.fullmatch(name)}
    for function, language in re.findall(r"""\b(compiler|stdlib)\(\s*["']([\w-]+)["']""", text):
        key = f"{language}_{function}"
        # conda-build knows a default compiler for each language, but no standard library.
        needed |= {key, f"{key}_version"} & {*candidates, *([key] if function == "stdlib" else [])}
    return needed - {"target_platform", "build_platform"}


def _is_named(key: str, text: str) -> bool:
    word = re.escape(key).replace("_", "[-_]")
    as_requirement = rf"(?m)^\s*-\s+{word}\s*(#.*)?$"
    in_expression = rf"(?m)(\{{[{{%]|#\s*\[|\bif:)[^\n}}\]]*(?<![\w\"'.-]){re.escape(key)}\b"
    return bool(re.search(as_requirement, text) or re.search(in_expression, text))
