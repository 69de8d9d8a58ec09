"""Reference implementations of tempo, pitch and loudness."""

import numpy as np
from scipy import signal

# The two K-weighting filters of ITU-R BS.1770, with its coefficients for 48 kHz.
K_WEIGHTING = [
    [1.53512485958697, -2.69169618940638, 1.19839281085285, 1, -1.69065929318241, 0.73248077421585],
    [1, -2, 1, 1, -1.99004745483398, 0.99007225036621],
]


def compute_loudness(samples, weights):
    power = signal.sosfilt(K_WEIGHTING, np.float64(samples), axis=0) ** 2 @ weights

    def compute_gated_powers(seconds, relative_gate_db):
        window_size = int(48000 * seconds)
        window_powers = np.array(
            [power[offset : offset + window_size].mean() for offset in range(0, len(power) - window_size + 1, 4800)]
        )
        window_powers = window_powers[-0.691 + 10 * np.log10(window_powers + 1e-30) > -70]
        return np.sort(window_powers[window_powers > window_powers.mean() / 10 ** (relative_gate_db / 10)])

    short_term_powers = compute_gated_powers(3, 20)
    range_ratio = (
        short_term_powers[int(0.95 * len(short_term_powers) - 0.5)]
        / short_term_powers[int(0.1 * len(short_term_powers) - 0.5)]
    )
    decibels = 10 * np.log10([compute_gated_powers(0.4, 10).mean(), range_ratio, np.abs(samples).max() ** 2])
    return decibels - [0.691, 0, 0]


def compute_autocorrelations(powers, weights):
    powers = np.float64(powers[:22])
    means = powers.mean(axis=1, keepdims=True)
    levels = np.log2(1 + 3 * powers / (means + 1e-4 * means.mean() + 1e-9))
    level_increases = np.maximum(np.diff(levels, prepend=levels[:, :1]), 0)

    def apply_filters(rows, filters):
        return np.array([sum(map(np.correlate, rows, taps, ["same"] * len(rows), strict=False)) for taps in filters])

    activations = np.maximum(apply_filters(level_increases, weights["onsets"]) + weights["onset_biases"][:, None], 0)
    curves = np.vstack([apply_filters(activations, weights["curves"]), level_increases.mean(axis=0)])
    frame_count = powers.shape[1]
    curves -= curves.mean(axis=1, keepdims=True)
    autocorrelations = np.array([np.correlate(curve, curve, "full")[frame_count - 1 :] for curve in curves])
    return (autocorrelations / np.arange(frame_count, 0, -1))[:, : frame_count * 3 // 4]


def compute_chromagram(samples, factor):
    taps = signal.firwin(12 * factor, 1 / factor, window=("kaiser", 4.2))
    decimated = np.pad(np.convolve(samples, taps, "valid")[::factor][: len(samples) // factor - 12], 6)
    frames = np.lib.stride_tricks.sliding_window_view(decimated, 2048)[::1024]
    spectra = np.abs(np.fft.rfft(frames * np.hanning(2048)))[:, :808]
    peaks = []
    for frame, magnitudes in enumerate(spectra[1:] + spectra[:-1]):
        for k in np.intersect1d(signal.argrelmax(magnitudes), range(14, 790)):
            weight = (magnitudes[k] - 1.3 * magnitudes[k - 12 : k + 13].mean()) / (magnitudes.max() + 0.01)
            peak_bin = k + 2 * (magnitudes[k + 1] - magnitudes[k - 1]) / (magnitudes[k - 1 : k + 2] @ [1, 2, 1])
            peaks += [(frame, 45 + 12 * np.log2(peak_bin * 5512.5 / 2048 / 440), weight)] * bool(weight > 0)
    _, notes, weights = np.array(peaks).T
    tuning_phasor = np.average(np.exp(2j * np.pi * notes), weights=weights * (notes > 24))
    strengths = np.zeros((len(spectra) - 1, 3, 12))
    for frame, note, weight in peaks:
        note -= np.angle(tuning_phasor) / (2 * np.pi)
        if 4 <= round(note) < 72:
            strengths[frame, round(note) // 24, round(note) % 12] += weight * (1 - 4 * (note - round(note)) ** 2) ** 2
    return strengths, tuning_phasor


def compute_fingerprint(powers):
    starts = range(0, (powers.shape[2] + 1) // 16 * 16, 16)
    points = np.array(
        [segment[:20, offset : offset + 16].mean(axis=1) for segment in np.float64(powers) for offset in starts]
    )
    padded_points = np.pad(points, [(1, 1), (0, 0)], "edge")
    smoothed_points = padded_points[:-2] + 2 * points + padded_points[2:]
    slopes = np.diff(
        np.log2(smoothed_points + 0.01 * smoothed_points.mean(axis=0) + 1e-5 * smoothed_points.mean() + 1e-12)
    )
    detrended_slopes = np.array(
        [slopes[t, 1:7] - slopes[max(t - 8, 0) : t + 9, 1:7].mean(axis=0) for t in range(len(slopes))]
    )
    curves = (8 * detrended_slopes / np.sqrt((detrended_slopes**2).mean(axis=1, keepdims=True) + 0.02))[:96]
    profile = 20 * np.concatenate([slopes.mean(axis=0), np.log2(slopes.std(axis=0) + 0.015)])
    return np.rint(np.concatenate([profile, np.pad(curves, [(0, 96 - len(curves)), (0, 0)]).T.ravel()]))
