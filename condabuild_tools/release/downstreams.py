"""Tests the `downstreams` of channels.yaml against a set before it is published."""

import fnmatch
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

from condabuild_tools.channels.channel import Channel, filename_of
from condabuild_tools.channels.release_record import Install, Release, ReleaseJob, live, read_releases
from condabuild_tools.core.errors import InputError, suggest
from condabuild_tools.core.events import Notice, silent
from condabuild_tools.release.publish_set import BuiltSet, publish_set
from condabuild_tools.release.set_files import SetFiles
from condabuild_tools.release.variant_marks import is_optional
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace import yaml_file
from condabuild_tools.workspace.workspace import CHANNELS_FILE, Workspace

if TYPE_CHECKING:
    from condabuild_tools.release.downstream_runs import DownstreamResult


def check_downstreams(workspace: Workspace) -> None:
    """Refuse a variant or a file that the workspace lacks. A mistyped variant would turn a test off."""

    def error(message: str, *keys: str | int, hint: str) -> InputError:
        return yaml_file.load(workspace.root / CHANNELS_FILE).error(message, "downstreams", *keys, hint=hint)

    for name, downstream in workspace.channels.downstreams.items():
        for position, pattern in enumerate(downstream.variants):
            if not fnmatch.filter(workspace.variants, pattern):
                hint = suggest(pattern, workspace.variants)
                raise error(f"no variant matches `{pattern}`", name, "variants", position, hint=hint)
        for position, path in enumerate(downstream.files):
            if not (workspace.root / path).exists():
                hint = f"Give its path from the folder of {CHANNELS_FILE}."
                raise error(f"`{path}` does not exist", name, "files", position, hint=hint)


def with_downstream_tests(built: BuiltSet, services: Services, channel: Channel) -> BuiltSet:
    """Add the downstreams' results to the set's jobs, and to its `problems` those that hold it back."""
    workspace = services.workspace
    check_downstreams(workspace)
    if not workspace.channels.downstreams:
        return built
    # Imported only now: most workspaces have no downstreams.
    from condabuild_tools.release.downstream_runs import DownstreamRuns

    services.report(Notice("gate: working out the set that the downstreams get"))
    release = _would_become(built, services, channel)
    if release.state == "failed":
        services.report(Notice("the downstreams are not tested, as the set is held back already"))
        return built
    published = live(read_releases(channel.documents))
    services.cache.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="set-", dir=services.cache.work) as folder:
        files = SetFiles(release, built.uploads, channel, Path(folder), services.report)
        with DownstreamRuns(release, files, channel, services) as runs:
            for install in release.installs:
                for name in _due(install, release, published, workspace):
                    result = runs.run(name, workspace.channels.downstreams[name], install)
                    built = _with_result(built, name, install, result, published)
                    built = _with_consequences(built, name, install, result, services)
    return built


def _would_become(built: BuiltSet, services: Services, channel: Channel) -> Release:
    """Ask the gate, which knows what an earlier run has published and which optional parts stay out."""
    with Services(services.workspace, silent, channels=services.channels) as quiet:
        return publish_set(quiet, channel, built, dry_run=True).release


def _due(install: Install, release: Release, published: Sequence[Release], workspace: Workspace) -> list[str]:
    """Name an install's downstreams, except those that these very files passed in an earlier run."""
    passed = {
        test.get("name")
        for earlier in published
        if earlier.id == release.id and any(each.expects == install.expects for each in earlier.installs)
        for job in earlier.jobs
        for test in job.tests
        if test.get("install") == install.label and test.get("outcome") in ("passed", "flaky")
    }
    return [
        name
        for name, downstream in workspace.channels.downstreams.items()
        if downstream.applies_to(install.variant, install.platform, install.python)
        and _test_name(name) not in passed
    ]


def _test_name(name: str) -> str:
    return f"downstream {name}"


def _with_result(
    built: BuiltSet, name: str, install: Install, result: "DownstreamResult", published: Sequence[Release]
) -> BuiltSet:
    """Add a result to the tests of one job: if possible, a new one whose package the downstream used."""
    old = {key for release in published for key in release.keys}
    candidates = [(job, key) for job in built.jobs for key in job.files if _belongs(job, key, install)]
    if not candidates:
        return built
    chosen, key = min(candidates, key=lambda each: (each[1] in old, each[1] not in result.used))
    test = {
        "package": filename_of(key),
        "name": _test_name(name),
        "outcome": result.outcome,
        "install": install.label,
        "detail": result.detail.partition("\n")[0],
    }
    changed = chosen.model_copy(update={"tests": [*chosen.tests, test]})
    return replace(built, jobs=[changed if job is chosen else job for job in built.jobs])


def _belongs(job: ReleaseJob, key: str, install: Install) -> bool:
    return job.variant == install.variant and key in install.expects


def _with_consequences(
    built: BuiltSet, name: str, install: Install, result: "DownstreamResult", services: Services
) -> BuiltSet:
    """Hold the set back for a failure, or only an optional variant, or else just warn."""
    if result.outcome == "passed":
        return built
    first_line, _, explanation = result.detail.partition("\n")
    verb = "failed" if result.outcome == "failed" else f"is {result.outcome}"
    text = f"{install.label}: {_test_name(name)} {verb}: {first_line}\n{indent(explanation, '  ')}".rstrip()
    if result.outcome != "failed" or services.workspace.channels.downstreams[name].optional:
        services.report(Notice(text, warning=True))
        return built
    if not is_optional(services.workspace, install.variant):
        return replace(built, problems=[*built.problems, text])
    # The gate leaves out whatever goes with a failed optional job.
    own = [job for job in built.jobs if any(_belongs(job, key, install) for key in job.files)]
    failed = [job for job in own if job.platform == install.platform] or own
    update = {"status": "failed", "reason": f"{_test_name(name)} failed"}
    return replace(
        built, jobs=[job.model_copy(update=update) if job in failed else job for job in built.jobs]
    )
