import subprocess
from itertools import product

import pytest

from condabuild_tools.channels.index.page_parts.commands import conda_command
from condabuild_tools.channels.release_record import Install
from tests.page.reading import Page, page_of
from tests.page.records import URL, release_of, write_page
from tests.wheels.test_index import wheel_of

LINUX = [("cpu", "linux-64", "3.10")]
UNEVEN = [
    *product(["cpu"], ["linux-64", "win-64"], ["3.9", "3.10"]),
    ("cu92", "linux-64", "3.9"),
    ("cu102", "win-64", "3.10"),
]


def on_line(release, *line):
    installs = [each.model_copy(update={"line": list(line)}) for each in release.installs]
    return release.model_copy(update={"installs": installs})


def test_only_combinations_that_exist_are_offered_and_each_gives_one_command(tmp_path):
    page = Page(write_page(tmp_path, [release_of("20260101", "1.0", UNEVEN, wheels=True)]))
    assert page.options("Variant") == ["cpu", "cu92", "cu102"] and page.options("Python") == ["3.10", "3.9"]
    offered = set()
    for variant in page.options("Variant"):
        for platform in page.choose(variant=variant).options("Platform"):
            for python in page.choose(platform=platform).options("Python"):
                for installer in page.choose(python=python).options("Installer"):
                    offered.add((variant, platform, python, installer))
                    command = page.choose(installer=installer).command
                    assert command.startswith(installer)
                    assert (f"/wheels/{variant}/" if installer == "pip" else f"python={python}") in command
    with_wheels = {(*cell, "pip") for cell in UNEVEN if cell[1] == "linux-64"}
    assert offered == {(*cell, installer) for cell in UNEVEN for installer in ("conda", "pixi")} | with_wheels


def test_a_maintenance_line_is_a_choice_and_a_yanked_release_is_not(tmp_path):
    releases = [
        release_of("20260101", "1.1.0", LINUX, wheels=True, name="1.1.0"),
        on_line(release_of("20260102", "1.0.1", LINUX, wheels=True, name="1.0.1"), "core=1.0"),
        release_of("20260103", "1.2.0", LINUX, wheels=True, name="1.2.0"),
    ]
    page = Page(write_page(tmp_path, releases, yanks={releases[2].files[0].key: "corrupts data"}))
    assert page.options("Version") == ["Latest", "1.0"] and "1.1.0 (20260101)" in page.notes
    assert page.choose(installer="pip").command == f"pip install --index-url {URL}/wheels/cpu/ core"
    assert page.choose(version="1.0").command.endswith(' "core==1.0.*"') and "1.0.1 (20260102)" in page.notes
    assert " core=1.0 " in page.choose(installer="conda").command


def test_pip_is_kept_from_the_rest_of_a_yanked_release(tmp_path):
    releases = [
        release_of(date, version, LINUX, packages=("core", "vision"), wheels=True)
        for date, version in (("20260101", "1.0"), ("20260102", "1.1"))
    ]
    page = Page(write_page(tmp_path, releases, yanks={releases[1].files[0].key: ""}))
    assert page.choose(installer="pip").command.endswith(" core vision==1.0")


def test_a_wheel_is_not_offered_without_one_that_it_needs(tmp_path):
    cells = [*LINUX, ("cpu", "linux-aarch64", "3.10")]
    release = release_of("20260101", "1.0", cells, packages=("core", "vision"), wheels=True)
    [missing] = [key for key in release.keys if "/core/" in key and "aarch64" in key]
    files = [file for file in release.files if file.key != missing]
    release = release.model_copy(
        update={"jobs": [job.without([missing]) for job in release.jobs], "files": files}
    )
    page = Page(write_page(tmp_path, [release], requires={"vision": ["core"]}))
    assert "pip" in page.options("Installer")
    assert page.choose(platform="linux-aarch64").options("Installer") == ["conda", "pixi"]


def test_each_workspace_in_a_channel_has_its_commands(tmp_path):
    releases = [
        release_of("20260101", "1.0", LINUX),
        release_of("20260102", "7.0", LINUX, packages=["other"]),
    ]
    page = Page(write_page(tmp_path, releases))
    assert page.options("Packages") == ["other", "core"] and " other " in page.command
    assert " core " in page.choose(packages="core").command


def test_a_channel_with_no_releases_offers_its_packages_and_wheels(site, tmp_path):
    site.configure(public_url=URL)
    site.run("channel", "index", "t")
    assert "nothing to install yet" in page_of(site).soup.text
    site.publish(site.package("lib"), site.package("tool"), wheel_of(tmp_path, "1.0", "cu116"))
    page = page_of(site)
    assert page.choose(package="tool").command == f"conda install -c {URL} tool"
    assert page.options("Installer") == ["conda", "pixi"]
    assert page.choose(package="dot-py").command == f"pip install --index-url {URL}/wheels/cu116/ dot-py"


@pytest.mark.parametrize("spec", ["a >=1,<2", "a * cpu_*", "a !=1", "a 1!2", "$(false) `false`", "'\"\\; b"])
def test_a_shell_reads_each_spec_as_one_word(spec):
    install = Install(variant="cpu", platform="win-64", packages=[], selectors=[spec], expects=[])
    script = f'conda() {{ printf %s "${{@: -1}}"; }}; {conda_command(install, [URL])}'
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout == spec
