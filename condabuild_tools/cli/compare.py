"""`recipes compare`."""

from typing import TYPE_CHECKING, Unpack

import click

from condabuild_tools.building.options import BuildOptions
from condabuild_tools.cli import job_options
from condabuild_tools.cli.job_results import run_plan
from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import EXIT_FAILED, place

if TYPE_CHECKING:
    from condabuild_tools.comparing.comparison import Comparison

_SHOWN = 20


@command(example="recipes compare\nrecipes compare blasdot --variant cpu --json")
@job_options.recipe_names
@job_options.choosing_pins
@click.option("--no-test", is_flag=True, help="Run no tests, and so leave their environments out.")
def compare(session: Session, recipes: tuple[str, ...], **given: Unpack[job_options.JobFlags]) -> int:
    """Build with plain conda-build or rattler-build too, and list what differs."""
    from condabuild_tools.comparing import comparison
    from condabuild_tools.planning.host_tools import check_can_build
    from condabuild_tools.planning.planner import make_plan

    selection = job_options.selection_from(recipes, given)
    entries = session.document["comparisons"] = []
    with job_options.services_from(session, given) as services:
        check_can_build(selection, session.workspace)
        plan = make_plan(selection, services)
        # The plain engine knows no lock, and so solves against today's channels.
        results = run_plan(session, plan, BuildOptions(test=False, ignore_lock=True), services)
        for cell in comparison.cells_of(plan, selection, services):
            found = comparison.compare(cell, results, selection, services, test=not given["no_test"])
            entries.append(_entry(found))
            session.show(_text(found))
    return (
        EXIT_FAILED if any(entry["differences"] or entry["outcome"] != "passed" for entry in entries) else 0
    )


def _entry(found: "Comparison") -> dict[str, object]:
    return {
        "recipe": found.cell.recipe.name,
        "variant": found.cell.variant,
        "outcome": found.outcome,
        "packages": found.packages,
        "differences": [
            {"name": each.name, "plain": each.old, "ours": each.new} for each in found.differences
        ],
        "folder": found.folder,
    }


def _text(found: "Comparison") -> str:
    engine = "rattler-build" if found.cell.recipe.is_v1 else "conda-build"
    title, count = f"{found.cell.recipe.name}/{found.cell.variant}", len(found.differences)
    if not count and found.outcome == "passed":
        return f"{title}: the same {found.packages} package{'s' * (found.packages != 1)} as under {engine}"
    if found.outcome.startswith("not compared"):
        return f"{title}: {found.outcome}"
    if not count:
        return f"{title}: fails under {engine} too (see {place(found.folder)}); ours {found.outcome}"
    lines = [f"{title}: {count} difference{'s' * (count != 1)} from {engine} (see {place(found.folder)})"]
    for each in found.differences[:_SHOWN]:
        lines += [f"  {each.name}", f"    {engine}: {each.old or 'absent'}"]
        lines.append(f"    {'recipes:':{len(engine) + 1}} {each.new or 'absent'}")
    if count > _SHOWN:
        lines.append(f"  and {count - _SHOWN} more, which --json lists")
    return "\n".join(lines)
