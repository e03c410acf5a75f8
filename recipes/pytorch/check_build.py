"""Check that PyTorch is the build that its variant describes. Needs no GPU."""

import argparse
import os
import sys
from pathlib import Path

import numpy
import torch
from torch.utils import cpp_extension

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--version", required=True)
parser.add_argument("--blas", required=True, choices=["mkl", "openblas"])
parser.add_argument("--cuda")
parser.add_argument("--cudnn")
parser.add_argument("--magma", action="store_true")
wanted = parser.parse_args()


def expect(what, found, expected=True):
    if found != expected:
        sys.exit(f"{what}: found {found!r}, expected {expected!r}\n{torch.__config__.show()}")
    print(f"{what}: {found}")


def switched_on(name):
    return os.environ.get(name) == "1"


def has_magma():
    if torch.cuda.has_magma:
        return True
    # Older releases set that only once a GPU has been used.
    try:
        torch.backends.cuda.preferred_linalg_library("magma")
    except RuntimeError:
        return False
    return True


expect("version", str(torch.__version__), wanted.version)
if sys.platform == "linux":
    expect("C++11 ABI", torch.compiled_with_cxx11_abi(), os.environ.get("_GLIBCXX_USE_CXX11_ABI") != "0")
headers = Path(cpp_extension.include_paths()[0])
expect("headers for extensions", (headers / "torch/extension.h").is_file())

torch.manual_seed(0)
matrix = torch.randn(64, 64, dtype=torch.float64)
blas_info = {"mkl": "BLAS_INFO=mkl", "openblas": "BLAS_INFO=open"}[wanted.blas]
expect(f"BLAS is {wanted.blas}", blas_info in torch.__config__.show())
expect("BLAS agrees with NumPy", numpy.allclose((matrix @ matrix).numpy(), matrix.numpy() @ matrix.numpy()))
expect("LAPACK inverts", numpy.allclose((torch.linalg.inv(matrix) @ matrix).numpy(), numpy.eye(64)))
expect("OpenMP", "ATen parallel backend: OpenMP" in torch.__config__.parallel_info())
expect(
    "autograd", torch.autograd.gradcheck(lambda x: (x @ x).tanh(), matrix[:4, :4].clone().requires_grad_())
)
signal = torch.randn(6, 7, requires_grad=True)
torch.fft.ifft2(signal).sum().abs().backward()  # some pairs of MKL and PyTorch fail at this
expect("FFT has a gradient", bool(signal.grad.isfinite().all()))
if switched_on("USE_DISTRIBUTED"):
    expect("distributed", torch.distributed.is_available())
    expect("Gloo", torch.distributed.is_gloo_available())
    expect("MPI", torch.distributed.is_mpi_available(), switched_on("USE_MPI"))

expect("ROCm", torch.version.hip is not None, switched_on("USE_ROCM"))
expect("CUDA", torch.version.cuda, wanted.cuda)
if wanted.cuda:
    compiled_against = ".".join(map(str, torch._C._cudnn.getCompileVersion()))
    expect("cuDNN", compiled_against, wanted.cudnn)
    expect("MAGMA", has_magma(), wanted.magma)
