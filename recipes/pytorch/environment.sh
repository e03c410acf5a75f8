# What to build comes from the variant's `env`; this says where conda keeps things.
# In `recipes shell pytorch`, source it and then run pip, CMake or ninja yourself.

export PYTORCH_BUILD_VERSION="$PKG_VERSION"
export PYTORCH_BUILD_NUMBER=1 # above 1, .postN is appended to the version
export PACKAGE_TYPE=conda     # or a copy of OpenMP is bundled on macOS
export MAX_JOBS="$CPU_COUNT"
export CMAKE_GENERATOR=Ninja
export CMAKE_PREFIX_PATH="$PREFIX"
export DIST_EXTRA_CONFIG="$RECIPE_DIR/wheel.cfg"
export USE_CCACHE=0 # caching is up to whoever runs the build
# The code generator walks sets. In a new order each time, its files would miss the compiler cache.
export PYTHONHASHSEED=0

export CMAKE_TOOLCHAIN_FILE="$RECIPE_DIR/toolchain.cmake"
if [[ "${CONDA_BUILD_CROSS_COMPILATION:-0}" == 1 ]]; then
  for argument in $CMAKE_ARGS; do
    case "$argument" in -DCMAKE_SYSTEM_* | -DCMAKE_OSX_*) export "${argument#-D}" ;; esac
  done
  export CMAKE_IGNORE_PATH="$PREFIX/bin" # its protoc cannot run here
  # The answers to two checks that would run a program.
  export COMPILER_WORKS_EXITCODE=0 COMPILER_WORKS_EXITCODE__TRYRUN_OUTPUT= PYTORCH_BLAS_USE_CBLAS_DOT=ON
fi

# Any value of USE_SYSTEM_LIBS stops an older setup.py from fetching submodules; the source step has them.
export USE_SYSTEM_LIBS=0
export USE_SYSTEM_EIGEN_INSTALL=1 USE_SYSTEM_SLEEF=1 USE_SYSTEM_NCCL=1 BUILD_CUSTOM_PROTOBUF=0
export OpenBLAS_HOME="$PREFIX"

# conda's flags name the output, and ninja compiles a file again when its flags change.
CFLAGS="${CFLAGS//"/conda/$PKG_NAME-"//conda/pytorch-}"
CXXFLAGS="${CXXFLAGS//"/conda/$PKG_NAME-"//conda/pytorch-}"
# PyTorch picks its own C++ standard and symbol visibility, and makes errors of warnings that vary by compiler.
CXXFLAGS="$(sed -E 's/ (-std=c\+\+[0-9]+|-fvisibility-inlines-hidden)//g' <<<" $CXXFLAGS") -w"
CFLAGS+=" -w"
# libtorch is an empty library that exists to load the others, which these would drop.
LDFLAGS="$(sed -E 's/-Wl,(--as-needed|-dead_strip_dylibs)//g' <<<"$LDFLAGS") ${EXTRA_LDFLAGS:-}"
# Symbols are bound on first use, so that torch loads where there is no GPU driver.
LDFLAGS="${LDFLAGS//-z,now/-z,lazy}"
if [[ "$target_platform" == linux-* ]]; then
  # An assembly file of ITT's asks for an executable stack, which glibc 2.41 refuses to a loaded library.
  LDFLAGS+=" -Wl,-z,noexecstack"
fi

if [[ "$USE_CUDA" == 1 ]]; then
  export CUDA_HOME="${CUDA_HOME:-$BUILD_PREFIX}"
  export CUDACXX="$CUDA_HOME/bin/nvcc" CUDAHOSTCXX="$CXX" # never the ones on the machine's PATH
  export CUDNN_ROOT="$PREFIX" MAGMA_HOME="$PREFIX" NCCL_ROOT="$PREFIX"
  export USE_CUDNN="${USE_CUDNN:-1}" USE_NCCL="${USE_NCCL:-$USE_DISTRIBUTED}"
  if [[ "$magma_from" == none ]]; then
    export USE_MAGMA=0 # or it takes the machine's
  fi
  export USE_MAGMA="${USE_MAGMA:-1}"
  if [[ "$nvcc_from" == conda ]]; then
    CUDA_INC_PATH="$(echo "$PREFIX"/targets/*-linux)" # conda's CUDA headers are not beside nvcc
    export CUDA_INC_PATH
  fi
fi
