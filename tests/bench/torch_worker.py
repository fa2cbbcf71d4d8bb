"""Times PyTorch for workers.py. A request is "tensor" or the name of a model to train."""

import functools
import gc
import os
import sys
import time
from pathlib import Path

import torch

sys.path.append(str(Path(__file__).resolve().parents[1] / "gpu/programs"))
from models import Training

PYTHON_FRAMES = 20
TENSORS_PER_BATCH = 2000
STEPS_PER_BATCH = {"resnet50": 1, "tiny": 3}
DEVICE = torch.device("cuda", 0)

training = functools.cache(Training)


def time_tensors(frames_left):
    if frames_left > 1:
        return time_tensors(frames_left - 1)
    start = time.perf_counter_ns()
    for _ in range(TENSORS_PER_BATCH):
        torch.empty(1024, device=DEVICE)
    return (time.perf_counter_ns() - start) / TENSORS_PER_BATCH


def time_steps(model):
    step = training(model).step
    if model == "tiny":  # Takes the GPU and the caches back from the previous worker.
        step()
    torch.ones(1, device=DEVICE).item()
    start = time.perf_counter_ns()
    for _ in range(STEPS_PER_BATCH[model]):
        step()
    torch.cuda.synchronize()
    return (time.perf_counter_ns() - start) / STEPS_PER_BATCH[model]


def main():
    if "--record-history" in sys.argv:
        torch.cuda.memory._record_memory_history()
    # Both would add more noise than the cost being measured: collections, and waking the autograd thread.
    gc.disable()
    torch.autograd.set_multithreading_enabled(False)
    print(os.getpid(), torch.cuda.get_device_name(), flush=True)
    for request in map(str.strip, sys.stdin):
        # The module and main() are two of the frames.
        print(time_tensors(PYTHON_FRAMES - 2) if request == "tensor" else time_steps(request), flush=True)


if __name__ == "__main__":
    main()
