"""Works out the install commands that a set's users will type."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from condabuild_tools.channels.channel import package_name_of, subdir_of
from condabuild_tools.channels.release_record import Install, ReleaseJob, VariantPlatform
from condabuild_tools.core import platforms, specs
from condabuild_tools.core.job import subdir_in
from condabuild_tools.core.metadata import RepodataRecord
from condabuild_tools.release.dry_run_channel import DryRunChannel
from condabuild_tools.release.gate import Verdict, dry_run_solve, exact_spec, one_for_each_name
from condabuild_tools.release.maintenance import on_its_line
from condabuild_tools.release.short_specs import build_selectors, implied_packages
from condabuild_tools.workspace.variants import Resolved
from condabuild_tools.workspace.workspace import Workspace

# How conda-build and CPython's run export tie a package to one minor version.
_ONE_PYTHON = re.compile(r"python(?:_abi | >=(?=[^,]*,<\d+\.\d+\.0a0))(\d+\.\d+)")


class Commands:
    """A variant's first release gets the plainest command that works. Later ones must honour that command."""

    def __init__(
        self,
        workspace: Workspace,
        records: Mapping[str, RepodataRecord],
        earlier: Sequence[Install],
        all_owners: Mapping[str, set[str]],
    ) -> None:
        """`all_owners` are the variants of the set's files and of all earlier releases'."""
        self._all_owners = all_owners
        self._workspace = workspace
        self._records = records
        self._earlier = {install.variant_platform: install for install in reversed(earlier)}

    def by_variant_platform(
        self, jobs: Sequence[ReleaseJob]
    ) -> Iterator[tuple[VariantPlatform, list[ReleaseJob]]]:
        for variant in sorted({job.variant for job in jobs}):
            own = [job for job in jobs if job.variant == variant]
            compiled = {job.platform for job in own} - {"noarch"}
            for platform in sorted(compiled or {subdir_in(job.id) or platforms.native() for job in own}):
                installable = [job for job in own if job.platform in (platform, "noarch")]
                yield VariantPlatform(variant, platform), installable

    def dry_run_installs(
        self,
        dry_run_channel: DryRunChannel,
        pair: VariantPlatform,
        jobs: Sequence[ReleaseJob],
        owners: Mapping[str, set[str]],
    ) -> list[Verdict]:
        """Dry-run solve the install commands, adding selectors until they choose the right variant."""
        plain = self._plain_installs(pair, jobs)
        installs = [on_its_line(each, dry_run_channel.records, self._all_owners) for each in plain]
        if pair.variant in self._workspace.channels.install:
            ways = ["declared"]
        elif pair in self._earlier and self._earlier[pair].told_by != "declared":
            ways = [self._earlier[pair].told_by]
        else:
            ways = ["machine", "requirements", "builds"]
        for way in ways:
            verdicts = [
                dry_run_solve(dry_run_channel, self._told_by(way, install), owners) for install in installs
            ]
            rivals = {variant for verdict in verdicts for variant in verdict.rivals}
            if way == ways[-1]:
                break
            if not rivals and not any(self._won_by_luck(dry_run_channel, each, owners) for each in verdicts):
                break
            # Build strings would hide that one kind of machine gets another's packages.
            if way == "requirements" and not all(self._same_machines(pair, rival) for rival in rivals):
                break
        return [self._shortened(dry_run_channel, verdict, owners) for verdict in verdicts]

    def _shortened(
        self, dry_run_channel: DryRunChannel, verdict: Verdict, owners: Mapping[str, set[str]]
    ) -> Verdict:
        """Leave the implied packages out of a command, if it then still works."""
        own = [self._records[key] for key in verdict.install.expects]
        needs = {specs.name_of(spec) for record in own for spec in record.get("depends", [])}
        required = sorted(needs.intersection(verdict.install.packages))
        install = verdict.install.model_copy(update={"required": required})
        verdict, implied = replace(verdict, install=install), implied_packages(own, self._rivals(install))
        if verdict.problem or not implied or len(implied) == len(install.packages):
            return verdict
        is_generated = install.told_by == "builds"
        update = {
            "implied": implied,
            "line": [spec for spec in install.line if specs.name_of(spec) not in implied] or install.line[:1],
            "selectors": [
                each for each in install.selectors if not (is_generated and specs.name_of(each) in implied)
            ],
        }
        short = dry_run_solve(dry_run_channel, install.model_copy(update=update), owners)
        earlier = self._earlier.get(install.variant_platform)
        # Users who copied the short command need it to go on working.
        return verdict if short.problem and not (earlier and earlier.implied) else short

    def _rivals(self, install: Install) -> list[RepodataRecord]:
        """Return other variants' packages for the install's platform."""
        return [
            self._records[key]
            for key, variants in self._all_owners.items()
            if key in self._records
            and install.variant not in variants
            and subdir_of(key) in (install.platform, "noarch")
        ]

    def _won_by_luck(
        self, dry_run_channel: DryRunChannel, verdict: Verdict, owners: Mapping[str, set[str]]
    ) -> bool:
        """Say whether another variant's build ties with ours.

        Build times break a tie, so it could win later.
        """
        install = verdict.install
        ranks = {package_name_of(key): _rank(self._records[key]) for key in install.expects}
        tied = (
            key
            for key, variants in owners.items()
            if key in self._records
            and install.variant not in variants
            and subdir_of(key) in (install.platform, "noarch")
            and _rank(self._records[key]) == ranks.get(package_name_of(key))
            and any(self._same_machines(install.variant_platform, variant) for variant in variants)
        )
        return not verdict.problem and any(
            not dry_run_channel.solve("libmamba", install, [*install.specs, exact_spec(key)]).problem
            for key in tied
        )

    def _plain_installs(self, pair: VariantPlatform, jobs: Sequence[ReleaseJob]) -> Iterator[Install]:
        pythons = [(key, self._python_of(key, job)) for job in jobs for key in job.files]
        versions: list[str | None] = [*sorted({each for _, each in pythons if each})]
        for python in versions or [None]:
            files = (key for key, each in pythons if each in (None, python))
            if expects := sorted({key for key in files if key in self._records}):
                yield Install(
                    variant=pair.variant,
                    platform=pair.platform,
                    python=python,
                    virtual_packages=dict(self._settings(*pair).virtual_packages),
                    packages=sorted({package_name_of(key) for key in expects}),
                    expects=expects,
                )

    def _python_of(self, key: str, job: ReleaseJob) -> str | None:
        """Return the one Python that a file is for. A job with a shared build has files for several."""
        if job.python:
            return job.python if "python" in self._required(job.files) else None
        depends = self._records[key].get("depends", []) if key in self._records else []
        found = next(filter(None, map(_ONE_PYTHON.match, depends)), None)
        return found[1] if found and subdir_of(key) != "noarch" else None

    def _told_by(self, way: str, install: Install) -> Install:
        selectors: list[str] = []
        if way == "declared":
            selectors = self._workspace.channels.install[install.variant]
        elif way == "requirements":
            settings = self._settings(*install.variant_platform)
            pins = (
                (name.replace("_", "-"), values) for name, values in settings.pins.items() if len(values) == 1
            )
            bounds = {name: specs.as_prefix(f"{name} {values[0]}") for name, values in pins}
            bounds |= {constraint.name: constraint.spec for constraint in settings.constraints}
            wanted = self._required(install.expects) - {"python", *install.packages}
            selectors = [bounds[name] for name in sorted(wanted & bounds.keys())]
        elif way == "builds":
            own = [self._records[key] for key in one_for_each_name(install.expects)]
            selectors = build_selectors(own, self._rivals(install), install.variant)
        return install.model_copy(update={"told_by": way, "selectors": selectors})

    def _required(self, keys: Sequence[str]) -> set[str]:
        records = (self._records[key] for key in keys if key in self._records)
        return {specs.name_of(spec) for record in records for spec in record.get("depends", [])}

    def _same_machines(self, pair: VariantPlatform, rival: str) -> bool:
        ours, theirs = self._settings(*pair), self._settings(rival, pair.platform)
        return ours.virtual_packages.keys() == theirs.virtual_packages.keys()

    def _settings(self, variant: str, platform: str) -> Resolved:
        known = self._workspace.variants.get(variant)
        return known.on(platform) if known else Resolved()


def _rank(record: RepodataRecord) -> tuple[object, ...]:
    return bool(record.get("track_features")), record["version"], record.get("build_number")
