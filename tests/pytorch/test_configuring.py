import os
import subprocess

import pytest

from tests.support.programs import conda_forge_prefix
from tests.support.workspaces import REPOSITORY


@pytest.mark.parametrize(
    ("asked", "found", "stops"), [("1", "OFF", True), ("1", "ON", False), ("0", "OFF", False)]
)
def test_cmake_stops_when_a_requested_part_is_switched_off(tmp_path, asked, found, stops):
    (tmp_path / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.19)\nproject(Torch NONE)\nset(USE_MAGMA {found})\n"
    )
    tools = conda_forge_prefix("cmake", "ninja") / "bin"
    hook = f"-DCMAKE_PROJECT_Torch_INCLUDE={REPOSITORY / 'recipes/pytorch/project.cmake'}"
    done = subprocess.run(
        [tools / "cmake", "-GNinja", "-S", tmp_path, "-B", tmp_path / "build", hook],
        env={"PATH": os.pathsep.join([str(tools), os.defpath]), "USE_MAGMA": asked},
        capture_output=True,
        text=True,
    )
    assert (bool(done.returncode), "USE_MAGMA is 1, but" in done.stderr) == (stops, stops)
