sources:
  - conda-forge
targets:
  local: {type: directory, path: channel}
ci:
  # What GitHub's own runners can build and test. The CUDA variants need machines with a GPU.
  variants: [cpu, cpu-openblas]
  platforms: [linux-64]
