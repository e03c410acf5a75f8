#!/usr/bin/env bash
set -euo pipefail

export BUILD_VERSION="$PKG_VERSION" CMAKE_BUILD_PARALLEL_LEVEL="$CPU_COUNT" CMAKE_GENERATOR=Ninja
# Each of these downloads its own copy of a library while building. Files are read with soundfile instead.
export BUILD_SOX=0 BUILD_KALDI=0 BUILD_CTC_DECODER=0 USE_FFMPEG=0
# Before 2.1, setup.py downloads those sources even when nothing will use them.
sed -E -i.upstream 's/^( +)_fetch_third_party_libraries\(\)/\1pass/' setup.py

if [[ "$USE_CUDA" == 1 ]]; then
  export CUDA_HOME="${CUDA_HOME:-$BUILD_PREFIX}" CUDAHOSTCXX="$CXX" # never the ones on the machine's PATH
  export NVCC_APPEND_FLAGS="-include cfloat" # the CTC decoder uses FLT_MAX, which newer CUDA headers leave out
fi
if [[ "$nvcc_from" == conda ]]; then
  CUDA_INC_PATH="$(echo "$PREFIX"/targets/*-linux)" # conda's CUDA headers are not beside nvcc
  export CUDA_INC_PATH
fi

"$PYTHON" -m pip install . --no-deps --no-build-isolation -v
