"""Compare the operator with PyTorch's own arithmetic: check.py cpu|cuda"""

import sys

import torch
from torch_extension import scaled_add

x, y = torch.randn(2, 1000, 3, device=sys.argv[1])
torch.testing.assert_close(scaled_add(x.t(), y.t(), 2.5), (2.5 * x + y).t())
assert scaled_add(x[:0], y[:0], 1.0).shape == (0, 3)

has_cuda_kernel = torch._C._dispatch_has_kernel_for_dispatch_key("torch_extension::scaled_add", "CUDA")
assert has_cuda_kernel == (torch.version.cuda is not None or torch.version.hip is not None)
print(f"scaled_add on {x.device}: ok")
