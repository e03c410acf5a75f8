"""Writes a recipe as a conda-forge feedstock, or in the layout of staged-recipes."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from condabuild_tools.authoring import recipe_edit
from condabuild_tools.authoring.imports.fetching import KEPT_BESIDE
from condabuild_tools.authoring.python_recipe import as_yaml
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.events import Notice
from condabuild_tools.core.files import read_text, replacing, write_atomically
from condabuild_tools.core.job import Job
from condabuild_tools.core.recipe_source import text_of, urls_of
from condabuild_tools.planning.collapsing import script_text
from condabuild_tools.planning.planner import make_plan
from condabuild_tools.planning.recipe_text import expand_flow_lists
from condabuild_tools.planning.rendering import conda_forge_keys, keys_in
from condabuild_tools.planning.selection import Selection
from condabuild_tools.planning.staging import write_config
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.recipes import CONFIG_FILE, Recipe


def export_recipe(
    recipe: Recipe,
    folder: Path,
    variant: str | None,
    maintainers: Sequence[str],
    services: Services,
    *,
    staged: bool,
) -> Recipe:
    """A feedstock is `folder` itself; a staged recipe goes into its recipes/NAME."""
    target = (folder / "recipes" / recipe.name if staged else folder).resolve()
    if target.exists() and any(target.iterdir()):
        raise InputError("is not empty", file=target, hint="Remove it, or name another folder.")
    jobs = _jobs_of_one_variant(recipe, variant, services)
    _check_stands_alone(recipe, jobs)
    with replacing(target) as partial:
        inner = partial if staged else partial / "recipe"
        shutil.copytree(recipe.folder, inner, ignore=shutil.ignore_patterns(".git", "__pycache__"))
        (inner / recipe.file.name).unlink()
        write_atomically(inner / recipe.staged_name, _text_of(recipe, maintainers))
        _add_own_pins(inner, jobs, services)
        if not staged:
            _write_feedstock_files(recipe, jobs, partial)
    if used := sorted(
        set(re.findall(r"\w+", script_text(jobs[0].recipe_file.parent, jobs[0].files))) & set(jobs[0].env)
    ):
        text = f"a feedstock has no variant to set {', '.join(used)}: set them in `build: script_env`"
        services.report(Notice(text, warning=True))
    return Recipe(recipe.name, target / inner.relative_to(partial) / recipe.staged_name)


def _jobs_of_one_variant(recipe: Recipe, variant: str | None, services: Services) -> list[Job]:
    selection = Selection((str(recipe.file),), (variant,) if variant else (), no_deps=True)
    jobs = make_plan(selection, services, online=False).runnable
    if len(variants := sorted({job.variant for job in jobs})) > 1:
        raise InputError("a feedstock takes the pins of one variant", hint=f"Add --variant {variants[0]}.")
    return jobs


def _check_stands_alone(recipe: Recipe, jobs: Sequence[Job]) -> None:
    places = [
        place
        for job in jobs
        for source in job.sources
        for place in (text_of(source, "path"), *urls_of(source))
    ]
    local = [Path(place) for place in places if place and "://" not in place]
    local += [(recipe.folder / name).resolve() for name in jobs[0].files if name.startswith("..")]
    root = recipe.folder.parent if recipe.folder.name == "recipe" else None
    for path in local:
        if not path.is_relative_to(recipe.folder) and path.parent != root:
            raise InputError(
                f"uses {path}, which a feedstock would not have",
                file=recipe.file,
                line=recipe.line_of(containing=path.name),
                hint="Give the source's public `url` and `sha256`; move other files into its folder.",
            )


def _text_of(recipe: Recipe, maintainers: Sequence[str]) -> str:
    text = recipe.text if recipe.is_v1 else expand_flow_lists(recipe.text)
    if "recipe-maintainers" in text:
        if unlisted := [each for each in maintainers if each not in text]:
            line = recipe.line_of("recipe-maintainers")
            raise InputError("has maintainers", file=recipe.file, line=line, hint=f"Add {unlisted[0]} there.")
        return text
    if not maintainers:
        raise InputError(
            "conda-forge needs a maintainer", file=recipe.file, hint="Add --maintainer GITHUB_NAME."
        )
    return recipe_edit.with_entry(
        text, "extra", ["recipe-maintainers:", *(f"  - {as_yaml(m)}" for m in maintainers)]
    )


def _pins_of(job: Job) -> dict[str, str]:
    return {
        key: value
        for table in (job.pins, *(each.pins for each in job.outputs))
        for key, value in table.items()
    }


def _add_own_pins(folder: Path, jobs: Sequence[Job], services: Services) -> None:
    """Those that neither the recipe nor conda-forge's global pinning would supply."""
    file = folder / ("variants.yaml" if (folder / "variants.yaml").exists() else CONFIG_FILE)
    written = read_text(file) if file.exists() else ""
    known = {*keys_in(written), *conda_forge_keys(services), "target_platform", "build_platform"}
    pins: dict[str, dict[str, None]] = {}
    for key, value in (pin for job in jobs for pin in _pins_of(job).items() if pin[0] not in known):
        pins.setdefault(key, {})[value] = None
    if pins:
        added = read_text(write_config(file, {key: list(values) for key, values in pins.items()}))
        write_atomically(file, f"{written.rstrip()}\n{added}".lstrip())


def _write_feedstock_files(recipe: Recipe, jobs: Sequence[Job], root: Path) -> None:
    tool = "rattler-build" if recipe.is_v1 else "conda-build"
    write_atomically(root / "conda-forge.yml", f"conda_build_tool: {tool}\n")
    if recipe.folder.name == "recipe":
        for glob in KEPT_BESIDE:
            for file in recipe.folder.parent.glob(glob):
                shutil.copyfile(file, root / file.name)
    (root / ".ci_support").mkdir()
    for job in jobs:
        name = re.sub(r"[^\w.]+", "_", "_".join([job.subdir, *job.id.split("/")[3:]]))
        write_config(
            root / ".ci_support" / f"{name}_.yaml", {key: [value] for key, value in _pins_of(job).items()}
        )
