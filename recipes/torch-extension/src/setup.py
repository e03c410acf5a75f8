import os

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension, CUDAExtension

# The variant sets these, and TORCH_CUDA_ARCH_LIST for the architectures.
if "1" in (os.environ.get("USE_CUDA"), os.environ.get("USE_ROCM")):
    extension = CUDAExtension("torch_extension._C", ["csrc/scaled_add.cpp", "csrc/scaled_add_cuda.cu"])
else:
    extension = CppExtension("torch_extension._C", ["csrc/scaled_add.cpp"])

setup(
    name="torch-extension",
    version=os.environ["PKG_VERSION"],
    packages=["torch_extension"],
    ext_modules=[extension],
    cmdclass={"build_ext": BuildExtension},
)
