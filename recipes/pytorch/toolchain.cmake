# CMake reads this before PyTorch's first line. Releases differ in how they pass variables on to CMake,
# and some do it too late for these.
set(CMAKE_PROJECT_Torch_INCLUDE "${CMAKE_CURRENT_LIST_DIR}/project.cmake")
set(CMAKE_PROJECT_torch_INCLUDE "${CMAKE_CURRENT_LIST_DIR}/project.cmake")  # its name from 2.14

foreach(name CMAKE_SYSTEM_NAME CMAKE_SYSTEM_PROCESSOR CMAKE_SYSTEM_VERSION CMAKE_OSX_SYSROOT)
  if(DEFINED ENV{${name}})
    set(${name} "$ENV{${name}}")
  endif()
endforeach()
