"""`recipes check`."""

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import click

from condabuild_tools.cli import job_options
from condabuild_tools.cli.check_summary import Summary
from condabuild_tools.cli.job_results import run_plan, show_results
from condabuild_tools.cli.lint import show_findings
from condabuild_tools.cli.requirement_text import review_lines
from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import EXIT_FAILED, RecipesError, place
from condabuild_tools.core.events import Notice
from condabuild_tools.core.files import write_atomically
from condabuild_tools.core.secrets import mask

if TYPE_CHECKING:
    from condabuild_tools.solving.services import Services


@command(example="recipes check\nrecipes check --changed-since origin/main --variant 'cu*'")
@job_options.recipe_names
@job_options.choosing_jobs
@click.option(
    "--no-sandbox", is_flag=True, help="Trust the recipes. By default the sandbox is used if it works."
)
@job_options.building_jobs
@click.option("--against", metavar="TARGET", help="Where the published packages are; any target by default.")
@click.option(
    "--summary",
    "summary_file",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to write the Markdown summary; .recipes/check.md by default.",
)
def check(
    session: Session,
    recipes: tuple[str, ...],
    no_sandbox: bool,
    against: str | None,
    summary_file: Path | None,
    **given: Unpack[job_options.JobFlags],
) -> int:
    """Lint, build, audit and test what changed, and sum it up for a reviewer."""
    from condabuild_tools.authoring import check as checking
    from condabuild_tools.workspace.history import find_base

    workspace = session.workspace
    if no_sandbox and given["sandbox"]:
        raise click.UsageError("--sandbox and --no-sandbox cannot go together.")
    if against:
        workspace.target(against)
    base = find_base(workspace.root, given["changed_since"])
    scope = "The named recipes." if recipes else f"Changes since {base[:12]}." if base else "All recipes."
    summary = Summary(scope, "--no-sandbox" if no_sandbox else _why_no_sandbox(session, given["sandbox"]))
    try:
        with job_options.services_from(session, {**given, "sandbox": not summary.no_sandbox}) as services:
            _lint_and_build(session, summary, recipes, base, given, services)
        artifacts = {
            each.package.filename: each for result in summary.results for each in result.record.artifacts
        }
        targets = [against] if against else list(workspace.channels.targets)
        summary.comparisons += checking.compare_with_published(
            list(artifacts.values()), targets, workspace, session.report
        )
    except BaseException as error:
        summary.error = str(error) or "interrupted"
        raise
    finally:
        _write(session, summary, summary_file)
    session.show(
        f"Check {'passed' if summary.passed else 'failed'}. Summary: {place(session.document['summary'])}"
    )
    return 0 if summary.passed else EXIT_FAILED


def _why_no_sandbox(session: Session, is_required: bool) -> str | None:
    from condabuild_tools.toolchain.environments import mirror_of
    from condabuild_tools.toolchain.sandbox import Sandbox

    try:
        Sandbox.open(session.workspace.cache, session.report, mirror_of(session.workspace))
    except RecipesError as error:
        if is_required:
            raise
        session.report(Notice(f"running without a sandbox: {error}", warning=True))
        return str(error)
    return None


def _lint_and_build(
    session: Session,
    summary: Summary,
    names: tuple[str, ...],
    base: str | None,
    given: job_options.JobFlags,
    services: "Services",
) -> None:
    from condabuild_tools.authoring.check import changed_recipes
    from condabuild_tools.authoring.lint.lint import LintOptions, lint
    from condabuild_tools.authoring.requirement_review import review_requirements
    from condabuild_tools.planning.planner import make_plan

    selection = replace(job_options.selection_from(names, given), changed_since=None if names else base)
    if base and not names:
        recipes, strays = changed_recipes(session.workspace, base)
    else:
        recipes, strays = selection.chosen_recipes(session.workspace), []
    summary.findings = [*strays, *lint(recipes, LintOptions(base), services)]
    show_findings(session, summary.findings)
    session.document["jobs"] = []
    if not summary.passed:
        return
    plan = make_plan(selection, services)
    for recipe in recipes:
        if not any(job.recipe == recipe.name for job in plan.jobs):
            raise RecipesError("changed, but the plan has no job for it", file=recipe.file)
        if not any(job.recipe == recipe.name for job in plan.runnable):
            text = f"{recipe.name} is skipped here. Check it with --variant or --platform."
            session.report(Notice(text, warning=True))
    summary.results = run_plan(session, plan, job_options.options_from(given), services, given["jobs"])
    if summary.results:
        show_results(session, summary.results)
    else:
        session.report(Notice("The changes affect no job."))
    for recipe in recipes:
        jobs = [job for job in plan.runnable if job.recipe == recipe.name]
        if review := review_requirements(recipe, jobs, services):
            summary.requirements.append(review)
            session.show("\n  ".join(review_lines(review)))


def _write(session: Session, summary: Summary, file: Path | None) -> None:
    file = (file or session.workspace.state / "check.md").resolve()
    text = mask(summary.markdown())
    write_atomically(file, text)
    session.workspace.note_outputs([file])
    if shown_by_github := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(shown_by_github).open("a", encoding="utf-8") as stream:
            stream.write(text)
    session.document |= {
        "passed": summary.passed,
        "sandboxed": not summary.no_sandbox,
        "comparisons": [asdict(each) for each in summary.comparisons],
        "requirements": [asdict(each) for each in summary.requirements],
        "summary": file,
    }
