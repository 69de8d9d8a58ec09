"""Extractors that the frame pipeline computes. Their parameters describe them fully, so a store can restore them."""

import math
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from ..base.errors import ParameterError
from ..base.settings import Settings
from .feature_set import FeatureSet
from .interface import Extractor

SPECTRUM = "spectrum"  # the value of `needs` for a `FrameExtractor`


class StftConfig(NamedTuple):
    sample_rate: int
    n_fft: int
    hop_length: int
    win_length: int
    window: Any  # hashable
    center: bool
    pad_mode: str

    def count_padded_frames(self, padded_length: int) -> int:
        return max((padded_length - self.n_fft) // self.hop_length + 1, 0)


def _reject_direct_call(*arguments: Any) -> None:
    raise ParameterError("a frame extractor cannot be called directly; pass it to `audio_frames` or `extract`")


class FrameExtractor(Extractor):
    def __init__(
        self, name: str, values: tuple[str, ...], sample_rate: int, pooling: str | None, parameters: dict[str, Any]
    ) -> None:
        frame_rate = None if pooling else sample_rate / parameters["hop_length"]
        options: dict[str, Any] = {"sample_rate": sample_rate, "pooling": pooling, "parameters": parameters}
        super().__init__(name, _reject_direct_call, "audio", values, SPECTRUM, frame_rate=frame_rate, **options)

    @staticmethod
    def from_feature_set(feature_set: FeatureSet) -> FrameExtractor:
        parameters = {
            name: value for name, value in feature_set.parameters.items() if name not in ("needs", "frame_rate")
        }
        sample_rate, pooling, values = parameters.pop("sample_rate"), parameters.pop("pooling"), feature_set.values
        if pooling:
            values = tuple(value.partition(".")[2] for value in values[: len(values) // 2])
        return FrameExtractor(feature_set.name, values, sample_rate, pooling, parameters)

    @cached_property
    def stft_config(self) -> StftConfig:
        fields = {name: self.parameters[name] for name in StftConfig._fields[1:]}
        fields["window"] = tuple(window) if isinstance(window := fields["window"], list) else window
        return StftConfig(self.sample_rate or 0, **fields)


def get_contrast_bands(config: StftConfig, fmin: Any, n_bands: Any, quantile: Any) -> list[tuple[int, int, int]]:
    """Return (start bin, stop bin, number of bins averaged for the peak and for the valley) for each octave band."""
    edges_hz = [0, *(fmin * 2**octave for octave in range(n_bands + 1))]
    if edges_hz[-2] >= config.sample_rate / 2:
        raise ParameterError(
            f"fmin={fmin:g} and n_bands={n_bands} exceed the Nyquist frequency of sample_rate={config.sample_rate}"
        )
    bands, bins_per_hz, bin_count = [], config.n_fft / config.sample_rate, config.n_fft // 2 + 1
    for band_index, (low_hz, high_hz) in enumerate(pairwise(edges_hz)):
        first_bin, last_bin = (
            math.ceil(low_hz * bins_per_hz - 1e-9),
            min(math.floor(high_hz * bins_per_hz + 1e-9), bin_count - 1),
        )
        # Each band starts at `first_bin - 1` and excludes `last_bin`. The last band extends to the highest bin.
        start, stop = max(first_bin - 1, 0), bin_count if band_index == n_bands else last_bin
        if first_bin > last_bin or stop <= start:
            raise ParameterError(
                f"the band from {low_hz:g} Hz has no bins with n_fft={config.n_fft}; increase n_fft or fmin"
            )
        bands.append(
            (start, stop, min(max(round(quantile * (stop - start + (band_index < n_bands))), 1), stop - start))
        )
    return bands


def check_not_normalized(extractors: Iterable[Extractor], settings: Settings) -> None:
    """Reject frame extractors with `normalize`, whose gain is known only after the whole song has been processed."""
    for extractor in extractors if settings.normalize else ():
        if isinstance(extractor, FrameExtractor):
            raise ParameterError(f"{extractor.name} cannot be combined with `normalize=True`, except in `audio_frames`")
