#include <Python.h>
#include <torch/library.h>

#include "arguments.h"

static at::Tensor scaled_add_cpu(const at::Tensor& x, const at::Tensor& y, double scale) {
  check_arguments(x, y);
  const at::Tensor dense_x = x.contiguous();
  at::Tensor result = y.clone(at::MemoryFormat::Contiguous);
  const float* in = dense_x.data_ptr<float>();
  float* out = result.data_ptr<float>();
  for (int64_t i = 0, size = result.numel(); i < size; ++i) out[i] += static_cast<float>(scale) * in[i];
  return result;
}

TORCH_LIBRARY(torch_extension, m) { m.def("scaled_add(Tensor x, Tensor y, float scale) -> Tensor"); }
TORCH_LIBRARY_IMPL(torch_extension, CPU, m) { m.impl("scaled_add", scaled_add_cpu); }

// An empty module, so that `import` can load this library.
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_C"};
PyMODINIT_FUNC PyInit__C() { return PyModule_Create(&definition); }
