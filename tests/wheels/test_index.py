import hashlib
import re
import zipfile

import pytest
import requests

from condabuild_tools.channels.package_file import verify_package
from condabuild_tools.channels.release_record import ReleaseJob
from condabuild_tools.channels.wheel_file import check_wheel, verify_wheel
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import silent
from condabuild_tools.release.dry_run_channel import users_services
from condabuild_tools.release.publish_set import BuiltSet, publish_set
from condabuild_tools.wheels.layout import WheelContents
from condabuild_tools.wheels.packing import Identity, pack, wheel_version
from condabuild_tools.workspace.workspace import Workspace
from tests.wheels.users import pip


def wheel_of(folder, version, variant="cpu", text="x = 1"):
    source = folder / "dot_py.py"
    source.write_text(text)
    metadata = "Metadata-Version: 2.1\nName: Dot.Py\nVersion: 0\nRequires-Python: >=3.8\n\nVersion: prose\n"
    contents = WheelContents({source.name: source}, {}, metadata, [], [])
    identity = Identity("dot-py", wheel_version(version, variant), 0, "py3-none-any")
    return pack(contents, identity, [], 0, folder / "wheels" / variant / "dot-py")


def night(site, folder, date, *, depends=()):
    version = f"1.0.dev{date}"
    package = verify_package(site.package("dot", version, "0", depends=list(depends)))
    files = [package, verify_wheel(wheel_of(folder, version))]
    place = {"id": "dot/cpu/linux-64", "recipe": "dot", "variant": "cpu", "platform": "linux-64"}
    job = ReleaseJob(**place, status="built", tested=True, files=[each.key for each in files])
    with users_services(Workspace.find(site.root), "t", silent) as services:
        return publish_set(services, site.channel, BuiltSet(date, [job], files), dry_run=False).release


def listed(site):
    return re.findall(r">dot_py-1.0.dev(\d+)", requests.get(f"{site.url}/wheels/cpu/dot-py/").text)


@pytest.mark.parametrize("kind", ["directory", "s3"])
def test_pip_gets_each_variants_own_wheel(make_site, kind, tmp_path):
    site = make_site(kind)
    wheels = [wheel_of(tmp_path, "1.0", variant) for variant in ("cpu", "cu116")]
    site.publish(*wheels)
    index = f"{site.url}/wheels/cu116/"
    assert '<a href="dot-py/">dot-py</a>' in requests.get(index).text
    link = f'1.0%2Bcu116-py3-none-any.whl#sha256={hashlib.sha256(wheels[1].read_bytes()).hexdigest()}"'
    assert f'{link} data-requires-python="&gt;=3.8"' in requests.get(f"{index}dot-py/").text
    pip("download", "--index-url", index, "Dot.Py", "-d", tmp_path / "got")
    assert [file.name for file in (tmp_path / "got").iterdir()] == [wheels[1].name]
    refused = site.publish(wheel_of(tmp_path, "1.0", text="x = 2"), status=1)
    assert "already has different bytes" in refused.stderr


def test_the_index_follows_the_gate_rollbacks_and_pruning(site, tmp_path):
    night(site, tmp_path, "20260101")
    night(site, tmp_path, "20260102")
    assert night(site, tmp_path, "20260103", depends=["nowhere"]).state == "failed"
    assert listed(site) == ["20260101", "20260102"]
    site.run("channel", "rollback", "t")
    assert listed(site) == ["20260101"]
    site.run("channel", "rollback", "t", "--to", "20260102")
    site.run("channel", "prune", "t", "--keep", "1")
    assert listed(site) == ["20260102"]
    assert len(list(site.folder.rglob("*.whl"))) == 1


def test_a_conda_server_gets_the_packages_without_the_wheels(make_site, tmp_path):
    site = make_site("anaconda")
    outcome = site.publish(site.package("dot", "0.9", "0"), wheel_of(tmp_path, "1.0"))
    assert "the wheels are left out" in outcome.stderr
    assert [file.kind for file in night(site, tmp_path, "20260101").files] == ["conda"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"dot_py.py": b"x = 2"}, "dot_py.py does not match its RECORD hash"),
        ({"dot_py.py": None}, "dot_py.py is in RECORD, but missing"),
        ({"extra.py": b""}, "extra.py is not in RECORD"),
        ({"../up.py": b""}, "leads outside"),
    ],
)
def test_a_wheel_must_agree_with_its_record(tmp_path, change, cause):
    wheel = wheel_of(tmp_path, "1.0")
    assert check_wheel(wheel).get_all("Version") == ["1.0+cpu"]
    with zipfile.ZipFile(wheel) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | change
    with zipfile.ZipFile(wheel, "w") as archive:
        for name in (name for name, content in members.items() if content is not None):
            archive.writestr(name, members[name])
    with pytest.raises(RecipesError, match=cause):
        check_wheel(wheel)


def test_versions():
    assert wheel_version("1.13.1", "cu116") == "1.13.1+cu116"
    assert wheel_version("2.0.dev20260101+git1", "cpu-openblas") == "2.0.dev20260101+cpu.openblas.git1"
    with pytest.raises(RecipesError, match=r"cannot have the version 1\.1\.1w"):
        wheel_version("1.1.1w", "cpu")
