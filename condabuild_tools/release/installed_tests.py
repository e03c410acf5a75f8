"""Installs what a channel's users get today, and runs its packages' tests."""

import fnmatch
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from condabuild_tools.building.options import BuildOptions
from condabuild_tools.building.retesting import gpu_here, run_checks, with_test_settings
from condabuild_tools.channels.channel import Channel, subdir_of, visible_records
from condabuild_tools.channels.current import current_installs
from condabuild_tools.channels.release_record import Install, read_releases
from condabuild_tools.channels.yanks import read_yanks
from condabuild_tools.core import archive, platforms
from condabuild_tools.core.errors import InputError, RecipesError, suggest
from condabuild_tools.core.events import Notice
from condabuild_tools.core.job import Job
from condabuild_tools.core.metadata import RecipeExtra, RepodataRecord
from condabuild_tools.core.package import Package
from condabuild_tools.core.record import BuildRecord, CheckResult, Outcome
from condabuild_tools.core.results import JobResult
from condabuild_tools.core.specs import name_of
from condabuild_tools.release.users_machine import job_for, with_target
from condabuild_tools.release.variant_marks import is_retired
from condabuild_tools.release.verify import beside_releases
from condabuild_tools.solving.resolver import Packages, Resolver
from condabuild_tools.solving.services import Services
from condabuild_tools.solving.virtual_packages import virtual_packages
from condabuild_tools.testing.fresh_test import why_not_runnable
from condabuild_tools.testing.published_tests import run_as_installed


@dataclass(frozen=True)
class _Command:
    """One install command of the channel's users."""

    install: Install
    #: Why it cannot be tried on this machine.
    obstacle: str | None = None


def run_installed_tests(
    services: Services, channel: Channel, variants: Sequence[str], options: BuildOptions, *, sandboxed: bool
) -> list[JobResult]:
    """Return a result for each package of each install. `services` have the users' other channels."""
    releases, inventory = read_releases(channel.documents), channel.inventory()
    current = [
        each for _, each in current_installs(releases, read_yanks(channel.documents, inventory, releases))
    ]
    if current or variants:
        commands = [_Command(each) for each in _chosen(current, variants, services)]
        if others := {each["name"] for each in beside_releases(visible_records(inventory), current).values()}:
            text = f"in no current release, and so not tested: {', '.join(sorted(others))}"
            services.report(Notice(text, warning=True))
    else:
        commands = list(_newest_packages(visible_records(inventory)))
    with with_target(services, channel, sandboxed=sandboxed) as users:
        return [result for each in commands for result in _test(each, channel.name, options, users)]


def _chosen(installs: Sequence[Install], variants: Sequence[str], services: Services) -> list[Install]:
    known = {install.variant for install in installs}
    chosen = set() if variants else {name for name in known if not is_retired(services.workspace, name)}
    for pattern in variants:
        if not (matches := fnmatch.filter(known, pattern)):
            raise InputError(f"no released variant matches `{pattern}`", hint=suggest(pattern, known))
        chosen.update(matches)
    return [install for install in installs if install.variant in chosen]


def _newest_packages(records: Mapping[str, RepodataRecord]) -> Iterator[_Command]:
    """Install each package's newest version by itself, on this machine as it is."""
    from rattler import Version

    builds: dict[tuple[str, str], list[RepodataRecord]] = {}
    for key, record in records.items():
        platform = platforms.native() if subdir_of(key) == "noarch" else subdir_of(key)
        builds.setdefault((platform, record["name"]), []).append(record)
    for (platform, name), every in sorted(builds.items()):
        version = max((record["version"] for record in every), key=Version)
        install = Install(
            variant="",
            platform=platform,
            virtual_packages=gpu_here(),
            packages=[name],
            selectors=[f"{name} =={version}"],
            expects=[],
        )
        newest = [record for record in every if record["version"] == version]
        yield _Command(install, why_not_runnable(platform) or _lacking_hardware(newest, install))


def _lacking_hardware(builds: Sequence[RepodataRecord], install: Install) -> str | None:
    """Name a virtual package that this machine lacks, if each of the builds requires such a one."""
    present = {name for name, _, _ in virtual_packages(install.platform, install.virtual_packages)}
    required = [
        {name_of(spec) for spec in each.get("depends", []) if spec.startswith("__")} for each in builds
    ]
    return f"it requires {min(required[0] - present)}" if all(each - present for each in required) else None


def _test(command: _Command, target: str, options: BuildOptions, services: Services) -> Iterator[JobResult]:
    install = command.install
    job = _job(target if install.variant else f"{target}/{install.packages[0]}", install, services)
    if obstacle := command.obstacle or why_not_runnable(install.platform):
        yield _not_installed(job, install, "not run", obstacle)
        return
    try:
        installed = Resolver(services, job, []).solve("run", job.subdir, install.specs)
        urls = {package: services.index.url_of(package) for package in installed}
        unpacked = services.packages.unpacked(urls, f"Downloading {len(urls)} packages")
    except RecipesError as error:
        yield _not_installed(job, install, "failed", error.message)
        return
    for package in installed:
        # With no release, each of the channel's other packages has a command of its own.
        if package.name in install.packages or (install.variant and package.channel == target):
            own = replace(
                job, id=f"{job.id}/{package.name}" if install.variant else job.id, recipe=package.filename
            )
            own = options.applied_to(with_test_settings(own, _settings_in(unpacked[package].folder)))
            yield _test_package(package, installed, own, services)


def _job(name: str, install: Install, services: Services) -> Job:
    job = job_for(name, install, services)
    if install.line:
        job = replace(job, id="/".join([job.id, *install.line[:1]]))
    # The tests passed with the variant's `env`, and may count on it.
    variant = services.workspace.variants.get(install.variant)
    return replace(job, env=variant.on(install.platform).env) if variant else job


def _settings_in(unpacked: Path) -> RecipeExtra:
    """Read the `extra: recipes:` of a package's recipe."""
    file = unpacked / archive.ABOUT_JSON
    with archive.reading(file):
        extra = archive.parse_about(file.read_bytes() if file.exists() else b"{}").get("extra") or {}
    return extra["recipes"] if isinstance(extra.get("recipes"), dict) else {}


def _test_package(package: Package, installed: Packages, job: Job, services: Services) -> JobResult:
    return run_checks(
        job, [], services, lambda build_dir: run_as_installed(package, installed, job, build_dir)
    )


def _not_installed(job: Job, install: Install, outcome: Outcome, reason: str) -> JobResult:
    record = BuildRecord(tests=(CheckResult(" ".join(install.specs), "install", outcome, reason),))
    return JobResult(job, "failed" if outcome == "failed" else "skipped", reason, record=record)
