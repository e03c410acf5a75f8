"""libmamba, over only the records that a request can reach."""

import json
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Any

from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.package import WORKSPACE, Artifact, Package
from condabuild_tools.core.process import check_not_stopping
from condabuild_tools.core.specs import name_of
from condabuild_tools.solving.index import Index, Record
from condabuild_tools.solving.virtual_packages import virtual_packages
from condabuild_tools.toolchain.driver_client import Driver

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


class Solver:
    def __init__(self, index: Index, driver: Driver) -> None:
        self._index = index
        self._lock = threading.Lock()
        self._process = driver.start("solve", stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def solve(self, request: Request) -> tuple[Package, ...]:
        """In the order of installation. Raises UnsolvableError."""
        local = [{**each.index, "fn": each.package.filename, "sha256": each.sha256} for each in request.local]
        roots = {name_of(spec) for spec in (*request.specs, *(d for a in request.local for d in a.depends))}
        channels = [
            local,
            *self._index.reachable(roots | {"pip"} if request.add_pip else roots, request.subdir),
        ]
        if request.as_of:
            end = datetime.combine(request.as_of, time.max, UTC).timestamp()
            channels[1:] = [[record for record in each if _published(record) <= end] for each in channels[1:]]
        by_filename = [{record["fn"]: record for record in records} for records in channels]
        answer = self._ask(by_filename, request)
        if "problem" in answer:
            raise UnsolvableError(answer["problem"].strip())
        names = [WORKSPACE, *(source.name for source in self._index.sources)]
        chosen = [(names[position], by_filename[position][file]) for position, file in answer["packages"]]
        return tuple(
            Package(channel, record["subdir"], record["fn"], record.get("sha256") or record.get("md5", ""))
            for channel, record in chosen
        )

    def _ask(self, channels: list[dict[str, Record]], request: Request) -> dict[str, Any]:
        assert self._process.stdin and self._process.stdout
        with tempfile.TemporaryDirectory(prefix="recipes-solve-") as folder:
            files = [Path(folder, f"{position}.json") for position in range(len(channels))]
            for file, records in zip(files, channels, strict=True):
                sections: dict[str, dict[str, Record]] = {"packages": {}, "packages.conda": {}}
                for filename, record in records.items():
                    sections["packages.conda" if filename.endswith(".conda") else "packages"][filename] = (
                        record
                    )
                file.write_text(json.dumps({"info": {"subdir": request.subdir}, **sections}))
            question = {
                "channels": [str(file) for file in files],
                "wanted": list(request.specs),
                "constraints": list(request.constraints),
                "virtual": virtual_packages(request.subdir, request.virtual_packages),
                "add_pip": request.add_pip,
            }
            with self._lock:
                self._process.stdin.write(json.dumps(question).encode() + b"\n")
                self._process.stdin.flush()
                line = self._process.stdout.readline()
        if not line:
            check_not_stopping()
            raise RecipesError("the solver ended without an answer", hint="Run `recipes doctor`.")
        answer: dict[str, Any] = json.loads(line)
        return answer


def _published(record: Record) -> float:
    """In seconds. Old records count seconds, newer ones milliseconds, and the oldest have no time."""
    stamp = float(record.get("timestamp", 0))
    return stamp / 1000 if stamp > _LAST_SECOND_OF_9999 else stamp
