extends: _base
audit:
  forbid_packages: [cudatoolkit, cuda-*, cudnn, nccl, libcublas]
  forbid_libraries: [libcuda.so*, libcudart.so*, libcublas*, libcudnn*]
  packages:
    "*torch": {max_size: 150 MB}
