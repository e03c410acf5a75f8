"""A job's solved environments."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from condabuild_tools.core.package import Package

ROLES = ("build", "host", "run", "test")


@dataclass(frozen=True)
class LockedEnvironment:
    role: str
    subdir: str
    #: The first request that gave it, for the reader.
    specs: tuple[str, ...]
    #: A digest of each request that it answers.
    requests: tuple[str, ...]
    packages: tuple[Package, ...]


@dataclass(frozen=True)
class Lock:
    environments: tuple[LockedEnvironment, ...]
    #: When this set was first solved. Packages carry it as their time, so that a lock fixes their bytes.
    solved: datetime

    def packages(self, *roles: str) -> tuple[Package, ...]:
        chosen = (each for each in self.environments if each.role in roles)
        return tuple(dict.fromkeys(package for each in chosen for package in each.packages))

    def solutions(self, *roles: str) -> list[tuple[Package, ...]]:
        """Return the packages of each environment that has one of these roles."""
        return [each.packages for each in self.environments if each.role in roles]

    def with_other_pythons(self, old: "Lock", chosen: Iterable[str]) -> "Lock":
        """Adds the old lock's environments for the Pythons that this one was not solved for."""
        solved_for = tuple(f"{version}." for version in chosen)
        answered = {request for each in self.environments for request in each.requests}
        others = (
            each
            for each in old.environments
            if answered.isdisjoint(each.requests)
            and any(p.name == "python" and not p.version.startswith(solved_for) for p in each.packages)
        )
        return Lock((*self.environments, *others), self.solved)

    def by_role(self) -> dict[str, tuple[Package, ...]]:
        """For each role one package of each name, the later request's where several differ."""
        named = {role: {p.name: p for p in self.packages(role)} for role in ROLES}
        return {role: tuple(each[name] for name in sorted(each)) for role, each in named.items()}


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def moves(old: Iterable[Package], new: Iterable[Package]) -> list[str]:
    """What differs between two sets of channel packages: `mkl 2022.1 -> 2022.2`."""
    before, after = ({package for package in each if not package.is_local} for each in (old, new))
    gone, come = ({package.name: package for package in each} for each in (before - after, after - before))
    lines = []
    for name in sorted(gone.keys() | come.keys()):
        was, is_now = gone.get(name), come.get(name)
        if not (was and is_now):
            lines.append(f"{name} {(was or come[name]).version} {'removed' if was else 'added'}")
        elif was.version != is_now.version:
            lines.append(f"{name} {was.version} -> {is_now.version}")
        elif was.build != is_now.build:
            lines.append(f"{name} {was.version} {was.build} -> {is_now.build}")
        else:
            lines.append(f"{name} {was.version} has other contents")
    return lines
