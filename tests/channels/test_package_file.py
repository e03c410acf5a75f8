import bz2
import json
import random
import tarfile
import zipfile

import pytest
from pydantic import TypeAdapter

from condabuild_tools.audit.contents import Metadata
from condabuild_tools.channels.package_file import verify_package
from condabuild_tools.channels.publishing import in_publishing_order, verify_packages
from condabuild_tools.channels.stores.store import CHUNK_BYTES
from condabuild_tools.channels.wheel_file import check_wheel
from condabuild_tools.core import untrusted_archives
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
        *((read, "info/paths.json", 64) for read in (verify_package, Metadata.read)),
        (Artifact.from_file, "info/run_exports.json", 16),
    ],
)
def test_oversized_metadata_is_refused_by_name_before_it_is_read(tmp_path, read, name, limit):
    package = header_only(tmp_path / "a-1-0.tar.bz2", name, (limit << 20) + 1)
    with pytest.raises(RecipesError, match=f"a-1-0.tar.bz2: has an {name} .* limit of {limit} MiB"):
        read(package)


def header(name, size=0, kind=tarfile.REGTYPE, **attributes):
    member = tarfile.TarInfo(name)
    member.size, member.type, member.pax_headers = size, kind, attributes
    return member.tobuf()


@pytest.mark.parametrize("read", [verify_package, Metadata.read])
@pytest.mark.parametrize(
    ("tar", "complaint"),
    [
        (lambda: header("long", 1 << 30, tarfile.GNUTYPE_LONGNAME) + bytes(1 << 20), "limit of 64 KiB"),
        (lambda: header("pax", 1 << 30, tarfile.XHDTYPE) + bytes(1 << 20), "limit of 64 KiB"),
        (lambda: header("pax", 0, tarfile.XHDTYPE) * 1000, "limit of 64 KiB"),
        (lambda: header("f", 1 << 40), "limit of 100 GiB"),
        (lambda: header("f", 90 << 30), "ends in the middle"),
        (lambda: header("f") * 101, "limit of 100 files"),
        (lambda: header("f" * 50_000) * 30, "limit of 1 MiB of file names"),
        (
            lambda: tarfile.TarInfo.create_pax_global_header({"k": "v" * 50_000}) + header("f") * 30,
            "limit of 1 MiB",
        ),
    ],
)
def test_a_tar_cannot_ask_for_endless_memory_or_time(tmp_path, monkeypatch, read, tar, complaint):
    monkeypatch.setattr(untrusted_archives, "MAX_ENTRIES", 100)
    monkeypatch.setattr(untrusted_archives, "MAX_NAMES_BYTES", 1 << 20)
    package = tmp_path / "a-1-0.tar.bz2"
    package.write_bytes(bz2.compress(tar(), 1))
    with pytest.raises(RecipesError, match=complaint):
        read(package)


@pytest.mark.parametrize(
    ("command", "name", "size", "limit"),
    [("test", "big", 101 << 30, "100 GiB"), ("import", "info/recipe/big", 1 << 30, "256 MiB")],
)
def test_a_package_over_a_limit_is_refused_before_it_is_unpacked(pit, tmp_path, command, name, size, limit):
    index = json.dumps(INDEX).encode()
    tar = header("info/index.json", len(index)) + index.ljust(512, b"\0") + header(name, size)
    (tmp_path / "a-1-0.tar.bz2").write_bytes(bz2.compress(tar + bytes(1 << 17)))
    assert f"limit of {limit}" in pit.run(command, tmp_path / "a-1-0.tar.bz2", status=2).err


@pytest.mark.parametrize("read", [verify_package, Metadata.read])
def test_small_json_with_millions_of_values_is_refused(tmp_path, read):
    info = {"info/index.json": json.dumps(INDEX).encode(), "info/about.json": b"[" + b"{}," * 1_000_001}
    with pytest.raises(RecipesError, match="limit of 2,000,000 values"):
        read(write_archive(tmp_path / "a-1-0.conda", info, {}))


def test_the_paths_of_a_very_large_package_are_read(tmp_path):
    """PyTorch has about a tenth as many files."""
    entry = {"path_type": "hardlink", "sha256": "0" * 64, "size_in_bytes": 12345}
    folder = "lib/python3.12/site-packages/torch/include/ATen/ops"
    paths = json.dumps({"paths": [{"_path": f"{folder}/op_{n}_dispatch.h", **entry} for n in range(150_000)]})
    info = {"info/index.json": json.dumps(INDEX).encode(), "info/paths.json": paths.encode()}
    assert len(Metadata.read(write_archive(tmp_path / "a-1-0.conda", info, {})).paths) == 150_000


def test_a_secret_is_found_across_the_chunks_of_a_large_metadata_file(tmp_path):
    secret = "a-long-secret-value"
    info = {
        "info/index.json": json.dumps(INDEX).encode(),
        "info/log": bytes(CHUNK_BYTES - 5) + secret.encode(),
    }
    with pytest.raises(RecipesError, match=r"info/log holds the value of \$TOKEN"):
        verify_package(write_archive(tmp_path / "a-1-0.conda", info, {}), {"TOKEN": secret})


@pytest.mark.parametrize(
    ("name", "kind", "target"), [("info/key", tarfile.LNKTYPE, "../private"), (".", tarfile.SYMTYPE, "")]
)
def test_unpacking_refuses_a_link_that_leads_outside_or_in_a_circle(tmp_path, name, kind, target):
    link = tarfile.TarInfo(name)
    link.type, link.linkname = kind, target
    (tmp_path / "private").write_text("key")
    (tmp_path / "a-1-0.tar.bz2").write_bytes(bz2.compress(link.tobuf() + bytes(1024)))
    with pytest.raises(RecipesError, match="corrupt conda package"):
        extract(tmp_path / "a-1-0.tar.bz2", tmp_path / "a")


@pytest.mark.parametrize(
    ("record", "method", "complaint"),
    [
        (lambda: b"\n" * (33 << 20), zipfile.ZIP_DEFLATED, "RECORD that is larger than the limit of 32 MiB"),
        (lambda: b"", zipfile.ZIP_BZIP2, "neither stored nor deflated"),
    ],
)
def test_a_wheel_cannot_unpack_into_memory_without_limit(tmp_path, record, method, complaint):
    with zipfile.ZipFile(tmp_path / "a-1-py3-none-any.whl", "w", method) as wheel:
        wheel.writestr("a-1.dist-info/RECORD", record())
    with pytest.raises(RecipesError, match=complaint):
        check_wheel(tmp_path / "a-1-py3-none-any.whl")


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
