"""Runs and times commands for the benchmarks."""

import contextlib
import json
import os
import re
import statistics
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass

import psutil

from condabuild_tools.core.archive import read_info


@dataclass
class Run:
    seconds: float
    output: str
    #: Of the largest process, in MB; measured only on request, as sampling takes time of its own.
    peak_memory: float = 0
    #: Of the whole machine, as the driver's tasks are waited for by nobody and so counted for nobody.
    cpu_seconds: float = 0


# An installed tool has its bytecode; an editable one must be allowed to write it.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def timed(command, *, cwd, env=None, sample_memory=False):
    peaks = [0]
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        started, busy = time.monotonic(), _busy_seconds()
        words = [str(word) for word in command]
        process = subprocess.Popen(words, cwd=cwd, env={**os.environ, **(env or {})}, stdout=out, stderr=err)
        if sample_memory:
            threading.Thread(target=_sample, args=(process, peaks), daemon=True).start()
        status = process.wait()
        seconds, busy = time.monotonic() - started, _busy_seconds() - busy
        out.seek(0)
        err.seek(0)
        if status:
            raise SystemExit(f"{' '.join(words)} failed:\n{out.read()[-2000:]}\n{err.read()[-4000:]}")
        return Run(seconds, out.read(), max(peaks) / 1e6, busy)


def _busy_seconds():
    times = psutil.cpu_times()
    # Not `nice`, which is some other work that yields to ours.
    return times.user + times.system


def _sample(process, peaks):
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = psutil.Process(process.pid)
            peaks += [each.memory_info().rss for each in (family, *family.children(recursive=True))]
        time.sleep(0.1)


def median_seconds(runs):
    return statistics.median(run.seconds for run in runs)


def median_cpu_seconds(runs):
    return statistics.median(run.cpu_seconds for run in runs)


def contents(packages):
    """What must be the same whichever tool built them: by name and Python, the files and the requirements."""
    found = {}
    for package in packages:
        info = read_info(package, "info/index.json", "info/paths.json")
        index, paths = json.loads(info["info/index.json"]), json.loads(info["info/paths.json"])["paths"]
        key = (index["name"], index["version"], index["build"].partition("h")[0].rstrip("0"))
        # rattler-build leaves out the bound on Python that python_abi implies anyway.
        depends = {"python" if spec.startswith("python ") else spec for spec in index["depends"]}
        # Each engine has its own hash in a build string, and its own way to write an exact pin.
        depends = {re.sub(r" (?:==)?(\S+) (h[0-9a-f]{7}_)?0$", r" \1 0", spec) for spec in depends}
        found[key] = (sorted(each["_path"] for each in paths), sorted(depends))
    return found
