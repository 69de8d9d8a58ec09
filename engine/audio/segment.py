"""The extractors' per-segment inputs. Each is computed once, and only if a feature set needs it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...kernels.sone import convert_to_sone
from ..extractor.interface import BuiltInExtractor, Extractor
from . import psychoacoustics, transforms
from .resampling import resample_to_rate
lazy from .chroma import compute_chromagram  # loads kernels that only the chroma-based sets need

_BAND_INPUTS = ("bands", "sonogram", "modulation")  # `SegmentBatch` derives these from the band powers


def _compute_sone(powers: np.ndarray, gain: float) -> np.ndarray:
    output = np.empty_like(powers)
    convert_to_sone(
        powers,
        gain,
        psychoacoustics.MASKING_MATRIX,
        psychoacoustics.PHON_BREAKPOINTS,
        psychoacoustics.PHON_SLOPE_CHANGES,
        output,
    )
    return output


# The sone values of silence. They exceed 3 phon in the bands where the 3-phon contour is below 0 dB.
_ZERO_POWERS = np.zeros((1, len(psychoacoustics.MASKING_MATRIX), 1), np.float32)
_SILENCE_SONE = _compute_sone(_ZERO_POWERS, 1)[0, :, 0] * np.float32(1.00001)


def _to_frame_major(spectra: np.ndarray, frame_count: int) -> np.ndarray:
    return np.array(spectra.swapaxes(1, 2), order="C").reshape(-1, spectra.shape[1])[:frame_count]


def _get_input_key(extractor: Extractor) -> tuple[Any, ...]:
    """Return the cache key of the input of `extractor`. Extractors with equal keys share one input."""
    return extractor.needs, extractor.sample_rate, getattr(extractor, "reduction", None)


class Segment:
    """The intermediate data of a segment whose features are pending. A gain can still be applied to it."""

    def __init__(
        self,
        samples: np.ndarray,
        frame_size: int,
        extractors: Sequence[Extractor],
        source_samples: np.ndarray,
        rate: int,
    ) -> None:
        """`samples` is at the kernels' sample rate, and `source_samples` is the same range at the original `rate`."""
        self.frame_count = len(samples) // (frame_size // 2) - 1
        needs_spectra = any(extractor.needs == "spectra" for extractor in extractors)
        self.bands, spectra = transforms.compute_band_powers(
            samples, frame_size, self.frame_count, keep_spectra=needs_spectra
        )
        self.inputs: dict[tuple[Any, ...], Any] = {}
        for extractor in extractors:
            if extractor.needs in _BAND_INPUTS or (key := _get_input_key(extractor)) in self.inputs:
                continue
            if extractor.needs == "spectra":
                self.inputs[key] = (key[2] or _to_frame_major)(spectra, self.frame_count)
            elif extractor.needs == "chroma":
                self.inputs[key] = compute_chromagram(samples, frame_size)
            elif extractor.needs == "waveform":
                seconds = len(samples) / frame_size * 1024 / 44100
                self.inputs[key] = resample_to_rate(source_samples, rate, extractor.sample_rate, seconds)

    def compute_mean_power(self) -> float:
        return float(self.bands.sum(dtype=np.float64)) / self.frame_count


class SegmentBatch:
    """Segments batched along each result's first axis: per-segment calls would contend for the GIL."""

    def __init__(self, segments: Sequence[Segment], gain: float, level: float = 1) -> None:
        """Spectra are multiplied by `gain`, which compensates for the frame size, and all power by `level`."""
        self._segments = segments
        self._gain = gain * level
        self._level = level
        self._frame_count = segments[0].frame_count
        self._bands = np.array([segment.bands for segment in segments])
        self._sonograms = _compute_sone(self._bands, self._gain)
        self._inputs: dict[tuple[Any, ...], np.ndarray] = {}
        self._results: dict[tuple[Any, ...], np.ndarray] = {}

    def compute_audible_mask(self) -> np.ndarray:
        return (self._sonograms[:, :, : self._frame_count] > _SILENCE_SONE[:, None]).any(axis=1)

    def apply_extractor(self, extractor: Extractor) -> np.ndarray:
        """Return a row per segment. Extractors that differ only in their pooling share one cached result."""
        key = _get_input_key(extractor)
        call_key = *key, id(extractor.compute), id(extractor.parameters)
        if call_key not in self._results:
            if key not in self._inputs:
                self._inputs[key] = self._build_input(key)
            inputs = self._inputs[key]
            if isinstance(extractor, BuiltInExtractor):
                self._results[call_key] = extractor.apply_to_segments(inputs)
            else:  # user functions need not handle silence
                self._results[call_key] = np.full((len(inputs), len(extractor.values)), np.nan, np.float32)
                if (is_audible := self.compute_audible_mask().any(axis=1)).any():
                    self._results[call_key][is_audible] = extractor.apply_to_segments(inputs[is_audible])
        return self._results[call_key]

    def _build_input(self, key: tuple[Any, ...]) -> Any:
        """Return the batched input for `key`. Reduced spectra are large, so they are returned as a list, unstacked."""
        needs, _, reduction = key
        if needs == "sonogram":
            return self._sonograms[:, :, : self._frame_count].swapaxes(1, 2)
        if needs == "modulation":
            return transforms.compute_modulation_spectra(self._sonograms, self._frame_count)
        if needs == "bands":  # bands and chroma are used only by gain-invariant sets
            return self._bands[:, :, : self._frame_count]
        inputs = [segment.inputs[key] for segment in self._segments]
        if needs == "chroma":
            return inputs
        scale = self._gain if needs == "spectra" else np.sqrt(self._level)
        scaled_inputs = inputs if scale == 1 else [array * np.float32(scale) for array in inputs]
        return scaled_inputs if reduction else np.array(scaled_inputs)
