"""A recording's fingerprint, from its Bark band powers."""

import numpy as np
from numpy import float32 as f32

from .jit import ARRAY_3D, MATRIX, VECTOR, kernel
from .vector_math import log2

BAND_COUNT, FRAMES_PER_POINT = 20, 16  # the bands end at 6.4 kHz, which every codec preserves; a point is 0.19 s
CURVE_COUNT = 6  # the slopes that are stored as time series, from the second band up
TREND_RADIUS = 8  # points on each side in the moving mean that is subtracted from a curve
PROFILE_UNIT, CURVE_UNIT = 0.05, 1 / 8  # PROFILE_UNIT is about the change caused by a different codec


@kernel((ARRAY_3D, ARRAY_3D))
def downsample_powers(powers: np.ndarray, out: np.ndarray) -> None:
    """Average `powers[segment, band, frame]` into `out[segment, point, band]`. The last point may lack one frame."""
    for segment in range(len(out)):
        for band in range(BAND_COUNT):
            for point in range(out.shape[1]):
                frames = powers[segment, band, point * FRAMES_PER_POINT : (point + 1) * FRAMES_PER_POINT]
                power_sum = f32(0)
                for t in range(len(frames)):
                    power_sum += frames[t]
                out[segment, point, band] = power_sum / f32(len(frames))


@kernel((MATRIX, MATRIX, VECTOR, MATRIX))
def compute_profile_and_curves(points: np.ndarray, slopes: np.ndarray, profile: np.ndarray, curves: np.ndarray) -> None:
    """A slope is the difference in log power between adjacent bands, which is invariant to gain.

    Write each slope's mean and log deviation to `profile`, and the start of the lowest slopes' time series to
    `curves`. `slopes` is scratch, shaped like `points.T`.
    """
    point_count, total_power = len(points), f32(0)
    for t in range(point_count):
        for band in range(BAND_COUNT):
            power = points[max(t - 1, 0), band] + f32(2) * points[t, band] + points[min(t + 1, point_count - 1), band]
            slopes[band, t], total_power = power, total_power + power
    for band in range(BAND_COUNT):
        floor = (f32(0.01) * slopes[band].sum() + f32(1e-5 / BAND_COUNT) * total_power) / f32(point_count) + f32(1e-12)
        for t in range(point_count):
            slopes[band, t] = log2(slopes[band, t] + floor)
    for band in range(BAND_COUNT - 1):
        for t in range(point_count):
            slopes[band, t] = slopes[band + 1, t] - slopes[band, t]
        mean, square_sum = slopes[band].sum() / f32(point_count), f32(0)
        for t in range(point_count):
            square_sum += (slopes[band, t] - mean) ** 2
        profile[band] = mean / f32(PROFILE_UNIT)
        profile[BAND_COUNT - 1 + band] = log2(np.sqrt(square_sum / f32(point_count)) + f32(0.015)) / f32(PROFILE_UNIT)
    for t in range(min(point_count, curves.shape[1])):
        start, stop, square_sum = max(t - TREND_RADIUS, 0), min(t + TREND_RADIUS + 1, point_count), f32(0)
        for curve in range(CURVE_COUNT):
            curves[curve, t] = slopes[curve + 1, t] - slopes[curve + 1, start:stop].sum() / f32(stop - start)
            square_sum += curves[curve, t] ** 2
        for curve in range(CURVE_COUNT):
            curves[curve, t] /= np.sqrt(square_sum / f32(CURVE_COUNT) + f32(0.02)) * f32(CURVE_UNIT)
