# The quickest real PyTorch to compile, for testing a change to a recipe. It runs slowly.
platforms: [linux-64]
pins:
  python: "3.10"
  c_stdlib_version: "2.34"      # tests/pytorch/sources.py brings a cpuinfo that needs it
env:
  CMAKE_BUILD_TYPE: Debug       # the one type in which PyTorch does not force -O2 or -O3
  CMAKE_C_FLAGS_DEBUG: -O0 -w
  CMAKE_CXX_FLAGS_DEBUG: -O0 -w --param=ggc-min-heapsize=1048576
  CMAKE_DISABLE_FIND_PACKAGE_AVX: "1"   # each kernel once, not again for AVX2 and AVX-512
  EXTRA_LDFLAGS: -Wl,--strip-all
  USE_PRECOMPILED_HEADERS: "1"
  CCACHE_SLOPPINESS: pch_defines,time_macros   # without which ccache passes over precompiled headers
  BUILD_CAFFE2: "0"
  BUILD_CAFFE2_OPS: "0"
  BUILD_FUNCTORCH: "0"
  USE_DISTRIBUTED: "0"
  USE_FBGEMM: "0"
  USE_ITT: "0"
  USE_KINETO: "0"
  USE_MKLDNN: "0"
  USE_NNPACK: "0"
  USE_PYTORCH_QNNPACK: "0"
  USE_QNNPACK: "0"
  USE_XNNPACK: "0"
