"""Trains for a few steps. An argument, in bytes, plants a regression on one line."""

import sys

import torch
from models import Training

training = Training("transformer")
history = torch.zeros(int(sys.argv[1]), dtype=torch.uint8, device="cuda")  # planted
for _ in range(5):
    training.step().item()
