"""Computes onset curves and their autocorrelations from Bark band powers."""

from typing import Any

import numpy as np
from numpy import float32 as f32

from .intrinsics import fmax
from .jit import ARRAY_3D, MATRIX, VECTOR, inline, kernel
from .lanes import LANE_COUNT, broadcast, load, store
from .vector_math import log2

BAND_COUNT = 22  # up to 9.5 kHz, which audio sampled at 22,050 Hz also covers
FIRST_LAYER_TAP_COUNT, SECOND_LAYER_TAP_COUNT, PADDING_SIZE = 7, 5, 3
COMPRESSION, BAND_POWER_FLOOR = 3, 1e-4  # the floor is relative to the mean band power


@inline
def _sum_values(values: np.ndarray) -> f32:
    value_sum = f32(0)
    for t in range(len(values)):
        value_sum += values[t]
    return value_sum


@inline
def _compute_band_flux(powers: np.ndarray, levels: np.ndarray, out: np.ndarray) -> None:
    """Each band's level is relative to its own mean, so it is invariant to gain and equalisation."""
    frame_count, total_power = powers.shape[1], f32(0)
    for band in range(BAND_COUNT):
        total_power += _sum_values(powers[band])
    for band in range(BAND_COUNT):
        mean = (_sum_values(powers[band]) + f32(BAND_POWER_FLOOR / BAND_COUNT) * total_power) / f32(frame_count) + f32(
            1e-9
        )
        for t in range(frame_count):
            levels[t] = log2(f32(1) + powers[band, t] * (f32(COMPRESSION) / mean))
        for t in range(frame_count - 1):
            out[band, PADDING_SIZE + 1 + t] = fmax(levels[t + 1] - levels[t], f32(0))


@inline
def _convolve(
    rows: np.ndarray, weights: np.ndarray, tap_count: int, biases: Any, frame_count: int, out: np.ndarray
) -> None:
    """Write two units, `weights[unit, row, tap]`, to the rows of `out`. Four vectors of frames share each weight."""
    for t in range(0, frame_count, 4 * LANE_COUNT):
        a = b = c = d = broadcast(biases[0])
        e = f = g = h = broadcast(biases[1])
        for row in range(len(rows)):
            for k in range(tap_count):
                offset = row * rows.shape[1] + PADDING_SIZE - tap_count // 2 + t + k
                first_weight, second_weight = broadcast(weights[0, row, k]), broadcast(weights[1, row, k])
                w, x = load(rows, offset), load(rows, offset + LANE_COUNT)
                y, z = load(rows, offset + 2 * LANE_COUNT), load(rows, offset + 3 * LANE_COUNT)
                a, b, c, d = a + first_weight * w, b + first_weight * x, c + first_weight * y, d + first_weight * z
                e, f, g, h = e + second_weight * w, f + second_weight * x, g + second_weight * y, h + second_weight * z
        for index, values in enumerate((a, b, c, d, e, f, g, h)):
            store(out, index // 4 * out.shape[1] + PADDING_SIZE + t + index % 4 * LANE_COUNT, values)
    for unit in range(2):
        out[unit, PADDING_SIZE + frame_count :] = 0


@inline
def _autocorrelate(curve: np.ndarray, frame_count: int, out: np.ndarray) -> None:
    """`curve` must be zero-padded after `frame_count`. Four lags share each load."""
    mean = _sum_values(curve[:frame_count]) / f32(frame_count)
    for t in range(frame_count):
        curve[t] -= mean
    for lag in range(0, min(len(out), frame_count * 3 // 16 * 4 + 4), 4):
        lagged_curve = curve[lag:]
        a = b = c = d = f32(0)
        for t in range((frame_count - lag + 31) // 32 * 32):  # full vectors, with no scalar remainder loop
            sample = curve[t]
            a = a + sample * lagged_curve[t]
            b = b + sample * lagged_curve[t + 1]
            c = c + sample * lagged_curve[t + 2]
            d = d + sample * lagged_curve[t + 3]
        for k, product_sum in enumerate((a, b, c, d)):
            out[lag + k] = product_sum / f32(frame_count - lag - k)


@kernel((ARRAY_3D, ARRAY_3D, VECTOR, ARRAY_3D, MATRIX, ARRAY_3D, ARRAY_3D))
def compute_onset_autocorrelations(
    powers: np.ndarray,
    first_layer: np.ndarray,
    biases: np.ndarray,
    second_layer: np.ndarray,
    scratch: np.ndarray,
    curves: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write `out[segment, curve, lag]`, for lags up to three quarters of the frame count.

    Two convolution layers, each with an even unit count, compute the curves from the per-band flux. The last curve is
    the mean flux. `scratch` must be zeroed, with shape (band count + hidden unit count + 2, frame count + 64). If
    `curves` is not empty, `curves[segment, curve, frame]` receives the network's curves, with zero mean.
    """
    frame_count = powers.shape[2]
    flux, hidden_units, curve_pair = scratch[:BAND_COUNT], scratch[BAND_COUNT:-2], scratch[-2:]
    for segment in range(len(powers)):
        _compute_band_flux(powers[segment], curve_pair[0], flux)
        for unit in range(0, len(first_layer), 2):
            _convolve(flux, first_layer[unit:], FIRST_LAYER_TAP_COUNT, biases[unit:], frame_count, hidden_units[unit:])
        for activations in hidden_units:
            for t in range(len(activations)):
                activations[t] = fmax(activations[t], f32(0))
        for row in range(len(second_layer)):
            if row % 2 == 0:
                zero_biases = f32(0), f32(0)
                _convolve(
                    hidden_units, second_layer[row:], SECOND_LAYER_TAP_COUNT, zero_biases, frame_count, curve_pair
                )
            curve = curve_pair[row % 2, PADDING_SIZE:]
            _autocorrelate(curve, frame_count, out[segment, row])
            for t in range(frame_count if len(curves) else 0):
                curves[segment, row, t] = curve[t]
        curve = curve_pair[0, PADDING_SIZE:]
        for t in range(frame_count):
            curve[t] = 0
        for band in range(BAND_COUNT):
            for t in range(frame_count):
                curve[t] += flux[band, PADDING_SIZE + t] * f32(1 / BAND_COUNT)
        _autocorrelate(curve, frame_count, out[segment, len(second_layer)])
