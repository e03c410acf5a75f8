"""A job's log file. Every line is masked before it reaches the disk or the screen."""

import contextlib
import os
import re
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from condabuild_tools.core.durations import format_duration
from condabuild_tools.core.events import JobOutput, Notice, Report
from condabuild_tools.core.process import users_timeout
from condabuild_tools.core.secrets import mask, secrets_in

#: A log that grows past this keeps its first and last quarters.
MAX_BYTES = 64 << 20
QUIET_SECONDS = 600


class JobLog:
    """Opened on the first line, so that a cached job keeps the log of the run that built it."""

    def __init__(
        self, job_id: str, path: Path, work: Path, variables: dict[str, str], report: Report
    ) -> None:
        """`work` holds the jobs' folders, whose long host prefixes are written as $PREFIX."""
        self.path = path
        self._job_id = job_id
        self._report = report
        self._secrets = secrets_in({**os.environ, **variables})
        self._host_prefix = re.compile(rf"{re.escape(str(work.resolve()))}/[\w-]+/_h_env_placehold[a-z_]*")
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()
        self._last_line = ""
        self._written_at = time.monotonic()

    def __call__(self, line: str) -> None:
        line = self._host_prefix.sub("$PREFIX", mask(line, self._secrets))
        with self._lock:
            if self._file is None:
                # The last log may be the build cache's as well.
                self.path.unlink(missing_ok=True)
                self._file = self.path.open("w+b")
            self._file.write(line.encode(errors="replace") + b"\n")
            if self._file.tell() > MAX_BYTES:
                _drop_middle(self._file)
            self._file.flush()
            self._last_line, self._written_at = line, time.monotonic()
        self._report(JobOutput(self._job_id, line))

    @contextlib.contextmanager
    def timing(self, timeout: float | None) -> Iterator[None]:
        """Fail the block after `timeout` seconds, and until then tell the user if it falls silent."""
        ended = threading.Event()
        threading.Thread(target=self._report_silence, args=[ended], daemon=True).start()
        try:
            with users_timeout(timeout):
                yield
        finally:
            ended.set()

    def _report_silence(self, ended: threading.Event) -> None:
        while not ended.wait(QUIET_SECONDS):
            if (quiet := time.monotonic() - self._written_at) >= QUIET_SECONDS:
                text = f"{self._job_id} has printed nothing for {format_duration(quiet)}"
                self._report(Notice(f"{text}; its last line: {self._last_line[:200]}", warning=True))

    def mask(self, text: str) -> str:
        return mask(text, self._secrets)

    @property
    def is_started(self) -> bool:
        return self._file is not None

    def close(self) -> None:
        with self._lock:
            if self._file:
                self._file.close()


def _drop_middle(file: IO[bytes]) -> None:
    kept = MAX_BYTES // 4
    file.seek(-kept, os.SEEK_END)
    file.readline()
    end = file.read()
    file.seek(kept)
    file.readline()
    file.write(f"--- Lines are left out here, to keep this log under {MAX_BYTES >> 20} MiB\n".encode() + end)
    file.truncate()
