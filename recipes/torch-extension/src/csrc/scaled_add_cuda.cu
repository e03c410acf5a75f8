#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

#include "arguments.h"

static __global__ void add_scaled(const float* in, float* out, float scale, int64_t size) {
  const int64_t i = static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < size) out[i] += scale * in[i];
}

static at::Tensor scaled_add_cuda(const at::Tensor& x, const at::Tensor& y, double scale) {
  check_arguments(x, y);
  const c10::cuda::CUDAGuard on_device(x.device());
  const at::Tensor dense_x = x.contiguous();
  at::Tensor result = y.clone(at::MemoryFormat::Contiguous);
  const int64_t size = result.numel();
  if (size == 0) return result;

  constexpr int threads = 256;
  add_scaled<<<(size + threads - 1) / threads, threads, 0, c10::cuda::getCurrentCUDAStream()>>>(
      dense_x.data_ptr<float>(), result.data_ptr<float>(), scale, size);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return result;
}

TORCH_LIBRARY_IMPL(torch_extension, CUDA, m) { m.impl("scaled_add", scaled_add_cuda); }
