"""Renders one planned job again, on a machine whose variables or folders differ from the planner's."""

from dataclasses import replace

from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.job import Job, SourceChoice
from condabuild_tools.core.recipe_source import git_url, text_of
from condabuild_tools.planning.rendering import RenderRequest, render
from condabuild_tools.planning.source_choices import job_sources
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain.driver.messages import Build
from condabuild_tools.workspace.recipes import Recipe


def with_sources_from_here(job: Job, services: Services) -> Job:
    """Give the job the sources that its recipe names here, at the planned commits.

    Raises if the recipe would give other packages here than those that were planned.
    """
    recipe = Recipe(job.recipe, job.recipe_file)
    commits = [text_of(source, "commit") for source in job.sources]
    choices = job.source_choices
    if job.reads_source and any(commits):
        choices = tuple(SourceChoice(ref=each, position=n) for n, each in enumerate(commits) if each)
    rendered, _ = render(RenderRequest.of_job(job, job.relabel, choices), services)
    build = next((build for build in rendered["builds"] if _is_as_planned(build, job)), None)
    if build is None:
        names = ", ".join(f"${name}" for name in job.passed_env) or "its sources"
        raise RecipesError(
            "gives other packages on this runner than those that were planned",
            file=recipe.file,
            hint=f"Check {names}. What decides a name or version belongs in the variant's `env` or `pins`.",
        )
    sources = []
    for source, commit in zip(
        job_sources(build["sources"], recipe, job.source_choices), commits, strict=True
    ):
        sources.append({**source, "commit": commit} if commit and git_url(source) else source)
    return replace(job, sources=tuple(sources), rendered=build["text"])


def _is_as_planned(build: Build, job: Job) -> bool:
    rendered = {(output["name"], output["version"], output["build"]) for output in build["outputs"]}
    planned = {(output.name, output.version, output.build) for output in job.outputs}
    # A job of a recipe.yaml leaves some outputs to another.
    has_outputs = rendered >= planned if job.is_v1 else rendered == planned
    return has_outputs and len(build["sources"]) == len(job.sources)
