"""Descriptors of a frame's spectrum and samples, as librosa defines them. Spectra are `[block, bin, frame]`."""

import numpy as np
from numba import types
from numpy import float32 as f32

from .jit import ARRAY_3D, FLOAT, INT, MATRIX, SAMPLES, VECTOR, kernel
from .lanes import LANE_COUNT, broadcast, load, maximum, minimum, store
from .vector_math import exp2, log2

CENTROID, BANDWIDTH, ROLLOFF, FLATNESS, RMS, ZERO_CROSSING_RATE, CONTRAST = range(7)  # rows of the output
_MIN_POWER, _INVERSE_MIN_POWER = f32(1e-10), f32(1e10)
_ZERO_THRESHOLD, _FLOAT32_MIN_NORMAL, _FLOAT32_MAX = f32(1e-10), np.finfo(f32).tiny, np.finfo(f32).max
_PEAK_THRESHOLD = f32(0.1)


@kernel((ARRAY_3D, FLOAT, FLOAT, MATRIX, ARRAY_3D))
def compute_spectral_shape(
    spectra: np.ndarray, bin_hz: float, roll_percent: float, scratch: np.ndarray, out: np.ndarray
) -> None:
    """Write the centroid, bandwidth, rolloff and flatness. `scratch` has two rows of one block's size."""
    bin_count, magnitudes, log_powers = spectra.shape[1], scratch[0], scratch[1]
    for block in range(len(spectra)):
        powers, values = spectra[block].reshape(-1), out[block]
        for index in range(len(powers)):
            magnitudes[index] = np.sqrt(powers[index])
            log_powers[index] = log2(max(powers[index] * _INVERSE_MIN_POWER, f32(1)))
        magnitude_sum = first_moment = log_sum = power_sum = zero = broadcast(f32(0))
        for k in range(bin_count):
            magnitude = load(magnitudes, k * LANE_COUNT)
            magnitude_sum, first_moment = magnitude_sum + magnitude, first_moment + magnitude * broadcast(f32(k))
            log_sum = log_sum + load(log_powers, k * LANE_COUNT)
            power_sum = power_sum + maximum(load(powers, k * LANE_COUNT), broadcast(_MIN_POWER))
        store(values, CENTROID * LANE_COUNT, first_moment)
        store(values, FLATNESS * LANE_COUNT, log_sum)
        store(log_powers, 0, magnitude_sum)  # from here on, `log_powers` is scratch for the two sums
        store(log_powers, LANE_COUNT, power_sum)
        for frame in range(LANE_COUNT):
            values[CENTROID, frame] /= max(log_powers[frame], _FLOAT32_MIN_NORMAL)
            geometric_mean = _MIN_POWER * exp2(values[FLATNESS, frame] / f32(bin_count))
            values[FLATNESS, frame] = geometric_mean * f32(bin_count) / log_powers[LANE_COUNT + frame]
        centroid, threshold = load(values, CENTROID * LANE_COUNT), magnitude_sum * broadcast(f32(roll_percent))
        second_moment = cumulative_sum = below_count = zero
        for k in range(bin_count):
            magnitude, deviation = load(magnitudes, k * LANE_COUNT), broadcast(f32(k)) - centroid
            second_moment = second_moment + magnitude * deviation * deviation
            cumulative_sum = cumulative_sum + magnitude
            # 1 where the cumulative sum is below the threshold, and otherwise 0.
            is_below = minimum(maximum(threshold - cumulative_sum, zero) * broadcast(_FLOAT32_MAX), broadcast(f32(1)))
            below_count = below_count + is_below
        store(values, BANDWIDTH * LANE_COUNT, second_moment)
        store(values, ROLLOFF * LANE_COUNT, below_count * broadcast(f32(bin_hz)))
        for frame in range(LANE_COUNT):
            values[BANDWIDTH, frame] = bin_hz * np.sqrt(
                values[BANDWIDTH, frame] / max(log_powers[frame], _FLOAT32_MIN_NORMAL)
            )
            values[CENTROID, frame] *= bin_hz


@kernel((ARRAY_3D, types.int64[:, ::1], MATRIX, ARRAY_3D))
def compute_peaks_and_valleys(spectra: np.ndarray, bands: np.ndarray, scratch: np.ndarray, out: np.ndarray) -> None:
    """For each row (start, stop, extreme_count) of `bands`, write the band's peak and valley.

    These are the means of the `extreme_count` largest and smallest magnitudes. The peaks are written to the rows from
    `CONTRAST` on, followed by the valleys.
    """
    for block in range(len(spectra)):
        for band in range(len(bands)):
            start, stop, extreme_count = bands[band, 0], bands[band, 1], bands[band, 2]
            scratch[0, : extreme_count * LANE_COUNT], scratch[1, : extreme_count * LANE_COUNT] = 0, _FLOAT32_MAX
            powers, largest_values, smallest_values = spectra[block], scratch[0], scratch[1]
            for k in range(start, stop):  # an insertion sort without branches
                high = low = load(powers, k * LANE_COUNT)
                for offset in range(0, extreme_count * LANE_COUNT, LANE_COUNT):
                    stored_high, stored_low = load(largest_values, offset), load(smallest_values, offset)
                    store(largest_values, offset, maximum(stored_high, high))
                    store(smallest_values, offset, minimum(stored_low, low))
                    high, low = minimum(stored_high, high), maximum(stored_low, low)
            for side in range(2):
                for frame in range(LANE_COUNT):
                    magnitude_sum = f32(0)
                    for rank in range(extreme_count):
                        magnitude_sum += np.sqrt(scratch[side, rank * LANE_COUNT + frame])
                    out[block, CONTRAST + side * len(bands) + band, frame] = magnitude_sum / f32(extreme_count)


@kernel((SAMPLES, INT, INT, INT, INT, INT, ARRAY_3D))
def compute_waveform_descriptors(
    samples: np.ndarray,
    frame_count: int,
    frame_size: int,
    hop: int,
    signal_start: int,
    signal_stop: int,
    out: np.ndarray,
) -> None:
    """Write the RMS and the zero-crossing rate. The padding outside `signal_start:signal_stop` has no crossings."""
    for frame in range(len(out) * LANE_COUNT):
        start = min(frame, frame_count - 1) * hop
        window, energy, crossing_count = samples[start : start + frame_size], f32(0), np.int32(0)
        for index in range(len(window)):
            energy += window[index] * window[index]
        signal = samples[max(start, signal_start) : min(start + frame_size, signal_stop)]
        next_samples = signal[1:]
        for index in range(len(next_samples)):
            is_crossing = (signal[index] < -_ZERO_THRESHOLD) != (next_samples[index] < -_ZERO_THRESHOLD)
            crossing_count = np.int32(crossing_count + np.int32(is_crossing))
        out[frame // LANE_COUNT, RMS, frame % LANE_COUNT] = np.sqrt(energy / f32(frame_size))
        out[frame // LANE_COUNT, ZERO_CROSSING_RATE, frame % LANE_COUNT] = f32(crossing_count) / f32(frame_size)


@kernel((ARRAY_3D, INT, INT, INT, VECTOR, MATRIX))
def find_spectral_peaks(
    spectra: np.ndarray, frame_count: int, start: int, stop: int, scratch: np.ndarray, out: np.ndarray
) -> int:
    """Write the interpolated bin and height of each peak in `start:stop` above a tenth of its frame's maximum.

    Return the number of peaks. The range must exclude the first and the last bin.
    """
    peak_count = 0
    for block in range(len(spectra)):
        powers, max_power = spectra[block], broadcast(f32(0))
        for k in range(len(powers)):
            max_power = maximum(max_power, load(powers, k * LANE_COUNT))
        store(scratch, 0, max_power * broadcast(_PEAK_THRESHOLD))
        for frame in range(min(LANE_COUNT, frame_count - block * LANE_COUNT)):
            threshold = scratch[frame]
            for k in range(start, stop):
                center = powers[np.uint64(k), np.uint64(frame)]
                if center <= threshold:
                    continue
                left, right = powers[k - 1, frame], powers[k + 1, frame]
                if center > left and center >= right:
                    curvature, slope = left + right - f32(2) * center, f32(0.5) * (right - left)
                    shift = -slope / curvature if abs(slope) < abs(curvature) else f32(0)
                    out[peak_count, 0], out[peak_count, 1] = f32(k) + shift, center + f32(0.5) * slope * shift
                    peak_count += 1
    return peak_count
