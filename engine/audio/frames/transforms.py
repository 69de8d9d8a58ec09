"""Convert power spectra to the values of each kind of frame feature. All arrays are `[block, value, frame]`."""

from collections.abc import Mapping
from typing import Any, ClassVar, override

import numpy as np

from ....kernels.filter_bank import convert_to_decibels
from ....kernels.lanes import LANE_COUNT
from ...extractor.frame_extractor import StftConfig, get_contrast_bands
from . import filters
from .stft import SpectrumChunk
lazy from ....kernels import descriptors

_MIN_POWER, _CONTRAST_RANGE_DB = 1e-10, 80
_TUNING_RANGE_HZ, _TUNING_EDGES = (150, 4000), np.linspace(-0.5, 0.5, 101)


def _convert_to_db_in_place(blocks: np.ndarray) -> np.ndarray:
    """Convert `blocks` in place, and return it."""
    convert_to_decibels(blocks.reshape(-1), _MIN_POWER)
    return blocks


class FrameTransform:
    """One song's transform. If `needs_second_pass`, the output depends on a statistic of the whole song.

    The outputs of `transform` are then buffered, and passed to `finalize` once the song has ended.
    """

    needs_second_pass: ClassVar[bool] = False

    def __init__(self, config: StftConfig, parameters: Mapping[str, Any]) -> None:
        self._config, self._parameters = config, parameters

    def transform(self, chunk: SpectrumChunk) -> np.ndarray:
        raise NotImplementedError

    def finalize(self, blocks: np.ndarray) -> np.ndarray:
        return blocks

    def _get_spectra(self, chunk: SpectrumChunk) -> np.ndarray:
        return chunk.powers if (power := self._parameters["power"]) == 2 else chunk.powers ** np.float32(power / 2)

    def _compute_mel(self, chunk: SpectrumChunk, norm: Any) -> np.ndarray:
        mel_parameters = (self._parameters[name] for name in ("n_mels", "fmin", "fmax", "htk"))
        filter_bank = filters.create_mel_filters(self._config.sample_rate, self._config.n_fft, *mel_parameters, norm)
        return filter_bank.apply(self._get_spectra(chunk))


class _Spectrogram(FrameTransform):
    @override
    def transform(self, chunk: SpectrumChunk) -> np.ndarray:
        spectra = self._get_spectra(chunk)
        return _convert_to_db_in_place(spectra.copy()) if self._parameters["scale"] == "db" else spectra


class _MelSpectrogram(FrameTransform):
    @override
    def transform(self, chunk: SpectrumChunk) -> np.ndarray:
        mel = self._compute_mel(chunk, self._parameters["norm"])
        return _convert_to_db_in_place(mel) if self._parameters["scale"] == "db" else mel


class _Mfcc(FrameTransform):
    needs_second_pass = True
    _max_level = -np.inf

    @override
    def transform(self, chunk: SpectrumChunk) -> np.ndarray:
        levels = _convert_to_db_in_place(self._compute_mel(chunk, self._parameters["mel_norm"]))
        self._max_level = max(self._max_level, levels.max())
        return levels

    @override
    def finalize(self, blocks: np.ndarray) -> np.ndarray:
        if (top_db := self._parameters["top_db"]) is not None:
            np.maximum(blocks, np.float32(self._max_level - top_db), out=blocks)
        parameter_names = "n_mels", "n_mfcc", "dct_type", "norm", "lifter"
        return filters.create_cosine_filters(*(self._parameters[name] for name in parameter_names)).apply(blocks)


class _Chromagram(FrameTransform):
    """A chromagram with a fixed `tuning` parameter."""

    def __init__(self, config: StftConfig, parameters: Mapping[str, Any]) -> None:
        super().__init__(config, parameters)
        self._tuning: float | None = parameters["tuning"]

    @override
    def transform(self, chunk: SpectrumChunk) -> np.ndarray:
        return self._compute_chroma(chunk.powers)

    def _compute_chroma(self, powers: np.ndarray) -> np.ndarray:
        n_chroma, *weighting_parameters = (
            self._parameters[name] for name in ("n_chroma", "ctroct", "octwidth", "base_c")
        )
        rate, fft_size = self._config.sample_rate, self._config.n_fft
        chroma = filters.create_chroma_filters(rate, fft_size, n_chroma, self._tuning, *weighting_parameters).apply(
            powers
        )
        return filters.normalize_vectors(chroma, self._parameters["norm"], axis=1)


class _TunedChromagram(_Chromagram):
    """A chromagram whose tuning is estimated from the spectral peaks at or above the song's median height."""

    needs_second_pass = True

    def __init__(self, config: StftConfig, parameters: Mapping[str, Any]) -> None:
        super().__init__(config, parameters)
        self._peaks: list[np.ndarray] = []
        self._bin_hz = config.sample_rate / (config.n_fft // 2 * 2)  # librosa infers an even n_fft from the bin count
        start_bin, stop_bin = np.searchsorted(np.arange(config.n_fft // 2) * self._bin_hz, _TUNING_RANGE_HZ)
        self._bin_range = int(start_bin), int(max(start_bin, stop_bin))

    @override
    def transform(self, chunk: SpectrumChunk) -> np.ndarray:
        start, stop = self._bin_range
        peaks = np.empty((chunk.frame_count * ((stop - start) // 2 + 1), 2), np.float32)
        scratch = np.empty(LANE_COUNT, np.float32)
        peak_count = descriptors.find_spectral_peaks(chunk.powers, chunk.frame_count, start, stop, scratch, peaks)
        self._peaks.append(peaks[:peak_count].copy())
        return chunk.powers

    @override
    def finalize(self, blocks: np.ndarray) -> np.ndarray:
        if self._tuning is None:
            self._tuning = self._estimate_tuning(*np.concatenate(self._peaks).T)
        return self._compute_chroma(blocks)

    def _estimate_tuning(self, bins: np.ndarray, heights: np.ndarray) -> float:
        if not len(bins):
            return 0.0
        frequencies = (bins[heights >= np.median(heights)].astype(float) * self._bin_hz).astype(np.float32)
        deviations = self._parameters["n_chroma"] * np.log2(frequencies / np.float32(filters.A0_HZ)) % 1
        histogram, _ = np.histogram(deviations - (deviations >= 0.5), _TUNING_EDGES)
        return float(_TUNING_EDGES[histogram.argmax()])


class _SpectralDescriptors(FrameTransform):
    needs_second_pass = True

    def __init__(self, config: StftConfig, parameters: Mapping[str, Any]) -> None:
        super().__init__(config, parameters)
        self._bands = np.array(get_contrast_bands(config, *map(parameters.get, ("fmin", "n_bands", "quantile"))))
        self._scratch = np.empty((2, (config.n_fft // 2 + 1) * LANE_COUNT), np.float32)
        self._max_magnitudes = np.zeros((2, 1, 1), np.float32)  # of the peaks and of the valleys

    @override
    def transform(self, chunk: SpectrumChunk) -> np.ndarray:
        config, signal_range = self._config, chunk.signal_range
        values = np.empty((len(chunk.powers), descriptors.CONTRAST + 2 * len(self._bands), LANE_COUNT), np.float32)
        bin_hz, roll_percent = config.sample_rate / config.n_fft, self._parameters["roll_percent"]
        descriptors.compute_spectral_shape(chunk.powers, bin_hz, roll_percent, self._scratch, values)
        descriptors.compute_peaks_and_valleys(chunk.powers, self._bands, self._scratch, values)
        framing_arguments = chunk.frame_count, config.n_fft, config.hop_length, signal_range.start, signal_range.stop
        descriptors.compute_waveform_descriptors(chunk.samples, *framing_arguments, values)
        self._max_magnitudes = np.maximum(
            self._max_magnitudes, self._get_peaks_and_valleys(values).max(axis=(0, 2, 3))[:, None, None]
        )
        return values

    @override
    def finalize(self, blocks: np.ndarray) -> np.ndarray:
        floors = self._max_magnitudes * np.float32(10 ** (-_CONTRAST_RANGE_DB / 10))
        levels = _convert_to_db_in_place(np.ascontiguousarray(np.maximum(self._get_peaks_and_valleys(blocks), floors)))
        return np.concatenate([blocks[:, : descriptors.CONTRAST], levels[:, 0] - levels[:, 1]], axis=1)

    def _get_peaks_and_valleys(self, blocks: np.ndarray) -> np.ndarray:
        """Return `[block, peak or valley, band, frame]`."""
        return blocks[:, descriptors.CONTRAST :].reshape(len(blocks), 2, -1, LANE_COUNT)


_TRANSFORMS = frozendict(
    spectrogram=_Spectrogram, mel=_MelSpectrogram, mfcc=_Mfcc, chromagram=_Chromagram, spectral=_SpectralDescriptors
)


def create_transform(config: StftConfig, parameters: Mapping[str, Any]) -> FrameTransform:
    should_estimate_tuning = parameters.get("tuning", 0) is None
    return (_TunedChromagram if should_estimate_tuning else _TRANSFORMS[parameters["transform"]])(config, parameters)
