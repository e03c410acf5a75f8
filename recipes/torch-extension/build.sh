#!/usr/bin/env bash
set -euo pipefail

export MAX_JOBS="$CPU_COUNT"
if [[ "$USE_CUDA" == 1 ]]; then
  export CUDA_HOME="${CUDA_HOME:-$BUILD_PREFIX}" # never the one on the machine's PATH
fi

"$PYTHON" -m pip install . --no-deps --no-build-isolation -v
