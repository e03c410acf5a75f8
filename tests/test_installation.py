"""The tool as users get it: installed outside the checkout."""

import os
import subprocess
import sys
import zipfile

import pytest

from tests.support.workspaces import REPOSITORY, private_cache


def run(*command, **options):
    return subprocess.run(
        [str(word) for word in command], check=True, stdout=subprocess.PIPE, text=True, **options
    )


def build_wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, REPOSITORY)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_init_then_build_works_from_an_install(tmp_path, origin):
    home = tmp_path / "a home"
    run(sys.executable, "-m", "venv", home / "venv")
    wanted = build_wheel(tmp_path) if origin == "wheel" else f"git+{REPOSITORY.as_uri()}"
    run(home / "venv/bin/python", "-m", "pip", "install", "--quiet", wanted)
    env = {**os.environ, "RECIPES_CACHE_DIR": str(private_cache(home / "cache"))}
    run(home / "venv/bin/recipes", "init", "my packages", cwd=home, env=env)
    run(home / "venv/bin/recipes", "build", "--publish", "local", cwd=home / "my packages", env=env)
    assert len(list(home.glob("my packages/channel/noarch/hello-*.conda"))) == 1


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    tracked = run("git", "ls-files", "condabuild_tools", cwd=REPOSITORY).stdout.splitlines()
    assert set(tracked) - set(zipfile.ZipFile(build_wheel(tmp_path)).namelist()) == set()
