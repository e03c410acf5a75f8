#!/usr/bin/env bash
# Run in `recipes shell pytorch`: configure, then build the libraries and CUDA objects named in the arguments.
set -euo pipefail

# The assembled source lacks the submodules for these. Distributed training stays as the variant has it.
for part in BUILD_CAFFE2 USE_EXPERIMENTAL_CUDNN_V8_API USE_FBGEMM USE_ITT USE_KINETO USE_MKLDNN USE_NNPACK \
  USE_PYTORCH_QNNPACK USE_QNNPACK USE_XNNPACK; do
  export "$part=0"
done
source "$RECIPE_DIR/environment.sh"
"$PYTHON" setup.py build --cmake-only 2>&1

cd build
for target in "$@"; do
  if [[ "$target" == *.cu.o ]]; then
    ninja ATEN_CPU_FILES_GEN_TARGET ATEN_CUDA_FILES_GEN_TARGET
    mkdir -p "$(dirname "$target")"
    # The object's own command alone, whatever else ninja would order before it.
    ninja -t commands -s "$target" | bash
    echo "built $target for" $("$CUDA_HOME/bin/cuobjdump" --list-elf "$target" | grep -o 'sm_[0-9]*' | sort -u)
  else
    ninja "$target"
    echo "built $target"
  fi
done
