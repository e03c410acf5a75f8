# CMake reads this right after PyTorch's project(); toolchain.cmake sets that up.

# PyTorch only warns of a part that it cannot find, and would compile for hours without it.
function(insist_on_requested_parts)
  foreach(part USE_CUDA USE_CUDNN USE_DISTRIBUTED USE_MAGMA USE_MPI USE_NCCL USE_ROCM)
    if("$ENV{${part}}" STREQUAL "1" AND NOT ${part})
      message(FATAL_ERROR "${part} is 1, but PyTorch switched it off. A warning above says what it did not find.")
    endif()
  endforeach()
endfunction()
cmake_language(DEFER CALL insist_on_requested_parts)

# BUILD_PYTHON=OFF would change libtorch too, so the bindings stay in the build, with nothing in them.
function(empty_the_bindings)
  file(TOUCH "${CMAKE_BINARY_DIR}/no_bindings.cpp")
  set_property(TARGET torch_python PROPERTY SOURCES "${CMAKE_BINARY_DIR}/no_bindings.cpp")
  set_property(TARGET torch_python PROPERTY DISABLE_PRECOMPILE_HEADERS ON)
endfunction()
if("$ENV{WITHOUT_BINDINGS}")
  cmake_language(DEFER CALL empty_the_bindings)
endif()

# Each Python is at the same path as the last, so FindPython would trust what it remembers of that one.
get_directory_property(remembered CACHE_VARIABLES)
list(FILTER remembered INCLUDE REGEX "^_Python")
foreach(name IN LISTS remembered)
  unset(${name} CACHE)
endforeach()

set(PYTHON_SIX_SOURCE_DIR "${PROJECT_SOURCE_DIR}/third_party/python-six")

# The profiler's library and header are sought only beside nvcc, and conda puts them with the other libraries.
if(DEFINED ENV{CUDA_INC_PATH})
  find_library(CUPTI_LIBRARY_PATH cupti PATHS "$ENV{PREFIX}/lib" NO_DEFAULT_PATH)
  find_path(CUDAToolkit_CUPTI_INCLUDE_DIR cupti.h PATHS "$ENV{CUDA_INC_PATH}/include" NO_DEFAULT_PATH)
endif()

# A variant that chooses nvcc's flags gets no others. PyTorch would add debug information, which is slow.
function(restore_from_environment name access)
  if(access STREQUAL "MODIFIED_ACCESS")
    set(${name} "$ENV{${name}}" PARENT_SCOPE)
  endif()
endfunction()
if(DEFINED ENV{CMAKE_CUDA_FLAGS_DEBUG})
  variable_watch(CMAKE_CUDA_FLAGS_DEBUG restore_from_environment)
endif()

if("$ENV{USE_PRECOMPILED_HEADERS}")
  include("${CMAKE_CURRENT_LIST_DIR}/precompiled-headers.cmake")
endif()
