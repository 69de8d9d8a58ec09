"""Band-limited resampling of one segment at a time to 44,100 Hz.

A general resampler is alias-free up to 20 kHz and takes several times as long as the features. The Bark bands
end at 15.5 kHz, so 24 taps suffice for 48 kHz input. This resampler is stateless, so skipped segments cost nothing.
"""

import math
from functools import lru_cache

import numpy as np
lazy import soxr

from ...kernels.resample import TAP_GROUP_SIZE, apply_polyphase_filter
from ...kernels.spectrum import BARK_EDGES_HZ

ANALYSIS_RATE = 44100
_MAX_WEIGHT_COUNT = 2**20


class Resampler:
    def __init__(self, rate: int) -> None:
        divisor = math.gcd(rate, ANALYSIS_RATE)
        self._up_factor, self._down_factor = ANALYSIS_RATE // divisor, rate // divisor
        max_band_hz = float(BARK_EDGES_HZ[-1])
        # Content above ANALYSIS_RATE - max_band_hz aliases into the Bark bands; lower content aliases above them.
        passband_hz, stopband_hz, attenuation_db = max_band_hz, ANALYSIS_RATE - max_band_hz, 96
        if rate < 2 * max_band_hz:  # the transition band overlaps the Bark bands, so match soxr's high quality
            passband_hz, stopband_hz, attenuation_db = 0.913 * rate / 2, rate / 2, 125
        # Kaiser's estimate of the filter length.
        min_tap_count = (attenuation_db - 8) * rate / (2.285 * 2 * np.pi * (stopband_hz - passband_hz))
        self.tap_count = math.ceil(min_tap_count / TAP_GROUP_SIZE) * TAP_GROUP_SIZE
        self._margin = self.tap_count // 2 - 1
        phase_count = min(self._up_factor, _MAX_WEIGHT_COUNT // self.tap_count)  # limits the memory at unusual rates
        self._filter_offsets = np.arange(self._up_factor) * phase_count // self._up_factor * self.tap_count
        offsets = np.arange(self.tap_count) - self._margin - np.arange(phase_count)[:, None] / phase_count
        window = np.i0(0.1102 * (attenuation_db - 8.7) * np.sqrt(1 - (2 * offsets / self.tap_count) ** 2))
        filters = np.sinc((passband_hz + stopband_hz) / rate * offsets) * window
        self._filters = (filters / filters.sum(axis=1, keepdims=True)).astype(np.float32)

    def get_source_range(self, start: int, stop: int) -> tuple[int, int]:
        """Return the source range that output samples `start:stop` depend on. The range may be out of bounds."""
        first_offset, last_offset = (
            index * self._down_factor // self._up_factor - self._margin for index in (start, stop - 1)
        )
        return first_offset, last_offset + self.tap_count

    def __call__(self, source: np.ndarray, start: int, stop: int) -> np.ndarray:
        """`source` begins at the start of `get_source_range(start, stop)`."""
        output = np.empty(stop - start, np.float32)
        apply_polyphase_filter(
            source,
            self._filters,
            self._filter_offsets,
            start * self._down_factor % self._up_factor,
            self._down_factor,
            output,
        )
        return output


get_resampler = lru_cache(maxsize=8)(Resampler)


def resample_to_rate(
    samples: np.ndarray, rate: int, target_rate: int | None, seconds: float | None = None
) -> np.ndarray:
    """Return a copy at `target_rate`, as `librosa.load` does. `seconds` fixes the output duration, for stacking."""
    target_rate = target_rate or rate
    output = samples.copy() if target_rate == rate else soxr.resample(samples, rate, target_rate)
    length = math.ceil(len(samples) * target_rate / rate) if seconds is None else round(seconds * target_rate)
    return output[:length] if len(output) >= length else np.pad(output, (0, length - len(output)))
