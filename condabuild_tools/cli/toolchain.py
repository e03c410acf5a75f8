"""`recipes toolchain show|update`."""

from contextlib import suppress
from pathlib import Path

import click

from condabuild_tools.cli.session import Session, command, group
from condabuild_tools.core import platforms
from condabuild_tools.core.errors import InputError, place
from condabuild_tools.core.lock import moves
from condabuild_tools.toolchain import environments
from condabuild_tools.toolchain.environments import CONDA_BUILD, LOCKS_VARIABLE, SHIPPED_LOCKS, TOOLS
from condabuild_tools.toolchain.tool_lock import ToolLock, read_tool_lock, write_tool_lock

_BY_NAME = {tool.name: tool for tool in TOOLS}


@command(example="recipes toolchain show")
def show(session: Session) -> None:
    """List each tool with its version and the lock that it comes from."""
    cache, subdir = session.workspace_or_none_needed().cache, platforms.native()
    described, rows = [], []
    for tool in TOOLS:
        file, lock = tool.lock_file, tool.lock
        version, is_installed = tool.version(subdir), tool.is_installed(cache)
        described.append(
            {
                "name": tool.name,
                "version": version,
                "lock": file,
                "specs": lock.specs,
                "platforms": list(lock.platforms),
                "prefix": tool.prefix(cache) if is_installed else None,
            }
        )
        origin = place(file) if file and file.parent != SHIPPED_LOCKS else "shipped"
        rows.append(
            [tool.name, version or f"not locked for {subdir}", "yes" if is_installed else "no", origin]
        )
    session.document["tools"] = described
    session.show_table(["tool", "version", "installed", "lock"], rows)


@command(example="recipes toolchain update --conda-build 25.11\nrecipes toolchain update ccache")
@click.argument("names", metavar="[TOOL]...", nargs=-1, type=click.Choice(list(_BY_NAME)))
@click.option("--all", "everything", is_flag=True, help="Update every tool.")
@click.option("--conda-build", "version", metavar="VERSION", help="Use this version of it, or `latest`.")
@click.option(
    "--platform",
    "subdirs",
    metavar="SUBDIR",
    multiple=True,
    type=click.Choice(platforms.KNOWN),
    help="Lock only for this platform, in place of the usual five.",
)
@click.option(
    "--to",
    "folder",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help=f"Write the locks here, in place of the workspace's {environments.WORKSPACE_LOCKS}/.",
)
def update(
    session: Session,
    names: tuple[str, ...],
    everything: bool,
    version: str | None,
    subdirs: tuple[str, ...],
    folder: Path | None,
) -> None:
    """Solve tools anew and write their locks; conda-build's if none is named."""
    from condabuild_tools.toolchain.solve import ToolchainChannel
    from condabuild_tools.toolchain.update import LOCKED_PLATFORMS, conda_build_at, solve_lock

    folder = folder or environments.own_locks()
    if folder is None:
        hint = f"Run it in a workspace, give --to DIR, or set {LOCKS_VARIABLE}."
        raise InputError("there is nowhere to write the locks", hint=hint)
    workspace = session.workspace_or_none_needed()
    channel = ToolchainChannel(workspace.cache, environments.mirror_of(workspace), session.report)
    tools = dict(_BY_NAME) if everything else {name: _BY_NAME[name] for name in names}
    if version:
        tools[CONDA_BUILD.name] = conda_build_at(version, channel)

    session.document["locks"] = written = []
    for tool in tools.values() or [CONDA_BUILD]:
        lock = solve_lock(tool, list(subdirs or LOCKED_PLATFORMS), channel, session.report)
        if not lock.platforms:
            session.show(f"{tool.name} runs on none of these platforms")
            continue
        file = folder.resolve() / f"{tool.name}.json"
        moved = _moves(file, lock)
        write_tool_lock(file, lock)
        written.append({"name": tool.name, "lock": file, "platforms": list(lock.platforms), "moved": moved})
        session.show(f"Wrote {place(file)} for {', '.join(lock.platforms)}")
        for line in moved:
            session.show(f"  {line}")


def _moves(file: Path, new: ToolLock) -> list[str]:
    """List what differs, on this platform, from the lock in `file` or else from the shipped one."""
    subdir = platforms.native()
    # A damaged lock must not keep its replacement from being written.
    with suppress(InputError):
        old = read_tool_lock(file if file.exists() else SHIPPED_LOCKS / file.name)
        if subdir in old.platforms and subdir in new.platforms:
            return moves(old.platforms[subdir], new.platforms[subdir])
    return []


toolchain = group(
    "toolchain",
    [show, update],
    summary="Show or update the locks of conda-build and the other tools.",
    example="recipes toolchain update --conda-build latest",
)
