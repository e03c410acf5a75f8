"""Measures builds and plans beside conda-build, boa and rattler-build: `python -m benchmarks.builds`.

Each tool first runs once unmeasured, to fill its package cache.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

import rattler
import requests
import zstandard

from benchmarks.measuring import contents, median_seconds, timed
from condabuild_tools.core.events import silent
from condabuild_tools.core.files import remove
from condabuild_tools.toolchain.environments import BOA, CONDA_BUILD, provision
from tests.support.programs import CACHE
from tests.support.published import add_published_recipe, sdist
from tests.support.workspaces import Sandpit, private_cache

WORKSPACE = Path(__file__).parent / "workspace"
PEERS = CACHE.root / "benchmarks"
OURS = (sys.executable, "-m", "condabuild_tools")


class Benchmark:
    def __init__(self, folder, runs, peer_runs=1, command=OURS):
        self.command = command
        self.folder, self.runs, self.peer_runs = folder, runs, peer_runs
        self.pit = Sandpit(folder / "workspace", private_cache(folder / "cache"))

    def start_from(self, template):
        remove(self.pit.root)
        shutil.copytree(template, self.pit.root)

    def recipes(self, *words, **options):
        command = [*self.command, *words, "--json"]
        return timed(command, cwd=self.pit.root, env={"RECIPES_CACHE_DIR": str(self.pit.cache)}, **options)

    def first_build(self, *words, **options):
        """With downloads and indexes, but no build, render, solve or compilation, in the cache."""
        for name in ("builds", "renders", "hashes", "ccache"):
            remove(self.pit.cache / name)
        remove(self.pit.root / ".recipes")
        return self.recipes("build", *words, **options)

    def ours(self, *words):
        warm_up = self.first_build(*words, sample_memory=True)
        runs = [self.first_build(*words) for _ in range(self.runs)] or [warm_up]
        packages = [Path(path) for job in json.loads(runs[-1].output)["jobs"] for path in job["packages"]]
        return median_seconds(runs), contents(packages), warm_up.peak_memory

    def peer(self, name, commands, expected, runs):
        output = self.folder / "peer"
        home, warmed = PEERS / name.split()[0], PEERS / f"{name}.warmed"
        home.mkdir(parents=True, exist_ok=True)
        (home / ".condarc").write_text("conda_build:\n  pkg_format: 2\nchannel_priority: strict\n")
        env = {"HOME": str(home), "CONDA_PKGS_DIRS": str(home / "pkgs"), "CONDA_BLD_PATH": str(output)}

        def once():
            remove(output)
            parts = [
                timed(each, cwd=self.pit.root, env=env, sample_memory="rattler" not in name)
                for each in commands
            ]
            parts[0].seconds = sum(part.seconds for part in parts)
            warmed.touch()
            return parts[0]

        measured = [] if warmed.exists() and runs else [once()]
        measured = [once() for _ in range(runs)] or measured
        if (made := contents(output.glob("linux-64/*.conda"))) != expected:
            raise SystemExit(f"{name} made other packages:\n{made}\nnot\n{expected}")
        return median_seconds(measured), max(run.peak_memory for run in measured)

    def bench(self):
        self.start_from(WORKSPACE)
        seconds, expected, memory = self.ours()
        rebuild = median_seconds([self.recipes("build") for _ in range(5)])
        yield f"First build of the {len(expected)} packages", f"{seconds:.1f} s"
        yield "  rebuild with no change", f"{rebuild:.2f} s, 1/{seconds / rebuild:.0f} of the first"
        yield "  largest process", f"{memory:.0f} MB"
        tools, boa = (provision(tool, CACHE, silent) / "bin" for tool in (CONDA_BUILD, BOA))
        flags = ["-m", "peer_variants.yaml", "-c", "conda-forge"]
        rattler_build = [tools / "rattler-build", "build", "-r", "v1/libdot", "-r", "v1/dotpy", *flags]
        theirs, _ = self.peer("rattler-build", [rattler_build], expected, self.runs)
        yield "  rattler-build", f"{theirs:.1f} s; ours takes {seconds / theirs:.2f} times that"
        flags += ["--override-channels", "--no-anaconda-upload"]
        folders = ("recipes/libdot", "recipes/dotpy")
        peers = {
            "conda-build": [[tools / "conda-build", *folders, *flags]],
            "boa": [[boa / "conda-mambabuild", folder, *flags] for folder in folders],
        }
        for name, commands in peers.items():
            theirs, peak = self.peer(name, commands, expected, self.peer_runs)
            yield (
                f"  {name}",
                f"{theirs:.0f} s and {peak:.0f} MB; ours is {theirs / seconds:.1f} times as fast",
            )

    def psutil(self):
        remove(self.pit.root)
        self.pit.write("channels.yaml", "")
        name, _ = add_published_recipe(self.pit.root, "psutil 5.9.8 py312*")
        source = sdist("psutil", "5.9.8")
        choice = ["--variant", "published", "--source", f"{name}={source}"]
        seconds, expected, _ = self.ours(name, *choice)
        yield "psutil 5.9.8 from its feedstock", f"{seconds:.1f} s"
        self.recipes("render", name, *choice, "--export", "exported")
        conda_build = provision(CONDA_BUILD, CACHE, silent) / "bin" / "conda-build"
        command = [
            conda_build,
            "exported",
            "--override-channels",
            "-c",
            "conda-forge",
            "--no-anaconda-upload",
        ]
        theirs, _ = self.peer("conda-build psutil", [command], expected, self.peer_runs)
        yield "  conda-build", f"{theirs:.0f} s; ours is {theirs / seconds:.1f} times as fast"

    def nightly(self, files=40):
        self.start_from(WORKSPACE)
        self.pit.edit("variants/cpu.yaml", "pins:", "pins:\n  cxx_compiler: gxx\n  cxx_compiler_version: 13")
        script = "for file in *.cpp; do $CXX $CXXFLAGS -g -DVERSION=$PKG_VERSION -c $file; done"
        needs = "requirements:\n  build:\n    - {{ compiler('cxx') }}\n"
        self.pit.recipe("cpp", f"source:\n  path: src\nbuild:\n  script: {script}\n{needs}")
        for number in range(files):
            self.pit.write(
                f"recipes/cpp/src/{number}.cpp", f"#include <vector>\nstd::vector<int> v{number}(9);"
            )
        self.pit.write(
            "recipes/cpp/src/0.cpp", "#define Q(x) #x\n#define S(x) Q(x)\nauto version = S(VERSION);"
        )
        self.first_build("cpp", "--version", "1.0.dev20260101")
        (job,) = json.loads(self.recipes("build", "cpp", "--version", "1.0.dev20260102").output)["jobs"]
        hits = job["compiler_cache"]["hits"]
        yield "C++ with only the nightly date changed", f"{hits} of {files} files hit ({hits / files:.1%})"

    def plans(self):
        seconds = {}
        for count in (10, 100):
            remove(self.pit.root)
            remove(self.pit.cache / "renders")
            self.pit.write("channels.yaml", "")
            for variant in "abcd":
                self.pit.write(f"variants/{variant}.yaml", "pins:\n  python: [3.11, 3.12, 3.13]")
            for number in range(count):
                needs = f"[python, lib{(number - 1) // 2}]" if number else "[python]"
                string = "build:\n  string: {{ variant_name }}_py{{ py }}\n"
                self.pit.recipe(f"lib{number}", f"{string}requirements:\n  host: {needs}\n  run: {needs}\n")
            run = self.recipes("plan")
            seconds[count] = run.seconds
            yield (
                f"First plan of {count} recipes",
                f"{run.seconds:.1f} s for {len(json.loads(run.output)['jobs'])} jobs",
            )
        self.pit.edit("recipes/lib50/meta.yaml", "1.0", "1.1")
        again = self.recipes("plan").seconds
        yield "  after editing one", f"{again:.1f} s, 1/{seconds[100] / again:.0f} of the first"

    def index(self):
        seconds = {}
        for factor in (1, 10):
            self.start_from(WORKSPACE)
            channel = self.folder / f"index-{factor}"
            size = sum(write_padded_index(channel, subdir, factor) for subdir in ("linux-64", "noarch"))
            self.pit.write("channels.yaml", f"sources: [{channel}]")
            seconds[factor], _, _ = self.ours()
            remove(channel)
            slower = f", {seconds[factor] / seconds[1] - 1:+.0%}" if factor > 1 else ""
            yield f"First build with an index of {size / 1e6:.0f} MB", f"{seconds[factor]:.1f} s{slower}"


def write_padded_index(channel, subdir, factor):
    """conda-forge's records, and copies of them under other names. The files still come from conda-forge."""
    base = f"{rattler.Channel('conda-forge').base_url}{subdir}/"
    with requests.get(f"{base}repodata.json.zst", stream=True, timeout=120) as response:
        index = json.load(zstandard.ZstdDecompressor().stream_reader(response.raw))
    for section in ("packages", "packages.conda"):
        index[section] |= {
            f"pad{copy}-{filename}": {**record, "name": f"pad{copy}-{record['name']}"}
            for copy in range(1, factor)
            for filename, record in index[section].items()
        }
    index |= {"info": {"subdir": subdir, "base_url": base}, "repodata_version": 2}
    (channel / subdir).mkdir(parents=True)
    return (channel / subdir / "repodata.json").write_text(json.dumps(index))


def main():
    parts = ["bench", "psutil", "nightly", "plans", "index"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--runs", type=int, default=3, help="of ours and rattler-build; the median counts")
    parser.add_argument(
        "--peer-runs", type=int, default=1, help="of conda-build and boa; 0 only warms them up"
    )
    arguments = parser.parse_args()
    PEERS.mkdir(parents=True, exist_ok=True)
    # Beside the package caches, so that every tool can use hard links.
    with tempfile.TemporaryDirectory(dir=PEERS) as folder:
        benchmark = Benchmark(Path(folder), arguments.runs, arguments.peer_runs)
        for part in arguments.only or parts:
            for label, figure in getattr(benchmark, part)():
                print(f"{label:<42}{figure}", flush=True)


if __name__ == "__main__":
    main()
