"""Solves a tool's environment anew for each platform, to make its lock."""

from dataclasses import replace

from rattler.exceptions import SolverError

from condabuild_tools.core import platforms
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.specs import name_of
from condabuild_tools.toolchain.environments import CONDA_BUILD, Tool
from condabuild_tools.toolchain.solve import NETWORK_HINT, ToolchainChannel
from condabuild_tools.toolchain.tool_lock import CHANNEL, ToolLock

LOCKED_PLATFORMS = ("linux-64", "linux-aarch64", "osx-64", "osx-arm64", "win-64")
_SHA256_DIGITS = 64


def conda_build_at(version: str, channel: ToolchainChannel) -> Tool:
    """Return conda-build's environment with another version of it, and whichever conda suits that."""
    exact = channel.newest_version(CONDA_BUILD.name, version)
    others = [spec for spec in CONDA_BUILD.specs if name_of(spec) not in (CONDA_BUILD.name, "conda")]
    return replace(CONDA_BUILD, specs=(f"{CONDA_BUILD.name} {exact}", *others))


def solve_lock(tool: Tool, subdirs: list[str], channel: ToolchainChannel, report: Report) -> ToolLock:
    """Solve for each platform that the tool runs on. One with no solution is left out, with a warning."""
    solved, problems = {}, {}
    for subdir in subdirs:
        if platforms.system_of(subdir) not in tool.systems:
            continue
        try:
            packages = channel.solve_for(tool.specs, subdir)
        except SolverError as error:
            problems[subdir] = str(error).strip()
            continue
        except Exception as error:
            raise RecipesError(
                f"cannot solve {tool.name} for {subdir}: {error}", hint=NETWORK_HINT
            ) from error
        for package in packages:
            if len(package.hash) != _SHA256_DIGITS:
                hint = "Use a mirror whose index has SHA-256 hashes."
                raise RecipesError(f"{CHANNEL} gives no SHA-256 for {package.filename}", hint=hint)
        solved[subdir] = packages
    if problems and not solved:
        subdir, problem = next(iter(problems.items()))
        hint = "Its lock is as it was. Choose another version or platform."
        raise RecipesError(f"{tool.name} does not solve for {subdir}: {problem}", hint=hint)
    for subdir, problem in problems.items():
        report(Notice(f"{tool.name} is not locked for {subdir}: {problem}", warning=True))
    return ToolLock(tool.specs, solved)
