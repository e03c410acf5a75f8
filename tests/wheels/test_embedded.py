"""Which licences and owners a repaired wheel gets. test_building.py has auditwheel's real output."""

import hashlib
import subprocess
import sys

from packaging.metadata import Metadata

from condabuild_tools.core import archive
from condabuild_tools.core.package import Artifact, Package
from condabuild_tools.wheels.embedded import evidence_files
from condabuild_tools.wheels.layout import WheelContents
from condabuild_tools.wheels.packing import Identity, amend, pack
from tests.channels.packages import write_package
from tests.evidence.checkers import in_role, valid_sbom


def test_licences_are_listed_and_each_library_without_one_is_warned_of(tmp_path):
    prefix, folders, files = tmp_path / "prefix", {}, {}
    (prefix / "lib").mkdir(parents=True)
    for name in ("licensed", "bare", "system"):
        (library := prefix / f"lib/lib{name}.so.1").write_text(name)
        files[f"dot.libs/lib{name}-{hashlib.sha256(name.encode()).hexdigest()[:8]}.so.1"] = library
        if name != "system":
            package, unpacked = write_package(tmp_path, name, license="Zlib"), tmp_path / name
            archive.extract(package, unpacked)
            (unpacked / archive.PATHS_JSON).write_text(f'{{"paths": [{{"_path": "lib/{library.name}"}}]}}')
            folders[Package("upstream", "linux-64", package.name, "")] = unpacked
    (texts := tmp_path / "licensed/info/licenses").mkdir()
    (texts / "COPYING").write_text("terms")
    (texts / "outside").symlink_to(library)
    (script := tmp_path / "script").touch(0o755)
    metadata = "Metadata-Version: 2.4\nName: dot\n\nProse\n"
    identity = Identity("dot", "1.0", 0, "py3-none-any")
    wheel = pack(WheelContents(files | {"script": script}, {}, metadata, [], []), identity, [], 0, tmp_path)

    notices, ours = [], Artifact.from_file(write_package(tmp_path, "dot"))
    added = evidence_files(wheel, identity.info_folder, ours, folders, prefix, notices.append)
    wheel = amend(wheel, identity.info_folder, added, 0, tmp_path / "finished")
    subprocess.run([sys.executable, "-m", "wheel", "unpack", "-d", tmp_path, wheel], check=True)

    info = tmp_path / "dot-1.0" / identity.info_folder
    stated = Metadata.from_email((info / "METADATA").read_text())
    assert (stated.license_files, stated.description) == (["embedded/licensed/COPYING"], "Prose\n")
    assert (info / "licenses" / stated.license_files[0]).read_text() == "terms"
    assert (info.parent / "script").stat().st_mode & 0o100
    embedded = in_role(valid_sbom((info / "sboms/recipes.cdx.json").read_text()), "embedded")
    assert list(embedded) == ["bare", "licensed", list(files)[-1]]
    assert [each.text.rpartition(": ")[2] for each in notices] == [
        "bare has no licence text",
        "no conda package has that file",
    ]
