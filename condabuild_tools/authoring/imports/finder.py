"""Fetches the recipe that the user names: by path, by git URL or by package name."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from condabuild_tools.authoring.imports import fetching
from condabuild_tools.authoring.imports.channel_search import ChannelPackage, matching_packages
from condabuild_tools.authoring.imports.fetching import COMMIT, FEEDSTOCK_SUFFIX, GIT_URL, Fetched
from condabuild_tools.authoring.imports.origin import Origin
from condabuild_tools.channels.sources import public_channel
from condabuild_tools.core import archive, specs
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.events import Notice
from condabuild_tools.core.secrets import for_the_public
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace import near_misses
from condabuild_tools.workspace.recipes import Recipe

_SPEC = re.compile(r"(?:(\S+)::)?(\w[\w.-]*(?:[ =<>!~][^/\\]*)?)")


class NoSuchPackageError(InputError):
    """No channel has a package that matches."""


class Finder:
    def __init__(
        self,
        services: Services,
        scratch: Path,
        *,
        channels: Sequence[str] = (),
        feedstocks: str | None = None,
        from_package: bool = False,
    ) -> None:
        """`channels` are searched before the sources. `feedstocks` is a folder or URL with NAME-feedstock."""
        self.services = services
        self.scratch = scratch
        self.feedstocks = feedstocks
        self._channels = tuple(channels)
        self.packages_only = from_package
        self._with_channels: dict[tuple[str, ...], Services] = {(): services}

    def fetch(self, where: str, ref: str | None = None, *, fall_back: bool = True) -> Fetched:
        path = Path(where)
        if (spec := _SPEC.fullmatch(where)) and _is_no_path(path):
            return self.by_name(spec[2], ref, channel=spec[1], fall_back=fall_back)
        if GIT_URL.match(where) and not archive.is_package(path):
            return fetching.from_repository(where, ref, self.scratch)
        if ref:
            raise InputError("--ref is for a git URL", hint="Write a local repository as file://PATH.")
        if path.is_file() and archive.is_package(path):
            return fetching.from_package(path, self.scratch)
        if not path.exists():
            hint = "Name a package, a feedstock's folder or git URL, or a downloaded .conda or .tar.bz2 file."
            raise InputError("no such file or folder", file=for_the_public(where), hint=hint)
        return fetching.from_folder(path.resolve(), self.services.workspace.root, self.scratch)

    def by_name(
        self, spec: str, ref: str | None = None, channel: str | None = None, *, fall_back: bool = True
    ) -> Fetched:
        """Fetch the feedstock that built the newest matching package or, failing that, the recipe in it."""
        found = self.search(spec, channel, own_targets=True)
        if self.feedstocks:
            return self._from_feedstocks(self.feedstocks, spec, ref, found)
        if not found:
            names = ", ".join(source.name for source in self._searched(channel).sources) or "no channel"
            raise NoSuchPackageError(
                f"no package matches `{spec}` in {names}, and no file or folder of that name holds a recipe",
                hint="Search another channel with -c, name a place with --feedstocks, or give a git URL.",
            )
        newest = found[0]
        if ref:
            return fetching.from_repository(self._feedstock_of(newest)[0], ref, self.scratch)
        if self.packages_only or not newest.extra(self.scratch).get("remote_url"):
            return self.from_package(newest, spec)
        try:
            return self.from_feedstock(newest, spec)
        except RecipesError as error:
            if not fall_back:
                raise
            cause = str(error).partition("\n")[0]
            text = (
                f"{cause}\n  So this is the recipe inside {newest.package.filename}, with no .ci_support. "
                "--from-package takes it at once."
            )
            self.services.report(Notice(text, warning=True))
            return self.from_package(newest, spec)

    def search(self, spec: str, channel: str | None = None, *, own_targets: bool) -> list[ChannelPackage]:
        try:
            specs.parse(spec)
        except ValueError as error:
            raise InputError(str(error), hint="Write it as NAME, NAME=1.2 or 'NAME>=1.2'.") from None
        return matching_packages(spec, self._searched(channel), own_targets=own_targets)

    def from_package(self, found: ChannelPackage, spec: str) -> Fetched:
        fetched = fetching.from_package(found.download(self.scratch), self.scratch)
        return replace(fetched, origin=self._asked_for(found, spec) | fetched.origin)

    def from_feedstock(self, found: ChannelPackage, spec: str) -> Fetched:
        """Fetch the feedstock at the commit that built the package."""
        url, commit = self._feedstock_of(found)
        origin = self._asked_for(found, spec)
        origin["repository"] = for_the_public(url)
        fetched = fetching.from_checkout(fetching.clone(url, commit, self.scratch), origin, self.scratch)
        recipe = Recipe.at(fetched.folder)
        if not (recipe and recipe.might_build(found.package.name)):
            raise RecipesError(f"the recipe of {for_the_public(url)} does not build {found.package.name}")
        return fetched

    def in_place(self, place: str, name: str, ref: str | None = None) -> Fetched:
        """Fetch NAME-feedstock from a folder or URL that holds feedstocks."""
        separator = "" if place.endswith(("/", ":")) else "/"
        address = f"{place}{separator}{name}{FEEDSTOCK_SUFFIX}"
        return self.fetch(address if GIT_URL.match(address) else str(Path(address).absolute()), ref)

    def _from_feedstocks(
        self, place: str, spec: str, ref: str | None, found: list[ChannelPackage]
    ) -> Fetched:
        name = specs.name_of(spec)
        if spec.lower() != name:
            raise InputError("a version cannot be chosen with --feedstocks", hint="Name a commit with --ref.")
        if found:
            extra = found[0].extra(self.scratch)
            repository = fetching.repository_name(str(extra.get("remote_url") or ""))
            is_feedstock = repository.endswith(FEEDSTOCK_SUFFIX)
            name = repository if is_feedstock else fetching.feedstock_name(name, extra)
        return self.in_place(place, name.removesuffix(FEEDSTOCK_SUFFIX), ref)

    def _feedstock_of(self, found: ChannelPackage) -> tuple[str, str | None]:
        """Return the repository and commit that the package names as its origin."""
        extra = found.extra(self.scratch)
        url, commit = str(extra.get("remote_url") or ""), str(extra.get("sha") or "")
        if not (GIT_URL.match(url) or Path(url).is_absolute()):
            raise RecipesError(f"{found.package.filename} names no feedstock", hint="Give its git URL.")
        return url, commit if COMMIT.fullmatch(commit) else None

    def _asked_for(self, found: ChannelPackage, spec: str) -> Origin:
        origin: Origin = {"spec": spec}
        if found.source.url not in {source.url for source in self.services.sources}:
            origin["channel"] = public_channel(self.services.workspace, found.source)
        return origin

    def _searched(self, channel: str | None) -> Services:
        channels = (channel, *self._channels) if channel else self._channels
        if channels not in self._with_channels:
            own = self.services
            self._with_channels[channels] = Services(own.workspace, own.report, channels=channels)
        return self._with_channels[channels]


def _is_no_path(path: Path) -> bool:
    """A folder that only shares a package's name, such as a checkout of its source, is not what is meant."""
    if archive.is_package(path) or Recipe.at(path):
        return False
    return not any(near_misses.in_place_of_recipe(path))
