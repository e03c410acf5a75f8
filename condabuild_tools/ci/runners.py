"""Which GitHub runner builds and tests a job."""

import re

from condabuild_tools.core import platforms
from condabuild_tools.core.job import Job
from condabuild_tools.workspace.ci_settings import Runners
from condabuild_tools.workspace.variants import Variant

#: For a variant that names no platform, and for cross builds, whatever machine makes the plan.
USUAL_PLATFORM = "linux-64"

_HOSTED = {
    "linux-64": "ubuntu-24.04",
    "linux-aarch64": "ubuntu-24.04-arm",
    "osx-64": "macos-15-intel",
    "osx-arm64": "macos-15",
    "win-64": "windows-2022",
    "win-arm64": "windows-11-arm",
}


def runners_of(variant: Variant, subdir: str) -> Runners:
    """Merge the variant's `ci` keys: its files in order, then their settings for the platform."""
    models = [model for _, model in variant.layers]
    for_platform = [model.per_platform[subdir] for model in models if subdir in model.per_platform]
    settings = {}
    for layer in (*models, *for_platform):
        settings.update(layer.ci.model_dump(exclude_unset=True))
    return Runners(**settings)


def build_platform(variant: Variant, subdir: str) -> str:
    """Decide the platform of the runner that will build the variant for `subdir`."""
    runners = runners_of(variant, subdir)
    if runners.build_platform:
        return runners.build_platform
    architecture = subdir.partition("-")[2]
    names = {"aarch64", "arm64", "arm"} if architecture == "aarch64" else {architecture}
    if names.intersection(re.findall(r"[a-z0-9]+", " ".join(runners.runner).lower())):
        return subdir
    return platforms.build_platform_for(subdir, [USUAL_PLATFORM])


def build_labels(job: Job, runners: Runners) -> list[str]:
    return runners.runner or [_HOSTED.get(job.build_subdir, _HOSTED[USUAL_PLATFORM])]


def test_labels(job: Job, runners: Runners) -> list[str]:
    """Choose the test runner. A cross build is tested on its own platform where GitHub has one."""
    if runners.test_runner or runners.runner or job.subdir not in _HOSTED:
        return runners.test_runner or build_labels(job, runners)
    return [_HOSTED[job.subdir]]
