"""Measures work of a real size, beside rattler-build where it has a like: `python -m benchmarks.large`.

CPU time is that of the whole machine, which must be otherwise idle.
"""

import argparse
import datetime
import itertools
import json
import os
import shutil
import tempfile
import time
from pathlib import Path

from benchmarks import large_recipes
from benchmarks.builds import OURS, PEERS, WORKSPACE, Benchmark
from benchmarks.measuring import contents, median_cpu_seconds, median_seconds, timed
from condabuild_tools.channels.release_record import Install, Release, ReleaseFile, ReleaseJob
from condabuild_tools.core.events import silent
from condabuild_tools.core.files import remove, sha256_of
from condabuild_tools.toolchain.environments import CONDA_BUILD, provision
from tests.channels.packages import write_package
from tests.support.programs import CACHE

PINNING = "2026.03.23.08.57.16"
WITH_CUDA = 'env: {CF_CUDA_ENABLED: "True"}'
#: Of zstd: the default of `recipes`, and that of rattler-build.
LEVELS = (12, 15)
FAMILY = ["core", "vision", "audio"]


class LargeBenchmark(Benchmark):
    def start_empty(self):
        remove(self.pit.root)
        self.pit.write("channels.yaml", "sources: [conda-forge]")
        self.pit.write("variants/cpu.yaml", "description: no pins")

    def side_by_side(self, label, *flags, for_both=()):
        """The two take turns, so that a machine whose speed drifts is fair to both."""
        output = self.folder / "peer"
        program = provision(CONDA_BUILD, CACHE, silent) / "bin" / "rattler-build"
        command = [program, "build", *flags, *for_both, "-c", "conda-forge", "--output-dir", output]
        # It needs patchelf.
        env = {"HOME": str(PEERS / "rattler-build"), "PATH": f"{os.environ['PATH']}:{program.parent}"}
        ours, theirs = [], []
        for _ in range(self.runs + 1):
            ours.append(self.first_build(*for_both))
            remove(output)
            theirs.append(timed(command, cwd=self.pit.root, env=env))
        packages = [Path(path) for job in json.loads(ours[-1].output)["jobs"] for path in job["packages"]]
        peers = list(output.glob("linux-64/*.conda"))
        if contents(packages) != contents(peers):
            raise SystemExit(f"rattler-build made other packages for: {label}")
        seconds, peer_seconds = median_seconds(ours[1:]), median_seconds(theirs[1:])
        size, peer_size = (sum(file.stat().st_size for file in each) / 1e6 for each in (packages, peers))
        figures = (
            f"{seconds:.1f} s and {size:.2f} MB; rattler-build {peer_seconds:.1f} s and {peer_size:.2f} MB"
        )
        return label, f"{figures}: {seconds / peer_seconds:.2f} times its time"

    def at_each_level(self, label, *flags):
        yield self.side_by_side(label, *flags)
        for level in LEVELS:
            asked = [f"--package-format=conda:{level}"]
            yield self.side_by_side(f"  both at level {level}", *flags, for_both=asked)

    def headers(self):
        self.start_empty()
        large_recipes.headers(self.pit, 10_000)
        yield from self.at_each_level("10,000 headers", "-r", "v1/headers")

    def libraries(self):
        self.start_empty()
        large_recipes.libraries(self.pit)
        yield from self.at_each_level("200 MB of libraries", "-r", "v1/libraries")

    def outputs(self):
        self.start_empty()
        large_recipes.outputs(self.pit, 30)
        yield self.side_by_side("30 outputs", "-r", "v1/outputs")

    def recipe_yaml(self):
        self.start_from(WORKSPACE)
        remove(self.pit.root / "recipes/dotpy")
        remove(self.pit.root / "recipes/libdot/meta.yaml")
        self.pit.write("recipes/libdot/recipe.yaml", (WORKSPACE / "v1/libdot/recipe.yaml").read_text())
        yield self.side_by_side("A small recipe.yaml", "-r", "recipes/libdot", "-m", "peer_variants.yaml")

    def growth(self, what, count, measure):
        small, large = measure(count), measure(10 * count)
        return (
            f"{count:,} and {10 * count:,} {what}",
            f"{small:.1f} and {large:.1f} s of CPU: {large / small:.1f} times",
        )

    def more_files(self):
        def measure(count):
            self.start_empty()
            # conda-build compares each file of a package with each of the host environment.
            large_recipes.headers(self.pit, count, host="python 3.12.*")
            return self.first_build().cpu_seconds

        measure(1)
        yield self.growth("files", 5_000, measure)

    def more_outputs(self):
        def measure(count):
            self.start_empty()
            large_recipes.outputs(self.pit, count)
            return self.first_build().cpu_seconds

        yield self.growth("outputs", 5, measure)

    def more_nightlies(self):
        def measure(count):
            self.start_empty()
            for name in FAMILY:
                self.pit.recipe(name)
            self.pit.write("variants/cuda.yaml", "description: no pins")
            self.pit.write("channels.yaml", "targets:\n  local: {type: directory, path: channel}")
            nights = [_nightly(self.pit.root / "built", number) for number in range(count)]
            self.recipes("publish", *self.pit.root.glob("built/*/*"), "--to", "local")
            for night in nights:
                for key, text in night.document().items():
                    self.pit.write(f"channel/{key}", text)
            run = self.recipes("channel", "prune", "local", "--keep", count - 1)
            assert not any((self.pit.root / "channel" / key).exists() for key in nights[0].keys)
            return run.cpu_seconds

        yield self.growth("nightlies, pruning one", 30, measure)

    def memory(self):
        for megabytes in (100, 1000):
            self.start_empty()
            large_recipes.noise(self.pit, megabytes)
            run = self.first_build(sample_memory=True)
            yield f"Largest process, {megabytes:,} MB payload", f"{run.peak_memory:.0f} MB"

    def no_change(self):
        self.start_empty()
        large_recipes.large_source(self.pit, 100_000)
        # A file's hash is remembered only once the file is two seconds old.
        time.sleep(2)
        self.first_build()
        seconds = median_cpu_seconds([self.recipes("build") for _ in range(5)])
        yield "No change, 100,000 source files", f"{seconds:.2f} s of CPU"

    def first_plan(self, recipe):
        """Plans a recipe's folder under conda-forge's global pinning, with its CUDA builds."""
        self.start_empty()
        self.pit.write("variants/cpu.yaml", f'conda_forge_pinning: "{PINNING}"\n{WITH_CUDA}')
        shutil.copytree(recipe, self.pit.root / "recipes/planned")
        runs = []
        for _ in range(self.runs + 1):
            remove(self.pit.cache / "renders")
            runs.append(self.recipes("plan"))
        jobs = len(json.loads(runs[-1].output)["jobs"])
        return (
            f"First plan of {recipe.parent.name}",
            f"{median_cpu_seconds(runs[1:]):.1f} s of CPU for {jobs} jobs",
        )


def _nightly(folder, number):
    """Writes one night's 24 packages, which are pinned to each other, and returns its record."""
    date = f"{datetime.date(2025, 1, 1) + datetime.timedelta(number):%Y%m%d}"
    version, jobs, files, installs = f"1.0.dev{date}", [], [], []
    for variant, python in itertools.product(("cpu", "cuda"), ("3.10", "3.11", "3.12", "3.13")):
        build, keys = f"{variant}_py{python}", []
        for name in FAMILY:
            depends = [f"core {version} {build}"] * (name != "core")
            file = write_package(folder, name, version, build, depends=depends)
            keys.append(f"linux-64/{file.name}")
            facts = {"sha256": sha256_of(file), "size": file.stat().st_size}
            files.append(ReleaseFile(key=keys[-1], name=name, version=version, build=build, **facts))
            job = {"id": f"{name}/{build}", "recipe": name, "variant": variant, "platform": "linux-64"}
            jobs.append(ReleaseJob(**job, python=python, status="published", tested=True, files=keys[-1:]))
        place = {"variant": variant, "platform": "linux-64", "python": python}
        installs.append(Install(**place, packages=FAMILY, expects=keys, takes=keys))
    created = f"{date[:4]}-{date[4:6]}-{date[6:]}T00:00:00+00:00"
    return Release(id=date, created=created, state="live", jobs=jobs, files=files, installs=installs)


def main():
    parts = ["headers", "libraries", "outputs", "recipe_yaml"]
    parts += ["more_files", "more_outputs", "more_nightlies", "memory", "no_change"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--runs", type=int, default=3, help="of the rows that take a median")
    parser.add_argument("--plan", type=Path, action="append", metavar="RECIPE", help="only plan this folder")
    parser.add_argument("--command", type=Path, help="another installation's `recipes`, to measure that")
    arguments = parser.parse_args()
    PEERS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=PEERS) as folder:
        command = [arguments.command] if arguments.command else OURS
        benchmark = LargeBenchmark(Path(folder), arguments.runs, command=command)
        if arguments.plan:
            rows = (benchmark.first_plan(recipe.resolve()) for recipe in arguments.plan)
        else:
            rows = (row for part in arguments.only or parts for row in getattr(benchmark, part)())
        for label, figure in rows:
            print(f"{label:<42}{figure}", flush=True)


if __name__ == "__main__":
    main()
