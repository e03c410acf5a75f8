"""The PyTorch family, compiled from real sources. full_build.py does PyTorch itself."""

import re
import subprocess
from pathlib import Path

import pytest
from conda_package_streaming.extract import extract

from tests.pytorch.sources import assembled
from tests.pytorch.upstream import upstream
from tests.pytorch.workspace import shipped_workspace

pytestmark = pytest.mark.slow

CU118_ARCHITECTURES = ["sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90"]
CUDA_FILES = [
    "cuda/Sleep.cu",
    "native/cuda/FillKernel.cu",
    "native/cuda/ActivationHardtanhKernel.cu",
]


@pytest.mark.parametrize(("recipe", "release"), [("torchvision", "1.13.1"), ("torchaudio", "2.6.0")])
def test_a_domain_library_builds_and_passes_its_checks(tmp_path, recipe, release):
    with upstream(recipe) as git_settings:
        choice = ["--variant=cpu", f"--release={release}"]
        job = shipped_workspace(tmp_path).build(recipe, "--no-deps", "--force", *choice, env=git_settings).job
    assert job["status"] == "built"
    assert re.search(r"on cpu\b.*: ok", Path(job["log"]).read_text())


@pytest.mark.parametrize(
    ("recipe", "source", "options"),
    [
        ("torchvision", "torchvision2", []),
        ("torchaudio", "torchaudio", ["--no-test"]),  # it will not load beside a PyTorch for another CUDA 12
    ],
    ids=["torchvision", "torchaudio"],
)
def test_a_domain_library_builds_with_nvcc_from_conda(tmp_path, recipe, source, options):
    """Against conda-forge's PyTorch 2.5.1 for an earlier CUDA 12, and for one architecture to save time."""
    workspace = shipped_workspace(tmp_path)
    workspace.write(
        "variants/cu128-sm86.yaml",
        """
        extends: cu128
        pins: {python: "3.11"}
        constraints: [magma >=2, nccl >=2]
        env: {TORCH_CUDA_ARCH_LIST: "8.6"}
        audit: {cuda_architectures: "8.6"}
        """,
    )
    workspace.edit(
        "recipes/releases.yaml",
        "pytorch: 2.7.1, torchvision: 0.22.1, torchaudio: 2.7.1",
        "pytorch: 2.5.1, torchvision: 0.21.0, torchaudio: 2.6.0",
    )
    choice = ["--variant=cu128-sm86", "--release=2.7.1", f"--source={recipe}={assembled(source)}", *options]
    job = workspace.build(recipe, "--no-deps", "--force", *choice).job
    assert job["status"] == "built"

    rules = workspace.write("rules.yaml", "cuda_architectures: [9.0]")
    audit = workspace.run("audit", "--no-install", "--rules", rules, *job["packages"], status=1)
    assert "no device code for 9.0, only for 8.6" in audit.out


def test_the_extension_holds_the_variants_architectures(tmp_path):
    toolkit = assembled("cuda")
    choice = ["--variant=cu118", "--release=2.1.2", "--python=3.10"]
    workspace = shipped_workspace(tmp_path)
    job = workspace.build(
        "torch-extension", "--no-deps", "--force", *choice, env={"CUDA_HOME": str(toolkit)}
    ).job
    assert job["status"] == "built"

    extract(job["packages"][0], tmp_path / "package")
    [library] = (tmp_path / "package").rglob("_C.*.so")
    listing = subprocess.check_output([toolkit / "bin/cuobjdump", "--list-elf", library], text=True)
    assert sorted(set(re.findall(r"sm_\d+", listing))) == CU118_ARCHITECTURES


def compiled_in_part(tmp_path, variant, *targets):
    """Configure PyTorch with the shipped variant, and build some of ninja's targets."""
    choice = [f"--variant={variant}", "--release=1.13.1", "--python=3.10", "--fresh"]
    command = ["bash", Path(__file__).with_name("compile_in_part.sh"), *targets]
    with upstream("pytorch") as git_settings:
        env = {**git_settings, "CUDA_HOME": str(assembled("cuda"))}
        result = shipped_workspace(tmp_path).run("shell", "pytorch", *choice, "--", *command, env=env)
    for part in ("USE_DISTRIBUTED", "USE_GLOO", "USE_TENSORPIPE"):
        assert re.search(rf"{part} +: (1|ON)", result.out), part
    for target in targets:
        assert f"built {target}" in result.out
    return result.out


def test_the_cpu_variant_gets_through_gloo(tmp_path):
    compiled_in_part(tmp_path, "cpu", "lib/libgloo.a")


def test_cu118_gets_through_gloo_and_compiles_kernels_for_every_architecture(tmp_path):
    objects = [f"caffe2/CMakeFiles/torch_cuda.dir/__/aten/src/ATen/{file}.o" for file in CUDA_FILES]
    printed = compiled_in_part(tmp_path, "cu118", "lib/libgloo.a", "lib/libgloo_cuda.a", *objects)
    for found in (
        r"CUDA version +: 11\.8",
        r"cuDNN version +: 8\.9\.7",
        "with MAGMA support",
        "USE_NCCL +: 1",
    ):
        assert re.search(found, printed), found
    for each in objects:
        assert f"built {each} for {' '.join(CU118_ARCHITECTURES)}" in printed
