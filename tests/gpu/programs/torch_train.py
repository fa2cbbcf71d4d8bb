"""Trains a model for a few steps. The allocator is chosen as usual, by PYTORCH_CUDA_ALLOC_CONF."""

import argparse
import sys

import torch
import torch.distributed as dist
from models import MODELS, Training


def eager(training, steps):
    losses = []
    for _ in range(steps):
        with torch.cuda.nvtx.range("step"):
            losses.append(training.step().item())
    return losses


def autotuned(training, steps):
    torch.backends.cudnn.benchmark = True
    return eager(training, steps)


def profiled(training, steps):
    with torch.profiler.profile(profile_memory=True) as profile:
        losses = eager(training, steps)
    allocated = sum(max(event.self_device_memory_usage, 0) for event in profile.events())
    assert allocated > 0, "the profiler has lost its memory view"
    return [*losses, allocated]


def overflowing(training, steps):
    print("losses", eager(training, steps), flush=True)
    activations = training.model(training.batch)
    return activations.repeat(1 << 20, 1, 1)  # Larger than any card.


def compiled(training, steps):
    training.model = torch.compile(training.model)
    return eager(training, steps)


def graphs(training, steps):
    # Libraries must have made their handles and work areas before a capture starts.
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        losses = eager(training, 2)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = training.step()
    for _ in range(steps):
        graph.replay()
        losses.append(loss.item())
    return losses


def nccl(training, steps):
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    losses = [training.step(dist.all_reduce).item() for _ in range(steps)]
    dist.destroy_process_group()
    return losses


def main():
    modes = {
        mode.__name__: mode for mode in (eager, autotuned, profiled, overflowing, compiled, graphs, nccl)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, default="tiny")
    parser.add_argument("--mode", choices=modes, default="eager")
    parser.add_argument("--steps", type=int, default=3)
    options = parser.parse_args()

    torch.use_deterministic_algorithms(True)
    print("losses", modes[options.mode](Training(options.model), options.steps))
    print("max_memory_allocated", torch.cuda.max_memory_allocated(), file=sys.stderr)


if __name__ == "__main__":
    main()
