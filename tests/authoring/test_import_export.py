import json
import subprocess

import pytest

from condabuild_tools.core import archive
from condabuild_tools.core.events import silent
from condabuild_tools.toolchain import script_environment
from condabuild_tools.toolchain.environments import CONDA_BUILD, CONDA_SMITHY, provision
from tests.support.programs import CACHE
from tests.support.published import download, published_record

PINNING = "2026.03.23.08.57.16"
RECIPE = """\
package:
  name: greeting
  version: "1.0"

build:
  number: 0
  noarch: generic
  script: echo {{ language }} > $PREFIX/greeting.txt

requirements:
  host: [zlib]

test:
  commands:
    - grep -x {{ language }} $PREFIX/greeting.txt

about:
  home: https://example.org
  license: Zlib
  summary: A greeting
"""


def test_a_feedstock_comes_from_git_unedited_with_its_licence_and_origin(pit, commit, tmp_path):
    files = {
        "recipe/meta.yaml": RECIPE.replace("[zlib]", "\n    - zlib\n    - python").replace("\n", "\r\n"),
        "LICENSE.txt": "The feedstock's licence",
        "conda-forge.yml": "test: native\n",
        ".ci_support/migrations/zlib110.yaml": "migrator_ts: 1\nzlib:\n- '1.10'\n",
        ".ci_support/linux_64_.yaml": "zlib:\n- '1.10'\npython:\n- '3.12'\ndocker_image:\n- unused\n",
    }
    feedstock = tmp_path / "greeting-feedstock"
    for path, text in files.items():
        (feedstock / path).parent.mkdir(parents=True, exist_ok=True)
        (feedstock / path).write_bytes(text.encode())
    head = commit(feedstock)

    imported = pit.run("import", feedstock.as_uri(), "--json").json

    folder = pit.root / "recipes" / "greeting"
    for path in files:
        assert (folder / path).read_bytes() == files[path].encode()
    origin = json.loads((folder / "origin.json").read_text())
    assert origin == {"format": 1, "repository": feedstock.as_uri(), "commit": head}
    assert imported["lacking_pins"] == {"language": []}
    assert imported["origin_pins"]["zlib"] == ["1.10"]
    pit.edit("variants/cpu.yaml", "pins:", "ci_support: false\npins:")
    assert pit.run("import", feedstock, "--name", "b", "--json").json["lacking_pins"]["zlib"] == ["1.10"]
    assert "already exists" in pit.run("import", feedstock, status=2).err


def test_a_package_gives_its_recipe_as_written_not_as_rendered(pit):
    package = download(published_record("psutil 5.9.8 py312*"))

    pit.run("import", package)

    (written,) = archive.read_info(package, "info/recipe/meta.yaml.template").values()
    assert (pit.root / "recipes/psutil/recipe/meta.yaml").read_bytes() == written
    assert (pit.root / "recipes/psutil/recipe/recipe-scripts-license.txt").exists()


def test_a_link_out_of_a_feedstock_is_refused(pit):
    file = pit.write("elsewhere/meta.yaml", RECIPE)
    (file.parent / "notes").symlink_to(pit.root / "channels.yaml")
    assert "leads out of the recipe" in pit.run("import", "elsewhere", status=2).err
    assert not (pit.root / "recipes" / "elsewhere").exists()


def test_global_pinning_is_a_base_that_the_recipe_and_the_variant_override(pit):
    pit.write("variants/cpu.yaml", f"conda_forge_pinning: {PINNING}\npins: {{bzip2: 7}}")
    pit.write("recipes/a/conda_build_config.yaml", "bzip2:\n  - 8\nxz:\n  - 9\n")
    pit.recipe("a", version="{{ zlib }}.{{ bzip2 }}.{{ xz }}")
    assert pit.plan().job["outputs"][0]["version"] == "1.7.9"

    pit.edit("variants/cpu.yaml", PINNING, "1999.1")
    assert "cpu.yaml:1: conda-forge has no conda-forge-pinning 1999.1" in pit.plan(status=2).err


@pytest.fixture
def greeting(pit):
    pit.write("variants/cpu.yaml", "pins: {language: welsh, zlib: 1.3}")
    return pit.write("recipes/greeting/meta.yaml", RECIPE)


def test_a_staged_recipe_takes_along_only_the_pins_that_conda_forge_lacks(pit, greeting):
    assert "--maintainer" in pit.run("export", "greeting", "staged", "--staged", status=2).err

    exported = pit.run(
        "export", "greeting", "staged", "--staged", "--maintainer", "conda-forge/core", "--json"
    )

    assert exported.json["findings"] == []
    config = pit.root / "staged/recipes/greeting/conda_build_config.yaml"
    assert config.read_text() == 'language:\n  - "welsh"\n'


def test_a_source_that_a_feedstock_would_lack_is_refused(pit, greeting):
    pit.edit("recipes/greeting/meta.yaml", "build:", "source:\n  path: ../../variants\n\nbuild:")
    assert "meta.yaml:6: uses" in pit.run("export", "greeting", "out", status=2).err


@pytest.mark.slow
def test_an_exported_feedstock_passes_conda_smithy_and_builds_with_plain_conda_build(pit, tmp_path):
    pit.run("new", "fastdot", "--template", "c-extension")
    pit.edit("recipes/fastdot/meta.yaml", "about:", "about:\n  home: https://example.org")
    feedstock = tmp_path / "fastdot-feedstock"
    pit.run("export", "fastdot", feedstock, "--maintainer", "conda-forge/core")

    def run(tool, *words):
        prefix = provision(tool, CACHE, silent)
        env = {
            **script_environment.allowed(),
            "HOME": str(tmp_path),
            "CONDA_PKGS_DIRS": str(tmp_path / "pkgs"),
        }
        env["PATH"] = f"{prefix / 'bin'}:{env['PATH']}"
        done = subprocess.run(["conda", *words], cwd=feedstock, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    assert "in fine form" in run(CONDA_SMITHY, "smithy", "recipe-lint", "recipe")
    (pins,) = feedstock.glob(".ci_support/*.yaml")
    channels = ("--override-channels", "-c", "conda-forge")
    run(CONDA_BUILD, "build", "recipe", "-m", pins, "--croot", tmp_path / "built", *channels)
    assert list(tmp_path.glob("built/linux-64/fastdot-0.1.0-py312*"))
