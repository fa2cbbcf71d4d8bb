"""Each scenario works XLA's arena, and the program prints its memory_stats()."""

import contextlib

import jax
import jax.numpy as jnp
import numpy as np
from scenario import MIB, run

kept = []


@jax.jit
def train_step(weights, inputs):
    gradients = jax.grad(lambda all_weights: sum(jnp.tanh(w * inputs).sum() for w in all_weights))(weights)
    return [w - 0.1 * g for w, g in zip(weights, gradients, strict=True)]


def mixed():
    weights = [jax.device_put(np.full((512, 1024), 0.01, "f4")) for _ in range(4)]
    for _ in range(20):
        weights = jax.block_until_ready(train_step(weights, np.ones((512, 1024), "f4")))  # mixed
    kept.append(weights)
    return float(np.asarray(weights[0])[0, 0])


@jax.jit
def widen(row):
    return jnp.broadcast_to(row, (480, MIB))


def capped():
    kept.append(jnp.ones(512 * MIB, "f4").block_until_ready())
    kept.append(widen(np.ones(MIB, "f4")).block_until_ready())  # capped


def deferred():
    kept.append(jnp.ones(512 * MIB, "f4"))
    poisoned = widen(np.ones(MIB, "f4"))  # deferred
    kept.append(jnp.ones(1024) + 1)
    return float(poisoned[0, 0])


def caught():
    with contextlib.suppress(jax.errors.JaxRuntimeError):
        deferred()
    kept.append((jnp.ones(2048) + 1).block_until_ready())
    raise KeyError("this has nothing to do with memory")


def too_large():
    for _ in range(3):
        kept.append(widen(np.ones(MIB, "f4")).block_until_ready())  # too-large


def figures():
    stats = jax.devices()[0].memory_stats()
    return {
        "pools": {"XLA": {"allocations": stats["num_allocs"], "peak_used_bytes": stats["peak_bytes_in_use"]}}
    }


run(globals(), figures)
