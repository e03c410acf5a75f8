"""The channels that rattler-build solves against: the workspace's, and the others within the constraints."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from condabuild_tools.core import specs
from condabuild_tools.core.job import Job
from condabuild_tools.core.package import Artifact, Package
from condabuild_tools.solving.job_channels import Records, write_index
from condabuild_tools.solving.resolver import Resolver
from condabuild_tools.solving.solver import local_record
from condabuild_tools.toolchain.packages import PackageStore

#: Gives the records that some names can reach, for each channel in order of priority.
Channels = Callable[[set[str]], list[Records]]
RunExports = dict[str, list[str]]


class Pool:
    """Its records state run exports, or rattler-build would download each package to read them.

    They are empty until a package has been asked for by name, as only such a package's count.
    """

    def __init__(
        self,
        job: Job,
        resolver: Resolver,
        folder: Path,
        channels: Channels,
        run_exports: dict[Package, RunExports],
    ) -> None:
        """`run_exports` are those known so far. It adds to them."""
        self.folder = folder
        self._job = job
        self._resolver = resolver
        self._channels = channels
        self._names = set(map(specs.name_of, job.specs("build", "host")))
        self._run_exports = run_exports
        self._local: Records = {}
        self._others: list[Records] = []
        self._is_stale = True

    def recall_run_exports(self, store: PackageStore) -> None:
        """Take those that an earlier run looked up, which mostly spares a second solve."""
        named = (p for records in self._channels(self._names) for p in records if p.name in self._names)
        for package in named:
            if (exports := store.remembered_run_exports(package)) is not None:
                self._run_exports[package] = exports

    def learn_run_exports(self, packages: Iterable[Package]) -> bool:
        """Look these packages' run exports up, and say whether a solve could now come out differently."""
        new = {
            p: self._resolver.run_exports(p) for p in packages if not (p.is_local or p in self._run_exports)
        }
        self._run_exports |= new
        self._is_stale |= any(new.values())
        return any(new.values())

    def write(self, local: Sequence[Artifact]) -> list[Path]:
        """Bring the channels up to date, and return their folders."""
        subdirs = (self._job.subdir, self._job.build_subdir)
        exports = (*self._run_exports.values(), *(artifact.run_exports for artifact in local))
        wanted = [spec for each in exports for spec in each.get("strong", [])]
        wanted += [spec for artifact in local for spec in artifact.depends]
        # In a cross build, a name may have been reached for only one of the two platforms.
        reached = self._others if self._job.subdir == self._job.build_subdir else []
        offered = {record["name"] for records in reached for record in records.values()}
        more = set(map(specs.name_of, wanted)) - self._names - offered - {artifact.name for artifact in local}
        if self._is_stale or any(not name.startswith("__") for name in more):
            self._names |= more
            self._others = [self._within_constraints(records) for records in self._channels(self._names)]
            for position, records in enumerate(self._others):
                write_index(self.folder / str(position), records, subdirs)
            self._is_stale = False
        self._local = {a.package: local_record(a) | {"run_exports": dict(a.run_exports)} for a in local}
        write_index(self.folder / "workspace", self._local, subdirs)
        return [self.folder / name for name in ("workspace", *map(str, range(len(self._others))))]

    def packages(self, files: Sequence[tuple[str, str]]) -> tuple[Package, ...]:
        """Return the package for each subdir and filename, from the first channel that has it."""
        wanted = {filename for _, filename in files}
        offered = (
            p for records in reversed([self._local, *self._others]) for p in records if p.filename in wanted
        )
        by_file = {(package.subdir, package.filename): package for package in offered}
        return tuple(by_file[file] for file in files)

    def _within_constraints(self, records: Records) -> Records:
        bounds: dict[str, list[str]] = {}
        for constraint in self._job.constraints:
            # One that stands in for a pin binds a single environment, and so has joined the recipe.
            if not constraint.from_pin:
                bounds.setdefault(constraint.name, []).append(constraint.spec)
        return {
            package: record | {"run_exports": self._run_exports.get(package, {})}
            for package, record in records.items()
            if all(
                specs.matches(spec, record["version"], record["build"])
                for spec in bounds.get(record["name"], ())
            )
        }
