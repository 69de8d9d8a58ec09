"""Measure an audio file's effective content: the duration of its music and its long-term spectrum."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, signal

from .analysis import AudioResult
from .segmenter import Segmenter

_FRAME_SIZE = 1024
_SILENCE_RATIO = 1e-5  # a frame below this fraction of the song's mean power is silent
_MAX_BANDWIDTH_HZ = 20_000
# White noise of about 2 LSB at 16 bits, which is above dither and rounding noise.
_NOISE_POWER = (2 / 32768) ** 2


@dataclass(frozen=True)
class AudioContent:
    music_seconds: float  # without leading and trailing silence
    frequencies: np.ndarray
    density: np.ndarray  # power per Hz, relative to the mean power
    noise_density: float  # of 16-bit samples, in the same unit

    def get_bandwidth(self, min_density: float) -> float:
        return min(float(self.frequencies[self.density > min_density].max(initial=1)), _MAX_BANDWIDTH_HZ)


class ContentMeter:
    """A `SampleSink` for `AudioFile.analyse`."""

    def __init__(self, rate: int, expected_length: int | None = None) -> None:
        self.segmenter = Segmenter(rate, lambda index: True)
        self._window = signal.get_window("blackmanharris", _FRAME_SIZE).astype(np.float32)
        self._powers: list[np.ndarray] = []
        self._spectra: list[np.ndarray] = []

    def feed(self, block: np.ndarray) -> None:
        for _ in self.segmenter.feed(block):
            self._measure_segment(self.segmenter.get_source_samples())

    def _measure_segment(self, samples: np.ndarray) -> None:
        frames = samples[: len(samples) // _FRAME_SIZE * _FRAME_SIZE].reshape(-1, _FRAME_SIZE)
        self._powers.append(powers := frames.var(axis=1))
        if len(audible_frames := frames[powers > _NOISE_POWER][::4]):
            # The median ignores broadband transients from clipping and edits.
            self._spectra.append(np.median(np.abs(fft.rfft(audible_frames * self._window)) ** 2, axis=0))

    def compute_result(self) -> AudioResult:
        self._measure_segment(self.segmenter.get_source_samples())
        return AudioResult({}, self.segmenter.length / self.segmenter.rate, ())

    def get_content(self) -> AudioContent:
        powers, rate = np.concatenate(self._powers), self.segmenter.rate
        frequencies = fft.rfftfreq(_FRAME_SIZE, 1 / rate)
        if not self._spectra:
            return AudioContent(0, frequencies, np.zeros(len(frequencies)), 0)
        mean_power = powers[powers > _NOISE_POWER].mean()
        audible_indices = np.flatnonzero(powers > max(_SILENCE_RATIO * mean_power, _NOISE_POWER))
        density = np.quantile(self._spectra, 0.75, axis=0) / (self._window @ self._window)
        seconds = float(np.ptp(audible_indices) + 1) * _FRAME_SIZE / rate
        return AudioContent(seconds, frequencies, density / rate / mean_power, _NOISE_POWER / rate / mean_power)
