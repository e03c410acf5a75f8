"""A Plan as waves of GitHub matrices. A wave starts when the one before it has ended."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.job import Job, Plan
from condabuild_tools.workspace.ci_settings import Runners
from condabuild_tools.workspace.variants import Variant
from condabuild_tools.workspace.workspace import CHANNELS_FILE, Workspace

MAX_MATRIX_JOBS = 256
#: GitHub allows a job 1 MB of outputs, which it counts in UTF-16.
MAX_OUTPUT_CHARACTERS = 500_000

_HOSTED = {
    "linux-64": "ubuntu-24.04",
    "linux-aarch64": "ubuntu-24.04-arm",
    "osx-64": "macos-15-intel",
    "osx-arm64": "macos-15",
    "win-64": "windows-2022",
    "win-arm64": "windows-11-arm",
}

Entry = dict[str, Any]


@dataclass(frozen=True)
class Waves:
    build: list[list[Entry]]
    test: list[list[Entry]]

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


def runners_of(variant: Variant, subdir: str) -> Runners:
    """Key by key: the files in order, then their settings for the platform."""
    models = [model for _, model in variant.layers]
    layers = [*models, *(each.per_platform[subdir] for each in models if subdir in each.per_platform)]
    return Runners(**{k: v for each in layers for k, v in each.ci.model_dump(exclude_unset=True).items()})


def waves_of(plan: Plan, workspace: Workspace) -> Waves:
    jobs = plan.runnable
    numbers = {job.id: number for number, job in enumerate(jobs, 1)}
    depths: dict[str, int] = {}
    levels: dict[int, list[Entry]] = defaultdict(list)
    tests = []
    for job in jobs:
        depths[job.id] = 1 + max((depths[need] for need in job.needs), default=0)
        runners = runners_of(workspace.variants[job.variant], job.subdir)
        builder = runners.runner or [_HOSTED.get(job.subdir, _HOSTED["linux-64"])]
        own, needed = f"built-{numbers[job.id]}", [f"built-{numbers[need]}" for need in job.needs]
        levels[depths[job.id]].append(
            _entry(job, runners, builder, needed, own)
            | ({"container": {"image": runners.container}} if runners.container else {})
        )
        container = {"image": runners.test_container, "options": runners.test_container_options}
        tests.append(
            _entry(job, runners, runners.test_runner or builder, [*needed, own], f"tested-{numbers[job.id]}")
            | ({"container": container} if runners.test_container else {})
        )
    return Waves([wave for depth in sorted(levels) for wave in _split(levels[depth])], _split(tests))


def _entry(job: Job, runners: Runners, labels: list[str], takes: Sequence[str], gives: str) -> Entry:
    """`takes` and `gives` are artifacts."""
    return {
        "job": job.id,
        "runner": labels,
        "minutes": runners.timeout_minutes,
        "takes": f"{{plan,{','.join(takes)}}}" if takes else "plan",
        "gives": gives,
    }


def _split(entries: list[Entry]) -> list[list[Entry]]:
    return [entries[start : start + MAX_MATRIX_JOBS] for start in range(0, len(entries), MAX_MATRIX_JOBS)]
