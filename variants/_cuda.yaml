extends: _base
pins:
  accelerator: cuda
  magma_from: channel
env:
  USE_CUDA: "1"
  TORCH_NVCC_FLAGS: -Xfatbin -compress-all
audit:
  packages:
    pytorch: {max_size: 1.5 GB}
per_platform:
  win-64:
    pins:
      magma_from: none
