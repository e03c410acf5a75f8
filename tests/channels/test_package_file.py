import bz2
import json
import random
import tarfile

import pytest
from pydantic import TypeAdapter

from condabuild_tools.audit.contents import Metadata
from condabuild_tools.channels.package_file import verify_package
from condabuild_tools.channels.publishing import in_publishing_order, verify_packages
from condabuild_tools.core.archive import extract, read_index, read_unpacked_index
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.package import Artifact
from tests.channels.packages import write_archive, write_package

INDEX = {"name": "a", "version": "1", "build": "0", "build_number": 0, "subdir": "noarch"}


@pytest.mark.parametrize("suffix", [".conda", ".tar.bz2"])
def test_damage_anywhere_in_the_payload_or_a_lost_tail_is_found(tmp_path, suffix):
    path = write_package(tmp_path, "a", suffix=suffix, payload=random.Random(0).randbytes(20_000))
    whole = path.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(500, 19_000, 1500)]
    for damaged in [b"", whole[:-5], whole[:10_000], *flipped]:
        path.write_bytes(damaged)
        with pytest.raises(RecipesError, match="a corrupt conda package"):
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


def header_only(path, name, size):
    """A .tar.bz2 that announces a file and holds none of it, so that reading it would fail otherwise."""
    member = tarfile.TarInfo(name)
    member.size = size
    path.write_bytes(bz2.compress(member.tobuf() + bytes(1 << 17)))
    return path


@pytest.mark.parametrize(
    ("read", "name", "limit"),
    [
        *((read, "info/index.json", 1) for read in (verify_package, Metadata.read, read_index)),
        *((read, "info/paths.json", 256) for read in (verify_package, Metadata.read)),
        (Artifact.from_file, "info/run_exports.json", 256),
    ],
)
def test_oversized_metadata_is_refused_by_name_before_it_is_read(tmp_path, read, name, limit):
    package = header_only(tmp_path / "a-1-0.tar.bz2", name, (limit << 20) + 1)
    with pytest.raises(RecipesError, match=f"a-1-0.tar.bz2: has an {name} .* limit of {limit} MiB"):
        read(package)


def test_the_limit_on_index_json_is_the_same_packed_and_unpacked(tmp_path):
    largest = json.dumps(INDEX).encode().ljust(1 << 20)
    package = write_archive(tmp_path / "a-1-0.conda", {"info/index.json": largest}, {})
    extract(package, tmp_path / "a")
    assert read_index(package) == read_unpacked_index(tmp_path / "a") == INDEX

    (tmp_path / "a/info/index.json").write_bytes(largest + b" ")
    with pytest.raises(RecipesError, match="limit of 1 MiB"):
        read_unpacked_index(tmp_path / "a")


@pytest.mark.parametrize("content", [b"{", b"[]", b"[" * 100_000])
def test_an_index_json_that_is_no_object_is_refused_by_name(tmp_path, content):
    package = write_archive(tmp_path / "a-1-0.conda", {"info/index.json": content}, {})
    with pytest.raises(RecipesError, match=r"a-1-0\.conda: is a corrupt conda package"):
        Artifact.from_file(package)


def test_an_artifact_keeps_unknown_index_keys_between_machines():
    adapter, artifact = TypeAdapter(Artifact), Artifact(INDEX | {"purls": ["pkg:generic/a"]})
    assert adapter.validate_json(adapter.dump_json(artifact)) == artifact
