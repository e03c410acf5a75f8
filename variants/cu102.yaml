description: CUDA 10.2 with MAGMA and MKL
extends: _cuda-machine
retired: true
pins:
  cuda_version: "10.2"
  cudnn: "7.6.5"
  c_compiler_version: "7"
  cxx_compiler_version: "7"
constraints:
  - cudatoolkit >=10.2,<10.3
  - magma 2.5.4
  - nccl 2.14.*
  - mkl 2022.2.*
env:
  TORCH_CUDA_ARCH_LIST: &architectures "3.7+PTX;5.0;6.0;6.1;7.0;7.5"
audit:
  cuda_architectures: *architectures
virtual_packages:
  __cuda: "10.2"
host_tools:
  nvcc: {version: "10.2.*", search: [/usr/local/cuda-10.2]}
