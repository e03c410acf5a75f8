# PyTorch's own precompiled header leaves the operators out, to keep a developer's incremental
# builds short. A package is compiled whole, and parsing them once halves the time of most files.
function(precompile_operator_headers)
  set(cxx "$<COMPILE_LANGUAGE:CXX>")
  target_precompile_headers(torch_cpu PRIVATE
    "$<${cxx}:ATen/ATen.h>"
    "$<${cxx}:torch/library.h>"
    "$<${cxx}:torch/csrc/jit/api/module.h>")
  target_precompile_headers(torch_python PRIVATE
    "$<${cxx}:torch/csrc/python_headers.h>"
    "$<${cxx}:torch/csrc/jit/python/pybind_utils.h>")

  # The only definition on these files is the one that forbids them the operator headers.
  get_directory_property(core_sources DIRECTORY caffe2 DEFINITION ATen_CORE_SRCS)
  set_property(SOURCE ${core_sources} TARGET_DIRECTORY torch_cpu PROPERTY COMPILE_DEFINITIONS "")

  # These two define things that the operator headers would already have defined.
  set(generated "${CMAKE_BINARY_DIR}/aten/src/ATen")
  set_property(SOURCE "${generated}/UfuncCPU_add.cpp" "${generated}/core/TensorMethods.cpp"
    TARGET_DIRECTORY torch_cpu PROPERTY SKIP_PRECOMPILE_HEADERS ON)
endfunction()

cmake_language(DEFER CALL precompile_operator_headers)
