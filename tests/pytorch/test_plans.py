"""What the shipped variants solve to. Nothing is compiled or cloned."""

import pytest
from packaging.version import Version
from ruamel.yaml import YAML

from tests.pytorch.workspace import only, shipped_workspace, versions
from tests.support.workspaces import REPOSITORY

ROWS = YAML(typ="base").load(REPOSITORY / "recipes/releases.yaml")["families"]["pytorch"]
# The release, then the versions in the host environment.
EXPECTED = {
    "cpu": ("2.14.1", {"mkl": "2025.3", "scikit-build-core": "1"}),
    "cu102": ("1.12.1", {"cudatoolkit": "10.2", "cudnn": "7.6.5", "magma": "2.5.4", "mkl": "2022.2"}),
    "cu113": ("1.12.1", {"cudatoolkit": "11.3", "cudnn": "8.3.2", "magma": "2.6.2", "mkl": "2022.2"}),
    "cu116": ("1.13.1", {"cudatoolkit": "11.6", "cudnn": "8.3.2", "magma": "2.6.2", "mkl": "2022.2"}),
    "cu117": ("2.0.1", {"cudatoolkit": "11.7", "cudnn": "8.4.1", "magma": "2.6.2", "mkl": "2022.2"}),
    "cu118": ("2.7.1", {"cudatoolkit": "11.8", "cudnn": "8.9.7", "magma": "2.7.2", "mkl": "2022.2"}),
    "cu126": ("2.14.1", {"cuda-version": "12.6", "cudnn": "9.10.2", "magma": "2.9", "mkl": "2025.3"}),
    "cu128": ("2.11.0", {"cuda-version": "12.8", "cudnn": "9.10.2", "magma": "2.9", "mkl": "2025.3"}),
    "cu132": ("2.14.1", {"cuda-version": "13.2", "cudnn": "9.20.0", "mkl": "2025.3"}),
}
# One variant of each kind is solved by default: no CUDA, the machine's nvcc, conda's nvcc, and no MAGMA.
QUICK = ["cpu", "cu116", "cu126", "cu132"]
VARIANTS = [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in EXPECTED]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return shipped_workspace(tmp_path_factory.mktemp("shipped"))


def solved(workspace, variant):
    plan = workspace.plan("pytorch", f"--variant={variant}", "--python=3.10", "--solve")
    return only(plan, "pytorch")


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_solves_to_its_stack(workspace, variant):
    job, (release, stack) = solved(workspace, variant), EXPECTED[variant]
    host, installed = versions(job, "host"), versions(job, "run")
    for name, version in stack.items():
        assert f"{host[name]}.".startswith(f"{version}."), name
    assert installed["pytorch"] == installed["libtorch"] == release
    assert "libopenblas" not in host | installed
    assert not {"cmake", "ninja", "cuda-nvcc"} & set(installed)

    builds = {package["name"]: package["build"] for package in job["environments"]["run"]}
    if variant == "cpu":
        assert builds["pytorch"] == "py3.10_cpu_0"
        assert not [name for name in host | installed if name.startswith(("cuda", "cudnn", "magma"))]
    else:
        toolkit = "cudatoolkit" if "cudatoolkit" in stack else "cuda-version"
        assert installed[toolkit].startswith(stack[toolkit])
        assert builds["pytorch"] == f"py3.10_cuda{stack[toolkit]}_cudnn{stack['cudnn']}_0"
        assert builds["pytorch-mutex"] == "cuda"


@pytest.mark.slow
@pytest.mark.parametrize("release", [name for name in ROWS if name != "main"])
def test_a_release_solves_with_all_its_members(workspace, release):
    """For its oldest CUDA and the CPU, at its newest Python."""
    row = ROWS[release]
    cuda = next(each for each in row["variants"] if each.startswith("cu")).removesuffix("*")
    choice = [f"--release={release}", f"--python={row['python'][-1]}", "--solve"]
    plan = workspace.plan(*row["versions"], "--variant=cpu", *choice)
    for name, version in row["versions"].items():
        assert versions(only(plan, name), "run")[name] == version
    job = only(workspace.plan("pytorch", f"--variant={cuda}", *choice), "pytorch")
    assert "cudnn" in versions(job, "run")
    # A newer MKL breaks FFTs before 2.9.
    for each in (job, only(plan, "pytorch")):
        assert versions(each, "run")["mkl"].startswith("2022.") == (Version(release) < Version("2.9"))


def test_the_wrong_nvcc_is_refused(workspace, tmp_path):
    nvcc = tmp_path / "bin/nvcc"
    nvcc.parent.mkdir()
    nvcc.write_text("#!/bin/sh\necho 'Cuda compilation tools, release 13.0, V13.0.88'\n")
    nvcc.chmod(0o755)
    refusal = workspace.run("build", "pytorch", "--variant=cu116", env={"CUDA_HOME": str(tmp_path)}, status=2)
    for part in ("nvcc 11.6", "nvcc 13.0", "CUDA_HOME"):
        assert part in refusal.err


@pytest.mark.slow
def test_a_flavour_of_ones_own_adds_mpi_and_builds_magma_first(tmp_path):
    workspace = shipped_workspace(tmp_path)
    workspace.write(
        "variants/cu128-mpi.yaml",
        "extends: cu128\npins: {mpi: openmpi, magma_from: recipe, magma: 2.9.0}\nenv: {USE_MPI: 1}\n",
    )
    builds = {each["name"]: each["build"] for each in solved(workspace, "cu128-mpi")["environments"]["run"]}
    assert builds["pytorch"] == "py3.10_cuda12.8_cudnn9.10.2_mpi_0"
    assert builds["magma"] == "cuda12.8_mkl_1"
    assert "openmpi" in builds
