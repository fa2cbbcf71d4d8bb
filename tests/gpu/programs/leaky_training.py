"""Trains for so many steps, keeps a tensor every hundredth, and prints PyTorch's own counts."""

import json
import sys

import torch
from models import Training

training = Training("tiny")
kept = []
for step in range(int(sys.argv[1])):
    training.step()
    if step % 100 == 0:
        kept.append(torch.empty(4 << 20, dtype=torch.uint8, device="cuda"))  # planted
statistics = torch.cuda.memory_stats()
print(json.dumps([statistics["allocation.all.allocated"], statistics["allocated_bytes.all.peak"]]))
