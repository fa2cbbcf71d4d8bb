"""Each scenario works TensorFlow's arena, and the program prints its get_memory_info()."""

import tensorflow as tf
from scenario import MIB, run

kept = []


def mixed():
    for size in range(1, 30):
        kept.append(tf.fill([size, 100_000], 1.0))  # mixed
        if size % 3:
            del kept[len(kept) // 2]


def capped():
    limit = tf.config.LogicalDeviceConfiguration(memory_limit=1024)
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("GPU")[0], [limit])
    while True:
        kept.append(tf.fill([75 * MIB], 1.0))  # capped


def figures():
    peak = tf.config.experimental.get_memory_info("GPU:0")["peak"]
    return {"pools": {"TensorFlow": {"peak_used_bytes": peak}}}


run(globals(), figures)
