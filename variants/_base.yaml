# What every variant starts from: a CPU build with MKL.
platforms: [linux-64, win-64]
pins:
  accelerator: cpu          # cpu, cuda or rocm
  cuda_version: none
  nvcc_from: none           # machine (see host_tools) or conda
  magma_from: none          # channel, or recipe to build recipes/magma
  mpi: none                 # or the package to build against: openmpi, mpich
  blas_impl: mkl
  mkl: "2022.2"
  python: "3.12"
  c_compiler: gcc
  cxx_compiler: gxx
  c_compiler_version: "11"
  cxx_compiler_version: "11"
  c_stdlib: sysroot
  c_stdlib_version: "2.17"
env:
  BLAS: MKL
  USE_CUDA: "0"
  USE_ROCM: "0"
  USE_MPI: "0"
  USE_NUMA: "0"             # or it links the machine's libnuma
  USE_DISTRIBUTED: "1"
  BUILD_TEST: "0"
  _GLIBCXX_USE_CXX11_ABI: "1"
audit:
  cxx11_abi: true
per_platform:
  win-64:
    pins:
      c_compiler: vs2019
      cxx_compiler: vs2019
      c_compiler_version: "19.29"
      cxx_compiler_version: "19.29"
      c_stdlib: vs
      c_stdlib_version: "2019"
