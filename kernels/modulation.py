"""The modulation spectrum of a sonogram, and the Rhythm Pattern's weighting and smoothing."""

from functools import cache

import numpy as np
from numpy import float32 as f32

from .fft import FFT_PLAN, FftPlan, compute_power_spectra
from .jit import ARRAY_3D, INT, MATRIX, VECTOR, inline, kernel
from .lanes import LANE_COUNT, broadcast, load, store
from .spectrum import BAND_COUNT

_SMOOTHING_WEIGHTS = np.array([0.05, 0.1, 0.25, 0.5, 1, 0.5, 0.25, 0.1, 0.05], f32)
_SMOOTHING_RADIUS = len(_SMOOTHING_WEIGHTS) // 2


@cache
def get_smoothing_matrices(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the matrices that smooth `size` modulation frequencies (left factor) and the bands (right factor)."""
    banded_matrices = (
        np.array([np.convolve(impulse, _SMOOTHING_WEIGHTS, "same") for impulse in np.eye(count, dtype=f32)])
        for count in (size, BAND_COUNT)
    )
    frequency_weights, band_weights = (weights / weights.sum(axis=1, keepdims=True) for weights in banded_matrices)
    return frequency_weights, band_weights.T.copy()


@inline
def _pad_row(row: np.ndarray, frame_count: int, out: np.ndarray) -> None:
    mean = 0.0
    if frame_count < len(out) - 1:
        for t in range(frame_count):
            mean += row[t]
        mean /= frame_count
    for t in range(frame_count):
        out[t] = row[t] - f32(mean)
    for t in range(frame_count, len(out)):
        out[t] = 0


@kernel((ARRAY_3D, INT, FFT_PLAN, VECTOR, MATRIX, ARRAY_3D))
def compute_modulation_spectrum(
    sonograms: np.ndarray, frame_count: int, plan: FftPlan, padded_rows: np.ndarray, powers: np.ndarray, out: np.ndarray
) -> None:
    """Write the magnitude of modulation bin m to `out[segment, m - 1, band]`.

    If `frame_count` is below the FFT size minus 1, subtract each band's mean, zero-pad and rescale the result.
    """
    fft_size = len(plan[0])
    scale = f32(1 / fft_size * (fft_size - 1) / frame_count)
    for segment in range(len(out)):
        for first_band in range(0, BAND_COUNT, LANE_COUNT):
            for lane in range(LANE_COUNT):
                _pad_row(
                    sonograms[segment, first_band + lane],
                    frame_count,
                    padded_rows[lane * fft_size : (lane + 1) * fft_size],
                )
            compute_power_spectra(padded_rows, 0, fft_size, len(padded_rows) - fft_size, plan, powers)
            for m in range(out.shape[1]):
                for lane in range(LANE_COUNT):
                    out[segment, m, np.uint64(first_band + lane)] = np.sqrt(powers[m + 1, lane]) * scale


@inline
def _smooth_row(rows: np.ndarray, row: int, weights: np.ndarray, start: int, stop: int, out: np.ndarray) -> None:
    """Write the weighted sum of `rows[start:stop]` to `out[row]`. A row is three vectors."""
    a = b = c = broadcast(f32(0))
    for source_row in range(start, stop):
        weight, offset = broadcast(weights[np.uint64(source_row)]), source_row * BAND_COUNT
        a = a + weight * load(rows, offset)
        b = b + weight * load(rows, offset + LANE_COUNT)
        c = c + weight * load(rows, offset + 2 * LANE_COUNT)
    for index, weighted_sum in enumerate((a, b, c)):
        store(out, row * BAND_COUNT + index * LANE_COUNT, weighted_sum)


@kernel((ARRAY_3D, MATRIX, MATRIX, MATRIX, ARRAY_3D))
def compute_smoothed_gradient(
    weighted_spectra: np.ndarray,
    frequency_weights: np.ndarray,
    band_weights: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write `frequency_weights @ gradient @ band_weights`, where `gradient` is the absolute difference along m.

    `scratch` is shaped like `out[0]`.
    """
    for segment in range(len(out)):
        gradient = out[segment]
        for m in range(len(gradient)):
            for band in range(BAND_COUNT):
                gradient[m, band] = abs(weighted_spectra[segment, m + 1, band] - weighted_spectra[segment, m, band])
        for m in range(len(gradient)):
            _smooth_row(
                gradient,
                m,
                frequency_weights[m],
                max(m - _SMOOTHING_RADIUS, 0),
                min(m + _SMOOTHING_RADIUS + 1, len(gradient)),
                scratch,
            )
        for m in range(len(gradient)):
            _smooth_row(band_weights, m, scratch[m], 0, BAND_COUNT, gradient)
