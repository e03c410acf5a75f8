import torch

from . import _C  # noqa: F401  (loading it registers the operator)


def scaled_add(x, y, scale):
    """scale * x + y, for float32 tensors of one shape on one device."""
    return torch.ops.torch_extension.scaled_add(x, y, scale)
