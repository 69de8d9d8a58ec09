"""A dense layer of a small neural network. BLAS would start its own threads, and its rounding depends on batch size."""

import numpy as np

from .jit import MATRIX, VECTOR, kernel
from .lanes import LANE_COUNT, broadcast, load, maximum, store


@kernel((MATRIX, MATRIX, VECTOR, MATRIX))
def apply_dense_relu(inputs: np.ndarray, weights: np.ndarray, biases: np.ndarray, out: np.ndarray) -> None:
    """Write `max(inputs @ weights + biases, 0)`. `out` must have at least eight columns."""
    last_row, unit_count = len(out) - 1, out.shape[1]
    for row in range(0, len(out), 4):  # four rows and two vectors of units stay in registers
        a, b, c, d = row, min(row + 1, last_row), min(row + 2, last_row), min(row + 3, last_row)
        for start in range(0, unit_count, 2 * LANE_COUNT):
            low, high = min(start, unit_count - LANE_COUNT), min(start + LANE_COUNT, unit_count - LANE_COUNT)
            a_low = b_low = c_low = d_low = load(biases, low)
            a_high = b_high = c_high = d_high = load(biases, high)
            for k in range(inputs.shape[1]):
                w_low, w_high = load(weights, k * unit_count + low), load(weights, k * unit_count + high)
                x_a, x_b = broadcast(inputs[a, k]), broadcast(inputs[b, k])
                x_c, x_d = broadcast(inputs[c, k]), broadcast(inputs[d, k])
                a_low = a_low + x_a * w_low
                b_low = b_low + x_b * w_low
                c_low = c_low + x_c * w_low
                d_low = d_low + x_d * w_low
                a_high, b_high = a_high + x_a * w_high, b_high + x_b * w_high
                c_high, d_high = c_high + x_c * w_high, d_high + x_d * w_high
            for index, values in zip((a, b, c, d), (a_low, b_low, c_low, d_low)):  # noqa: B905
                store(out, index * unit_count + low, maximum(values, broadcast(np.float32(0))))
            for index, values in zip((a, b, c, d), (a_high, b_high, c_high, d_high)):  # noqa: B905
                store(out, index * unit_count + high, maximum(values, broadcast(np.float32(0))))
