"""The repository's own recipes, built, published and installed as a user would."""

import shutil
import subprocess

import pytest

from condabuild_tools.core.archive import read_index
from condabuild_tools.toolchain.environments import CONDA_BUILD
from tests.support.programs import CACHE, install_qemu, program
from tests.support.workspaces import REPOSITORY


@pytest.fixture
def shipped(pit):
    for folder in ("recipes", "variants"):
        shutil.copytree(REPOSITORY / folder, pit.root / folder, dirs_exist_ok=True)
    return pit


def install(client, pit, prefix, *specs):
    path = program("micromamba") if client == "micromamba" else CONDA_BUILD.prefix(CACHE) / "bin" / "conda"
    channels = ["--override-channels", "-c", (pit.root / "channel").as_uri(), "-c", "conda-forge"]
    subprocess.run([path, "create", "-y", "-q", "-p", prefix, *channels, *specs], check=True)


def said(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("variant", "blas", "clients"),
    [
        ("cpu-openblas", "OpenBLAS", ["micromamba"]),
        pytest.param("cpu", "MKL 2024.2", ["micromamba", "conda"], marks=pytest.mark.slow),
    ],
)
def test_clients_install_what_was_published_and_it_computes(shipped, tmp_path, variant, blas, clients):
    assert list(shipped.build("--variant", variant, "--publish", "local").statuses.values()) == ["built"] * 3
    for client in clients:
        install(client, shipped, tmp_path / client, "cosine-similarity")
        assert said(tmp_path / client / "bin/cosine-similarity", "3,4", "4,3") == "0.96\n"
        assert said(tmp_path / client / "bin/blasdot", "--libraries").startswith(blas)


def test_every_variant_gets_its_own_flavour_and_one_noarch_package(shipped):
    jobs = shipped.plan("--variant", "cpu", "--variant", "cpu-openblas", "--variant", "cu116").jobs.values()
    flavours = {(job["recipe"], job["variant"]) for job in jobs}
    compiled = {
        (name, each) for name in ("blasdot", "pyblasdot") for each in ("cpu", "cpu-openblas", "cu116")
    }
    assert flavours == compiled | {("cosine-similarity", "cpu")}


@pytest.mark.slow
def test_the_cuda_variant_loads_its_pinned_libraries(shipped, tmp_path):
    outcome = shipped.build("--variant", "cu116", "--python", "3.10")
    assert list(outcome.statuses.values()) == ["built"] * 3
    log = (shipped.root / outcome.jobs["blasdot/cu116/linux-64"]["log"]).read_text().splitlines()
    assert {"MKL 2022.2", "MAGMA 2.6.2"} <= set(log)
    assert any(line.startswith("cuBLAS 11.9.2 on CUDA 11.6.") for line in log)
    assert "cudatoolkit >=11.6,<11.7" in read_index(outcome.packages[0])["depends"]


@pytest.mark.slow
def test_the_library_cross_builds_and_is_tested_under_qemu(shipped):
    install_qemu()
    outcome = shipped.build("pyblasdot", "--variant", "cpu-openblas", "--platform", "linux-aarch64")
    assert [read_index(package)["subdir"] for package in outcome.packages if package.suffix == ".conda"] == [
        "linux-aarch64"
    ] * 2
    tests = [test for job in outcome.jobs.values() for test in job["tests"]]
    assert [test["outcome"] for test in tests if test["package"].endswith(".conda")] == ["passed"] * 3
