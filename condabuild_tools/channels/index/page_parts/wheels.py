"""Finds the wheels that go with an install, and what pip must be told to get just those."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from condabuild_tools.channels.index.page_parts.commands import pip_command
from condabuild_tools.channels.index.page_parts.contents import Contents
from condabuild_tools.channels.index.wheel_index import withdrawn_keys
from condabuild_tools.channels.release_record import Install, live
from condabuild_tools.core.wheel import WHEELS


@dataclass(frozen=True)
class _Wheel:
    variant: str
    project: str
    version: Version
    #: The interpreter and ABI of each of its tags.
    tags: frozenset[tuple[str, str]]
    #: None if the index has not kept them.
    requires: list[str] | None

    def fits(self, python: str | None) -> bool:
        own = f"cp{(python or '').replace('.', '')}"
        return not python or any(
            tag == own or tag.startswith("py") or abi == "abi3" for tag, abi in self.tags
        )


class WheelIndex:
    """The wheels that pip can choose: those in the index that are neither yanked nor rolled back."""

    def __init__(self, contents: Contents) -> None:
        self._url = contents.url
        self._wheels = _usable_wheels(contents)
        #: By variant, then by project.
        self.versions: dict[str, dict[str, set[Version]]] = defaultdict(lambda: defaultdict(set))
        for wheel in self._wheels.values():
            self.versions[wheel.variant][wheel.project].add(wheel.version)
        #: For each conda package, the wheels that its job made.
        self._made_with: dict[str, list[str]] = defaultdict(list)
        for job in (job for release in live(contents.releases) for job in release.jobs):
            wheels = [key for key in job.files if key in self._wheels]
            for key in job.files:
                self._made_with[key] += wheels

    def command_for(self, install: Install) -> str | None:
        """Return the command that gets the wheels of an install's packages, or None if there are none."""
        keys = sorted({key for each in (*install.expects, *install.takes) for key in self._made_with[each]})
        wheels = (self._wheels[key] for key in keys)
        chosen = {
            wheel.project: wheel
            for wheel in wheels
            if wheel.variant == install.variant and wheel.fits(install.python)
        }
        # A pure wheel is of no use on a platform for which the compiled one that it needs has none.
        while useless := [name for name, wheel in chosen.items() if self._of_ours(wheel) - chosen.keys()]:
            del chosen[useless[0]]
        return self._command(install.variant, chosen.values(), on_line=bool(install.line)) if chosen else None

    def command_for_project(self, variant: str, project: str) -> str:
        """Return the command for a project's highest version, with what it needs of the variant's others."""
        highest: dict[str, _Wheel] = {}
        for wheel in sorted(self._wheels.values(), key=lambda wheel: wheel.version):
            if wheel.variant == variant:
                highest[wheel.project] = wheel
        names = [project]
        for name in names:
            names += sorted(self._of_ours(highest[name]).difference(names))
        return self._command(variant, [highest[name] for name in names], on_line=False)

    def _of_ours(self, wheel: _Wheel) -> set[str]:
        return self.versions[wheel.variant].keys() & set(wheel.requires or ())

    def _command(self, variant: str, wheels: Collection[_Wheel], *, on_line: bool) -> str:
        projects = {wheel.project for wheel in wheels}
        return pip_command(
            f"{self._url}/{WHEELS}/{variant}/",
            sorted(_requirement(each, self.versions[variant][each.project], on_line) for each in wheels),
            pre=any(wheel.version.is_prerelease for wheel in wheels),
            self_contained=all(each.requires is not None and projects >= {*each.requires} for each in wheels),
        )


def _requirement(wheel: _Wheel, versions: Iterable[Version], on_line: bool) -> str:
    """Name a wheel as loosely as the higher versions in the index allow."""
    higher = [version for version in versions if version > wheel.version]
    if not higher:
        return wheel.project
    line = wheel.version.release[:2]
    if on_line and not wheel.version.epoch and all(version.release[:2] != line for version in higher):
        return f"{wheel.project}=={'.'.join(map(str, line))}.*"
    return f"{wheel.project}=={wheel.version.public}"


def _usable_wheels(contents: Contents) -> Mapping[str, _Wheel]:
    wheels = {}
    for key in sorted(contents.wheels.keys() - withdrawn_keys(contents.releases) - contents.yanks.keys()):
        # A key that is no wheel's can only be damage, which must not stop a change to the channel.
        with suppress(ValueError):
            _, variant, project, filename = key.split("/")
            _, version, _, tags = parse_wheel_filename(filename)
            pairs = frozenset((tag.interpreter, tag.abi) for tag in tags)
            wheels[key] = _Wheel(variant, project, version, pairs, contents.wheels[key].get("requires"))
    return wheels
