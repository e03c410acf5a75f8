"""Compares our packages of one recipe and variant with those of the plain engine."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from condabuild_tools.audit.diff import Difference, differences
from condabuild_tools.building import build_paths
from condabuild_tools.building.engines.engine import built_files
from condabuild_tools.building.job_log import JobLog
from condabuild_tools.building.retesting import retest
from condabuild_tools.comparing.package_facts import Facts, facts_of, hashed_pins_in
from condabuild_tools.comparing.plain_build import PlainBuild
from condabuild_tools.comparing.probe import Probe
from condabuild_tools.core import archive, platforms
from condabuild_tools.core.concurrency import locked
from condabuild_tools.core.events import JobStage
from condabuild_tools.core.files import remove
from condabuild_tools.core.job import Plan
from condabuild_tools.core.results import JobResult
from condabuild_tools.planning.host_tools import find_tool, tool_variables
from condabuild_tools.planning.jobs import SKIPS_ITSELF, Cell, render_requests
from condabuild_tools.planning.render_reads import user_variables
from condabuild_tools.planning.rendering import render
from condabuild_tools.planning.selection import Selection
from condabuild_tools.planning.staging import staged_folder
from condabuild_tools.solving.services import Services
from condabuild_tools.solving.virtual_packages import override_variables
from condabuild_tools.toolchain import script_environment

#: The settings that conda-build hands from the user's shell to every build, and that we do not.
_INHERITED = (
    "CFLAGS",
    "CXXFLAGS",
    "LDFLAGS",
    "MAKEFLAGS",
    "CMAKE_GENERATOR",
    "PKG_CONFIG_PATH",
    "LD_RUN_PATH",
    "BUILD",
)


@dataclass(frozen=True)
class Comparison:
    cell: Cell
    #: `old` is the plain engine's, and `new` is ours.
    differences: list[Difference[str]]
    #: How both ended, if alike: `passed`, where they failed, or `not compared` and why.
    outcome: str
    packages: int
    #: With the plain engine's log, and its packages if they differ.
    folder: Path


def cells_of(plan: Plan, selection: Selection, services: Services) -> list[Cell]:
    """List what was asked for and can be compared. A recipe that skips itself must do so under both."""
    workspace = services.workspace
    cells = (
        Cell(recipe, variant.name, platforms.native())
        for recipe in selection.chosen_recipes(workspace)
        for variant in selection.chosen_variants(workspace)
    )
    return [
        cell
        for cell in cells
        if any(cell.holds(job) and job.skip in (None, SKIPS_ITSELF) for job in plan.jobs)
    ]


def compare(
    cell: Cell, results: Sequence[JobResult], selection: Selection, services: Services, *, test: bool
) -> Comparison:
    """`results` are those of a whole plan that was built without its tests."""
    services.cache.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="probe-", dir=services.cache.work) as scratch:
        return _Comparer(cell, results, selection, services, Path(scratch).resolve(), test=test).compare()


class _Comparer:
    def __init__(
        self,
        cell: Cell,
        results: Sequence[JobResult],
        selection: Selection,
        services: Services,
        scratch: Path,
        *,
        test: bool,
    ) -> None:
        self._cell = cell
        self._services = services
        self._test = test
        self._name = f"{cell.recipe.name}/{cell.variant}/{cell.subdir}"
        self._ours = [each for each in results if cell.holds(each.job) and not each.job.skip]
        needs = {need for each in self._ours for need in each.job.needs}
        self._dependencies = [a for each in results if each.job.id in needs for a in each.record.artifacts]
        # A feedstock has one for each of its CI files. They differ only in their pins.
        self._requests = render_requests(cell, selection, services)
        self._request = self._requests[0]
        self._probe = Probe(scratch, self._request.env)
        self._kept = services.workspace.job_state(f"{self._name}/plain")

    def compare(self) -> Comparison:
        if blocked := next((each for each in self._ours if each.status == "blocked"), None):
            return Comparison(self._cell, [], f"not compared: {blocked.reason}", 0, self._kept)
        if any(each.job.container or each.job.test_container for each in self._ours):
            return Comparison(
                self._cell, [], "not compared: the plain engines use no container", 0, self._kept
            )
        ours, plain = self._our_facts(), self._plain_facts()
        found = differences(plain, ours)
        if "passed" not in (ours["outcome"], plain["outcome"]):
            # Each stops at its first failure, and they go through the outputs in different orders.
            found = []
        elif ours["outcome"] != plain["outcome"]:
            found = [Difference("outcome", plain["outcome"], ours["outcome"])]
        absent: tuple[str, ...] = ()
        for each in (each for each in found if each.name.endswith(".conda") and each.sign != "~"):
            absent += (f"{each.name}: ", f"{archive.stem(Path(each.name).name)}: ")
        # What only our tests are given takes nothing from a recipe.
        found = [
            each
            for each in found
            if not each.name.startswith(absent) and not (each.sign == "+" and ": $" in each.name)
        ]
        if not found:
            remove(self._kept / "packages")
        packages = len({each.package.filename for result in self._ours for each in result.record.artifacts})
        return Comparison(self._cell, found, ours["outcome"], packages, self._kept)

    def _our_facts(self) -> Facts:
        # Where two jobs write one filename, one run of conda-build keeps the first. Otherwise the last stays.
        keeps_first = not self._cell.recipe.is_v1 and len(self._requests) == 1
        results = self._ours[::-1] if keeps_first else self._ours
        last = {each.package.filename: each for result in results for each in result.record.artifacts}
        for result in self._ours:
            if result.succeeded and self._test:
                probe = self._probe.variables(
                    self._variables().get("PATH", os.environ["PATH"]), is_v1=result.job.is_v1
                )
                job = replace(result.job, env={**result.job.env, **probe})
                artifacts = result.record.artifacts
                tested = [each for each in artifacts if last[each.package.filename] is each]
                outcome = retest(job, tested, [*self._dependencies, *artifacts], self._services)
            else:
                outcome = result
            if not outcome.succeeded:
                self._probe.take_facts(self._normalised, {})
                return {"outcome": f"failed: {outcome.reason}"}
        return self._facts([path for each in results for path in each.record.packages])

    def _plain_facts(self) -> Facts:
        services, request = self._services, self._request
        services.report(JobStage(self._name, "building with the plain engine"))
        variables = script_environment.passed_in(_INHERITED) | self._variables()
        variables |= self._probe.variables(
            variables.get("PATH", os.environ["PATH"]), is_v1=request.recipe.is_v1
        )
        # In the folder of our own build, so that the same paths get into binaries.
        folder = build_paths.path_for(self._ours[0].job.id if self._ours else self._name, services.cache)
        log = JobLog(self._name, self._kept / "build.log", services.cache.work, variables, services.report)
        remove(self._kept / "packages")
        with locked(folder), build_paths.fresh(folder, services, keep_for=None), closing(log):
            builds = (PlainBuild(r, render(r, services)[0]["pins"], folder, services) for r in self._requests)
            has_passed = all(each.run(self._dependencies, variables, log, test=self._test) for each in builds)
            files = built_files(folder)
            kept = [self._kept / "packages" / file.parent.name / file.name for file in files]
            for file, target in zip(files, kept, strict=True):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(file, target)
        return self._facts(kept) if has_passed else {"outcome": "failed"}

    def _variables(self) -> dict[str, str]:
        """Return what a user of the plain engine would have to set."""
        variables = override_variables({"__cuda": ""}) | dict(self._request.env)
        for result in self._ours:
            job = result.job
            variables |= user_variables(job.passed_env, self._services)
            variables |= tool_variables([find_tool(*each) for each in job.host_tools.items()], variables)
            variables |= override_variables(job.virtual_packages)
            for artifact in result.record.artifacts:
                variables["SOURCE_DATE_EPOCH"] = str(artifact.index["timestamp"] // 1000)
        return variables

    def _facts(self, packages: Sequence[Path]) -> Facts:
        facts, hashed_pins = {"outcome": "passed"}, {}
        for package in packages:
            name = f"{package.parent.name}/{package.name}"
            facts[name] = "built"
            found = facts_of(package, self._normalised)
            facts |= {f"{name}: {key}": value for key, value in found.items()}
            hashed_pins[archive.stem(package.name)] = hashed_pins_in(found)
        return facts | self._probe.take_facts(self._normalised, hashed_pins)

    def _normalised(self, content: bytes) -> bytes:
        work, recipe = self._services.cache.work.resolve(), self._cell.recipe
        content = re.sub(re.escape(bytes(work)) + rb"/([0-9a-f]{12}|test-\w{8})", b"$JOB", content)
        for folder in (staged_folder(Path("$JOB"), recipe.file), recipe.folder):
            content = content.replace(bytes(folder), b"$RECIPE_DIR")
        return content
