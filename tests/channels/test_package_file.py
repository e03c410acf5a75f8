import json
import random

import pytest

from condabuild_tools.channels.package_file import verify_package
from condabuild_tools.channels.publishing import in_publishing_order, verify_packages
from condabuild_tools.core.errors import RecipesError
from tests.channels.packages import write_archive, write_package

INDEX = {"name": "a", "version": "1", "build": "0", "build_number": 0, "subdir": "noarch"}


@pytest.mark.parametrize("suffix", [".conda", ".tar.bz2"])
def test_damage_anywhere_in_the_payload_or_a_lost_tail_is_found(tmp_path, suffix):
    path = write_package(tmp_path, "a", suffix=suffix, payload=random.Random(0).randbytes(20_000))
    whole = path.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(500, 19_000, 1500)]
    for damaged in [b"", whole[:-5], whole[:10_000], *flipped]:
        path.write_bytes(damaged)
        with pytest.raises(RecipesError, match="not a whole conda package"):
            verify_package(path)


@pytest.mark.parametrize(
    ("index", "files", "complaint"),
    [
        ({}, {}, "f is missing"),
        ({}, {"f": b"other"}, "f does not match its hash"),
        ({"subdir": "../up"}, {}, "`subdir`"),
        ({"build_number": "0"}, {}, "`build_number`"),
        ({"depends": ["b >>=1["]}, {}, "index.json"),
        ({"license": "\ud800"}, {}, "index.json"),
        ({"noarch": 7}, {}, "index.json"),
        ({"depends": "b"}, {}, "not a list"),
    ],
)
def test_wrong_metadata_is_refused(tmp_path, index, files, complaint):
    paths = {"paths": [{"_path": "f", "sha256": "0" * 64}]}
    info = {
        "info/index.json": json.dumps(INDEX | index).encode(),
        "info/paths.json": json.dumps(paths).encode(),
    }
    with pytest.raises(RecipesError, match=complaint):
        verify_package(write_archive(tmp_path / "a-1-0.conda", info, files))


def test_a_renamed_file_is_refused(tmp_path):
    with pytest.raises(RecipesError, match=r"holds a-1\.0-0"):
        verify_package(write_package(tmp_path, "a").rename(tmp_path / "a-2.0-0.conda"))


def test_two_different_files_cannot_share_a_name(tmp_path):
    rivals = [write_package(tmp_path / each, "a", payload=each.encode()) for each in "xy"]
    with pytest.raises(RecipesError, match="both would be"):
        verify_packages(rivals)


def test_dependencies_go_first_and_cuda_before_cpu(tmp_path):
    packages = [
        write_package(tmp_path, "app", build="cpu", depends=["core 1.0 cpu"]),
        write_package(tmp_path, "app", build="gpu", depends=["core 1.0 gpu", "__cuda"]),
        write_package(tmp_path, "core", build="cpu", depends=["zlib", "mkl"]),
        write_package(tmp_path, "core", build="gpu", depends=["__cuda"]),
    ]
    assert [each.path for each in in_publishing_order(verify_packages(packages))] == packages[::-1]
