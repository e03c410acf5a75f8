"""The `recipes channel` commands that look closely at what was published."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import click

from condabuild_tools.building.options import BuildOptions
from condabuild_tools.cli import job_options
from condabuild_tools.cli.build import junit_option
from condabuild_tools.cli.job_results import show_failures
from condabuild_tools.cli.release_diff_text import release_diff_lines
from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.events import Notice
from condabuild_tools.core.record import summarise
from condabuild_tools.core.results import JobResult

_TO_REPAIR = "`recipes channel index` repairs an index; a patch or a rollback fixes an install."
_TO_FIX_A_TEST = "If a dependency has changed, bound it with a patch, or publish a build that works with it."


@command(example="recipes channel verify nightly\nrecipes channel verify stable --quick --test")
@click.argument("target")
@click.option("--quick", is_flag=True, help="Do not read the package files to check their hashes.")
@click.option("--test", is_flag=True, help="Also install what users get today, and run its tests.")
@click.option("--variant", "variants", metavar="GLOB", multiple=True, help="Test only these variants.")
@click.option("--sandbox", is_flag=True, help="Do not trust the tests: no network, secrets or home.")
@job_options.testing_jobs
@junit_option
def verify(
    session: Session,
    target: str,
    quick: bool,
    test: bool,
    variants: tuple[str, ...],
    sandbox: bool,
    timeout: float | None,
    test_retries: int | None,
    junit: Path | None,
) -> None:
    """Check index against files, and solve users' installs again."""
    from condabuild_tools.channels.targets import open_channel
    from condabuild_tools.release.dry_run_channel import users_services
    from condabuild_tools.release.verify import verify as verify_channel

    if not test and (variants or sandbox or timeout or test_retries or junit):
        raise InputError(
            "--variant, --sandbox, --timeout, --test-retries and --junit are for the tests",
            hint="Add --test.",
        )
    channel = open_channel(session.workspace, target)
    results: list[JobResult] = []
    with users_services(session.workspace, target, session.report) as services:
        problems = verify_channel(services, channel, quick=quick)
        session.document |= {"target": target, "problems": problems}
        hint = _TO_REPAIR if problems else _TO_FIX_A_TEST
        if test:
            from condabuild_tools.release.installed_tests import run_installed_tests

            options = BuildOptions(timeout=timeout, test_retries=test_retries)
            results = run_installed_tests(services, channel, variants, options, sandboxed=sandbox)
            _show_tests(session, results, junit)
            problems = session.document["problems"] = problems + _failed_tests(session, results)
    if problems:
        raise RecipesError("\n".join([f"`{target}` is not sound:", *problems]), hint=hint)
    tests = tuple(each for result in results for each in result.record.tests)
    session.show(f"{target} is sound" + (f"; tests: {summarise(tests) or 'none'}" if test else ""))


def _show_tests(session: Session, results: Sequence[JobResult], junit: Path | None) -> None:
    from condabuild_tools.testing.junit import write_junit

    session.document["tests"] = [
        {"id": result.job.id, "variant": result.job.variant, "platform": result.job.subdir}
        | asdict(each)
        | {"log": result.log}
        for result in results
        for each in result.record.tests
    ]
    session.display.pause()
    show_failures(session, [result for result in results if result.log])
    rows = [
        [result.job.id, each.package, each.name, each.outcome, each.detail.partition("\n")[0]]
        for result in results
        for each in result.record.tests
    ]
    if rows:
        session.show_table(["install", "package", "test", "outcome", ""], rows)
    if junit:
        write_junit(junit, results)
        session.workspace.note_outputs([junit])


def _failed_tests(session: Session, results: Sequence[JobResult]) -> list[str]:
    """Return the failures, but only warn of those of an optional variant."""
    from condabuild_tools.release.variant_marks import is_optional

    problems = []
    for result in (each for each in results if not each.succeeded):
        problem = f"{result.job.id}: {result.reason}"
        if is_optional(session.workspace, result.job.variant):
            session.report(Notice(problem, warning=True))
        else:
            problems.append(problem)
    return problems


@command(example="recipes channel diff nightly 20260301 20260302\nrecipes channel diff stable 1.0.0 1.1.0")
@click.argument("target")
@click.argument("old")
@click.argument("new")
@click.option("--no-log", is_flag=True, help="Do not list the commits in between, which may need a fetch.")
def diff(session: Session, target: str, old: str, new: str, no_log: bool) -> None:
    """Compare two releases' commits, packages and tests."""
    from condabuild_tools.channels.targets import open_channel
    from condabuild_tools.release.diff import diff_releases, with_logs
    from condabuild_tools.solving.services import Services

    found = diff_releases(open_channel(session.workspace, target), old, new)
    if not no_log:
        with Services(session.workspace, session.report) as services:
            found = with_logs(found, services)
    session.document |= {"target": target, **asdict(found)}
    session.show("\n".join(release_diff_lines(found, all_commits=session.verbose)))


CHECKS = [verify, diff]
