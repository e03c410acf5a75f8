"""What a job is built from, in terms that are the same on every machine."""

import re
from contextlib import suppress
from pathlib import Path

from condabuild_tools.building.inputs import Inputs, own_inputs
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import digest
from condabuild_tools.core.job import SECTIONS, Job
from condabuild_tools.core.process import output_of
from condabuild_tools.core.secrets import is_secret, mask
from condabuild_tools.core.specs import name_of
from condabuild_tools.fetching.downloads import filename_of, hashes_of, urls_of
from condabuild_tools.fetching.git_source import git_url
from condabuild_tools.planning.rendering import user_variables
from condabuild_tools.planning.sources import GIT_STATE_OF, JobSources
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.recipes import Recipe

# A new tag is no reason for a new name. The other two are what the first release called it.
_GIT_REFS = (GIT_STATE_OF, "the tags of ", "its git commit")


def declared_inputs(job: Job, services: Services) -> Inputs:
    """Those that the workspace decides. A newer dependency, compiler or token is no reason for a new name."""
    try:
        sources = JobSources(job.sources, Recipe(job.recipe, job.recipe_file), job.source_choices, services)
        fingerprint = sources.fingerprint(online=True)
    except RecipesError:
        fingerprint = {}
    variables = {**user_variables(job.passed_env, services), **job.env}
    inputs = own_inputs(job, "", fingerprint, variables, ())
    required = set(map(name_of, job.specs(*SECTIONS[:3])))
    for name in required & {each.name for each in job.constraints if not each.from_pin}:
        bounds = (each.spec for each in job.constraints if each.name == name and not each.from_pin)
        inputs[f"constraint: {name}"] = ", ".join(bounds)
    return comparable(inputs, job)


def inputs_hash(job: Job, services: Services) -> str:
    return digest([declared_inputs(job, services), [output.dist for output in job.outputs]])


def comparable(inputs: Inputs, job: Job) -> Inputs:
    required = set(map(name_of, job.specs(*SECTIONS[:3])))
    kept = {}
    for key, value in inputs.items():
        kind, _, name = key.partition(": ")
        if kind == "source" and any(each in name for each in _GIT_REFS):
            continue
        if kind == "source" and Path(name).is_absolute():
            key = f"source: {Path(name).name}"
        if (
            kind in ("recipe", "source", "pin", "version")
            or (kind == "variable" and not is_secret(name))
            or (kind == "constraint" and name in required)
        ):
            kept[mask(key)] = value
    return kept


def described_sources(job: Job) -> list[dict[str, str]]:
    """For a public record, so with no folder of this machine and no credentials."""
    described = []
    for source in job.sources:
        if url := git_url(source):
            place = Path(url).name if Path(url).is_absolute() else re.sub(r"(?<=://)[^/@]+@", "", url)
            described.append({"git": mask(place), "commit": str(source.get("commit", ""))})
        elif urls_of(source):
            described.append({"file": filename_of(source), **hashes_of(source)})
        elif source.get("path"):
            described.append({"path": Path(source["path"]).name})
            if Path(source["path"], ".git").exists():
                with suppress(RecipesError):
                    head = output_of(["git", "-C", source["path"], "rev-parse", "HEAD"])
                    described[-1]["commit"] = head.strip()
    return described
