description: CPU with MKL, unoptimised and without optional parts, for testing a change to a recipe
extends: [_cpu, _minimal]
env:
  EXTRA_LDFLAGS: -Wl,--strip-all -fuse-ld=gold   # links libtorch in two thirds of the time
