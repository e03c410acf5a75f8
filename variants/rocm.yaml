description: ROCm 6.3 with MKL; ROCm comes from the machine, to build and to run
extends: _cpu
platforms: [linux-64]
optional: true
pins:
  accelerator: rocm
  c_stdlib_version: "2.28"
env:
  USE_ROCM: "1"
  USE_FLASH_ATTENTION: "0"      # these two download AOTriton while building
  USE_MEM_EFF_ATTENTION: "0"
  PYTORCH_ROCM_ARCH: gfx908;gfx90a;gfx942;gfx1030;gfx1100
host_tools:
  hipcc:
    version: "6.3.*"
    command: [bin/hipcc, --version]
    pattern: 'HIP version: (\d+\.\d+)'
    root_env: ROCM_PATH
    search: [/opt/rocm]
audit:
  allow:
    missing-library: [libamd*, libhip*, libhsa*, libMIOpen*, librccl*, libroc*]
  packages:
    "*torch": {max_size: 1.5 GB}
