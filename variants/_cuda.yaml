extends: _base
pins:
  accelerator: cuda
  magma_from: channel
env:
  USE_CUDA: "1"
  TORCH_NVCC_FLAGS: -Xfatbin -compress-all
audit:
  packages:
    "*torch": {max_size: 1.5 GB}
ci:
  test_runner: [self-hosted, linux, gpu]
per_platform:
  win-64:
    ci:
      test_runner: [self-hosted, windows, gpu]
    pins:
      magma_from: none
