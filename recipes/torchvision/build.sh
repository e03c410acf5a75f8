#!/usr/bin/env bash
set -euo pipefail

export BUILD_VERSION="$PKG_VERSION" MAX_JOBS="$CPU_COUNT"
export TORCHVISION_INCLUDE="$PREFIX/include" TORCHVISION_LIBRARY="$PREFIX/lib"
# Or it takes these from the machine, if they are there.
export TORCHVISION_USE_FFMPEG=0 TORCHVISION_USE_VIDEO_CODEC=0 TORCHVISION_USE_WEBP=0
export FORCE_CUDA=$((USE_CUDA || USE_ROCM)) # the build machine need not have a GPU
if [[ "$USE_CUDA" == 1 ]]; then
  export CUDA_HOME="${CUDA_HOME:-$BUILD_PREFIX}" # never the one on the machine's PATH
fi
if [[ "$nvcc_from" == conda ]]; then
  # setup.py leaves nvJPEG out unless its header is here.
  mkdir -p "$CUDA_HOME/include"
  ln -s "$PREFIX"/targets/*-linux/include/nvjpeg.h "$CUDA_HOME/include"
fi

"$PYTHON" -m pip install . --no-deps --no-build-isolation -v
