"""A channel as it would be, ahead of the workspace's sources, for both solvers to try."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from condabuild_tools.channels.channel import filename_of, subdir_of
from condabuild_tools.channels.index import formats
from condabuild_tools.channels.release_record import Install
from condabuild_tools.channels.sources import public_channel
from condabuild_tools.core.concurrency import run_async
from condabuild_tools.core.events import Report
from condabuild_tools.core.files import write_atomically
from condabuild_tools.core.metadata import RepodataRecord
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.specs import name_of
from condabuild_tools.solving.services import Services
from condabuild_tools.solving.solver import Request, UnsolvableError
from condabuild_tools.solving.virtual_packages import virtual_packages
from condabuild_tools.workspace.workspace import Workspace

#: conda and mamba use the first, pixi the second.
SOLVERS = ("libmamba", "rattler")


@dataclass(frozen=True)
class Answer:
    #: The key of each package that would be installed, by name.
    taken: Mapping[str, str] = field(default_factory=dict)
    problem: str = ""


@contextmanager
def users_services(
    workspace: Workspace,
    target: str,
    report: Report,
    channels: Sequence[str] = (),
    *,
    sandboxed: bool = False,
) -> Iterator[Services]:
    """Yield services with the sources of those who install from `target`, but not the target itself."""
    others = [entry for entry in workspace.channels.sources if entry.url != target]
    theirs = replace(workspace, channels=workspace.channels.model_copy(update={"sources": others}))
    with Services(
        theirs, report, channels=[each for each in channels if each != target], sandboxed=sandboxed
    ) as services:
        yield services


def public_channels(services: Services) -> list[str]:
    """Return the sources as other people give them to `-c`."""
    return [public_channel(services.workspace, source) for source in services.sources]


class DryRunChannel:
    def __init__(self, services: Services, records: Mapping[str, RepodataRecord]) -> None:
        self.records = records
        self._services = services
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for key, record in records.items():
            self._by_name[record["name"].lower()].append(key)

    def solve(self, solver: str, install: Install, specs: Sequence[str]) -> Answer:
        ask = self._ask_libmamba if solver == "libmamba" else self._ask_rattler
        return ask(install, specs, self._reachable(specs, install.platform))

    def _reachable(self, specs: Sequence[str], platform: str) -> list[RepodataRecord]:
        """Return the channel's records that the request can lead to, also by way of the sources' packages."""
        found: dict[str, RepodataRecord] = {}
        names, seen = set(map(name_of, specs)), set[str]()
        while names - seen:
            while pending := names - seen:
                seen |= pending
                for key in (key for name in pending for key in self._by_name.get(name, ())):
                    if subdir_of(key) in (platform, "noarch"):
                        found[key] = {**self.records[key], "subdir": subdir_of(key), "fn": filename_of(key)}
                        names.update(map(name_of, found[key].get("depends", ())))
            upstream = self._services.index.reachable(names - self._by_name.keys(), platform)
            needed = {
                spec for records in upstream for record in records for spec in record.get("depends", ())
            }
            names |= set(map(name_of, needed)) & self._by_name.keys()
        return list(found.values())

    def _ask_libmamba(self, install: Install, specs: Sequence[str], records: list[RepodataRecord]) -> Answer:
        local = [
            Artifact(record, path=Path(record["fn"]), sha256=record.get("sha256") or "") for record in records
        ]
        request = Request(specs, install.platform, local=local, virtual_packages=install.virtual_packages)
        try:
            packages = self._services.solver.solve(request)
        except UnsolvableError as error:
            return Answer(problem=error.message)
        return Answer({package.name: f"{package.subdir}/{package.filename}" for package in packages})

    def _ask_rattler(self, install: Install, specs: Sequence[str], records: list[RepodataRecord]) -> Answer:
        import rattler
        from rattler.exceptions import SolverError

        roots = {
            name_of(spec) for spec in (*specs, *(d for record in records for d in record.get("depends", ())))
        }
        # The same index of each source that libmamba saw, and no second download.
        upstream = self._services.index.reachable(
            roots - {record["name"] for record in records}, install.platform
        )
        machine = [
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString.new_unchecked(build)
            )
            for name, version, build in virtual_packages(install.platform, install.virtual_packages)
        ]
        with tempfile.TemporaryDirectory(prefix="recipes-gate-") as folder:
            channels = [Path(folder, str(position)) for position in range(1 + len(upstream))]
            for channel, part in zip(channels, [records, *upstream], strict=True):
                for subdir in (install.platform, "noarch"):
                    here = {record["fn"]: record for record in part if record["subdir"] == subdir}
                    write_atomically(
                        channel / subdir / formats.JSON, formats.encode_json({"subdir": subdir}, here, ())
                    )
            solving = rattler.solve(
                [channel.as_uri() for channel in channels],
                [rattler.MatchSpec(spec) for spec in specs],
                gateway=rattler.Gateway(Path(folder, "cache")),
                platforms=[rattler.Subdir(install.platform), rattler.Subdir("noarch")],
                virtual_packages=machine,
            )
            try:
                solved = run_async(solving)
            except SolverError as error:
                return Answer(problem=str(error).strip())
        return Answer({each.name.normalized: f"{each.subdir}/{each.file_name}" for each in solved})
