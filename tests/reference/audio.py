import numpy as np
from scipy import stats
from scipy.fft import dct

from mmengine_music.engine.audio.psychoacoustics import _EQUAL_LOUDNESS
from mmengine_music.kernels.spectrum import BARK_EDGES_HZ


def compute_seven_statistics(rows):
    is_constant = np.ptp(rows, axis=1) <= 1e-6 * np.abs(rows.mean(axis=1))
    shape_statistics = np.zeros((2, len(rows)))
    if not is_constant.all():
        shape_statistics[:, ~is_constant] = (
            stats.skew(rows[~is_constant], axis=1),
            stats.kurtosis(rows[~is_constant], axis=1, fisher=False),
        )
    return np.concatenate(
        [
            rows.mean(axis=1),
            rows.var(axis=1),
            *shape_statistics,
            np.median(rows, axis=1),
            rows.min(axis=1),
            rows.max(axis=1),
        ]
    )


def compute_spectra(samples, fft_size):
    window = np.hanning(fft_size)
    frames = np.lib.stride_tricks.sliding_window_view(np.float64(samples) * 2867.2, fft_size)[:: fft_size // 2]
    power = np.abs(np.fft.rfft(frames * window)) ** 2 / (np.pi * np.sum(window**2)) * 1024 / fft_size
    power[:, 0] /= 2
    power = np.pad(power, [(0, 0), (0, 512 - fft_size // 2)])
    return power.T, np.arange(513) * 44100 / 1024


def compute_sonogram(power, frequencies):
    band_powers = np.array(
        [
            power[(frequencies >= BARK_EDGES_HZ[band]) & (frequencies < BARK_EDGES_HZ[band + 1])].sum(axis=0)
            for band in range(24)
        ]
    )
    distance = np.arange(24)[:, None] - np.arange(24) + 0.474
    masked_powers = 10 ** ((15.81 + 7.5 * distance - 17.5 * np.sqrt(1 + distance**2)) / 10) @ band_powers
    phon = []
    for edge, decibel in zip(BARK_EDGES_HZ[1:], 10 * np.log10(np.maximum(masked_powers, 1)), strict=True):
        contour_decibels = [np.interp(edge, _EQUAL_LOUDNESS[:, 0], contour) for contour in _EQUAL_LOUDNESS.T[1:]]
        phon.append(
            np.interp(
                decibel,
                [*contour_decibels, contour_decibels[-1] + 10 * (contour_decibels[-1] - contour_decibels[-2])],
                [3, 20, 40, 60, 80, 100, 300],
            )
        )
    phon = np.array(phon)
    return np.where(phon >= 40, 2 ** ((phon - 40) / 10), (phon / 40) ** 2.642)


def build_smoothing_matrix(size):
    weights = [1, 0.5, 0.25, 0.1, 0.05] + [0] * size
    matrix = np.array([[weights[abs(row - column)] for column in range(size)] for row in range(size)])
    return matrix / matrix.sum(axis=1, keepdims=True)


def compute_timbre(power, frequencies):
    power, frequencies = power[frequencies < 9500], frequencies[frequencies < 9500]
    edge_frequencies = 700 * (10 ** (np.linspace(0, 2595 * np.log10(1 + 9500 / 700), 34) / 2595) - 1)
    triangles = [np.interp(frequencies, edge_frequencies[mel : mel + 3], [0, 1, 0]) for mel in range(32)]
    mel = np.array([np.average(power, axis=0, weights=triangle) for triangle in triangles])

    def to_decibels(values):
        return 10 * np.log10(values + 0.01)

    values = list(dct(to_decibels(mel), axis=0)[:20] / 64)
    for low, high in (1, 300), (300, 600), (600, 1200), (1200, 2400), (2400, 4800), (4800, 9500):
        sorted_power = np.sort(power[(frequencies >= low) & (frequencies < high)], axis=0)
        decile_size = -(-len(sorted_power) // 10)
        values.append(
            to_decibels(sorted_power[-decile_size:].mean(axis=0)) - to_decibels(sorted_power[:decile_size].mean(axis=0))
        )
    centroid, second_moment = ((frequencies / 1000) ** order @ power / (power.sum(axis=0) + 0.01) for order in (1, 2))
    flux = np.maximum(np.diff(to_decibels(mel), prepend=to_decibels(mel[:, :1])), 0).mean(axis=0)
    values += [
        centroid,
        np.sqrt(np.maximum(second_moment - centroid**2, 0)),
        to_decibels(mel).mean(axis=0) - to_decibels(mel.mean(axis=0)),
        flux,
    ]
    return np.concatenate([np.mean(values, axis=1), np.std(values, axis=1), np.abs(np.diff(values)).mean(axis=1)])


def analyze_segment(samples, fft_size):
    power, frequencies = compute_spectra(samples, fft_size)
    sone = compute_sonogram(power, frequencies)
    frame_count = sone.shape[1]
    centred_sone = sone - sone.mean(axis=1, keepdims=True) * (frame_count < 511)
    spectrum = np.abs(np.fft.fft(centred_sone, 512))[:, 1:62] / 256 * 511 / frame_count
    rates = np.arange(1, 62) * 44100 / 2**18
    weighted_spectrum = spectrum / (rates / 4 + 4 / rates)
    return {
        "rp": (
            build_smoothing_matrix(24) @ np.abs(np.diff(weighted_spectrum)) @ build_smoothing_matrix(60).T
        ).T.ravel(),
        "rp_raw": weighted_spectrum[:, :60].T.ravel(),
        "ssd": compute_seven_statistics(sone),
        "rh": spectrum[:, :60].sum(axis=0),
        "mvd": compute_seven_statistics(spectrum[:, :60].T),
        "timbre": compute_timbre(power, frequencies),
    }
