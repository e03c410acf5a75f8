"""Run torchvision's compiled operators and codecs: check.py cpu|cuda"""

import sys

import torch
from torchvision import io, ops

device = torch.device(sys.argv[1])

boxes = torch.tensor([[0.0, 0, 10, 10], [1, 1, 10, 10], [20, 20, 30, 30]], device=device)
kept = ops.nms(boxes, torch.tensor([0.9, 0.8, 0.7], device=device), iou_threshold=0.5)
assert kept.tolist() == [0, 2], kept

features = torch.ones(1, 1, 32, 32, device=device, requires_grad=True)
ops.roi_align(features, [boxes], output_size=2).sum().backward()
assert round(features.grad.sum().item()) == 3 * 2 * 2, features.grad.sum()

image = torch.arange(0, 256, 8, dtype=torch.uint8).expand(3, 32, 32).contiguous()
assert torch.equal(io.decode_png(io.encode_png(image)), image)
jpeg_error = (io.decode_jpeg(io.encode_jpeg(image, quality=95)).int() - image.int()).abs().max()
assert jpeg_error <= 4, jpeg_error
print(f"nms and roi_align on {device}, PNG and JPEG: ok")
