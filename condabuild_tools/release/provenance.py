"""What a job is built from, in terms that are the same on every machine."""

import re
from pathlib import Path

from condabuild_tools.building.inputs import own_inputs
from condabuild_tools.building.prepare import job_variables
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import digest, sha256_of
from condabuild_tools.core.job import SECTIONS, Job
from condabuild_tools.core.record import Inputs
from condabuild_tools.core.secrets import for_the_public, is_secret, mask
from condabuild_tools.core.specs import name_of
from condabuild_tools.planning.host_tools import machine_variables
from condabuild_tools.planning.sources import GIT_STATE_OF, JobSources
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.recipes import Recipe
from condabuild_tools.workspace.workspace import Workspace

# A new tag is no reason for a new name. The other two are what the first release called it.
_GIT_REFS = (GIT_STATE_OF, "the tags of ", "its git commit")
_BUILD_HASH = re.compile(r"h[0-9a-f]{7}(?=_)")


def declared_inputs(job: Job, services: Services) -> Inputs:
    """The `comparable` inputs of a job that has not run."""
    try:
        sources = JobSources(job.sources, Recipe(job.recipe, job.recipe_file), job.source_choices, services)
        fingerprint = sources.fingerprint(online=True)
    except RecipesError:
        fingerprint = {}
    inputs = own_inputs(job, "", fingerprint, job_variables(job, services), ())
    required = set(map(name_of, job.specs(*SECTIONS[:3])))
    for name in required & {each.name for each in job.constraints if not each.from_pin}:
        bounds = (each.spec for each in job.constraints if each.name == name and not each.from_pin)
        inputs[f"constraint: {name}"] = ", ".join(bounds)
    return comparable(inputs, job)


def inputs_hash(inputs: Inputs, job: Job) -> str:
    """What a release keeps of `comparable` inputs."""
    return digest([inputs, [output.dist for output in job.outputs]])


def undated_hash(inputs: Inputs, job: Job, workspace: Workspace) -> str:
    """A hash of `comparable` inputs and committed locks that is the same from night to night."""
    # A job that failed early has no constraints among its inputs.
    facts = [f"{key} {value}" for key, value in inputs.items() if not key.startswith("constraint: ")]
    facts += [output.dist for output in job.outputs]
    date = job.relabel.nightly_date
    # A build string's hash covers the dated versions of the outputs that it pins.
    facts = [_BUILD_HASH.sub("", each.replace(date, "")) if date and date in each else each for each in facts]
    facts += [each.spec for each in job.constraints]
    facts += map(sha256_of, workspace.committed_locks(job))
    return digest(sorted(facts))


def comparable(inputs: Inputs, job: Job) -> Inputs:
    """Those that the workspace decides. A newer dependency, compiler or token is no reason for a new name."""
    required = set(map(name_of, job.specs(*SECTIONS[:3])))
    of_the_machine = machine_variables(job)
    kept = {}
    for key, value in inputs.items():
        kind, _, name = key.partition(": ")
        if kind == "source" and any(each in name for each in _GIT_REFS):
            continue
        if kind == "source" and Path(name).is_absolute():
            key = f"source: {Path(name).name}"
        if (
            kind in ("recipe", "source", "pin", "version")
            or (kind == "variable" and not is_secret(name) and name not in of_the_machine)
            or (kind == "constraint" and name in required)
        ):
            kept[mask(key)] = for_the_public(value) if kind == "pin" else value
    return kept
