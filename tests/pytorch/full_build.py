"""Build PyTorch 1.13.1 from source, publish it, install it and train with it; then rebuild as a new version.

python -m tests.pytorch.full_build FOLDER
"""

import argparse
import asyncio
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from rattler import MatchSpec, VirtualPackage, install, solve

from tests.pytorch.sources import assembled
from tests.pytorch.workspace import shipped_workspace
from tests.support.programs import CACHE


@contextmanager
def timed(step):
    start = time.monotonic()
    yield
    print(f"{step}: {time.monotonic() - start:.0f} s", flush=True)


def build(workspace, *arguments):
    if status := workspace.start("build", *arguments, stdout=None, stderr=None).wait():
        raise SystemExit(status)


async def install_from(channel, prefix):
    specs = [MatchSpec("pytorch 1.13.1 py3.10_cpu_minimal_0"), MatchSpec("cpuonly")]
    records = await solve([channel.as_uri(), "conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    shutil.rmtree(prefix, ignore_errors=True)
    await install(records, prefix, cache_dir=CACHE.packages, show_progress=False)


def train_with_mkl(prefix, script):
    # MKL_VERBOSE makes MKL print each call, which shows that the training really goes through it.
    environment = os.environ | {"MKL_VERBOSE": "1"}
    lines = subprocess.check_output([prefix / "bin/python", "-I", script, "cpu"], env=environment, text=True)
    calls = lines.count("MKL_VERBOSE SGEMM")
    assert calls, "The training made no call to MKL."
    print(
        *(line for line in lines.splitlines() if line.startswith("accuracy")),
        f"({calls} calls to MKL's SGEMM)",
    )


def main(folder):
    workspace = shipped_workspace(folder)
    choice = ["--variant=cpu-minimal", f"--source=pytorch={assembled('pytorch')}"]
    with timed("Build, audit, test and publish"):
        build(workspace, "pytorch", "cpuonly", *choice, "--publish=local")

    asyncio.run(install_from(folder / "channel", folder / "environment"))
    train_with_mkl(folder / "environment", folder / "recipes/pytorch/train.py")

    with timed("Rebuild with only the version changed"):
        build(workspace, "pytorch", *choice, "--version=1.13.1.post1")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="receives a copy of the workspace, and its channel")
    main(parser.parse_args().folder.resolve())
