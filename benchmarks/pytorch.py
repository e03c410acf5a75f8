"""Times PyTorch's `cpu-minimal` with only its version changed: `python -m benchmarks.pytorch FOLDER`.

First fill the compiler cache with `python -m tests.pytorch.full_build FOLDER cpu-minimal`.
"""

import argparse
import json
import time
from pathlib import Path

from benchmarks.builds import OURS
from benchmarks.measuring import timed
from tests.pytorch.upstream import upstream


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--command", type=Path, help="another installation's `recipes`, to measure that")
    arguments = parser.parse_args()
    command = [arguments.command] if arguments.command else OURS
    choice = ["--variant=cpu-minimal", "--release=1.13.1", f"--version=1.13.1.post{int(time.time())}"]
    with upstream("pytorch") as git_settings:
        run = timed([*command, "build", "pytorch", *choice, "--json"], cwd=arguments.folder, env=git_settings)
    (job,) = (job for job in json.loads(run.output)["jobs"] if job["recipe"] == "pytorch")
    hits, misses = job["compiler_cache"]["hits"], job["compiler_cache"]["misses"]
    print(f"{run.seconds:.0f} s, {run.cpu_seconds:.0f} s of CPU; {hits} compilations cached, {misses} not")


if __name__ == "__main__":
    main()
