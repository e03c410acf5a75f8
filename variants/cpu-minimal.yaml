description: CPU with MKL, unoptimised and without optional parts, for testing a change to a recipe
extends: [_cpu, _minimal]
env:
  EXTRA_LDFLAGS: -Wl,--strip-all -fuse-ld=gold   # several times as fast as the default linker
