#!/usr/bin/env bash
set -euo pipefail
source "$RECIPE_DIR/environment.sh"

if [[ "$USE_ROCM" == 1 ]]; then
  "$PYTHON" tools/amd_build/build_amd.py # translates the CUDA sources to HIP
fi
"$PYTHON" -m pip install . --no-deps --no-build-isolation -v
