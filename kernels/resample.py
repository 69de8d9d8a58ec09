"""Polyphase filtering."""

import numpy as np
from numpy import float32 as f32

from .intrinsics import create_fixed_length_dot
from .jit import INDICES, INT, MATRIX, SAMPLES, VECTOR, inline, kernel
from .lanes import LANE_COUNT, broadcast, load, reduce_sum

TAP_GROUP_SIZE = 24  # filter lengths are multiples of this
_dot = create_fixed_length_dot(TAP_GROUP_SIZE)


@kernel((VECTOR, MATRIX, INDICES, INT, INT, VECTOR))
def apply_polyphase_filter(
    source: np.ndarray, filters: np.ndarray, offsets: np.ndarray, phase: int, down_factor: int, out: np.ndarray
) -> None:
    """Write the dot product of `filters.flat[offsets[t % up_factor]:]` and `source[t // up_factor:]` to `out[i]`.

    `t` is `phase + i * down_factor`, and `up_factor` is `len(offsets)`.
    """
    up_factor, tap_count = len(offsets), filters.shape[1]
    sample_step, phase_step = down_factor // up_factor, down_factor % up_factor
    start, group_count = 0, tap_count // TAP_GROUP_SIZE
    for i in range(len(out)):
        offset = offsets[np.uint64(phase)]
        accumulator = _dot(source, start, filters, offset)
        for group in range(1, group_count):
            accumulator += _dot(source, start + group * TAP_GROUP_SIZE, filters, offset + group * TAP_GROUP_SIZE)
        out[i] = accumulator
        phase += phase_step
        carry = phase >= up_factor
        phase -= up_factor if carry else 0
        start += sample_step + carry


DECIMATOR_TAP_COUNT = 12  # taps per unit of the decimation factor


@inline
def _decimate_by_factor(source: np.ndarray, taps: np.ndarray, factor: int, out: np.ndarray) -> None:
    """Four outputs share each load. The last four may overlap the previous four."""
    for start in range(0, len(out), 4):
        i = min(start, len(out) - 4)
        a = b = c = d = broadcast(f32(0))
        for tap in range(0, factor * DECIMATOR_TAP_COUNT, LANE_COUNT):
            weights, offset = load(taps, tap), factor * i + tap
            a, b = a + weights * load(source, offset), b + weights * load(source, offset + factor)
            c, d = c + weights * load(source, offset + 2 * factor), d + weights * load(source, offset + 3 * factor)
        for index, products in enumerate((a, b, c, d)):
            out[np.uint64(i + index)] = reduce_sum(products)


@kernel((SAMPLES, VECTOR, VECTOR))
def decimate(source: np.ndarray, taps: np.ndarray, out: np.ndarray) -> None:
    """Filter and downsample by 2, 4 or 8, depending on `len(taps)`. Every output's taps must lie within `source`."""
    if len(taps) == 8 * DECIMATOR_TAP_COUNT:  # the common case, unrolled
        _decimate_by_factor(source, taps, 8, out)
    else:
        _decimate_by_factor(source, taps, len(taps) // DECIMATOR_TAP_COUNT, out)
