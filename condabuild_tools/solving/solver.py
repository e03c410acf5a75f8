"""libmamba, over only the records that a request can reach."""

import contextlib
import functools
import json
import subprocess
import threading
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time
from pathlib import Path

from condabuild_tools.core.archive import repodata_section
from condabuild_tools.core.concurrency import taking_turn
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import digest
from condabuild_tools.core.metadata import RepodataRecord, as_record
from condabuild_tools.core.package import WORKSPACE, Artifact, Package
from condabuild_tools.core.process import if_stopped
from condabuild_tools.core.specs import name_of
from condabuild_tools.downloading.index import Index
from condabuild_tools.solving.virtual_packages import virtual_packages
from condabuild_tools.toolchain.driver.messages import SolveAnswer, SolveRequest
from condabuild_tools.toolchain.driver_client import Driver

_SOLVED_BY = {
    *("name", "version", "build", "build_number", "subdir"),
    *("depends", "constrains", "track_features", "timestamp"),
}
_LAST_SECOND_OF_9999 = 253_402_300_799


class UnsolvableError(RecipesError):
    """The message is libmamba's explanation."""


@dataclass(frozen=True)
class Request:
    specs: Sequence[str]
    subdir: str
    constraints: Sequence[str] = ()
    #: Packages of the workspace. They hide any others of the same name.
    local: Sequence[Artifact] = ()
    virtual_packages: Mapping[str, str] = field(default_factory=dict)
    #: Whether Python brings pip along, as it does under conda.
    add_pip: bool = True
    #: Leave out what was published after this day.
    as_of: date | None = None


@dataclass(frozen=True)
class _Catalogue:
    """For each source, the records that some names can reach: by filename, and as a file for libmamba."""

    names: frozenset[str]
    records: list[dict[str, RepodataRecord]]
    files: list[str]


class Solver:
    def __init__(self, index: Index, driver: Driver, folder: Path) -> None:
        """`folder` is for its working files."""
        self._index = index
        self._folder = folder
        self._catalogues: dict[tuple[str, date | None], _Catalogue] = {}
        #: Jobs often ask for the same, such as their compilers.
        self._solutions: dict[str, tuple[Package, ...]] = {}
        self._lock = threading.Lock()
        self._start = functools.partial(driver.start, "solve", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._process = self._start()
        self._is_killed = False

    def solve(self, request: Request) -> tuple[Package, ...]:
        """Return the packages of a solution, in the order of installation. Raises UnsolvableError."""
        key = _key_of(request)
        with taking_turn(self._lock):
            if key not in self._solutions:
                packages = self._solutions[key] = self._solve(request)
                if not request.add_pip and all(each.name != "python" for each in packages):
                    # Without Python, nothing would bring pip.
                    self._solutions[_key_of(replace(request, add_pip=True))] = packages
            return self._solutions[key]

    def _solve(self, request: Request) -> tuple[Package, ...]:
        local = {each.package.filename: local_record(each) for each in request.local}
        wanted = (*request.specs, *(spec for each in request.local for spec in (each.name, *each.depends)))
        catalogue = self._catalogue({name_of(spec) for spec in wanted}, request)
        question = SolveRequest(
            local=self._write(local, "local"),
            channels=catalogue.files,
            wanted=list(request.specs),
            constraints=list(request.constraints),
            virtual=virtual_packages(request.subdir, request.virtual_packages),
            add_pip=request.add_pip,
        )
        answer = self._ask(question)
        if "problem" in answer:
            raise UnsolvableError(answer["problem"].strip())
        names = [WORKSPACE, *(source.name for source in self._index.sources)]
        channels = [local, *catalogue.records]
        return tuple(package_of(names[at], name, channels[at][name]) for at, name in answer["packages"])

    def _catalogue(self, names: set[str], request: Request) -> _Catalogue:
        """Return a catalogue that covers `names`. It only grows, so libmamba has mostly loaded it."""
        key = (request.subdir, request.as_of)
        last = self._catalogues.get(key, _Catalogue(frozenset(), [], []))
        if not last.files or not names <= last.names:
            names = {"pip", *names, *last.names}
            reached = self._index.reachable(names, request.subdir)
            records = [{r["fn"]: r for r in published_by(request.as_of, each)} for each in reached]
            names.update(record["name"] for each in reached for record in each)
            is_same = bool(last.files) and list(map(len, records)) == list(map(len, last.records))
            files = last.files if is_same else [self._write(each, uuid.uuid4().hex) for each in records]
            self._catalogues[key] = _Catalogue(frozenset(names), records, files)
        return self._catalogues[key]

    def _write(self, records: Mapping[str, RepodataRecord], name: str) -> str:
        """Write the records as a repodata file, with only the fields that libmamba solves by."""
        sections: dict[str, dict[str, object]] = {"packages": {}, "packages.conda": {}}
        for filename, record in records.items():
            section = sections[repodata_section(filename)]
            section[filename] = {key: value for key, value in record.items() if key in _SOLVED_BY}
        repodata = {"info": {"subdir": "noarch"}, **sections}
        self._folder.mkdir(parents=True, exist_ok=True)
        file = self._folder / f"{name}.json"
        file.write_text(json.dumps(repodata))
        return str(file)

    def _ask(self, question: SolveRequest) -> SolveAnswer:
        if self._is_killed:
            # Another job's time ran out while it was solving.
            self._process, self._is_killed = self._start(), False
        assert self._process.stdin and self._process.stdout
        with if_stopped(self._kill):
            with contextlib.suppress(BrokenPipeError):
                self._process.stdin.write(json.dumps(question).encode() + b"\n")
                self._process.stdin.flush()
            line = self._process.stdout.readline()
        if not line:
            raise RecipesError("the solver ended without an answer", hint="Run `recipes doctor`.")
        answer: SolveAnswer = json.loads(line)
        return answer

    def _kill(self) -> None:
        self._is_killed = True
        self._process.kill()


def _key_of(request: Request) -> str:
    local = [(each.package.filename, local_record(each)) for each in request.local]
    return digest(vars(request) | {"local": local})


def local_record(artifact: Artifact) -> RepodataRecord:
    record = as_record(artifact.index)
    record["subdir"] = artifact.package.subdir
    if artifact.sha256:
        record["sha256"] = artifact.sha256
    return record


def published_by(day: date | None, records: Sequence[RepodataRecord]) -> list[RepodataRecord]:
    end = datetime.combine(day or date.max, time.max, UTC).timestamp()
    return [record for record in records if _seconds(record.get("timestamp", 0)) <= end]


def package_of(channel: str, filename: str, record: RepodataRecord) -> Package:
    return Package(channel, record["subdir"], filename, record.get("sha256") or record.get("md5", ""))


def _seconds(timestamp: float) -> float:
    """Convert a record's time to seconds. Old records count seconds, and newer ones milliseconds."""
    return timestamp / 1000 if timestamp > _LAST_SECOND_OF_9999 else timestamp
