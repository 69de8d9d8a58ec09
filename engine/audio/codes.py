"""The fingerprint of a whole song: a 32-bit code for every 0.19 s, after Haitsma and Kalker (2002).

A slope is the difference in level between adjacent Bark bands. Each of a code's low 16 bits is set if one slope
increases over time. The matching high bit is set if the change is large enough that no codec would reverse its sign.
"""

import numpy as np

from .psychoacoustics import FULL_SCALE

SILENT, UNREAD = 0, 0xFFFFFFFF
SECONDS_PER_CODE = 16 * 512 / 44100
_BAND_SLICE = slice(1, 18)  # from 100 Hz to 4.4 kHz, which is below the Nyquist frequency at 11 kHz
_RELATIVE_FLOOR = 1e-3  # a fraction of the total power; masks the bands that a codec zeroes
_MIN_STRONG_CHANGE = 0.05  # in nepers
# Silence thresholds: a band power of -85 dBFS, and a fraction of the song's maximum power.
_SILENT_POWER, _SILENT_RATIO = 10**-8.5 * FULL_SCALE**2 * 512 / np.pi, 1e-6


def _encode_run(powers: np.ndarray, silent_power: float) -> np.ndarray:
    smoothed_powers = powers[np.arange(-4, len(powers) + 4).clip(0, len(powers) - 1)]
    for _ in range(4):  # a binomial filter, so that the codes vary little with the position of the time grid
        smoothed_powers = smoothed_powers[1:] + smoothed_powers[:-1]
    levels = np.log(smoothed_powers + (_RELATIVE_FLOOR * smoothed_powers.sum(axis=1, keepdims=True) + silent_power))
    changes = np.diff(levels[4:] - levels[:-4], axis=1)
    magnitudes = np.abs(changes)
    is_strong = magnitudes > np.maximum(magnitudes.mean(axis=1, keepdims=True), _MIN_STRONG_CHANGE)
    codes = np.packbits(np.hstack([changes > 0, is_strong]), axis=1, bitorder="little").view("<u4")[:, 0]
    return np.where(powers.sum(axis=1) > silent_power, np.maximum(codes, 1), SILENT)


def encode_timeline(points: np.ndarray) -> np.ndarray:
    """`points[time, band]` has the mean band powers, and NaN where the audio was not read."""
    powers, is_read = points[:, _BAND_SLICE], ~np.isnan(points[:, 0])
    silent_power = max(_SILENT_POWER, _SILENT_RATIO * float(powers[is_read].sum(axis=1).max(initial=0)))
    codes = np.full(len(points), UNREAD, np.uint32)
    for start, stop in np.flatnonzero(np.diff(is_read, prepend=False, append=False)).reshape(-1, 2):
        codes[start:stop] = _encode_run(powers[start:stop], silent_power)
    return codes
