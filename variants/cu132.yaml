description: CUDA 13.2 with MKL; nvcc comes from conda
extends: _cuda
pins:
  cuda_version: "13.2"
  nvcc_from: conda
  cudnn: "9.20.0"
  magma_from: none          # PyTorch uses cuSOLVER in its place
  c_compiler_version: "14"
  cxx_compiler_version: "14"
  c_stdlib_version: "2.28"
constraints:
  - cuda-version >=13.2,<13.3
  - nccl >=2.28
env:
  # Or the library outgrows the 2 GB that the linker can address.
  TORCH_NVCC_FLAGS: -Xfatbin -compress-all -compress-mode=size
  TORCH_CUDA_ARCH_LIST: &architectures "7.5;8.0;8.6;9.0;10.0;12.0+PTX"
audit:
  cuda_architectures: *architectures
virtual_packages:
  __cuda: "13.2"
