"""The build cache: packages by the hash of their inputs, and the tests that they have passed."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from condabuild_tools.core.concurrency import locked
from condabuild_tools.core.files import confined, read_json, remove, replacing, sha256_of, write_json
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.results import CheckResult
from condabuild_tools.core.wheel import Wheel
from condabuild_tools.workspace.cache import Cache

FORMAT = 1
MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Verdict:
    """Only ever stored for packages that passed."""

    tests: tuple[CheckResult, ...]
    findings: tuple[dict[str, Any], ...]
    wheels: tuple[Wheel, ...] = ()


class BuildStore:
    def __init__(self, cache: Cache) -> None:
        self._root = cache.builds

    def folder(self, key: str) -> Path:
        return self._root / key

    def find(self, key: str) -> tuple[Artifact, ...] | None:
        """None unless every file is there and unchanged."""
        folder = self.folder(key)
        manifest = read_json(folder / MANIFEST)
        if not manifest or manifest.get("format") != FORMAT:
            return None
        for entry in manifest["packages"]:
            file = folder / entry["file"]
            if not file.is_file() or (_stamp(file) != entry["stamp"] and sha256_of(file) != entry["sha256"]):
                return None
        with contextlib.suppress(OSError):
            os.utime(folder)
        return tuple(
            Artifact(entry["index"], entry["run_exports"], folder / entry["file"], entry["sha256"])
            for entry in manifest["packages"]
        )

    def add(self, key: str, artifacts: Sequence[Artifact], log: Path) -> tuple[Artifact, ...]:
        """Moves the files in. The entry appears whole or not at all."""
        folder = self.folder(key)
        with locked(self._root / "adding"), replacing(folder) as partial:
            entries = []
            for artifact in artifacts:
                assert artifact.path
                name = f"{artifact.package.subdir}/{artifact.path.name}"
                (partial / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(artifact.path, partial / name)
                facts = {
                    "index": artifact.index,
                    "run_exports": artifact.run_exports,
                    "sha256": artifact.sha256,
                }
                entries.append({"file": name, "stamp": _stamp(partial / name), **facts})
            write_json(partial / MANIFEST, {"format": FORMAT, "packages": entries})
            shutil.copyfile(log, partial / "build.log")
            remove(folder)
        stored = self.find(key)
        assert stored
        return stored

    def contents(self, key: str) -> list[str]:
        """The files that make up a build, for sending it to another machine."""
        folder = self.folder(key)
        names = (file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
        return sorted(name for name in names if not name.startswith((".", "passed-")))

    @contextlib.contextmanager
    def receiving(self, key: str) -> Iterator[Path]:
        """Yields a folder to fill with the `contents` of a build from another machine."""
        arriving = self._root / f".{uuid.uuid4().hex}.partial"
        try:
            yield arriving
            manifest = read_json(arriving / MANIFEST)
            if manifest and manifest.get("format") == FORMAT:
                for entry in manifest["packages"]:
                    file = confined(arriving / entry["file"], arriving)
                    entry["stamp"] = _stamp(file) if sha256_of(file) == entry["sha256"] else ""
                write_json(arriving / MANIFEST, manifest)
                with locked(self._root / "adding"):
                    # Another job may have fetched the same build meanwhile, and be using it.
                    if not self._holds(key, manifest):
                        remove(self.folder(key))
                        arriving.replace(self.folder(key))
        finally:
            remove(arriving)

    def _holds(self, key: str, manifest: dict[str, Any]) -> bool:
        held = [artifact.sha256 for artifact in BuildStore.find(self, key) or ()]
        return held == [entry["sha256"] for entry in manifest["packages"]]

    def verdict_file(self, key: str, test_key: str) -> Path:
        return self.folder(key) / f"passed-{test_key}.json"

    def shortcut_file(self, name: str) -> Path:
        return self._root / "shortcuts" / f"{name}.json"

    def verdict(self, key: str, test_key: str) -> Verdict | None:
        data = read_json(self.verdict_file(key, test_key))
        if not data:
            return None
        wheels = tuple(
            Wheel(self.folder(key) / name, sha256) for name, sha256 in data.get("wheels", {}).items()
        )
        if not all(each.path.is_file() and sha256_of(each.path) == each.sha256 for each in wheels):
            return None
        return Verdict(tuple(CheckResult(**test) for test in data["tests"]), tuple(data["findings"]), wheels)

    def add_verdict(self, key: str, test_key: str, verdict: Verdict) -> None:
        data = {"format": FORMAT, **asdict(verdict), "wheels": {w.key: w.sha256 for w in verdict.wheels}}
        write_json(self.verdict_file(key, test_key), data)

    def shortcut(self, name: str) -> dict[str, Any] | None:
        """What a job with the very same inputs resolved to, which spares starting conda-build to find out."""
        data: dict[str, Any] | None = read_json(self.shortcut_file(name))
        return data if data and data.get("format") == FORMAT else None

    def add_shortcut(self, name: str, data: dict[str, Any]) -> None:
        write_json(self.shortcut_file(name), {"format": FORMAT, **data})


def _stamp(file: Path) -> str:
    status = file.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
