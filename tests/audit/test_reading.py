import random
import struct
import zipfile

import pytest

from condabuild_tools.audit.audit import audit_package
from condabuild_tools.workspace.audit_rules import AuditRules
from tests.channels.packages import write_archive, write_package
from tests.support.programs import conda_forge_prefix
from tests.support.published import download, published_record

CHUNK = 1 << 20
INDEX = b'{"name": "demo", "version": "1", "build": "0", "subdir": "osx-arm64"}'
PUBLISHED = """
zlib openssl curl git ripgrep cmake python perl tk ruby nodejs patchelf libopenblas hdf5 openmpi postgresql
ffmpeg numpy scipy pandas pillow lxml cryptography debugpy numba setuptools cuda-cudart cuda-cudart_linux-64
"""


def findings(package, **options):
    return audit_package(package, AuditRules(), **{"prefix": None, "build_folder": None, **options})


@pytest.mark.parametrize("offset", [0, CHUNK - 30, CHUNK - 5, CHUNK, 2 * CHUNK - 1])
@pytest.mark.parametrize(
    ("path", "leaks"), [("/some/build/work", True), ("/some/build/_h_env_placehold", False)]
)
def test_a_build_path_is_told_from_the_prefix_wherever_it_lies(tmp_path, offset, path, leaks):
    paths = b'{"paths": [{"_path": "a", "prefix_placeholder": "/some/build/_h_env_placehold"}]}'
    info = {"info/index.json": INDEX, "info/paths.json": paths}
    package = write_archive(tmp_path / "demo-1-0.conda", info, {"a": bytes(offset) + path.encode()})

    assert [each.rule for each in findings(package)] == (["build-path"] if leaks else [])


def test_an_intel_program_in_a_package_for_apple_silicon_fails(tmp_path):
    files = {
        f"bin/{name}": struct.pack("<IIII48x", 0xFEEDFACF, cpu, 0, 2)
        for name, cpu in (("x", 0x1000007), ("a", 0x100000C))
    }
    package = write_archive(tmp_path / "demo-1-0.tar.bz2", {"info/index.json": INDEX}, files)
    (finding,) = (each for each in findings(package) if each.rule != "signature")
    assert (finding.rule, finding.files, finding.fails) == ("architecture", ("bin/x",), True)


def test_a_damaged_binary_is_passed_over(tmp_path):
    header = b"\x7fELF\x02\x01" + bytes(10) + struct.pack("<HH", 3, 62) + b"\xff" * 200
    assert findings(write_package(tmp_path, "demo", payload=header)) == []


@pytest.mark.parametrize("command", ["audit", "diff"])
def test_a_cut_file_is_refused_by_name(pit, command):
    package = write_package(pit.root, "demo")
    package.write_bytes(package.read_bytes()[:100])
    assert "demo-1.0-0.conda: is a corrupt" in pit.run(command, package, package, status=2).err


def test_a_damaged_payload_is_refused_by_name(pit):
    package = write_package(pit.root, "demo", payload=random.Random(0).randbytes(CHUNK))
    with zipfile.ZipFile(package) as whole:
        parts = {name: whole.read(name) for name in whole.namelist()}
    with zipfile.ZipFile(package, "w") as cut:
        for name, content in parts.items():
            cut.writestr(name, content[: CHUNK // 2])
    assert "demo-1.0-0.conda: is a corrupt" in pit.run("audit", "--no-install", package, status=2).err


@pytest.mark.parametrize(
    ("key", "glob", "failures"),
    [
        ("missing_dso_whitelist", "*/libother.so", [True]),
        ("missing_dso_whitelist", "/opt/vendor/lib/*", [False]),
        ("missing_dso_whitelist", "*/libz.so.1", []),
        ("overlinking_ignore_patterns", "bin/*", [True]),
        ("overlinking_ignore_patterns", "lib/*", []),
    ],
)
def test_a_recipe_hides_only_the_missing_libraries_that_it_names(tmp_path, key, glob, failures):
    info = {
        "info/index.json": INDEX.replace(b"osx-arm64", b"linux-64"),
        "info/recipe/meta.yaml": f"build:\n  {key}:\n    - '{glob}'\n".encode(),
    }
    needs_zlib = (conda_forge_prefix("libpng") / "lib/libpng16.so").read_bytes()
    package = write_archive(tmp_path / "demo-1-0.conda", info, {"lib/libpng16.so": needs_zlib})
    (tmp_path / "empty/conda-meta").mkdir(parents=True)
    found = findings(package, prefix=tmp_path / "empty")
    assert [each.fails for each in found if each.rule == "missing-library"] == failures


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLISHED.split())
def test_published_packages_pass(pit, name):
    assert pit.run("audit", "--json", download(published_record(name))).json["audits"][0]["passed"]
