"""Payloads that are larger than zstd's window, and so are compressed in several pieces."""

import random

import pytest

from condabuild_tools.core.files import sha256_of
from tests.channels.clients import install

MEGABYTE = 1 << 20


@pytest.fixture
def copies(pit):
    """A recipe for eight copies of 6 MiB of noise. Only a wide window reaches from one to the next."""
    noise = pit.root / "noise"
    noise.write_bytes(random.Random(0).randbytes(6 * MEGABYTE))
    script = f"mkdir -p $PREFIX/share; for n in $(seq 8); do cp {noise} $PREFIX/share/$n; done"
    pit.recipe("copies", f"build:\n  script: {script}\n")
    return pit


def test_distant_repeats_are_stored_once_and_any_number_of_cores_gives_the_same_bytes(copies):
    hashes = set()
    for cores in ("1", "8"):
        (package,) = copies.build("--force", env={"CPU_COUNT": cores, "SOURCE_DATE_EPOCH": "1000"}).packages
        hashes.add(sha256_of(package))
        # Each of the two pieces may hold one copy.
        assert package.stat().st_size < 13 * MEGABYTE
    assert len(hashes) == 1


def test_clients_unpack_it(copies):
    copies.write("channels.yaml", "targets:\n  local: {type: directory, path: channel}")
    (package,) = copies.build("--publish", "local").packages
    for client in ("conda", "micromamba", "pixi"):
        assert install(client, (copies.root / "channel").as_uri(), "copies") == [package.stem]
