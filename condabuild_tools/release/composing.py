"""Decides which of a nightly's jobs form the set, and whether there is one at all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from condabuild_tools.channels.channel import ChannelState, filename_of
from condabuild_tools.channels.current import current_installs
from condabuild_tools.channels.release_record import (
    Install,
    Release,
    ReleaseJob,
    VariantPlatform,
)
from condabuild_tools.channels.yanks import yanks_in
from condabuild_tools.core.archive import is_package, stem
from condabuild_tools.core.events import Notice
from condabuild_tools.core.metadata import RepodataRecord
from condabuild_tools.release.dry_run_channel import SOLVERS, DryRunChannel
from condabuild_tools.release.gate import Verdict, variants_by_file
from condabuild_tools.release.install_commands import Commands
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
        state: ChannelState,
        releases: list[Release],
    ) -> None:
        """`releases` are this workspace's."""
        self._workspace = services.workspace
        self._state = state
        self._services = services
        self._releases = releases
        self._earlier = [
            install for _, install in current_installs(releases, yanks_in(state)) if not install.line
        ]
        self._report = services.report

    def compose(self, jobs: Sequence[ReleaseJob], records: Mapping[str, RepodataRecord]) -> Composition:
        """Choose the jobs that form the set. `records` are those of the jobs' conda packages."""
        composition = Composition(list(jobs))
        for job in (job for job in jobs if job.status in ("failed", "missing")):
            if job.optional:
                composition.leave_out(
                    self._fellows(job, composition), f"it goes with {job.id}, which was not built"
                )
            else:
                composition.problems.append(f"{job.id}: {job.reason or job.status}")
        self._check_published_files(composition, records)
        composition.problems = list(dict.fromkeys(composition.problems))
        commands = Commands(self._workspace, records, self._earlier, self._owners(jobs))
        while not composition.problems:
            if not composition.members:
                composition.problems.append("no job has a package to publish")
                break
            added = {key: records[key] for job in composition.members for key in job.files if key in records}
            dry_run_channel = DryRunChannel(self._services, self._state.preview(added))
            if self._dry_run_all(composition, dry_run_channel, commands):
                self._check_earlier_installs(composition, dry_run_channel)
                break
        return composition

    def _owners(self, jobs: Sequence[ReleaseJob]) -> dict[str, set[str]]:
        """Return the variants of these jobs' files and of all earlier releases'."""
        return variants_by_file([*(job for each in self._releases for job in each.jobs), *jobs])

    def _check_published_files(self, composition: Composition, records: Mapping[str, RepodataRecord]) -> None:
        """A set is not whole if a file of it that an earlier run published was yanked or deleted since."""
        for job in composition.members:
            for key in (key for key in job.files if is_package(Path(key)) and key not in records):
                reason = f"{filename_of(key)} was yanked or removed"
                if job.optional and job.status == "built":
                    composition.leave_out(self._fellows(job, composition), reason)
                else:
                    composition.problems.append(f"{job.id}: {reason}; give a fixed one a higher build number")

    def _dry_run_all(
        self, composition: Composition, dry_run_channel: DryRunChannel, commands: Commands
    ) -> bool:
        """Dry-run solve every install. Return False if an optional job had to go, so all must be redone."""
        owners = variants_by_file(composition.members)
        composition.installs, problems = [], []
        for pair, jobs in commands.by_variant_platform(composition.members):
            self._report(Notice(f"gate: dry-run solving {'/'.join(pair)}"))
            verdicts = commands.dry_run_installs(dry_run_channel, pair, jobs, owners)
            composition.installs += [verdict.install for verdict in verdicts]
            if failed := next((verdict for verdict in verdicts if verdict.problem), None):
                if composition.leave_out(
                    self._optional_culprits(composition, dry_run_channel, commands, failed, jobs),
                    failed.problem,
                ):
                    return False
                problems += [verdict.problem for verdict in verdicts if verdict.problem]
        composition.problems += problems
        return True

    def _optional_culprits(
        self,
        composition: Composition,
        dry_run_channel: DryRunChannel,
        commands: Commands,
        failed: Verdict,
        jobs: list[ReleaseJob],
    ) -> list[ReleaseJob]:
        pair, owners = failed.install.variant_platform, variants_by_file(composition.members)
        if is_optional(self._workspace, pair.variant):
            return self._jobs_for(pair, composition)
        if failed.rivals and all(is_optional(self._workspace, rival) for rival in failed.rivals):
            return [
                job
                for rival in failed.rivals
                for job in self._jobs_for(VariantPlatform(rival, pair.platform), composition)
            ]

        def fails(chosen: list[ReleaseJob]) -> bool:
            return any(
                verdict.problem
                for verdict in commands.dry_run_installs(dry_run_channel, pair, chosen, owners)
            )

        required, extras = [job for job in jobs if not job.optional], [job for job in jobs if job.optional]
        if not extras or fails(required):
            return []
        culprits = [job for job in extras if fails([*required, job])] or extras
        return [fellow for job in culprits for fellow in self._fellows(job, composition)]

    def _fellows(self, job: ReleaseJob, composition: Composition) -> list[ReleaseJob]:
        """Return what goes with an optional job: the rest of its variant, or its recipe's other flavours."""
        if is_optional(self._workspace, job.variant):
            return self._jobs_for(job.variant_platform, composition)
        return [
            each for each in composition.members if (each.recipe, each.platform) == (job.recipe, job.platform)
        ]

    def _jobs_for(self, pair: VariantPlatform, composition: Composition) -> list[ReleaseJob]:
        own = [job for job in composition.members if job.variant == pair.variant]
        is_last = pair.platform == "noarch" or {job.platform for job in own} <= {pair.platform, "noarch"}
        return own if is_last else [job for job in own if job.platform == pair.platform]

    def _check_earlier_installs(self, composition: Composition, dry_run_channel: DryRunChannel) -> None:
        """Check that users of a variant with nothing in this set would not get another variant's packages."""
        # A maintenance release is not what the plain command is meant to give.
        present = {install.variant_platform for install in composition.installs if not install.line}
        owners = self._owners(composition.members)
        for install in self._earlier:
            if install.variant_platform in present or is_retired(self._workspace, install.variant):
                continue
            answers = (dry_run_channel.solve(solver, install, install.specs) for solver in SOLVERS)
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
                composition.problems.append(
                    f"{problem}\n  Build it too, or mark the variant `retired` or `optional`."
                )
