#!/usr/bin/env bash
# Run in `recipes shell pytorch`: configure for CUDA, then compile the .cu files named in the arguments.
set -euo pipefail

# The assembled source lacks the submodules for these.
for part in BUILD_CAFFE2 BUILD_FUNCTORCH USE_DISTRIBUTED USE_EXPERIMENTAL_CUDNN_V8_API USE_FBGEMM USE_GLOO_WITH_OPENSSL \
  USE_ITT USE_KINETO USE_MKLDNN USE_NNPACK USE_PYTORCH_QNNPACK USE_QNNPACK USE_XNNPACK; do
  export "$part=0"
done
source "$RECIPE_DIR/environment.sh"
"$PYTHON" setup.py build --cmake-only

cd build
ninja ATEN_CPU_FILES_GEN_TARGET ATEN_CUDA_FILES_GEN_TARGET
for file in "$@"; do
  object="caffe2/CMakeFiles/torch_cuda.dir/__/aten/src/ATen/$file.o"
  mkdir -p "$(dirname "$object")"
  # The object's own command alone, whatever else ninja would order before it.
  ninja -t commands -s "$object" | bash
  echo "compiled $file for" $("$CUDA_HOME/bin/cuobjdump" --list-elf "$object" | grep -o 'sm_[0-9]*' | sort -u)
done
