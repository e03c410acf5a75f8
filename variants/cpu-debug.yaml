description: CPU with MKL, unoptimised, with debug information and assertions
extends: _cpu
platforms: [linux-64]
optional: true
env:
  DEBUG: "1"
audit:
  packages:
    "*torch": {max_size: 2 GB}
