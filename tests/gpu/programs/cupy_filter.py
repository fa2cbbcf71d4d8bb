"""Blurs an image through its spectrum, then sorts the pixels."""

import cupy as cp
import numpy as np

image = cp.asarray(np.random.default_rng(0).random((2048, 2048), dtype=np.float32))
for _ in range(3):
    spectrum = cp.fft.rfft2(image)
    spectrum[:, 256:] = 0
    image = cp.fft.irfft2(spectrum)
print("checksum", cp.sort(image.ravel()).get()[::1000].sum(dtype=np.float64))
