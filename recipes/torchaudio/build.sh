#!/usr/bin/env bash
set -euo pipefail

export BUILD_VERSION="$PKG_VERSION" CMAKE_BUILD_PARALLEL_LEVEL="$CPU_COUNT" CMAKE_GENERATOR=Ninja
# Each of these downloads its own copy of a library while building. Files are read with soundfile instead.
export BUILD_SOX=0 BUILD_KALDI=0 BUILD_CTC_DECODER=0 USE_FFMPEG=0
if [[ "$USE_CUDA" == 1 ]]; then
  export CUDA_HOME="${CUDA_HOME:-$BUILD_PREFIX}" # never the one on the machine's PATH
fi

"$PYTHON" -m pip install . --no-deps --no-build-isolation -v
