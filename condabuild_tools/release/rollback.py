"""Makes an earlier release the one that users get."""

from collections.abc import Sequence
from dataclasses import dataclass

from condabuild_tools.channels.channel import Change, Channel, ChannelState, make_change
from condabuild_tools.channels.current import by_precedence, last_release, overlapping
from condabuild_tools.channels.ordering import leaving_order, publishing_order
from condabuild_tools.channels.ownership import Ownership
from condabuild_tools.channels.release_record import Release, VariantPlatform, live
from condabuild_tools.channels.yanks import yanks_in
from condabuild_tools.core.errors import InputError, RecipesError, suggest
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.release.environment_files import rewritten
from condabuild_tools.release.variant_marks import is_optional, is_retired
from condabuild_tools.workspace.workspace import Workspace

_OTHERS_HINT = "The other releases are from other workspaces; --all-workspaces includes them."


@dataclass(frozen=True, kw_only=True)
class Rollback(Change):
    to: Release
    later: Sequence[Release]
    warnings: Sequence[str]


def roll_back(
    workspace: Workspace,
    channel: Channel,
    release_id: str | None,
    *,
    delete: bool = False,
    all_workspaces: bool = False,
    dry_run: bool,
    report: Report,
) -> Rollback:
    """Return to one of this workspace's releases, by default the one before its newest.

    Later releases leave the index but keep their files, so naming one of them rolls forward again.
    """
    if not channel.can_withdraw and not delete:
        raise InputError(
            f"the server of `{channel.name}` cannot hide a file, so a rollback cannot be undone there",
            hint="Add --delete to delete the later releases.",
        )
    ownership, goal_id = Ownership(workspace, all_workspaces), release_id
    #: Where no goal is named, the release to undo.
    last: Release | None = None

    def plan(state: ChannelState) -> Rollback:
        nonlocal goal_id, last
        # A workspace without recipes only looks after the channel.
        ours = ownership.releases(state.releases) or ([] if workspace.recipes else state.releases)
        if goal_id and not release_id and all(each.id != goal_id for each in live(ours)):
            raise RecipesError(
                f"release {goal_id}, to which this would return, was rolled back or pruned meanwhile",
                hint=f"Nothing was changed. See `recipes channel status {channel.name}`.",
            )
        goal = _goal(channel, state, ours, goal_id)
        if workspace.recipes:
            ownership.refuse_later_in_doubt(goal, state.releases, "If it is yours, add --all-workspaces.")
        # A second planning keeps the goal, or two people who undo one bad release would undo two.
        goal_id, last = goal.id, None if release_id else last or live(ours)[-1]
        return _plan(workspace, channel, state, ours, goal, last, delete=delete)

    rollback = make_change(channel, plan, dry_run=dry_run, report=report)
    for warning in rollback.warnings:
        report(Notice(warning, warning=True))
    if rollback.withdraw and (warning := channel.withdrawal_warning()):
        report(Notice(warning, warning=True))
    return rollback


def _plan(
    workspace: Workspace,
    channel: Channel,
    state: ChannelState,
    ours: list[Release],
    goal: Release,
    last: Release | None,
    *,
    delete: bool,
) -> Rollback:
    is_named = last is None
    packages = {file.key for file in goal.files if file.kind == "conda"}
    taken = goal.takes & {key for release in ours for key in release.keys}
    published = state.find(packages | taken)
    if gone := sorted(packages - published.keys()):
        raise RecipesError(f"release {goal.id} is no longer whole: {gone[0]} is gone", hint="Choose another.")
    warnings = []
    hidden = [key for key in sorted(packages & state.inventory.keys()) if not state.inventory[key].visible]
    yanks = yanks_in(state)
    if hidden := [key for key in hidden if goal.state == "live" or key in yanks]:
        problem = f"users will not get all of release {goal.id}: {hidden[0]} was yanked"
        if not is_named:
            raise RecipesError(problem, hint=f"Choose another with --to, or insist with --to {goal.id}.")
        warnings.append(problem)

    candidates = [each for each in ours if each.state == "live" or each == goal]
    ranked = by_precedence(_beside(goal, candidates))
    later = ranked[ranked.index(goal) + 1 :]
    # The goal may also hold another project's packages, whose later releases are not to be undone.
    later = _beside(last, later) if last else later
    staying = [each for each in candidates if each not in later]
    for pair in _left_without_a_set(later, staying):
        if pair in goal.pruned_for:
            raise RecipesError(
                f"release {goal.id} is no longer whole: its set for {'/'.join(pair)} was pruned",
                hint="Choose another with --to, or use `recipes channel yank` on the bad packages.",
            )
        problem = f"{'/'.join(pair)} has no release up to {goal.id}, so its users are left with no packages"
        if (
            not is_named
            and not is_optional(workspace, pair.variant)
            and not is_retired(workspace, pair.variant)
        ):
            raise RecipesError(problem, hint=f"Nothing was changed. Insist with --to {goal.id}.")
        warnings.append(problem)
    others = [release for release in live(state.releases) if release not in ours]
    needed = {key for release in staying for key in release.takes}
    needed |= {key for release in (*staying, *others) for key in release.keys}
    unwanted = (file for release in later for file in release.files if delete or file.kind == "conda")
    leaving = leaving_order({file.key for file in unwanted} - needed, state.inventory)
    for release in others:
        if lost := sorted(release.takes.intersection(leaving)):
            warnings.append(
                f"release {release.id} of another workspace was gated with {lost[0]}, which leaves"
            )

    documents: dict[str, str | None] = {**goal.model_copy(update={"state": "live"}).document()}
    for release in later:
        after = release.model_copy(update={"state": "withdrawn", "deleted": delete})
        documents |= rewritten(release, after, channel.url, yanks)
    returning = {key: each.record for key, each in published.items() if not each.visible}
    return Rollback(
        withdraw=[] if delete else leaving,
        delete=leaving if delete else [],
        restore=publishing_order({key: returning[key] for key in returning.keys() - state.yanks_file.keys()}),
        documents=documents,
        to=goal,
        later=later,
        warnings=warnings,
    )


def _beside(release: Release, releases: Sequence[Release]) -> list[Release]:
    """Return those that a rollback weighs against this one. Named releases of other packages stand apart."""
    related = overlapping(release, releases)
    return [each for each in releases if each in related or not (each.name or release.name)]


def _left_without_a_set(later: Sequence[Release], staying: Sequence[Release]) -> list[VariantPlatform]:
    served = {pair for release in staying for pair in release.variant_platforms}
    return sorted({pair for release in later for pair in release.variant_platforms} - served)


def _goal(channel: Channel, state: ChannelState, ours: list[Release], release_id: str | None) -> Release:
    others = [release.id for release in state.releases if release not in ours]
    if release_id is None:
        ranked = by_precedence(_beside(live(ours)[-1], live(ours))) if live(ours) else []
        if len(ranked) < 2 <= len(live(ours)):
            hint = "To return to a release of other packages, name it with --to."
            raise RecipesError(f"no release before {ranked[0].title} has its packages", hint=hint)
        if len(ranked) < 2:
            raise RecipesError(
                f"`{channel.name}` has no earlier release to return to", hint=_OTHERS_HINT if others else ""
            )
        hint = (
            f"Withdraw the last with `recipes channel yank {channel.name} --release {live(ours)[-1].id}`, "
            f"or the highest with --to {ranked[-2].id}."
        )
        last_release(live(ours), hint)
        return ranked[-2]
    whole = [each for each in ours if each.state in ("live", "withdrawn") and not each.deleted]
    usable = {each.name: each for each in whole if each.name} | {each.id: each for each in whole}
    if release_id not in usable:
        raise InputError(
            f"`{channel.name}` has no whole release {release_id} of this workspace",
            hint=_OTHERS_HINT if release_id in others else suggest(release_id, usable),
        )
    return usable[release_id]
