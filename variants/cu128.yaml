description: CUDA 12.8 with MAGMA and MKL; nvcc comes from conda
extends: _cuda
pins:
  cuda_version: "12.8"
  nvcc_from: conda
  cudnn: "9.10.2"
  c_compiler_version: "13"
  cxx_compiler_version: "13"
  c_stdlib_version: "2.28"
constraints:
  - cuda-version >=12.8,<12.9
  - magma 2.9.*
  - nccl >=2.26,<2.29
env:
  TORCH_CUDA_ARCH_LIST: &architectures "7.5;8.0;8.6;9.0;10.0;12.0+PTX"
audit:
  cuda_architectures: *architectures
virtual_packages:
  __cuda: "12.8"
