"""The page's commands, pasted into a shell with the real installers."""

import os
import subprocess
import sys

import pytest
from packaging.requirements import Requirement

from condabuild_tools.channels.package_file import verify_package
from condabuild_tools.channels.release_record import ReleaseJob
from condabuild_tools.channels.wheel_file import verify_wheel
from condabuild_tools.core.events import silent
from condabuild_tools.release.dry_run_channel import users_services
from condabuild_tools.release.publish_set import BuiltSet, publish_set
from condabuild_tools.wheels.layout import WheelContents
from condabuild_tools.wheels.packing import Identity, pack, wheel_version
from condabuild_tools.workspace.workspace import Workspace
from tests.page.reading import page_of
from tests.support.programs import program

pytestmark = pytest.mark.slow


def wheel(folder, project, version, variant, requires=()):
    source = folder / f"{project}.py"
    source.write_text("")
    metadata = f"Metadata-Version: 2.1\nName: {project}\nVersion: 0\n"
    contents = WheelContents({source.name: source}, {}, metadata, [], [])
    identity = Identity(project, wheel_version(version, variant), 0, "py3-none-any")
    return pack(
        contents, identity, list(map(Requirement, requires)), 0, folder / "wheels" / variant / project
    )


class Visitor:
    """Someone whose default channel and index is `usual`, which has `helper` and a stranger's `core`."""

    def __init__(self, usual, tmp_path_factory):
        self.usual, self.folders = usual, tmp_path_factory
        folder = tmp_path_factory.mktemp("usual")
        usual.configure(public_url=usual.url)
        # conda gives every Python a pip.
        usual.publish(usual.package("pip"))
        for name, version in (("helper", "1.0"), ("python", "3.11"), ("core", "99")):
            usual.publish(usual.package(name, version), wheel(folder, name, version, "usual"))

    def gets(self, command, cuda=""):
        """Run a command in a new home, and return the name and version of what it installed."""
        home = self.folders.mktemp("home")
        variables = {"PATH": os.environ["PATH"], "HOME": str(home), "CONDA_OVERRIDE_CUDA": cuda}
        installer, pattern = command.split()[0], "conda-meta/*.json"
        if installer == "conda":
            tools = program("conda", "conda", "conda-index").parent
            (home / "env/conda-meta").mkdir(parents=True)
            (home / "env/conda-meta/history").touch()
            variables |= {"CONDA_PKGS_DIRS": f"{home}/pkgs", "CONDA_NOTIFY_OUTDATED_CONDA": "false"}
            command += f" --yes --prefix {home}/env --override-channels"
        elif installer == "pixi":
            tools = program("pixi").parent
            (home / ".pixi").mkdir()
            (home / ".pixi/config.toml").write_text(f'default-channels = ["{self.usual.url}"]\n')
        else:
            tools, pattern = home / "env/bin", "*.dist-info"
            subprocess.run([sys.executable, "-m", "venv", home / "env"], check=True)
            variables |= {"PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
            variables |= {"PIP_INDEX_URL": f"{self.usual.url}/wheels/usual/"}
        before = set(home.rglob(pattern))
        variables["PATH"] = f"{tools}:{variables['PATH']}"
        done = subprocess.run(
            ["bash", "-c", command], cwd=home, env=variables, capture_output=True, text=True
        )
        assert done.returncode == 0, command + done.stdout + done.stderr
        return sorted(path.stem for path in set(home.rglob(pattern)) - before)


@pytest.fixture
def visitor(make_site, tmp_path_factory):
    return Visitor(make_site("directory"), tmp_path_factory)


def release(site, folder, date, version):
    jobs, uploads = [], []
    for variant in ("cpu", "cuda"):
        depends = ["helper", "python 3.11.*", *(["__cuda >=12"] if variant == "cuda" else [])]
        package = site.package("core", version, variant, depends=depends, build_number=int(variant == "cuda"))
        files = [verify_package(package), verify_wheel(wheel(folder, "core", version, variant, ["helper"]))]
        place = {"recipe": "core", "variant": variant, "platform": "linux-64", "python": "3.11"}
        keys = [each.key for each in files]
        jobs.append(ReleaseJob(id=f"core/{variant}", **place, status="built", tested=True, files=keys))
        uploads += files
    with users_services(Workspace.find(site.root), "t", silent) as services:
        published = publish_set(services, site.channel, BuiltSet(date, jobs, uploads), dry_run=False)
    assert not published.release.problems, "\n".join(published.release.problems)


@pytest.mark.parametrize("installer", ["conda", "pixi", "pip"])
def test_each_command_installs_the_version_and_variant_that_were_chosen(family, visitor, installer, tmp_path):
    site = family.site
    site.settings |= {"sources": [visitor.usual.url], "install": {"cuda": ["helper >=1,<2"]}}
    site.configure(public_url=site.url)
    for date, version in (("20260301", "1.0.0"), ("20260302", "1.1.0rc1"), ("20260303", "1.0.1")):
        release(site, tmp_path, date, version)
    page = page_of(site)
    for line, version in (("Latest", "1.1.0rc1"), ("1.0", "1.0.1")):
        for variant, cuda in (("cpu", ""), ("cuda", "12.0")):
            command = page.choose(version=line, variant=variant, installer=installer).command
            if installer == "pip":
                expected = [f"core-{version}+{variant}", "helper-1.0+usual"]
            else:
                expected = [f"core-{version}-{variant}", "helper-1.0-0", "python-3.11-0"]
            assert [each for each in visitor.gets(command, cuda) if each != "pip-1.0-0"] == expected


def test_the_commands_of_a_channel_with_no_releases_work(site, visitor, tmp_path):
    site.configure(public_url=site.url)
    site.publish(site.package("core"), wheel(tmp_path, "base", "1.0", "cpu"))
    site.publish(wheel(tmp_path, "core", "1.0", "cpu", ["base", "absent; extra == 'more'"]))
    page = page_of(site).choose(package="core")
    assert visitor.gets(page.choose(installer="conda").command) == ["core-1.0-0"]
    assert visitor.gets(page.choose(installer="pixi").command) == ["core-1.0-0"]
    assert "&&" not in page.choose(installer="pip").command
    assert visitor.gets(page.command) == ["base-1.0+cpu", "core-1.0+cpu"]
