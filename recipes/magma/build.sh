#!/usr/bin/env bash
set -euo pipefail

export CUDA_HOME="${CUDA_HOME:-$BUILD_PREFIX}" MKLROOT="$PREFIX"

# 7.5;8.6+PTX is spelt "sm_75 sm_86" by MAGMA.
architectures="$(sed 's/+PTX//g; s/\.//g' <<<"$TORCH_CUDA_ARCH_LIST")"
targets="sm_${architectures//;/ sm_}"

# A checkout holds each routine in one precision; a release archive has the others already.
if [[ ! -f CMake.src.cuda && ! -f CMake.src ]]; then
  printf 'BACKEND = cuda\nFORT = false\nGPU_TARGET = %s\n' "$targets" >make.inc
  make generate
fi

cmake -S . -B build -G Ninja ${CMAKE_ARGS:-} \
  -DCMAKE_BUILD_TYPE=Release \
  -DCMAKE_INSTALL_PREFIX="$PREFIX" \
  -DCMAKE_CUDA_COMPILER="$CUDA_HOME/bin/nvcc" \
  -DCMAKE_CUDA_HOST_COMPILER="$CXX" \
  -DCMAKE_CUDA_FLAGS="${TORCH_NVCC_FLAGS:-}" \
  -DCMAKE_CXX_STANDARD=17 \
  -DMAGMA_ENABLE_CUDA=ON \
  -DGPU_TARGET="$targets" \
  -DBUILD_SHARED_LIBS=ON \
  -DUSE_FORTRAN=OFF

# Not the install target: it would first build the sparse library and hundreds of test programs.
cmake --build build --target magma --parallel "$CPU_COUNT"
mkdir -p "$PREFIX/lib" "$PREFIX/include"
cp -P build/lib/libmagma.so* "$PREFIX/lib"
cp include/*.h build/include/*.h "$PREFIX/include"
