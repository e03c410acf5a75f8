# What to build comes from the variant's `env`; this says where conda keeps things.
# In `recipes shell pytorch`, source it and then run setup.py, CMake or ninja yourself.

export PYTORCH_BUILD_VERSION="$PKG_VERSION"
export PYTORCH_BUILD_NUMBER=1 # above 1, setup.py appends .postN to the version
export MAX_JOBS="$CPU_COUNT"
export CMAKE_GENERATOR=Ninja
export CMAKE_PREFIX_PATH="$PREFIX"
export CMAKE_PROJECT_Torch_INCLUDE="$RECIPE_DIR/project.cmake"
export USE_CCACHE=0 # caching is up to whoever runs the build

# Any value of USE_SYSTEM_LIBS stops setup.py from fetching submodules; the source step has them.
export USE_SYSTEM_LIBS=0
export USE_SYSTEM_EIGEN_INSTALL=1 USE_SYSTEM_SLEEF=1 USE_SYSTEM_NCCL=1 BUILD_CUSTOM_PROTOBUF=0
export OPENSSL_ROOT_DIR="$PREFIX" OpenBLAS_HOME="$PREFIX"

# PyTorch picks its own C++ standard.
CXXFLAGS="$(sed -E 's/ -std=c\+\+[0-9]+//g' <<<" $CXXFLAGS")"
# libtorch is an empty library that exists to load the others, which these would drop.
LDFLAGS="$(sed -E 's/-Wl,(--as-needed|-dead_strip_dylibs)//g' <<<"$LDFLAGS") ${EXTRA_LDFLAGS:-}"
if [[ "$target_platform" == linux-* ]]; then
  # An assembly file of ITT's asks for an executable stack, which glibc 2.41 refuses to a loaded library.
  LDFLAGS+=" -Wl,-z,noexecstack"
fi

if [[ "$USE_CUDA" == 1 ]]; then
  export CUDA_HOME="${CUDA_HOME:-$BUILD_PREFIX}"
  export CUDACXX="$CUDA_HOME/bin/nvcc" CUDAHOSTCXX="$CXX" # never the ones on the machine's PATH
  export CUDNN_ROOT="$PREFIX" MAGMA_HOME="$PREFIX" NCCL_ROOT="$PREFIX"
  export USE_CUDNN="${USE_CUDNN:-1}" USE_NCCL="${USE_NCCL:-$USE_DISTRIBUTED}"
  if [[ "$magma_from" != none ]]; then
    export USE_MAGMA="${USE_MAGMA:-1}"
  fi
  if [[ "$nvcc_from" == conda ]]; then
    CUDA_INC_PATH="$(echo "$PREFIX"/targets/*-linux)" # conda's CUDA headers are not beside nvcc
    export CUDA_INC_PATH
  fi
fi
if [[ "${CONDA_BUILD_CROSS_COMPILATION:-0}" == 1 ]]; then
  export CMAKE_IGNORE_PATH="$PREFIX/bin" # its protoc cannot run here
fi
