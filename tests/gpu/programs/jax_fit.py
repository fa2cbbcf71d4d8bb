"""Fits one dense layer by gradient descent."""

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def step(weights, batch):
    loss, gradient = jax.value_and_grad(lambda w: jnp.mean((jnp.tanh(batch @ w) - 1) ** 2))(weights)
    return weights - 0.1 * gradient, loss


random = np.random.default_rng(0)
weights = jax.device_put(random.standard_normal((512, 512), dtype=np.float32) / 32)
batch = jax.device_put(random.standard_normal((1024, 512), dtype=np.float32))
for _ in range(3):
    weights, loss = step(weights, batch)
    print("loss", float(loss))
