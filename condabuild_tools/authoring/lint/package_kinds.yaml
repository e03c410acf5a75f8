# Globs of package names that the lint rules know about.
build_tools: [
  autoconf, automake, bazel, bison, ccache, cmake, flex, libtool, make, meson, ninja, patchelf, pkg-config,
  sccache, swig, "gcc_*-*", "gxx_*-*", "gfortran_*-*", "clang_*-*", "clangxx_*-*", "cuda-nvcc*",
]
# A new major release of these drops the library that older packages link.
unstable_libraries: [
  mkl, intel-openmp, tbb, cudatoolkit, cudnn, nccl, magma, libmagma, openssl, hdf5, icu, libboost, libprotobuf,
  libabseil, ffmpeg,
]
# Forbidden in variants whose names match `cpu_variants`, beside each variant's own `forbid_packages`.
gpu_packages: [cudatoolkit, "cuda-*", cudnn, nccl, "libcublas*", "magma*", "libmagma*", "rocm-*", "hip-*"]
cpu_variants: ["cpu", "cpu-*"]
