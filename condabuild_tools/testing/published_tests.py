"""Runs the tests of a package from a channel: against a new package of ours, or as its users have it."""

import time
from collections.abc import Iterator, Sequence

from condabuild_tools.core.job import Job
from condabuild_tools.core.package import Artifact, Package
from condabuild_tools.core.record import CheckResult, Outcome
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.solving.resolver import Packages
from condabuild_tools.solving.solver import UnsolvableError
from condabuild_tools.testing import environments, rattler_tests
from condabuild_tools.testing.environments import exact_spec
from condabuild_tools.testing.runner import NO_PYTHON, Runner

#: The outcome of several tests together is the first of these that any of them has.
_TELLING: tuple[Outcome, ...] = ("failed", "flaky", "passed", "not run", "untested")
_IN_CONFLICT = "its requirements cannot be installed beside what users get"


def run_recipes_downstream(artifact: Artifact, spec: str, job: Job, build_dir: BuildDirectory) -> CheckResult:
    """Run one of a meta.yaml's `downstreams`."""
    filename, name, started = artifact.package.filename, f"downstream {spec}", time.monotonic()
    if not (together := environments.with_downstream([artifact.exact_spec], spec, job, build_dir)):
        return CheckResult(filename, name, "not run", environments.NOT_TOGETHER)
    package = environments.package_in(together, spec)
    beside = environments.beside_downstream(artifact, package)
    outcome, detail = in_short(
        list(run_beside(package, beside, job, environments.without_secrets(build_dir)))
    )
    return CheckResult(filename, name, outcome, detail, time.monotonic() - started)


def in_short(results: Sequence[CheckResult]) -> tuple[Outcome, str]:
    """Return one outcome for a downstream's tests, and a detail that names the package which was tested."""
    telling = min(results, key=lambda result: _TELLING.index(result.outcome))
    if telling.outcome == "passed":
        return "passed", telling.package
    subject = f"`{telling.name}` of {telling.package}: " if telling.package else ""
    return telling.outcome, subject + telling.detail


def run_beside(
    package: Package, beside: Sequence[str], job: Job, build_dir: BuildDirectory
) -> Iterator[CheckResult]:
    """Run a package's tests as its engine would, in environments that also hold the specs `beside`.

    Those decide which Python it gets.
    """
    runner = Runner(package, build_dir.folders([package])[package], job, build_dir, any_python=bool(beside))
    specs = [exact_spec(package), *beside]

    def solve(requires: Sequence[str]) -> Packages:
        return build_dir.resolver.solve("test", job.subdir, [*specs, *requires])

    if not runner.install(solve(runner.tests.requires_for_imports)):
        yield runner.not_run("install", NO_PYTHON)
        return
    if not runner.has_tests:
        yield runner.untested()
        return
    yield from runner.run_imports("it does not import")
    yield from runner.run_scripts(lambda: solve(runner.tests.requires))
    yield from rattler_tests.run(package, runner.tests.own_entries, job, build_dir, beside)


def run_as_installed(
    package: Package, installed: Packages, job: Job, build_dir: BuildDirectory
) -> Iterator[CheckResult]:
    """Run a package's tests in a user's environment. They may add packages to it, but change none."""
    runner = Runner(package, build_dir.folders([package])[package], job, build_dir, any_python=True)
    pinned = [exact_spec(each) for each in installed]
    if not runner.install(installed):
        yield runner.not_run("install", NO_PYTHON)
        return
    if not runner.has_tests:
        yield runner.untested()
        return
    imports = runner.run_imports("it does not import")
    yield from imports
    if any(result.outcome == "failed" for result in imports):
        return
    try:
        yield from runner.run_scripts(
            lambda: build_dir.resolver.solve("test", job.subdir, [*pinned, *runner.tests.requires])
        )
    except UnsolvableError as error:
        build_dir.log(error.message)
        yield runner.not_run("scripts", _IN_CONFLICT)
    for position, entry in runner.tests.own_entries.items():
        try:
            yield from rattler_tests.run(package, {position: entry}, job, build_dir, pinned)
        except UnsolvableError as error:
            build_dir.log(error.message)
            yield runner.not_run(rattler_tests.name_of_entry(entry, position) or "imports", _IN_CONFLICT)
