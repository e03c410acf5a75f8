"""`recipes channel ...`."""

import re
import textwrap
from dataclasses import asdict
from datetime import timedelta

import click

from condabuild_tools.cli.channel_checks import CHECKS
from condabuild_tools.cli.channel_sign import sign
from condabuild_tools.cli.publish import dry_run_option, prerelease_option
from condabuild_tools.cli.release_text import show_pruning, show_release
from condabuild_tools.cli.session import Session, command, group
from condabuild_tools.cli.table import format_size
from condabuild_tools.core.errors import InputError, RecipesError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "": "days", "w": "weeks"}

all_workspaces_option = click.option(
    "--all-workspaces", is_flag=True, help="Treat what other workspaces put in the channel as this one's."
)


def _duration(context: click.Context, option: click.Parameter, text: str | None) -> timedelta | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"(\d{1,7}(?:\.\d+)?)([smhdw]?)", text.strip())):
        raise click.BadParameter("expected a time such as 36h or 2d")
    return timedelta(**{_UNITS[found[2]]: float(found[1])})


@command(example="recipes channel status nightly --max-age 36h")
@click.argument("target")
@click.option("--max-age", metavar="TIME", callback=_duration, help="Fail if a variant is older: 36h, 2d.")
def status(session: Session, target: str, max_age: timedelta | None) -> None:
    """Show a channel's age, size and missed nightlies."""
    from condabuild_tools.channels.release_record import variant_states
    from condabuild_tools.channels.targets import open_channel
    from condabuild_tools.release.status import channel_status, format_age

    found = channel_status(session.workspace, open_channel(session.workspace, target))
    states = {each.id: variant_states(each, found.yanked) for each in found.releases}
    nightlies = [
        {
            "id": each.id,
            "name": each.name,
            "state": each.state,
            "variants": states[each.id],
            "unchanged_on": each.unchanged_on,
        }
        for each in found.releases
    ]
    session.document |= {"target": target, **asdict(found), "releases": nightlies}
    age = "" if found.age_seconds is None else f", newest {format_age(found.age_seconds)} old"
    session.show(f"{target}: {found.files} files, {format_size(found.size)}{age}")
    if found.lanes:
        titles = {each.id: each.title for each in found.releases}
        rows = [
            [
                each.variant,
                each.platform,
                titles[each.release] + (each.line and f", for {each.line}"),
                format_age(each.age_seconds),
                textwrap.shorten(", ".join(each.packages), 40, placeholder=" ..."),
            ]
            for each in found.lanes
        ]
        session.show("")
        session.show_table(["Variant", "Platform", "Release", "Age", "Packages"], rows)
    if shown := found.releases[:-15:-1]:
        variants = sorted({variant for each in shown for variant in states[each.id]})
        session.show("")
        session.show_table(
            ["Release", *variants],
            [[each.title, *(states[each.id].get(v, "-") for v in variants)] for each in shown],
        )
    for reason in dict.fromkeys(found.yanked.values()):
        session.show(f"\nYanked: {reason or 'no reason was given'}")
        session.show("\n".join(f"  {key}" for key, each in found.yanked.items() if each == reason))
    if quiet := sorted({date for each in found.releases for date in each.unchanged_on}):
        session.show(f"\nNothing had changed on: {', '.join(quiet[-14:])}")
    if found.gaps:
        session.show(f"\nNo release on: {', '.join(found.gaps)}")
    if max_age is not None and (alarms := found.too_old(max_age)):
        raise RecipesError(f"`{target}` is stale: {'; '.join(alarms)}", hint="Look at the last nightly run.")


@command(example="recipes channel promote nightly --to stable --release 20260301")
@click.argument("target")
@click.option("--to", "destination", metavar="TARGET", help="Promote from the argument to this target.")
@click.option("--from", "source", metavar="TARGET", help="Promote from this target to the argument.")
@click.option(
    "--release",
    "--date",
    "release_id",
    metavar="ID",
    help="The release's id or name. By default the last one, which must also be the highest.",
)
@click.option(
    "--allow-untested",
    "excused",
    metavar="RECIPE",
    multiple=True,
    help="Promote this recipe's packages although they passed no test.",
)
@prerelease_option
@dry_run_option
def promote(
    session: Session,
    target: str,
    destination: str | None,
    source: str | None,
    release_id: str | None,
    excused: tuple[str, ...],
    allow_prerelease: bool,
    dry_run: bool,
) -> None:
    """Copy a release's tested files to another channel."""
    from condabuild_tools.channels.targets import open_channel
    from condabuild_tools.release.dry_run_channel import users_services
    from condabuild_tools.release.promote import promote as promote_release

    if bool(source) == bool(destination) or target in (source, destination):
        raise InputError("name two different targets", hint="Write `recipes channel promote FROM --to TO`.")
    origin = open_channel(session.workspace, source or target)
    goal = open_channel(session.workspace, destination or target, writing=not dry_run)
    if not dry_run:
        goal.get_ready(session.report)
    with users_services(session.workspace, goal.name, session.report) as services:
        released = promote_release(
            services,
            origin,
            goal,
            release_id,
            excused=excused,
            allow_prerelease=allow_prerelease,
            dry_run=dry_run,
        )
    show_release(session, goal, released, dry_run=dry_run)


@command(example="recipes channel rollback nightly --to 20260301")
@click.argument("target")
@click.option(
    "--to",
    "--release",
    "release_id",
    metavar="ID",
    help="The release's id or name. By default, the one before.",
)
@click.option("--delete", is_flag=True, help="Delete the later releases, instead of hiding them.")
@all_workspaces_option
@dry_run_option
def rollback(
    session: Session, target: str, release_id: str | None, delete: bool, all_workspaces: bool, dry_run: bool
) -> None:
    """Return to an earlier release."""
    from condabuild_tools.channels.targets import open_channel
    from condabuild_tools.release.rollback import roll_back

    channel = open_channel(session.workspace, target, writing=not dry_run, adding=False)
    plan = roll_back(
        session.workspace,
        channel,
        release_id,
        delete=delete,
        all_workspaces=all_workspaces,
        dry_run=dry_run,
        report=session.report,
    )
    later, files = [release.id for release in plan.later], [*plan.withdraw, *plan.delete]
    session.document |= {"target": target, "release": plan.to.id, "withdrawn": later, "files": files}
    fate = f"; {', '.join(later)} {'deleted' if delete else 'hidden'} ({len(files)} files)" if later else ""
    session.show(f"{target} {'would be' if dry_run else 'is'} at {plan.to.title}{fate}")


@command(example="recipes channel yank stable core==1.1.0 --reason 'corrupts saved files'")
@click.argument("target")
@click.argument("wanted", metavar="[SPEC]...", nargs=-1)
@click.option(
    "--release", "release_id", metavar="ID", help="Only the packages of this release, by id or name."
)
@click.option("--reason", metavar="TEXT", default="", help="What users are told.")
@click.option("--undo", is_flag=True, help="Lift the yank.")
@dry_run_option
def yank(
    session: Session,
    target: str,
    wanted: tuple[str, ...],
    release_id: str | None,
    reason: str,
    undo: bool,
    dry_run: bool,
) -> None:
    """Take packages out of the index. Locked environments still install them, except from Anaconda."""
    from condabuild_tools.channels.targets import open_channel
    from condabuild_tools.release.yank import yank as yank_packages

    if not wanted and not release_id:
        raise click.UsageError("name the packages, such as core==1.1.0, or give --release")
    channel = open_channel(session.workspace, target, writing=not dry_run, adding=False)
    told = None if undo else " ".join(reason.split())
    done = yank_packages(channel, wanted, release_id, told, dry_run=dry_run, report=session.report)
    session.document |= {"target": target, "files": done.files, "current": [each.id for each in done.current]}
    for key in done.files:
        session.show(f"{'would be ' if dry_run else ''}{'brought back' if undo else 'yanked'}: {key}")
    if done.current:
        titles = ", ".join(each.title for each in done.current)
        session.show(f"Users {'would' if dry_run else 'now'} get release {titles}.")


@command(example="recipes channel prune nightly --keep 14 --dry-run")
@click.argument("target")
@click.option("--keep", metavar="N", type=click.IntRange(min=1), help="By default, the target's `keep`.")
@click.option("--unrecorded", is_flag=True, help="Also delete older .devYYYYMMDD files that no record lists.")
@click.option("--named", is_flag=True, help="Also prune what `recipes release` published.")
@all_workspaces_option
@dry_run_option
def prune(
    session: Session,
    target: str,
    keep: int | None,
    unrecorded: bool,
    named: bool,
    all_workspaces: bool,
    dry_run: bool,
) -> None:
    """Delete all but this workspace's last releases and what they depend on."""
    from condabuild_tools.channels.targets import open_channel
    from condabuild_tools.release.prune import prune as prune_channel

    if not (keep := keep or session.workspace.target(target).keep):
        raise InputError(f"`{target}` has no `keep`", hint="Give --keep N, or set `keep` in channels.yaml.")
    channel = open_channel(session.workspace, target, writing=not dry_run, adding=False)
    done = prune_channel(
        session.workspace,
        channel,
        keep,
        unrecorded=unrecorded,
        named=named,
        all_workspaces=all_workspaces,
        dry_run=dry_run,
        report=session.report,
    )
    session.document["target"] = target
    show_pruning(session, done, dry_run=dry_run)


@command(example="recipes channel index nightly --dry-run")
@click.argument("target")
@all_workspaces_option
@dry_run_option
def index(session: Session, target: str, all_workspaces: bool, dry_run: bool) -> None:
    """Apply patches, take in loose files and repair the index."""
    from condabuild_tools.channels.channel import Change, visible_records
    from condabuild_tools.channels.index.indexed_channel import IndexedChannel
    from condabuild_tools.channels.targets import open_channel, open_store
    from condabuild_tools.release.environment_files import plan_refresh

    open_store(session.workspace, target)
    channel = open_channel(session.workspace, target)
    assert isinstance(channel, IndexedChannel)
    if all_workspaces and channel.patches:
        channel.patches = channel.patches.in_place_of_all()
    before = visible_records(channel.inventory())
    if dry_run:
        after = visible_records(channel.preview({}, session.report, reindex=True))
    else:
        channel.apply(lambda _: Change(reindex=True), session.report)
        channel.apply(lambda state: plan_refresh(channel, state), session.report)
        after = visible_records(channel.inventory())
    changed = {
        key: "added" if key not in before else "patched" if key in after else "removed"
        for key in sorted(before.keys() | after.keys())
        if before.get(key) != after.get(key)
    }
    session.document |= {"target": target, "changed": changed}
    for key, how in changed.items():
        session.show(f"{'would be ' if dry_run else ''}{how}: {key}")
    session.show(f"{target}: {len(after)} files in the index")


channel = group(
    "channel",
    [status, *CHECKS, promote, sign, rollback, yank, prune, index],
    summary="Check, promote, roll back, yank and prune.",
    example="recipes channel status nightly",
)
