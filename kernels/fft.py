"""The power spectra of eight real frames at once, one in each lane.

Lanes need no shuffling between butterflies, and downstream kernels read the same layout. `docs/performance.md`
compares this FFT's speed with pyFFTW's.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numpy import float32 as f32

from .jit import INDICES, INT, MATRIX, SAMPLES, VECTOR, inline, kernel
from .lanes import LANE_COUNT, broadcast, load, load_columns, store

POINT_SIZE = 2 * LANE_COUNT  # floats per complex point of the work array: the real parts, then the imaginary parts
FFT_PLAN = types.Tuple((VECTOR, MATRIX, INDICES, VECTOR))
type FftPlan = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def allocate_aligned(*shape: int) -> np.ndarray:
    """Allocate uninitialised float32 values aligned to a cache line, so that no vector spans two lines."""
    buffer = np.empty(math.prod(shape) + POINT_SIZE, f32)
    return buffer[-buffer.ctypes.data % 64 // buffer.itemsize :][: len(buffer) - POINT_SIZE].reshape(shape)


def allocate_aligned_zeros(*shape: int) -> np.ndarray:
    array = allocate_aligned(*shape)
    array.fill(0)
    return array


def factorize(point_count: int) -> list[int]:
    """Return the factors 5, 3 and 2 of `point_count`, in the order of the FFT's stages."""
    radices = []
    for radix in 5, 3, 2:
        while point_count % radix == 0:
            radices.append(radix)
            point_count //= radix
    return radices


def create_fft_plan(window: np.ndarray) -> FftPlan:
    """Return a single-thread plan: the window, twiddle factors, digit-reversed indices and a work buffer."""
    size = len(window)
    angles = 2 * np.pi * np.arange(size) / size
    digit_reversed = np.zeros(1, np.int64)
    for radix in reversed(factorize(size // 2)):
        digit_reversed = (digit_reversed[:, None] + len(digit_reversed) * np.arange(radix)).ravel()
    twiddles = np.column_stack([np.cos(angles), np.sin(angles)])
    return window.astype(f32), twiddles.astype(f32), digit_reversed, allocate_aligned_zeros(size * LANE_COUNT)


@inline
def load_point(work: np.ndarray, index: int) -> tuple[Any, Any]:
    return load(work, index * POINT_SIZE), load(work, index * POINT_SIZE + LANE_COUNT)


@inline
def store_point(work: np.ndarray, index: int, re: Any, im: Any) -> None:
    store(work, index * POINT_SIZE, re)
    store(work, index * POINT_SIZE + LANE_COUNT, im)


@inline
def store_twiddled(work: np.ndarray, index: int, re: Any, im: Any, twiddles: np.ndarray, twiddle_index: int) -> None:
    cos, sin = broadcast(twiddles[np.uint64(twiddle_index), 0]), broadcast(twiddles[np.uint64(twiddle_index), 1])
    store_point(work, index, re * cos + im * sin, im * cos - re * sin)


@inline
def _compute_butterfly(work: np.ndarray, index: int, step: int) -> tuple[Any, ...]:
    """Compute a radix-4 butterfly, with its outputs in bit-reversed order."""
    (a_re, a_im), (b_re, b_im) = load_point(work, index), load_point(work, index + step)
    (c_re, c_im), (d_re, d_im) = load_point(work, index + 2 * step), load_point(work, index + 3 * step)
    even_re, even_im, odd_re, odd_im = a_re + c_re, a_im + c_im, b_re + d_re, b_im + d_im
    diff_re, diff_im, cross_re, cross_im = a_re - c_re, a_im - c_im, b_im - d_im, d_re - b_re
    return (
        *(even_re + odd_re, even_im + odd_im, even_re - odd_re, even_im - odd_im),
        *(diff_re + cross_re, diff_im + cross_im, diff_re - cross_re, diff_im - cross_im),
    )


@inline
def run_radix4_fft(work: np.ndarray, offset: int, length: int, twiddles: np.ndarray) -> None:
    """Run an in-place decimation-in-frequency FFT. `length` must be a power of 4."""
    stage_size = length
    while stage_size > 4:
        step, stride = stage_size // 4, len(twiddles) // stage_size
        for start in range(offset, offset + length, stage_size):
            for k in range(step):
                index, outputs = start + k, _compute_butterfly(work, start + k, step)
                store_point(work, index, outputs[0], outputs[1])
                store_twiddled(work, index + step, outputs[2], outputs[3], twiddles, 2 * k * stride)
                store_twiddled(work, index + 2 * step, outputs[4], outputs[5], twiddles, k * stride)
                store_twiddled(work, index + 3 * step, outputs[6], outputs[7], twiddles, 3 * k * stride)
        stage_size = step
    for index in range(offset, offset + length, 4):
        outputs = _compute_butterfly(work, index, 1)
        for output_index in range(4):
            store_point(work, index + output_index, outputs[2 * output_index], outputs[2 * output_index + 1])


@inline
def load_windowed(samples: np.ndarray, starts: tuple[int, ...], window: np.ndarray, offset: int) -> tuple[Any, ...]:
    a, b, c, d = load_columns(samples, starts, offset)
    weights = window[np.uint64(offset) :]
    return a * broadcast(weights[0]), b * broadcast(weights[1]), c * broadcast(weights[2]), d * broadcast(weights[3])


@inline
def get_frame_starts(offset: int, hop: int, max_offset: int) -> tuple[int, ...]:
    return (
        *(offset, min(offset + hop, max_offset), min(offset + 2 * hop, max_offset), min(offset + 3 * hop, max_offset)),
        *(min(offset + 4 * hop, max_offset), min(offset + 5 * hop, max_offset)),
        *(min(offset + 6 * hop, max_offset), min(offset + 7 * hop, max_offset)),
    )


@inline
def store_powers(plan: FftPlan, out: np.ndarray) -> None:
    """Convert the complex FFT in the plan's work buffer to the power spectrum of the real frames."""
    window, twiddles, digit_reversed, work = plan
    point_count = len(window) // 2
    re, im = load_point(work, 0)
    store(out, 0, broadcast(f32(2)) * (re + im) * (re + im))
    if point_count < len(out):
        store(out, point_count * LANE_COUNT, broadcast(f32(4)) * (re - im) * (re - im))
    for k in range(1, min(point_count, len(out))):
        (low_re, low_im) = load_point(work, digit_reversed[np.uint64(k)])
        (high_re, high_im) = load_point(work, digit_reversed[np.uint64(point_count - k)])
        cos, sin = broadcast(twiddles[np.uint64(k), 0]), broadcast(twiddles[np.uint64(k), 1])
        odd_re, odd_im = low_im + high_im, high_re - low_re
        re = low_re + high_re + cos * odd_re + sin * odd_im
        im = low_im - high_im + cos * odd_im - sin * odd_re
        store(out, k * LANE_COUNT, re * re + im * im)


@kernel((SAMPLES, INT, INT, INT, FFT_PLAN, MATRIX))
def compute_power_spectra(
    samples: np.ndarray, offset: int, hop: int, max_offset: int, plan: FftPlan, out: np.ndarray
) -> None:
    """Write four times the power to `out[bin, frame]`, with the first bin halved.

    Frames start every `hop` samples from `offset`, clamped to `max_offset`. Each pair of consecutive samples is treated
    as one complex number.
    """
    window, twiddles, _, work = plan
    starts = get_frame_starts(offset, hop, max_offset)
    point_count = len(window) // 2
    if point_count & 0x55555555:  # a power of 4
        for index in range(0, point_count, 2):
            a, b, c, d = load_windowed(samples, starts, window, 2 * index)
            store_point(work, index, a, b)
            store_point(work, index + 1, c, d)
        length = point_count
    else:
        length = point_count // 2
        for index in range(0, length, 2):
            a, b, c, d = load_windowed(samples, starts, window, 2 * index)
            e, f, g, h = load_windowed(samples, starts, window, 2 * index + point_count)
            store_point(work, index, a + e, b + f)
            store_point(work, index + 1, c + g, d + h)
            store_twiddled(work, index + length, a - e, b - f, twiddles, 2 * index)
            store_twiddled(work, index + length + 1, c - g, d - h, twiddles, 2 * index + 2)
    for start in range(0, point_count, length):
        run_radix4_fft(work, start, length, twiddles)
    store_powers(plan, out)
