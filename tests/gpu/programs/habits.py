"""Bad habits in PyTorch and JAX. With "repaired", each follows the report's advice. It prints what the habit
cost: failures, retries, milliseconds or MiB. Usage: habits.py NAME [repaired]"""

import sys
import time

MIB = 1 << 20


def tensor(mebibytes):
    import torch

    return torch.empty(int(mebibytes * MIB), dtype=torch.uint8, device="cuda")


def fragmentation(_):
    """Needs a card of 4 GiB. Its repair is in the environment."""
    statistics, activations = [], []
    for _ in range(6):
        tensor(512)  # Freed at once, so that the next two share its segment.
        statistics.append(tensor(16))
        activations.append(tensor(490))
    time.sleep(2)  # The work that uses them.
    activations.clear()
    print("cost 1", flush=True)
    tensor(1536)
    return 0


def retry(repaired):
    """Needs a card of 4 GiB."""
    import torch

    for step in range(40):
        tensor(2600 if repaired else 2000 + 15 * step).zero_()
    return torch.cuda.memory_stats()["num_alloc_retries"]


def train(steps, after_step):
    import torch
    from models import Training

    training = Training("transformer")
    training.step().item()
    start = time.perf_counter()
    for _ in range(steps):
        training.step()
        after_step(training)
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1000


def flushing(repaired):
    import torch

    # One flush a step costs a tenth of its time, which is no more than two processes differ by.
    def use_scratch(_):
        for _ in range(20):
            torch.empty(32 * MIB, dtype=torch.uint8, device="cuda")
            if not repaired:
                torch.cuda.empty_cache()

    return train(150, use_scratch)


def growth(repaired):
    import torch

    history = []

    def evaluate(training):
        with torch.no_grad():
            output = training.batch * 2
        history.append(output.mean().item() if repaired else output)

    train(100, evaluate)
    return torch.cuda.memory_allocated() / MIB


def preallocation(_):
    """Needs a card of 16 GiB. Its repair is in the environment."""
    import cupy
    import jax.numpy

    jax.numpy.ones(1024).block_until_ready()
    print("cost 1", flush=True)
    globals()["kept"] = cupy.zeros(6 << 30, dtype="u1")
    return 0


if __name__ == "__main__":
    print("cost", globals()[sys.argv[1]](len(sys.argv) > 2))
