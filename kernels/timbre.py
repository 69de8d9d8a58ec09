"""Timbre descriptors from frame spectra. Rows run along time, so every loop vectorises across frames."""

from typing import Any

import numpy as np
from numpy import float32 as f32

from .jit import ARRAY_3D, INDICES, INT, MATRIX, inline, kernel
from .lanes import LANE_COUNT, broadcast, load, maximum, minimum, store
from .vector_math import log2

POWER_FLOOR = 0.01  # added to a bin's power before any ratio or logarithm: 20 dB below the sonogram's floor
SHAPE_ROW_COUNT = 3  # the total power, and its first and second moment over frequency
_LOG2_TO_DECIBELS = f32(10 * np.log10(2))


@inline
def _add_scaled(values: np.ndarray, weight: f32, out: np.ndarray) -> None:
    for t in range(len(values)):
        out[t] += weight * values[t]


@inline
def _sort_pair(current: Any, candidate: Any) -> tuple[Any, Any]:
    return maximum(current, candidate), minimum(current, candidate)


@inline
def _average_largest(block: np.ndarray, start: int, stop: int, sign: f32) -> Any:
    """Average the largest (smallest, if `sign` is -1) tenth of the bins from `start` to `stop`, at most 110 bins.

    Uses an insertion sort in registers. `top_count` is loop-invariant, so the branches on it are free.
    """
    top_count = (stop - start + 9) // 10
    a = b = c = d = e = f = g = h = i = j = k = broadcast(f32(-3e38))
    for bin_index in range(start, stop):
        a, candidate = _sort_pair(a, broadcast(sign) * load(block, bin_index * LANE_COUNT))
        b, candidate = _sort_pair(b, candidate)
        c, candidate = _sort_pair(c, candidate)
        if top_count > 3:
            d, candidate = _sort_pair(d, candidate)
            e, candidate = _sort_pair(e, candidate)
            f, candidate = _sort_pair(f, candidate)
            if top_count > 6:
                g, candidate = _sort_pair(g, candidate)
                h, candidate = _sort_pair(h, candidate)
                i, candidate = _sort_pair(i, candidate)
                j, candidate = _sort_pair(j, candidate)
                k = maximum(k, candidate)
    top_sum = broadcast(f32(0))
    for rank, values in enumerate((a, b, c, d, e, f, g, h, i, j, k)):
        if rank < top_count:
            top_sum = top_sum + values
    return top_sum * broadcast(sign / f32(top_count))


@kernel((ARRAY_3D, MATRIX, INDICES, INDICES, MATRIX))
def reduce_spectra(
    spectra: np.ndarray, filters: np.ndarray, bin_ranges: np.ndarray, octave_edges: np.ndarray, out: np.ndarray
) -> None:
    """From `spectra[block, bin, frame]`, write a row for each filter, and then each octave's peak and valley.

    `bin_ranges` holds the start and stop bin of each filter's weights, interleaved.
    """
    column_count = out.shape[1]
    for block_index in range(len(spectra)):
        block, column = spectra[block_index], block_index * LANE_COUNT
        for row in range(len(filters)):
            start, stop = bin_ranges[2 * row], bin_ranges[2 * row + 1]
            even_sum = odd_sum = broadcast(f32(0))  # two accumulators, to halve the dependency chain
            for k in range(start, stop):
                even_sum, odd_sum = (
                    odd_sum,
                    even_sum + broadcast(filters[row, np.uint64(k)]) * load(block, k * LANE_COUNT),
                )
            store(out, row * column_count + column, even_sum + odd_sum)
        for index in range(2 * (len(octave_edges) - 1)):
            extreme_mean = _average_largest(
                block, octave_edges[index // 2], octave_edges[index // 2 + 1], f32(1 - 2 * (index % 2))
            )
            store(out, (len(filters) + index) * column_count + column, extreme_mean)


@inline
def _apply_dct(levels: np.ndarray, dct_basis: np.ndarray, out: np.ndarray) -> None:
    """Write `dct_basis @ levels`. The frame count is a multiple of 32, so that four sums stay in registers."""
    frame_count = levels.shape[1]
    for t in range(0, frame_count, 4 * LANE_COUNT):
        for row in range(len(dct_basis)):
            a = b = c = d = broadcast(f32(0))
            for mel_index in range(dct_basis.shape[1]):
                weight, offset = broadcast(dct_basis[row, mel_index]), mel_index * frame_count + t
                a, b = a + weight * load(levels, offset), b + weight * load(levels, offset + LANE_COUNT)
                c = c + weight * load(levels, offset + 2 * LANE_COUNT)
                d = d + weight * load(levels, offset + 3 * LANE_COUNT)
            for index, values in enumerate((a, b, c, d)):
                store(out, row * frame_count + t + index * LANE_COUNT, values)


@kernel((MATRIX, INT, MATRIX, MATRIX, MATRIX))
def compute_frame_descriptors(
    reduced_spectra: np.ndarray, octave_count: int, dct_basis: np.ndarray, levels: np.ndarray, out: np.ndarray
) -> None:
    """Write the MFCCs, each octave's contrast, centroid, bandwidth, flatness and flux. `levels` is scratch."""
    mfcc_count, mel_count = dct_basis.shape
    frame_count = reduced_spectra.shape[1]
    for row in range(len(reduced_spectra)):
        for t in range(frame_count):
            levels[row, t] = _LOG2_TO_DECIBELS * log2(reduced_spectra[row, t] + f32(POWER_FLOOR))
    _apply_dct(levels, dct_basis, out)
    out[mfcc_count:].fill(0)
    for index in range(2 * octave_count):
        _add_scaled(levels[mel_count + SHAPE_ROW_COUNT + index], f32(1 - 2 * (index % 2)), out[mfcc_count + index // 2])
    centroid, bandwidth, flatness, flux = out[-4], out[-3], out[-2], out[-1]
    for mel_index in range(mel_count):
        _add_scaled(levels[mel_index], f32(1 / mel_count), flatness)
        _add_scaled(reduced_spectra[mel_index], f32(1 / mel_count), bandwidth)  # temporarily holds the mean power
        for t in range(frame_count - 1):
            flux[t + 1] += max(levels[mel_index, t + 1] - levels[mel_index, t], f32(0)) * f32(1 / mel_count)
    for t in range(frame_count):
        flatness[t] -= _LOG2_TO_DECIBELS * log2(bandwidth[t] + f32(POWER_FLOOR))
        total_power = reduced_spectra[mel_count, t] + f32(POWER_FLOOR)
        centroid[t] = reduced_spectra[mel_count + 1, t] / total_power
        bandwidth[t] = np.sqrt(max(reduced_spectra[mel_count + 2, t] / total_power - centroid[t] ** 2, f32(0)))


@kernel((MATRIX, INT, MATRIX))
def summarise_rows(rows: np.ndarray, frame_count: int, out: np.ndarray) -> None:
    """Write `out[:, row]`: the mean, the standard deviation, and the mean absolute difference between frames."""
    for row in range(len(rows)):
        value_sum = square_sum = difference_sum = 0.0
        for t in range(frame_count):
            value_sum += rows[row, t]
        mean = value_sum / frame_count
        for t in range(frame_count):
            square_sum += (rows[row, t] - mean) ** 2
        for t in range(frame_count - 1):
            difference_sum += abs(rows[row, t + 1] - rows[row, t])
        out[0, row] = mean
        out[1, row] = np.sqrt(square_sum / frame_count)
        out[2, row] = difference_sum / (frame_count - 1)
