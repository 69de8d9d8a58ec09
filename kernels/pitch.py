"""Maps spectral peaks to pitch classes, relative to the recording's estimated tuning."""

import numpy as np
from numba import types
from numpy import float32 as f32
from numpy import uint64 as u64

from .fft import FFT_PLAN, FftPlan, compute_power_spectra
from .intrinsics import fmax
from .jit import ARRAY_3D, INT, MATRIX, SAMPLES, VECTOR, inline, kernel
from .lanes import LANE_COUNT
from .resample import DECIMATOR_TAP_COUNT, decimate
from .vector_math import log2

SAMPLE_RATE, FRAME_SIZE, HOP_LENGTH = 5512.5, 2048, 1024
BIN_COUNT, REGISTER_COUNT = 808, 3  # a register is two octaves, from C1 up
FIRST_BIN, LAST_BIN = 14, 790  # peaks from 38 to 2,100 Hz
PEAK_RADIUS = 12  # bins on each side in the local mean
MIN_PEAK_RATIO = 1.3  # the ratio to the local mean above which a peak counts
MAGNITUDE_FLOOR = 0.01  # the magnitude of a tone at -100 dBFS
MIN_NOTE, MIN_TUNING_NOTE, NOTE_COUNT = 4, 24, 24 * REGISTER_COUNT  # semitones above C1; lower peaks are imprecise
_FIRST_BIN_NOTE = f32(12 * np.log2(SAMPLE_RATE / FRAME_SIZE / 440) + 45)
_PHASORS = np.exp(2j * np.pi * (np.arange(64) + 0.5) / 64).astype(np.complex64)
MAX_PEAKS_PER_FRAME = BIN_COUNT // 2


@inline
def _compute_prominences(magnitudes: np.ndarray, five_bin_sums: np.ndarray, out: np.ndarray) -> None:
    """Write each local maximum's height above the local mean, relative to the frame's largest magnitude."""
    max_magnitude = f32(0)
    for k in range(BIN_COUNT):
        max_magnitude = fmax(max_magnitude, magnitudes[k])
    for k in range(BIN_COUNT - 4):
        five_bin_sums[k] = magnitudes[k] + magnitudes[k + 1] + magnitudes[k + 2] + magnitudes[k + 3] + magnitudes[k + 4]
    scale = f32(1) / (max_magnitude + f32(MAGNITUDE_FLOOR))
    for i in range(LAST_BIN - FIRST_BIN):
        k, window_start = i + FIRST_BIN, i + (FIRST_BIN - PEAK_RADIUS)
        local_sum = (
            five_bin_sums[window_start]
            + five_bin_sums[window_start + 5]
            + five_bin_sums[window_start + 10]
            + five_bin_sums[window_start + 15]
            + five_bin_sums[window_start + 20]
        )
        is_peak = (magnitudes[k] > magnitudes[i + (FIRST_BIN - 1)]) & (magnitudes[k] >= magnitudes[k + 1])
        out[k] = (magnitudes[k] - f32(MIN_PEAK_RATIO / (2 * PEAK_RADIUS + 1)) * local_sum) * scale * f32(is_peak)


@kernel((VECTOR, INT, FFT_PLAN, MATRIX, MATRIX, MATRIX))
def find_spectral_peaks(
    samples: np.ndarray, frame_count: int, plan: FftPlan, powers: np.ndarray, scratch: np.ndarray, out: np.ndarray
) -> int:
    """Write each peak's frame, note and weight to one column of `out`, and return the peak count.

    A frame is the sum of two half-overlapping magnitude spectra, which favours sustained notes over drums and glides.
    """
    peak_count = 0
    previous_magnitudes, magnitudes, buffer, weights = scratch[0], scratch[1], scratch[2], scratch[3]
    for frame in range(-1, frame_count):
        lane = u64((frame + 1) % LANE_COUNT)
        if lane == 0:
            compute_power_spectra(samples, (frame + 1) * HOP_LENGTH, HOP_LENGTH, frame_count * HOP_LENGTH, plan, powers)
        for k in range(BIN_COUNT):
            magnitudes[k] = powers[k, lane]
        for k in range(BIN_COUNT):
            magnitude = f32(0.5) * np.sqrt(magnitudes[k])
            magnitudes[k], previous_magnitudes[k] = previous_magnitudes[k] + magnitude, magnitude
        if frame < 0:
            continue
        _compute_prominences(magnitudes, buffer, weights)
        frame_peak_count = 0
        for k in range(FIRST_BIN, LAST_BIN):  # branchless: a branch would be mispredicted at every peak
            buffer[u64(frame_peak_count)] = k
            frame_peak_count += weights[u64(k)] > 0
        for index in range(frame_peak_count):
            k = int(buffer[index])
            left, centre, right = magnitudes[u64(k - 1)], magnitudes[u64(k)], magnitudes[u64(k + 1)]
            out[0, peak_count], out[2, peak_count] = frame, weights[u64(k)]
            # This interpolation of the peak's bin is exact for a Hann window.
            out[1, peak_count] = f32(k) + f32(2) * (right - left) / (left + f32(2) * centre + right)
            peak_count += 1
    for index in range(peak_count):
        out[1, index] = f32(12) * log2(out[1, index]) + _FIRST_BIN_NOTE
    return peak_count


@kernel((MATRIX, INT, ARRAY_3D))
def accumulate_pitch_classes(peaks: np.ndarray, peak_count: int, out: np.ndarray) -> complex:
    """Add the peaks to `out[frame, register, pitch class]`, and return their circular mean modulo one semitone.

    The mean's angle is the tuning offset, and its magnitude measures how consistent the tuning is.
    """
    phasor_sum, total_weight = np.complex64(0), f32(1e-9)
    for index in range(peak_count):
        note = peaks[1, index]
        weight = peaks[2, index] * f32(note > MIN_TUNING_NOTE)
        phasor_sum = phasor_sum + weight * _PHASORS[u64(int(note * f32(len(_PHASORS))) % len(_PHASORS))]
        total_weight = total_weight + weight
    tuning = f32(np.arctan2(phasor_sum.imag, phasor_sum.real) / (2 * np.pi))
    for index in range(peak_count):
        note = peaks[1, index] - tuning
        nearest_note = int(note + f32(0.5))
        if MIN_NOTE <= nearest_note < NOTE_COUNT:
            tuning_weight = f32(1) - f32(4) * (note - f32(nearest_note)) ** 2
            out[u64(peaks[0, index]), u64(nearest_note) // u64(24), u64(nearest_note) % u64(12)] += (
                peaks[2, index] * tuning_weight * tuning_weight
            )
    return complex(phasor_sum / total_weight)


@kernel((SAMPLES, VECTOR, FFT_PLAN, types.Tuple((VECTOR, MATRIX, MATRIX, MATRIX)), ARRAY_3D))
def compute_pitch_classes(
    samples: np.ndarray, low_pass_taps: np.ndarray, plan: FftPlan, buffers: tuple[np.ndarray, ...], out: np.ndarray
) -> complex:
    """Decimate `samples` to `SAMPLE_RATE`, and write `out[frame, register, pitch class]`. Return the tuning phasor."""
    decimated, powers, scratch, peaks = buffers
    decimated_length, margin = len(samples) // (len(low_pass_taps) // DECIMATOR_TAP_COUNT), DECIMATOR_TAP_COUNT // 2
    decimate(samples, low_pass_taps, decimated[margin : decimated_length - margin])
    decimated[decimated_length - margin :] = 0
    out.fill(0)
    return accumulate_pitch_classes(peaks, find_spectral_peaks(decimated, len(out), plan, powers, scratch, peaks), out)
