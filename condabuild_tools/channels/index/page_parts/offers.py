"""What the picker offers: for each series of choices that exists, one command and where it comes from."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from condabuild_tools.channels.channel import subdir_of
from condabuild_tools.channels.index.page_parts import commands
from condabuild_tools.channels.index.page_parts.contents import Contents, Project
from condabuild_tools.channels.index.page_parts.downloads import environment_key
from condabuild_tools.channels.index.page_parts.picker import Choice, Offer
from condabuild_tools.channels.index.page_parts.wheels import WheelIndex
from condabuild_tools.channels.release_record import Install, Release
from condabuild_tools.core.versions import natural_order

#: With no releases and more packages than this, the command has a placeholder for the name.
PACKAGES_OFFERED = 24
_PLATFORM_HINTS = {
    "linux-64": "Intel, AMD",
    "linux-aarch64": "Arm",
    "osx-64": "Intel Mac",
    "osx-arm64": "Apple silicon",
    "win-64": "Windows",
    "win-arm64": "Windows on Arm",
}
_VIRTUAL_PACKAGES = {"__cuda": "a driver for CUDA", "__glibc": "glibc", "__linux": "Linux", "__osx": "macOS"}


@dataclass(frozen=True)
class Command:
    kind: ClassVar = "command"
    text: str


@dataclass(frozen=True)
class Note:
    kind: ClassVar = "note"
    text: str


@dataclass(frozen=True)
class Origin:
    kind: ClassVar = "origin"
    release_id: str
    title: str


@dataclass(frozen=True)
class EnvironmentFile:
    kind: ClassVar = "environment"
    key: str


def offers(contents: Contents) -> list[Offer]:
    wheels = WheelIndex(contents)
    if not contents.projects:
        return list(_package_offers(contents, wheels))
    return [offer for project in contents.projects for offer in _release_offers(contents, project, wheels)]


def _release_offers(contents: Contents, project: Project, wheels: WheelIndex) -> Iterator[Offer]:
    has_lines = any(install.line for _, install in project.installs)
    first = [Choice("Packages", _main_packages(project))] if len(contents.projects) > 1 else []
    variants_on = Counter(platform for _, platform in {each.variant_platform for _, each in project.installs})
    for release, install in _in_order(project.installs):
        line = install.line_name
        choices = [*first]
        if has_lines:
            choices.append(Choice("Version", line or "Latest", "" if line else project.latest.name))
        choices.append(Choice("Variant", install.variant, contents.descriptions.get(install.variant, "")))
        choices.append(_platform(install))
        choices.append(Choice("Python", install.python or ""))
        channels = [contents.url, *release.channels]
        origin = Origin(release.id, release.title)
        for_conda = (origin, EnvironmentFile(environment_key(release, install)), *_machine(install))

        conda = Command(commands.conda_command(install, channels))
        notes = []
        if install.told_by == "machine" and variants_on[install.platform] > 1:
            notes.append(Note("conda chooses the variant that suits the machine on which you run this."))
        yield Offer((*choices, Choice("Installer", "conda")), (conda, *for_conda, *notes))

        pixi = Command(commands.pixi_command(install, channels))
        yield Offer((*choices, Choice("Installer", "pixi")), (pixi, *for_conda))

        if pip := wheels.command_for(install):
            notes = (
                [Note(f"Run it in an environment with Python {install.python}.")] if install.python else []
            )
            yield Offer((*choices, Choice("Installer", "pip")), (Command(pip), origin, *notes))


def _package_offers(contents: Contents, wheels: WheelIndex) -> Iterator[Offer]:
    """Offer packages one by one, for a channel that was filled by `recipes publish`."""
    names = sorted({each.record["name"] for each in contents.inventory.values() if each.visible})
    if len(names) > PACKAGES_OFFERED:
        names = ["PACKAGE"]
    projects = sorted({project for versions in wheels.versions.values() for project in versions})
    for name in sorted({*names, *projects[:PACKAGES_OFFERED]}):
        package = Choice("Package", name)
        if name in names:
            conda = commands.conda_command_for_package(name, contents.url)
            yield Offer((package, Choice("Installer", "conda")), (Command(conda),))
            pixi = commands.pixi_command_for_package(name, contents.url)
            yield Offer((package, Choice("Installer", "pixi")), (Command(pixi),))
        for variant in sorted(wheels.versions, key=natural_order):
            if name in wheels.versions[variant]:
                pip = Command(wheels.command_for_project(variant, name))
                yield Offer((package, Choice("Installer", "pip"), Choice("Wheel variant", variant)), (pip,))


def _in_order(installs: list[tuple[Release, Install]]) -> list[tuple[Release, Install]]:
    """Put first the latest version, linux-64 and the newest Python, which are then chosen at the start."""
    ordered = sorted(installs, key=lambda pair: natural_order(pair[1].python or ""), reverse=True)
    ordered.sort(key=lambda pair: (natural_order(pair[1].variant), natural_order(pair[1].platform)))
    ordered.sort(key=lambda pair: natural_order(pair[1].line_name or "latest"), reverse=True)
    return ordered


def _main_packages(project: Project) -> str:
    installs = (install for release, install in project.installs if release is project.latest)
    names = sorted({name for each in installs for name in each.packages if name not in each.implied})
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _platform(install: Install) -> Choice:
    if all(subdir_of(key) == "noarch" for key in (*install.expects, *install.takes)):
        return Choice("Platform", "noarch", "Any system")
    return Choice("Platform", install.platform, _PLATFORM_HINTS.get(install.platform, ""))


def _machine(install: Install) -> list[Note]:
    declared = install.virtual_packages
    has = [f"{words} {declared[name]}" for name, words in _VIRTUAL_PACKAGES.items() if declared.get(name)]
    return [Note(f"Checked for a machine with {' and '.join(has)}.")] if has else []
