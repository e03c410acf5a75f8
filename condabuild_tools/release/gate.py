"""Dry-run solves an install command with each solver, and explains any result but the intended one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from textwrap import indent

from condabuild_tools.channels.channel import filename_of, package_name_of
from condabuild_tools.channels.release_record import Install, ReleaseJob
from condabuild_tools.core.archive import split_filename, stem
from condabuild_tools.core.versions import is_above
from condabuild_tools.release.dry_run_channel import SOLVERS, Answer, DryRunChannel

_NOT_THE_HIGHEST = "Versions only go up. Raise this one, or yank or roll back the higher one."


@dataclass(frozen=True)
class Verdict:
    #: With what it took filled in.
    install: Install
    problem: str = ""
    #: Variants of the same set whose files were taken in place of the right ones.
    rivals: frozenset[str] = frozenset()


def variants_by_file(jobs: Sequence[ReleaseJob]) -> dict[str, set[str]]:
    """Return, for each file's key, the variants that it was built for."""
    owners: dict[str, set[str]] = {}
    for job in jobs:
        for key in job.files:
            owners.setdefault(key, set()).add(job.variant)
    return owners


def dry_run_solve(
    dry_run_channel: DryRunChannel, install: Install, owners: Mapping[str, set[str]]
) -> Verdict:
    """Solve an install command with each solver, and judge the result. `owners` is `variants_by_file`."""
    takes: list[str] = []
    for solver in SOLVERS:
        answer = dry_run_channel.solve(solver, install, install.specs)
        command = f"{install.label}: with {solver}, `install {' '.join(install.specs)}`"
        if answer.problem:
            return Verdict(install, f"{command} cannot be solved:\n{indent(answer.problem, '  ')}")
        if lacking := [name for name in install.packages if name not in answer.taken]:
            return Verdict(install, f"{command} does not install {', '.join(lacking)}")
        if wrong := [
            answer.taken[name] for name in install.packages if answer.taken[name] not in install.expects
        ]:
            rivals = frozenset(variant for key in wrong for variant in owners.get(key, ()))
            instead = f"the {' and '.join(sorted(rivals))} build" if rivals else "packages of another set"
            is_outdated = not rivals and any(_is_higher(key, _in_place_of(key, install)) for key in wrong)
            cause = _NOT_THE_HIGHEST if is_outdated else _cause(dry_run_channel, solver, install)
            details = [*(_mistake(key, install) for key in wrong), cause]
            explanation = indent("\n".join(details), "  ")
            return Verdict(install, f"{command} falls back to {instead}\n{explanation}", rivals)
        takes = takes or _from_channel(dry_run_channel, answer)
    return Verdict(install.model_copy(update={"takes": takes}))


def exact_spec(key: str) -> str:
    name, version, build = split_filename(filename_of(key))
    return f"{name} =={version} {build}"


def one_for_each_name(keys: Sequence[str]) -> list[str]:
    return list({package_name_of(key): key for key in keys}.values())


def _from_channel(dry_run_channel: DryRunChannel, answer: Answer) -> list[str]:
    return sorted(key for key in answer.taken.values() if key in dry_run_channel.records)


def _in_place_of(key: str, install: Install) -> str:
    return {package_name_of(each): each for each in install.expects}[package_name_of(key)]


def _is_higher(key: str, other: str) -> bool:
    return is_above(split_filename(filename_of(key)).version, split_filename(filename_of(other)).version)


def _mistake(key: str, install: Install) -> str:
    return f"{stem(filename_of(key))} in place of {stem(filename_of(_in_place_of(key, install)))}"


def _cause(dry_run_channel: DryRunChannel, solver: str, install: Install) -> str:
    exact = [exact_spec(key) for key in one_for_each_name(install.expects)]
    if problem := dry_run_channel.solve(solver, install, [*install.specs, *exact]).problem:
        return f"The intended files cannot be installed together:\n{problem}"
    return (
        "The intended files can be installed, but the solver prefers others. Make the special build require "
        "what only its machines have (such as `__cuda`) and give it the higher build number, or list what "
        f"users add to the command under `install: {{{install.variant}: [...]}}` in channels.yaml."
    )
