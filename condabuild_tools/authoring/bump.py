"""Gives a recipe a new version or build number. Edits are worked out first, so a failure changes nothing."""

import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from hashlib import file_digest
from pathlib import Path

from condabuild_tools.authoring import recipe_edit
from condabuild_tools.authoring.all_variants import render_all_variants
from condabuild_tools.authoring.package_index import find_sdist
from condabuild_tools.authoring.requirement_review import RequirementReview, review_requirements
from condabuild_tools.authoring.upstream import Upstream
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.events import Notice
from condabuild_tools.core.files import remove, replacing
from condabuild_tools.core.job import Job
from condabuild_tools.core.recipe_source import RecipeSource, urls_of
from condabuild_tools.core.specs import name_of
from condabuild_tools.fetching.downloads import fetch, hashes_of
from condabuild_tools.fetching.git_source import GitSource, at_ref
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.recipes import Recipe

# Such a URL cannot be worked out from the version; the index has to be asked.
_HASHED = re.compile(r"/[0-9a-f]{60}/")


@dataclass(frozen=True)
class Edit:
    recipe: Recipe
    before: str
    after: str
    summary: str
    #: For a new version of a Python project.
    requirements: RequirementReview | None = None

    def apply(self) -> None:
        file = self.recipe.file.resolve()
        with replacing(file) as partial:
            partial.write_bytes(self.after.encode())
            shutil.copymode(file, partial)


def new_build_number(recipe: Recipe, number: int | None = None) -> Edit:
    """By default the next one."""
    before = recipe_edit.read_exactly(recipe.file)
    with _explaining(recipe, "build", "number"):
        old = recipe_edit.build_number(before)
        new = old + 1 if number is None else number
        return Edit(
            recipe, before, recipe_edit.with_build_number(before, new), f"build number {old} -> {new}"
        )


def new_version(recipe: Recipe, version: str, number: int, archive: Path | None, services: Services) -> Edit:
    """`archive` is a copy of the new first source, which spares its download."""
    before = recipe_edit.read_exactly(recipe.file)
    old_jobs = jobs_to_read(recipe, services)
    old = main_version(old_jobs)
    if old == version:
        hint = f"`recipes bump {recipe.name}` raises its build number."
        raise InputError(f"is at version {version} already", file=recipe.file, hint=hint)
    with _explaining(recipe, "version"):
        text = recipe_edit.with_build_number(recipe_edit.with_version(before, old, version), number)
        with _edited_copy(recipe, text) as copy:
            new_jobs = [
                job.relative_to(copy.project).under(recipe.project) for job in jobs_to_read(copy, services)
            ]
        if main_version(new_jobs) != version:
            raise recipe_edit.NotWrittenError(f"after the edit it would be {main_version(new_jobs)}")
    with _explaining(recipe, "source"):
        text, files = _with_new_sources(
            text, recipe, version, _source_pairs(old_jobs, new_jobs), archive, services
        )
    readable = [replace(job, sources=(_to_read(job.sources[0], files),)) for job in new_jobs if job.sources]
    return Edit(recipe, before, text, f"{old} -> {version}", review_requirements(recipe, readable, services))


def dependents(recipe: Recipe, services: Services) -> list[Recipe]:
    """The recipes that are built against this one, directly or not."""
    jobs = {
        name: render_all_variants(each, services).sound_jobs()
        for name, each in services.workspace.recipes.items()
    }
    found = {recipe.name: jobs.get(recipe.name) or jobs_to_read(recipe, services)}
    while True:
        built = {output.name for each in found.values() for job in each for output in job.outputs}
        more = {
            name: each
            for name, each in jobs.items()
            if name not in found
            and any(name_of(s) in built for job in each for s in job.specs("build", "host", "run"))
        }
        if not more:
            return [services.workspace.recipes[name] for name in found if name != recipe.name]
        found |= more


def jobs_to_read(recipe: Recipe, services: Services) -> list[Job]:
    if jobs := render_all_variants(recipe, services).sound_jobs():
        return jobs
    raise InputError("is skipped in every variant, so its version cannot be read", file=recipe.file)


def main_version(jobs: Sequence[Job]) -> str:
    """That of the output named like the recipe, or else the one that most outputs have."""
    outputs = jobs[0].outputs
    versions = [each.version for each in outputs if each.name == jobs[0].recipe] or [
        o.version for o in outputs
    ]
    return max(versions, key=versions.count)


def _source_pairs(
    old_jobs: Sequence[Job], new_jobs: Sequence[Job]
) -> Iterator[tuple[int, RecipeSource, RecipeSource]]:
    """Each source's position, before and after, on every platform."""
    after = {job.id: job for job in new_jobs}
    for job in (job for job in old_jobs if job.id in after):
        for position, pair in enumerate(zip(job.sources, after[job.id].sources, strict=False)):
            yield position, *pair


def _with_new_sources(
    text: str,
    recipe: Recipe,
    version: str,
    pairs: Iterator[tuple[int, RecipeSource, RecipeSource]],
    archive: Path | None,
    services: Services,
) -> tuple[str, dict[str, Path]]:
    """Also returns each new archive, by the first URL that the recipe was rendered with."""
    files = {}
    done: set[tuple[str, ...]] = set()
    for position, old, new in pairs:
        urls = urls_of(new)
        if (key := tuple(urls_of(old))) in done or (position and urls == urls_of(old)):
            continue
        upstream = Upstream.of([old], recipe.scope.upstream if not position else None)
        checked = {}
        if urls and upstream and upstream.project and (urls == urls_of(old) or _HASHED.search(urls[0])):
            sdist = find_sdist(upstream.project, version)
            # Folder and file apart, since the file's name may be a template.
            for stale, fresh in zip(urls[0].rsplit("/", 1), sdist.public_url.rsplit("/", 1), strict=True):
                text = recipe_edit.with_replaced(text, stale, fresh) if stale != fresh else text
            urls, checked = [sdist.url], {"sha256": sdist.sha256}
        elif not urls or urls == urls_of(old):
            if not done and "path" not in old and _revision(old) == _revision(new):
                services.report(
                    Notice("the source does not follow the version: edit it by hand", warning=True)
                )
            done.add(key)
            continue
        given = archive if not done else None
        file = given or fetch({"url": urls, **checked}, services.cache, services.report, again=True)
        files[urls_of(new)[0]] = file.resolve()
        for algorithm, stale in hashes_of(old).items():
            with file.open("rb") as stream:
                text = recipe_edit.with_replaced(text, stale, file_digest(stream, algorithm).hexdigest())
        done.add(key)
    return text, files


def _to_read(source: RecipeSource, files: dict[str, Path]) -> RecipeSource:
    """Where to read a new source, whose rendered hash or expected commit is still that of the old one."""
    if repository := GitSource.of(source):
        return {**at_ref(source, repository.ref), "git_depth": 1}
    if urls := urls_of(source):
        # One that was not fetched does not follow the version, and says nothing of the new one.
        return {"path": str(files[urls[0]])} if urls[0] in files else {}
    return source


def _revision(source: RecipeSource) -> list[object]:
    return [value for key, value in source.items() if key.endswith(("rev", "tag"))]


@contextmanager
def _edited_copy(recipe: Recipe, text: str) -> Iterator[Recipe]:
    """Beside the recipe's project, so that it has the same feedstock files and relative paths."""
    project = recipe.project.with_name(f".{uuid.uuid4().hex}.partial")
    folder = project / recipe.folder.relative_to(recipe.project)
    try:
        shutil.copytree(recipe.folder, folder, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        for entry in recipe.project.iterdir():
            if folder != project and entry != recipe.folder:
                (project / entry.name).symlink_to(entry)
        (folder / recipe.file.name).unlink()
        (folder / recipe.file.name).write_bytes(text.encode())
        yield Recipe(recipe.name, folder / recipe.file.name)
    except InputError as error:
        raise InputError(error.message, file=recipe.file, line=error.line, hint=error.hint) from error
    finally:
        remove(project)


@contextmanager
def _explaining(recipe: Recipe, *keys: str) -> Iterator[None]:
    try:
        yield
    except recipe_edit.NotWrittenError as error:
        hint = "Change it where it comes from, such as a variant or recipes/releases.yaml."
        raise InputError(str(error), file=recipe.file, line=recipe.line_of(*keys), hint=hint) from None
