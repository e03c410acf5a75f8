"""How a release and a pruning are shown."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from condabuild_tools.cli.session import Session
from condabuild_tools.cli.table import format_size
from condabuild_tools.core.errors import RecipesError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from condabuild_tools.channels.channel import Channel
    from condabuild_tools.channels.publishing import Published
    from condabuild_tools.release.prune import Pruning
    from condabuild_tools.release.publish_set import Released


def show_published(session: Session, target: str, results: "Sequence[Published]") -> None:
    session.document |= {"target": target, "published": [asdict(each) for each in results]}
    if results:
        rows = [[each.file, format_size(each.size), each.status] for each in results]
        session.show_table(["File", "Size", "Status"], rows)


def show_release(
    session: Session, channel: "Channel", released: "Released", *, dry_run: bool, is_dated: bool = False
) -> None:
    """Raises if the release was held back."""
    from condabuild_tools.channels.release_record import install_command

    release = released.release
    session.document["release"] = release.model_dump()
    show_published(session, channel.name, released.published)
    if release.state == "failed":
        hint = "Users still get what they got before. Fix this and run the same command again."
        if is_dated and any(
            "commit" in source and "git" in source for job in release.jobs for source in job.sources
        ):
            hint += " If the fix is a commit to a source, add --new-commits."
        raise RecipesError(
            "\n".join([f"release {release.title} is held back from `{channel.name}`:", *release.problems]),
            hint=hint,
        )
    session.show(f"\nRelease {release.title} {'would be' if dry_run else 'is'} in {channel.name}.")
    for variant, install in release.main_installs().items():
        session.show(f"  {variant}: {install_command(install, [channel.url, *release.channels])}")


def show_pruning(session: Session, pruning: "Pruning", *, dry_run: bool, key: str = "pruned") -> None:
    session.document[key] = {
        "kept": pruning.kept,
        "deleted": list(pruning.sizes),
        "spared": pruning.spared,
        "unrecorded": pruning.unrecorded,
        "others": pruning.others,
    }
    verb = "would delete" if dry_run else "deleted"
    if dry_run or session.verbose:
        for file in pruning.sizes:
            session.show(f"{verb} {file}")
    for file in pruning.spared:
        session.show(f"kept {file}: another package or release depends on it")
    size = format_size(sum(pruning.sizes.values()))
    session.show(f"Pruning {verb} {len(pruning.sizes)} files ({size}); {len(pruning.kept)} releases stay.")
    if pruning.others:
        session.show(
            f"{len(pruning.others)} releases of other workspaces are left alone; "
            "`prune --all-workspaces` takes them as this one's."
        )
    if pruning.unrecorded:
        session.show(
            f"{len(pruning.unrecorded)} older files have no record; `prune --unrecorded` deletes them."
        )
