"""A Plan as waves of GitHub matrices. A wave starts when the one before it has ended."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NotRequired, TypedDict

from condabuild_tools.ci.runners import build_labels, runners_of, test_labels
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.job import Job, Plan
from condabuild_tools.workspace.ci_settings import Runners
from condabuild_tools.workspace.workspace import CHANNELS_FILE, Workspace

MAX_MATRIX_JOBS = 256
#: GitHub allows a job 1 MB of outputs, which it counts in UTF-16.
MAX_OUTPUT_CHARACTERS = 500_000


class MatrixEntry(TypedDict):
    """One runner's work, as recipes-wave.yml reads it."""

    job: str
    runner: list[str]
    minutes: int
    #: The artifacts that it downloads, as a pattern, and the one that it uploads.
    takes: str
    gives: str
    container: NotRequired[dict[str, str]]


@dataclass(frozen=True)
class Waves:
    build: list[list[MatrixEntry]]
    test: list[list[MatrixEntry]]

    def outputs(self) -> dict[str, str]:
        """By the names of the workflow's jobs."""
        named = {
            f"{phase}-{number}": json.dumps(wave, separators=(",", ":"))
            for phase, waves in (("build", self.build), ("test", self.test))
            for number, wave in enumerate(waves, 1)
        }
        if sum(map(len, named.values())) > MAX_OUTPUT_CHARACTERS:
            hint = "Narrow `recipes`, `variants` or `platforms` under `ci:`."
            raise InputError(
                "the matrix is larger than GitHub's limit of 1 MB", file=CHANNELS_FILE, hint=hint
            )
        return named


def waves_of(plan: Plan, workspace: Workspace) -> Waves:
    jobs = plan.runnable
    numbers = {job.id: number for number, job in enumerate(jobs, 1)}
    depths: dict[str, int] = {}
    levels: dict[int, list[MatrixEntry]] = defaultdict(list)
    tests = []
    for job in jobs:
        runners = runners_of(workspace.variants[job.variant], job.subdir)
        built, tested = f"built-{numbers[job.id]}", f"tested-{numbers[job.id]}"
        needed = [f"built-{numbers[need]}" for need in job.needs]

        build = _entry(job, runners, build_labels(job, runners), needed, built)
        if runners.container:
            build["container"] = {"image": runners.container}
        depths[job.id] = 1 + max((depths[need] for need in job.needs), default=0)
        levels[depths[job.id]].append(build)

        test = _entry(job, runners, test_labels(job, runners), [*needed, built], tested)
        if runners.test_container:
            test["container"] = {"image": runners.test_container, "options": runners.test_container_options}
        tests.append(test)
    return Waves([wave for depth in sorted(levels) for wave in _split(levels[depth])], _split(tests))


def _entry(job: Job, runners: Runners, labels: list[str], takes: Sequence[str], gives: str) -> MatrixEntry:
    return {
        "job": job.id,
        "runner": labels,
        "minutes": runners.timeout_minutes,
        "takes": f"{{plan,{','.join(takes)}}}" if takes else "plan",
        "gives": gives,
    }


def _split(entries: list[MatrixEntry]) -> list[list[MatrixEntry]]:
    return [entries[start : start + MAX_MATRIX_JOBS] for start in range(0, len(entries), MAX_MATRIX_JOBS)]
