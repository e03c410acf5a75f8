#!/usr/bin/env bash
# Compiles all that does not depend on Python's version, once. The outputs' scripts go on in this folder.
set -euo pipefail
source "$RECIPE_DIR/environment.sh"

# 2.7 clones NCCL unless this folder exists, whatever USE_SYSTEM_NCCL says.
mkdir -p third_party/nccl
# Newer releases have no copy of six, and NNPACK would download one.
if [[ ! -d third_party/python-six ]]; then
  mkdir third_party/python-six
  cp "$("$PYTHON" -c 'import six; print(six.__file__)')" third_party/python-six
fi
if [[ "$USE_ROCM" == 1 ]]; then
  "$PYTHON" tools/amd_build/build_amd.py # translates the CUDA sources to HIP
fi

WITHOUT_BINDINGS=1 "$PYTHON" -m pip install . --no-deps --no-build-isolation --no-compile -v --target build/core

# Other headers, such as pybind11's, would overwrite those of the packages that they come from.
mkdir -p build/libtorch/{bin,include,lib,share}
mv build/core/torch/bin/torch_shm_manager build/libtorch/bin
mv build/core/torch/include/{ATen,c10,caffe2,torch} build/libtorch/include
mv build/core/torch/lib/*"$SHLIB_EXT"* build/libtorch/lib
mv build/core/torch/share/cmake build/libtorch/share
rm -r build/core build/libtorch/lib/libtorch_python*
