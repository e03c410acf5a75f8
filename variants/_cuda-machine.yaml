# Before CUDA 12, conda-forge has the libraries but neither nvcc nor the headers.
extends: _cuda
pins:
  nvcc_from: machine
  python: ["3.8", "3.9", "3.10"]
env:
  USE_CUFILE: "0"           # cudatoolkit has no libcufile
host_tools:
  nvcc:
    command: [bin/nvcc, --version]
    pattern: 'release (\d+\.\d+)'
    root_env: CUDA_HOME
