"""Times adding one package to a large channel, beside rattler-build, and measures a large upload's memory.

    python -m benchmarks.channels [--packages 10000] [--gigabytes 2]

It needs about three times the large package's size in free disk space, and talks only to 127.0.0.1.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import threading
import zipfile
from dataclasses import dataclass
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import zstandard

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.channels import real_servers
from tests.channels.packages import write_package
from tests.support.programs import program

RECIPES = [sys.executable, "-m", "condabuild_tools"]
MEGABYTE = 1 << 20
# Started by a small process, because a child's peak memory begins at its parent's size.
_MEASURE = """
import json, os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=sys.stderr).pid, 0)
seconds = time.perf_counter() - start
print(json.dumps([seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6]))
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(folder: Path, *command: str | Path) -> Cost:
    done = subprocess.run(
        [sys.executable, "-c", _MEASURE, *command], cwd=folder, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return Cost(*json.loads(done.stdout))


def workspace(folder: Path, **target: str) -> None:
    (folder / "channels.yaml").write_text(json.dumps({"targets": {"t": target}}))


def add_one(folder: Path, count: int, names: int, rounds: int) -> None:
    depends = ["python >=3.12,<3.13.0a0", "libgcc >=13", "numpy >=1.26,<3", "__glibc >=2.17,<3.0.a0"]
    for number in range(count):
        write_package(folder / "ours", f"p{number % names}", f"1.{number // names}", depends=depends)
    shutil.copytree(folder / "ours", folder / "theirs")
    # rattler-build takes a folder with files in it only if it looks like a channel.
    (folder / "theirs/noarch").mkdir()
    (folder / "theirs/noarch/repodata.json").write_text('{"packages": {}, "packages.conda": {}}')
    workspace(folder, type="directory", path="ours")
    commands: dict[str, list[str | Path]] = {
        "recipes": [*RECIPES, "publish", "--to", "t"],
        "rattler-build": [program("rattler-build"), "publish", "--to", (folder / "theirs").as_uri()],
    }
    costs: dict[str, list[Cost]] = {tool: [] for tool in commands}
    for number in range(rounds + 1):
        package = write_package(folder / "new", "p0", f"2.{number}", depends=depends)
        for tool, command in commands.items():
            costs[tool].append(measure(folder, *command, package))
    for channel in ("ours", "theirs"):
        indexed = json.loads((folder / channel / "linux-64/repodata.json").read_text())["packages.conda"]
        assert len(indexed) == count + rounds + 1, channel
    print(f"\nAdd one package to {count:,} with {names:,} names (median of {rounds})")
    for tool, (first, *later) in costs.items():
        seconds = statistics.median(cost.seconds for cost in later)
        cpu = statistics.median(cost.cpu_seconds for cost in later)
        print(
            f"  {tool:14} {seconds:5.2f} s, {cpu:5.2f} s of CPU; the first index took {first.seconds:.1f} s"
        )


def large_package(folder: Path, megabytes: int) -> Path:
    """Its payload does not compress, and is never whole in memory."""
    small = write_package(folder, "large", payload=b"")
    with zipfile.ZipFile(small) as archive:
        kept = {name: archive.read(name) for name in archive.namelist()}
    noise = random.Random(0).randbytes(16 * MEGABYTE)
    with zipfile.ZipFile(small, "w") as archive:
        for name, content in kept.items():
            with archive.open(name, "w", force_zip64=True) as part:
                if name.startswith("pkg-"):
                    header = tarfile.TarInfo("share/noise")
                    header.size = megabytes // 16 * len(noise)
                    with zstandard.ZstdCompressor(level=1).stream_writer(part, closefd=False) as payload:
                        payload.write(header.tobuf())
                        for _ in range(megabytes // 16):
                            payload.write(noise)
                part.write(content)
    return small


class Sink(BaseHTTPRequestHandler):
    """An Artifactory stand-in that hashes an upload and keeps none of it."""

    records: dict[str, Any] = {}  # noqa: RUF012

    def do_PUT(self) -> None:
        digest, left = sha256(), int(self.headers["Content-Length"])
        while left:
            digest.update(chunk := self.rfile.read(min(left, MEGABYTE)))
            left -= len(chunk)
        self.records[self.path.rpartition("/")[2]] = {"sha256": digest.hexdigest()}
        self.send_response(201)
        self.end_headers()

    def do_GET(self) -> None:
        self.send_response(200 if self.path.endswith("repodata.json") else 404)
        self.end_headers()
        self.wfile.write(json.dumps({"packages.conda": self.records}).encode())

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


def upload_large(folder: Path, gigabytes: float) -> None:
    package = large_package(folder / "large", int(gigabytes * 1024))
    print(f"\nVerify, upload and read back {package.stat().st_size / 1e9:.1f} GB")
    os.environ.update(real_servers.AWS_ENVIRONMENT, ARTIFACTORY_TOKEN="only-for-this-benchmark")

    def publish(label: str, **target: str) -> None:
        workspace(folder, **target)
        cost = measure(folder, *RECIPES, "publish", package, "--to", "t")
        print(f"  {label:14} {cost.megabytes:4.0f} MB, {cost.seconds:.0f} s, {cost.cpu_seconds:.0f} s of CPU")

    publish("directory", type="directory", path="channel")
    shutil.rmtree(folder / "channel")
    with HTTPServer(("127.0.0.1", 0), Sink) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        publish("HTTP", type="artifactory", channel="c", url=f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    with real_servers.minio(folder) as endpoint:
        publish(
            "S3 (MinIO)", type="s3", url=f"s3://{real_servers.new_bucket(endpoint)}", endpoint_url=endpoint
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--packages", type=int, default=10_000, help="0 leaves this part out")
    parser.add_argument("--gigabytes", type=float, default=2, help="0 leaves this part out")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    # A nightly channel has many builds of few names; the other extreme has a shard for each package.
    for names in (100, options.packages) if options.packages else ():
        with tempfile.TemporaryDirectory() as folder:
            add_one(Path(folder), options.packages, names, options.rounds)
    if options.gigabytes:
        with tempfile.TemporaryDirectory() as folder:
            upload_large(Path(folder), options.gigabytes)


if __name__ == "__main__":
    main()
