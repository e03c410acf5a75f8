description: CUDA 11.8 for one architecture, unoptimised and without optional parts, for testing a change to a recipe
extends: [cu118, _minimal]
env:
  TORCH_CUDA_ARCH_LIST: &architectures "8.6"
  # A third of the time of the default.
  CMAKE_CUDA_FLAGS_DEBUG: -O0 -w -Xcicc -O1 -Xptxas -O0 -Xcompiler --param=ggc-min-heapsize=1048576
  USE_EXPERIMENTAL_CUDNN_V8_API: "0"    # needs the submodule cudnn_frontend
  USE_FLASH_ATTENTION: "0"              # needs cutlass
audit:
  cuda_architectures: *architectures
