"""Runs one downstream project against one variant, platform and Python of a set."""

import contextlib
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from condabuild_tools.building.retesting import run_checks
from condabuild_tools.channels.channel import Channel, package_name_of
from condabuild_tools.channels.release_record import Install, Release
from condabuild_tools.core.archive import is_package
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice
from condabuild_tools.core.record import CheckResult, Outcome
from condabuild_tools.core.secrets import mask
from condabuild_tools.core.specs import name_of
from condabuild_tools.release.set_files import SetFiles
from condabuild_tools.release.users_machine import job_for, with_target
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.solving.services import Services
from condabuild_tools.solving.solver import UnsolvableError
from condabuild_tools.solving.virtual_packages import has_gpu
from condabuild_tools.testing.downstream_project import run_project
from condabuild_tools.testing.fresh_test import why_not_runnable
from condabuild_tools.testing.published_tests import in_short
from condabuild_tools.testing.runner import NO_GPU
from condabuild_tools.toolchain.sandbox import Sandbox
from condabuild_tools.workspace.downstreams import Downstream

_LOG_LINES_SHOWN = 25


@dataclass(frozen=True)
class DownstreamResult:
    outcome: Outcome
    detail: str
    #: The keys of the set's files that were installed for it.
    used: Sequence[str] = ()


class DownstreamRuns(contextlib.ExitStack):
    def __init__(self, release: Release, files: SetFiles, channel: Channel, services: Services) -> None:
        """`release` is what the set would become, and `services` have the sources of the channel's users."""
        super().__init__()
        self._release = release
        self._files = files
        self._channel = channel
        self._services = services
        self._by_sandbox: dict[bool, Services] = {}

    def run(self, name: str, downstream: Downstream, install: Install) -> DownstreamResult:
        if self._services.sandboxed:
            # The set's own packages are not trusted either.
            downstream = downstream.model_copy(update={"sandbox": True})
        if obstacle := self._obstacle(downstream, install):
            return DownstreamResult("not run", self._public(obstacle))
        try:
            local = self._files.artifacts(install.expects)
        except RecipesError as error:
            return DownstreamResult("failed", self._public(str(error)))
        services, used = self._services_for(downstream), list[str]()
        job = job_for(f"downstream/{name}", install, services)
        job = replace(job, recipe="", timeout=downstream.timeout, test_retries=downstream.test_retries)

        def checks(build_dir: BuildDirectory) -> Iterator[CheckResult]:
            wanted = self._specs(downstream, install)
            try:
                packages = build_dir.resolver.solve("test", job.subdir, wanted)
            except UnsolvableError as error:
                if not (excuse := self._excuse(wanted, install, services)):
                    raise
                build_dir.log(error.message)
                yield CheckResult("", "install", "not run", excuse)
                return
            used[:] = [f"{each.subdir}/{each.filename}" for each in packages if each.is_local]
            build_dir.log("--- Installing " + ", ".join(sorted(each.filename for each in packages)))
            if used:
                yield from run_project(downstream, packages, wanted, job, build_dir)
            else:
                yield CheckResult("", "install", "not run", "it requires no package of this set")

        result = run_checks(job, local, services, checks)
        if result.log and not result.succeeded:
            services.report(Notice(f"{_last_lines(result.log)}  Log: {result.log}"))
        outcome, detail = in_short(result.record.tests)
        return DownstreamResult(outcome, self._public(detail), used)

    def _excuse(self, wanted: Sequence[str], install: Install, services: Services) -> str | None:
        """Say why it is no fault of the set that the specs cannot be solved, if it is none."""
        if install.line:
            return "it cannot be installed with this maintenance release"
        lacking = self._left_out(wanted, install, services)
        return lacking and f"it requires {lacking}, which is not in this set"

    def _left_out(self, wanted: Sequence[str], install: Install, services: Services) -> str | None:
        """Name a package that the specs lead to, of an optional recipe that did not make it into the set."""
        absent = {
            name
            for job in self._release.jobs
            if job.status != "published" and job.variant == install.variant
            if job.platform in (install.platform, "noarch")
            for name in (job.recipe, *(package_name_of(key) for key in job.files if is_package(Path(key))))
        }
        sources = services.index.reachable(map(name_of, wanted), install.platform)
        required = (spec for records in sources for record in records for spec in record.get("depends", []))
        return min(absent.intersection(map(name_of, [*wanted, *required])), default=None)

    def _public(self, text: str) -> str:
        """Make a text fit for the release record."""
        workspace = self._services.workspace
        return mask(text).replace(str(workspace.cache.root), "CACHE").replace(str(workspace.root), ".")

    def _obstacle(self, downstream: Downstream, install: Install) -> str | None:
        services = self._services
        if obstacle := why_not_runnable(install.platform):
            return obstacle
        if downstream.gpu and (downstream.sandbox or not has_gpu()):
            return "the sandbox has no GPU" if has_gpu() else NO_GPU
        if downstream.sandbox:
            try:
                Sandbox.open(services.cache, services.report, services.toolchain_channel)
            except RecipesError as error:
                return f"{error.message}; if you trust the project, give it `sandbox: false`"
        return None

    def _services_for(self, downstream: Downstream) -> Services:
        if downstream.sandbox not in self._by_sandbox:
            services = with_target(self._services, self._channel, sandboxed=downstream.sandbox)
            self._by_sandbox[downstream.sandbox] = self.enter_context(services)
        return self._by_sandbox[downstream.sandbox]

    def _specs(self, downstream: Downstream, install: Install) -> list[str]:
        """Return what to install. A published package brings the part of the set that it needs."""
        python = [f"python={install.python}"] if install.python else []
        subject = [downstream.package] if downstream.package else self._required_packages(install)
        return [*subject, *downstream.requires, *python, *install.selectors]

    def _required_packages(self, install: Install) -> list[str]:
        """Name an install's packages, but not those of optional recipes, which must hold nothing back."""
        jobs = [job for job in self._release.jobs if job.variant == install.variant]
        required = {key for job in jobs if not job.optional for key in job.files}
        return (
            sorted({package_name_of(key) for key in install.expects if key in required}) or install.packages
        )


def _last_lines(log: Path) -> str:
    with log.open(encoding="utf-8", errors="replace") as lines:
        return "".join(f"  | {line[:400].rstrip()}\n" for line in deque(lines, _LOG_LINES_SHOWN))
