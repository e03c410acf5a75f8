"""Run torchaudio's compiled operators, and write and read a file: check.py cpu|cuda"""

import math
import sys

import torch
import torchaudio
from torchaudio import functional

device = torch.device(sys.argv[1])

# y[n] = x[n] + y[n-1] / 2 halves an impulse at each step.
impulse, feedback, forward = (torch.tensor(x, device=device) for x in ([1.0, 0, 0], [1, -0.5], [1.0, 0]))
assert functional.lfilter(impulse, feedback, forward).tolist() == [1, 0.5, 0.25]

# Two frames and one token: two alignments, each three steps of chance 1/2. There is no Python fallback.
targets, frames, tokens = (torch.tensor(x, dtype=torch.int32, device=device) for x in ([[1]], [2], [1]))
loss = functional.rnnt_loss(torch.zeros(1, 2, 2, 2, device=device), targets, frames, tokens, blank=0)
assert math.isclose(loss.item(), math.log(4), rel_tol=1e-5), loss

print(f"lfilter and rnnt_loss on {device}: ok")

# From 2.9, files are left to torchcodec.
if [int(part) for part in torchaudio.__version__.split(".")[:2]] < [2, 9]:
    tone = 0.5 * torch.sin(2 * math.pi * 440 * torch.arange(8000) / 8000).unsqueeze(0)
    torchaudio.save("tone.wav", tone, 8000)
    loaded, rate = torchaudio.load("tone.wav")
    assert rate == 8000 and torch.fft.rfft(loaded).abs().argmax() == 440
    print("WAV: ok")
