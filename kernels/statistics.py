"""Mean, variance, skewness, kurtosis, median, minimum and maximum, of finite values."""

import numpy as np
from numba import types
from numpy import float32 as f32

from .intrinsics import fmax
from .jit import MATRIX, VECTOR, inline, kernel


@inline
def _to_sort_key(bits: np.int32) -> np.int32:
    """Map a float's bits to an integer that sorts like the float. The mapping is its own inverse."""
    return np.int32(bits ^ (np.int32(bits >> 31) & 0x7FFFFFFF))


@inline
def _from_sort_key(key: np.signedinteger) -> f32:
    return np.int32(_to_sort_key(np.int32(key))).view(f32)


@inline
def _find_median(keys: np.ndarray, low: np.int64, high: np.int64) -> f32:
    """Bisect the key range. Counting vectorises, so this is faster than sorting or selection."""
    half_count, is_odd = len(keys) // 2, len(keys) % 2
    while low < high:
        pivot = np.int32((low + high + 1) >> 1)
        below_count, min_distance, max_distance = np.int32(0), np.uint32(0xFFFFFFFF), np.uint32(0)
        for i in range(len(keys)):
            below_count = np.int32(below_count + np.int32(keys[i] < pivot))
            distance = np.uint32(keys[i] - pivot)  # wraps around, so that the nearest key below is the largest
            min_distance, max_distance = min(min_distance, distance), max(max_distance, distance)
        lower_key, upper_key = np.int32(pivot + max_distance), np.int32(pivot + min_distance)
        if below_count == half_count:
            return (
                _from_sort_key(upper_key)
                if is_odd
                else f32(0.5) * (_from_sort_key(lower_key) + _from_sort_key(upper_key))
            )
        if below_count == half_count + is_odd:
            return _from_sort_key(lower_key)
        low, high = (low, np.int64(lower_key)) if below_count > half_count else (np.int64(upper_key), high)
    return _from_sort_key(low)


@kernel((MATRIX, types.int32[::1], MATRIX))
def compute_row_statistics(rows: np.ndarray, keys: np.ndarray, out: np.ndarray) -> None:
    """Write `out[statistic, row]`. `keys` is a scratch buffer for one row."""
    column_count = rows.shape[1]
    for row in range(len(rows)):
        values = rows[row]
        value_sum = square_sum = cube_sum = fourth_power_sum = 0.0
        min_key, max_key = np.int32(2**31 - 1), np.int32(-(2**31))
        for i in range(column_count):
            keys[i] = key = _to_sort_key(f32(values[i]).view(np.int32))
            min_key, max_key = min(min_key, key), max(max_key, key)
        for i in range(column_count):
            value_sum += values[i]
        mean = value_sum / column_count
        for i in range(column_count):
            deviation = values[i] - mean
            square = deviation * deviation
            square_sum += square
            cube_sum += square * deviation
            fourth_power_sum += square * square
        variance = square_sum / column_count
        is_constant = _from_sort_key(max_key) - _from_sort_key(min_key) <= 1e-6 * abs(mean)
        out[0, row] = mean
        out[1, row] = variance
        out[2, row] = 0 if is_constant else cube_sum / column_count / (variance * np.sqrt(variance))
        out[3, row] = 0 if is_constant else fourth_power_sum / column_count / (variance * variance)
        out[4, row] = _find_median(keys, np.int64(min_key), np.int64(max_key))
        out[5, row] = _from_sort_key(min_key)
        out[6, row] = _from_sort_key(max_key)


@kernel((MATRIX, VECTOR))
def compute_column_medians(values: np.ndarray, out: np.ndarray) -> None:
    """Write each column's median. `values` is partially bubble-sorted in place, the fastest method for few rows."""
    row_count = len(values)
    for last_row in range(row_count - 1, (row_count - 1) // 2 - 1, -1):
        for row in range(last_row):
            lower_row, upper_row = values[row], values[row + 1]
            for column in range(len(out)):
                a, b = lower_row[column], upper_row[column]
                lower_row[column], upper_row[column] = -fmax(-a, -b), fmax(a, b)
    for column in range(len(out)):
        out[column] = (values[(row_count - 1) // 2, column] + values[row_count // 2, column]) * f32(0.5)
