"""The constants of the psychoacoustic model, from TU Wien's rp_extract, in the form that the kernels take."""

import numpy as np

from ...kernels.spectrum import BAND_COUNT, BARK_EDGES_HZ

SEGMENT_SAMPLES = 2**18  # samples at 44,100 Hz
SEGMENT_SECONDS = SEGMENT_SAMPLES / 44100
FRAMES_PER_SEGMENT = 511
MODULATION_COUNT = 60
MODULATION_HZ = np.arange(1, MODULATION_COUNT + 2) * 44100 / SEGMENT_SAMPLES
FULL_SCALE = 0.0875 * 2**15

_PHON_LEVELS = np.array([3, 20, 40, 60, 80, 100])
# Each row: a frequency in Hz, then the level in dB at which a tone is as loud as each of `_PHON_LEVELS`.
_EQUAL_LOUDNESS = np.array(
    [
        (31.62, 55, 66, 76, 89, 103, 118),
        (50, 40, 52, 64, 79, 96, 110),
        (70.7, 32, 43, 57, 74, 92, 107),
        (100, 24, 37, 51, 70, 88, 105),
        (141.4, 19, 32, 47, 66, 85, 103),
        (200, 14, 27, 43, 63, 83, 102),
        (316.2, 10, 23, 41, 61, 81, 101),
        (500, 6, 21, 41, 60, 80, 100),
        (707.1, 4, 20, 40, 60, 80, 100),
        (1000, 3, 20, 40, 60, 80, 100),
        (1414, 2, 20, 40, 60, 80, 100),
        (1682, 2, 20, 39.5, 59, 79, 99),
        (2000, 0, 19, 38, 56, 76, 97),
        (2515, -2, 16, 35, 53, 72, 94),
        (3162, -5, 13, 33, 52, 70, 90),
        (3976, -4, 13, 33, 53, 70, 90),
        (5000, 0, 18, 35, 56, 75, 95),
        (7071, 5, 22, 41, 61, 79, 100),
        (10000, 10, 25, 46, 65, 83, 103),
        (11890, 14, 30, 50, 70, 87, 105),
        (14140, 25, 40, 60, 80, 95, 108),
        (15500, 35, 50, 70, 90, 105, 115),
    ]
)


def _build_masking_matrix() -> np.ndarray:
    distance = np.subtract.outer(np.arange(BAND_COUNT), np.arange(BAND_COUNT)) + 0.474
    spreading_weights = 10 ** ((15.81 + 7.5 * distance - 17.5 * np.hypot(1, distance)) / 10)
    # Weights below 1e-14 would only cause denormals.
    return np.where(spreading_weights > 1e-14, spreading_weights, 0).astype(np.float32)


def _build_phon_curves() -> tuple[np.ndarray, np.ndarray]:
    frequencies, *contours = _EQUAL_LOUDNESS.T
    levels = np.column_stack([np.interp(BARK_EDGES_HZ[1:], frequencies, contour) for contour in contours])
    slopes = np.diff(_PHON_LEVELS) / np.diff(levels)
    return levels[:, :-1].astype(np.float32), np.diff(slopes, prepend=0).astype(np.float32)


MASKING_MATRIX = _build_masking_matrix()
PHON_BREAKPOINTS, PHON_SLOPE_CHANGES = _build_phon_curves()
FLUCTUATION_WEIGHTS = (1 / (MODULATION_HZ / 4 + 4 / MODULATION_HZ)).astype(np.float32)[:, None]
