"""A job's log file. Every line is masked before it reaches the disk or the screen."""

import os
import threading
from pathlib import Path
from typing import IO

from condabuild_tools.core.events import JobOutput, Report
from condabuild_tools.core.secrets import mask, secrets_in


class JobLog:
    """Opened on the first line, so that a cached job keeps the log of the run that built it."""

    def __init__(
        self, job_id: str, path: Path, folder: Path, variables: dict[str, str], report: Report
    ) -> None:
        self.path = path
        self._job_id = job_id
        self._report = report
        self._secrets = secrets_in({**os.environ, **variables})
        self._host_prefix = f"{folder}{os.sep}_h_env{'_placehold' * 26}"[:255]
        self._file: IO[str] | None = None
        self._lock = threading.Lock()

    def __call__(self, line: str) -> None:
        line = mask(line, self._secrets).replace(self._host_prefix, "$PREFIX")
        with self._lock:
            if self._file is None:
                self._file = self.path.open("w", encoding="utf-8", errors="replace", buffering=1)
            self._file.write(line + "\n")
        self._report(JobOutput(self._job_id, line))

    def mask(self, text: str) -> str:
        return mask(text, self._secrets)

    @property
    def is_started(self) -> bool:
        return self._file is not None

    def close(self) -> None:
        with self._lock:
            if self._file:
                self._file.close()
