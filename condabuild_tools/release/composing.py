"""Decides which of a night's jobs form the set, and whether there is one at all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from condabuild_tools.channels.channel import Channel, filename_of
from condabuild_tools.channels.releases import Install, Lane, Release, ReleaseJob, newest_installs
from condabuild_tools.core.archive import stem
from condabuild_tools.core.events import Notice, silent
from condabuild_tools.core.metadata import RepodataRecord
from condabuild_tools.release.commands import Commands
from condabuild_tools.release.gate import Verdict, variants_by_file
from condabuild_tools.release.stage import SOLVERS, Stage
from condabuild_tools.release.variant_marks import is_optional, is_retired
from condabuild_tools.solving.services import Services


@dataclass
class Composition:
    jobs: list[ReleaseJob]
    installs: list[Install] = field(default_factory=list)
    #: Why nothing may be published.
    problems: list[str] = field(default_factory=list)

    @property
    def members(self) -> list[ReleaseJob]:
        return [job for job in self.jobs if job.status in ("built", "published")]

    def leave_out(self, jobs: Sequence[ReleaseJob], reason: str) -> bool:
        """Take jobs out of the set, unless they are published already, and say whether any left."""
        leaving = {(job.id, job.variant) for job in jobs if job.status == "built"}
        self.jobs = [
            job.model_copy(update={"status": "left out", "reason": reason})
            if (job.id, job.variant) in leaving
            else job
            for job in self.jobs
        ]
        return bool(leaving)


class Composer:
    def __init__(
        self,
        services: Services,
        channel: Channel,
        releases: list[Release],
    ) -> None:
        self._workspace = services.workspace
        self._channel = channel
        self._services = services
        self._releases = releases
        self._earlier = [install for _, install in newest_installs(releases)]
        self._report = services.report

    def compose(self, jobs: Sequence[ReleaseJob], records: Mapping[str, RepodataRecord]) -> Composition:
        """Choose the jobs that form the set. `records` are those of the jobs' conda packages."""
        night = Composition(list(jobs))
        for job in (job for job in jobs if job.status in ("failed", "missing")):
            if job.optional:
                night.leave_out(self._fellows(job, night), f"it goes with {job.id}, which was not built")
            else:
                night.problems.append(f"{job.id}: {job.reason or job.status}")
        night.problems = list(dict.fromkeys(night.problems))
        commands = Commands(self._workspace, records, self._earlier)
        while not night.problems:
            if not night.members:
                night.problems.append("no job has a package to publish")
                break
            added = {key: records[key] for job in night.members for key in job.files if key in records}
            stage = Stage(self._services, self._channel.preview(added, silent))
            if self._dry_run_all(night, stage, commands):
                self._look_after_absent_lanes(night, stage)
                break
        return night

    def _dry_run_all(self, night: Composition, stage: Stage, commands: Commands) -> bool:
        """Dry-run solve every lane. Return False if an optional job had to go, so that all must be redone."""
        owners = variants_by_file(night.members)
        night.installs, problems = [], []
        for lane, jobs in commands.lanes(night.members):
            self._report(Notice(f"gate: dry-run solving {'/'.join(lane)}"))
            verdicts = commands.dry_run_lane(stage, lane, jobs, owners)
            night.installs += [verdict.install for verdict in verdicts]
            if failed := next((verdict for verdict in verdicts if verdict.problem), None):
                if night.leave_out(
                    self._optional_culprits(night, stage, commands, failed, jobs), failed.problem
                ):
                    return False
                problems += [verdict.problem for verdict in verdicts if verdict.problem]
        night.problems += problems
        return True

    def _optional_culprits(
        self, night: Composition, stage: Stage, commands: Commands, failed: Verdict, jobs: list[ReleaseJob]
    ) -> list[ReleaseJob]:
        lane, owners = failed.install.lane, variants_by_file(night.members)
        if is_optional(self._workspace, lane[0]):
            return self._of_lane(lane, night)
        if failed.rivals and all(is_optional(self._workspace, rival) for rival in failed.rivals):
            return [job for rival in failed.rivals for job in self._of_lane((rival, lane[1]), night)]

        def fails(chosen: list[ReleaseJob]) -> bool:
            return any(verdict.problem for verdict in commands.dry_run_lane(stage, lane, chosen, owners))

        required, extras = [job for job in jobs if not job.optional], [job for job in jobs if job.optional]
        if not extras or fails(required):
            return []
        culprits = [job for job in extras if fails([*required, job])] or extras
        return [fellow for job in culprits for fellow in self._fellows(job, night)]

    def _fellows(self, job: ReleaseJob, night: Composition) -> list[ReleaseJob]:
        """Return what goes with an optional job: the rest of its variant, or its recipe's other flavours."""
        if is_optional(self._workspace, job.variant):
            return self._of_lane(job.lane, night)
        return [each for each in night.members if (each.recipe, each.platform) == (job.recipe, job.platform)]

    def _of_lane(self, lane: Lane, night: Composition) -> list[ReleaseJob]:
        own = [job for job in night.members if job.variant == lane[0]]
        is_last = lane[1] == "noarch" or {job.platform for job in own} <= {lane[1], "noarch"}
        return own if is_last else [job for job in own if job.platform == lane[1]]

    def _look_after_absent_lanes(self, night: Composition, stage: Stage) -> None:
        """Check that users of a variant with nothing in this set would not get another variant's packages."""
        present = {install.lane for install in night.installs}
        owners = variants_by_file([*(job for each in self._releases for job in each.jobs), *night.members])
        for install in self._earlier:
            if install.lane in present or is_retired(self._workspace, install.variant):
                continue
            answers = (stage.solve(solver, install, install.specs) for solver in SOLVERS)
            taken = (key for answer in answers for key in answer.taken.values() if key in owners)
            if not (wrong := next((key for key in taken if install.variant not in owners[key]), None)):
                continue
            problem = (
                f"{install.label} has nothing in this set: its users would get {stem(filename_of(wrong))}, "
                f"the {' and '.join(sorted(owners[wrong]))} build"
            )
            if is_optional(self._workspace, install.variant):
                self._report(Notice(problem, warning=True))
            else:
                night.problems.append(
                    f"{problem}\n  Build it too, or mark the variant `retired` or `optional`."
                )
