"""Samples autocorrelations at the multiples of a beat period."""

import numpy as np
from numba import types
from numpy import float32 as f32

from .jit import FLOAT, MATRIX, VECTOR, kernel
from .vector_math import exp2

_LOG2_E = f32(np.log2(np.e))


@kernel((MATRIX, types.int64[:, ::1], MATRIX, MATRIX, FLOAT, MATRIX))
def sample_combs(
    curves: np.ndarray,
    lags: np.ndarray,
    floor_weights: np.ndarray,
    ceiling_weights: np.ndarray,
    floor: float,
    out: np.ndarray,
) -> None:
    """Interpolate each curve between `lags` and `lags + 1`. `out` has a row per candidate, ordered by (curve, ratio).

    The values are divided by their RMS plus `floor`. Further columns of `out` are left unchanged.
    """
    ratio_count, square_sum = lags.shape[1], f32(0)
    for candidate_index in range(len(lags)):
        for index in range(len(curves)):
            curve, row = curves[index], out[candidate_index, index * ratio_count :]
            for ratio_index in range(ratio_count):
                lag = np.uint64(lags[candidate_index, ratio_index])
                value = (
                    curve[lag] * floor_weights[candidate_index, ratio_index]
                    + curve[lag + np.uint64(1)] * ceiling_weights[candidate_index, ratio_index]
                )
                row[ratio_index], square_sum = value, square_sum + value * value
    column_count = len(curves) * ratio_count
    scale = f32(1) / (np.sqrt(square_sum / f32(len(lags) * column_count)) + floor)
    for candidate_index in range(len(lags)):
        for column in range(column_count):
            out[candidate_index, column] *= scale


@kernel((VECTOR, types.float64[::1], types.int64, VECTOR))
def average_multiples(curve: np.ndarray, periods: np.ndarray, multiple_count: int, out: np.ndarray) -> None:
    """Write the mean of `curve` at the first multiples of each period.

    The interpolation is Gaussian: linear interpolation peaks only at integer lags, so 120 BPM would become 120.2.
    """
    for index in range(len(periods)):
        out[index] = 0
    for multiple in range(1, multiple_count + 1):
        for index in range(len(periods)):
            lag, weighted_sum, weight_sum = periods[index] * multiple, f32(0), f32(0)
            for offset in range(-2, 3):
                neighbour_lag = min(int(lag + 0.5) + offset, len(curve) - 1)
                weight = exp2(-_LOG2_E * f32(neighbour_lag - lag) ** 2)
                weighted_sum, weight_sum = weighted_sum + weight * curve[np.uint64(neighbour_lag)], weight_sum + weight
            out[index] += weighted_sum / (weight_sum * f32(multiple_count))
