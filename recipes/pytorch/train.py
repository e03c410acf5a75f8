"""Train a small convolutional network to tell horizontal stripes from vertical: train.py cpu|cuda"""

import sys

import torch
from torch import nn

device = torch.device(sys.argv[1])
torch.manual_seed(0)


def batch(size):
    labels = torch.randint(2, (size,))
    stripes = torch.randn(size, 1, 8, 1).expand(-1, -1, -1, 8)
    images = torch.where(labels.bool().view(-1, 1, 1, 1), stripes, stripes.transpose(2, 3))
    return (images + 0.1 * torch.randn(images.shape)).to(device), labels.to(device)


model = nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 2))
optimizer = torch.optim.Adam(model.to(device).parameters(), lr=0.05)
for _ in range(100):
    images, labels = batch(32)
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()

images, labels = batch(200)
accuracy = (model(images).argmax(1) == labels).float().mean().item()
print(f"accuracy on unseen images, on {device}: {accuracy:.2f}")
if accuracy < 0.95:
    sys.exit("The model did not learn.")

if device.type == "cuda":
    matrix = torch.randn(32, 32, dtype=torch.float64, device=device)
    torch.testing.assert_close(torch.linalg.inv(matrix).cpu(), torch.linalg.inv(matrix.cpu()))
