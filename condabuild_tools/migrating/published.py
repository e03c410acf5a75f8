"""Which published packages cannot be installed beside the new pins."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from condabuild_tools.channels.channel import subdir_of, visible_records
from condabuild_tools.channels.targets import open_channel
from condabuild_tools.core import specs
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.job import Job, Output
from condabuild_tools.core.metadata import IndexJson, RepodataRecord
from condabuild_tools.core.specs import key_for
from condabuild_tools.workspace.workspace import Workspace

_VERSION = re.compile(r"\d+(?:\.\d+)*")


@dataclass(frozen=True)
class OutdatedPackage:
    target: str
    #: `SUBDIR/FILENAME`
    file: str
    #: The requirement that excludes the new pin.
    requires: str
    #: None if no recipe of the workspace builds it.
    recipe: str | None


def admits(spec: str, pin: str) -> bool:
    """Say whether a requirement allows some version of a pin's series, as `>=2.1,<3` does of `2`."""
    series = specs.version_in(pin)
    if not _VERSION.fullmatch(series):
        return True
    named = [each for each in _VERSION.findall(spec.partition(" ")[2]) if each.startswith(f"{series}.")]
    try:
        return any(specs.matches(spec, version) for version in (series, f"{series}.99999", *named))
    except ValueError:
        return True


def conflict_in(index: IndexJson, pins: Mapping[str, Sequence[str]]) -> str | None:
    """Return a requirement of the package that excludes every value of one of these pins."""
    for spec in [*index.get("depends", []), *index.get("constrains", [])]:
        values = pins.get(key_for(specs.name_of(spec)))
        if values and not any(admits(spec, str(value)) for value in values):
            return spec
    return None


def pins_for(job: Job, keys: Collection[str]) -> dict[str, list[str]]:
    """The job's values for these keys. A package for another Python stands beside the new one, unharmed."""
    return {key: job.config[key] for key in keys if key in job.config and key != "python"}


class PublishedPackages:
    """The newest version of each package in some targets."""

    def __init__(self, workspace: Workspace, targets: Sequence[str], report: Report) -> None:
        #: The targets that could be read.
        self.targets: list[str] = []
        self._files: dict[tuple[str, str], dict[str, dict[str, RepodataRecord]]] = defaultdict(dict)
        for target in targets:
            workspace.target(target)
            try:
                records = visible_records(open_channel(workspace, target).inventory())
            except RecipesError as error:
                report(Notice(f"the packages in `{target}` were not looked at: {error}", warning=True))
                continue
            self.targets.append(target)
            for key, record in records.items():
                self._files[subdir_of(key), record["name"]].setdefault(target, {})[key] = record

    @property
    def subdirs(self) -> list[str]:
        return sorted({subdir for subdir, _ in self._files} - {"noarch"})

    def has(self, output: Output, number: int) -> bool:
        """Say whether the output's version is published under this build number."""
        return any(
            (record["version"], record.get("build_number", 0)) == (output.version, number)
            for files in self._files.get((output.subdir, output.name), {}).values()
            for record in files.values()
        )

    def outdated(
        self, subdir: str, name: str, pins: Mapping[str, Sequence[str]], recipe: str | None
    ) -> Iterator[OutdatedPackage]:
        """Yield a package's newest files in each target where no build of that version suits the pins."""
        from rattler import Version

        for target, files in self._files.get((subdir, name), {}).items():
            newest = max(Version(record["version"]) for record in files.values())
            files = {key: record for key, record in files.items() if Version(record["version"]) == newest}
            conflicts = {key: conflict_in(record, pins) for key, record in files.items()}
            if all(conflicts.values()):
                number = max(record.get("build_number", 0) for record in files.values())
                for key in (key for key in files if files[key].get("build_number", 0) == number):
                    yield OutdatedPackage(target, key, str(conflicts[key]), recipe)

    def orphans(self, workspace: Workspace, pins: Mapping[str, Sequence[str]]) -> Iterator[OutdatedPackage]:
        """Yield the outdated packages that no recipe builds."""
        for subdir, name in sorted(self._files):
            if not any(recipe.might_build(name) for recipe in workspace.recipes.values()):
                yield from self.outdated(subdir, name, pins, None)
