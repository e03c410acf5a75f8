# CMake reads this right after PyTorch's project(); environment.sh sets that up.

# PyTorch only warns of a part that it cannot find, and would compile for hours without it.
function(insist_on_requested_parts)
  foreach(part USE_CUDA USE_CUDNN USE_MAGMA USE_MPI USE_NCCL USE_ROCM)
    if("$ENV{${part}}" STREQUAL "1" AND NOT ${part})
      message(FATAL_ERROR "${part} is 1, but PyTorch switched it off. A warning above says what it did not find.")
    endif()
  endforeach()
endfunction()
cmake_language(DEFER CALL insist_on_requested_parts)

# Newer releases have no copy of six, and NNPACK would download one.
if(NOT EXISTS "${PROJECT_SOURCE_DIR}/third_party/python-six")
  set(PYTHON_SIX_SOURCE_DIR "$ENV{SP_DIR}")
endif()

# The profiler's library is sought only beside nvcc, and conda puts it with the other libraries.
if(DEFINED ENV{CUDA_INC_PATH})
  find_library(CUPTI_LIBRARY_PATH cupti PATHS "$ENV{PREFIX}/lib" NO_DEFAULT_PATH)
endif()

if("$ENV{USE_PRECOMPILED_HEADERS}")
  include("${CMAKE_CURRENT_LIST_DIR}/precompiled-headers.cmake")
endif()
