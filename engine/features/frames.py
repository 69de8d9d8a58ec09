"""Frame-level features, at 86 frames per second, with no gap between segments and no truncation at the end."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..audio import chroma, filter_bank
from ..audio.analysis import AudioResult, validate_duration
from ..audio.framing import FRAME_SECONDS, ChunkFramer
from ..audio.resampling import ANALYSIS_RATE
from ..audio.segment import Segment, SegmentBatch
from ..audio.sources import analyse_audio, analyse_with_sink
from ..base.errors import ParameterError
from ..base.settings import Settings
from ..extractor.interface import BuiltInExtractor, Extractor
from .catalog import FeatureSelection, split_feature_names


def _create_filter_bank_extractor(name: str, compute: Callable[[np.ndarray], np.ndarray]) -> BuiltInExtractor:
    return BuiltInExtractor(
        name, lambda chunks: compute(chunks[0]), "audio", (), "spectra", reduction=filter_bank.apply_filters
    )


# Each extractor takes a stack of one chunk, and returns one row per frame.
_FRAME_EXTRACTORS = {
    extractor.name: extractor
    for extractor in (
        BuiltInExtractor("sonogram", lambda chunks: chunks[0], "audio", (), "sonogram"),
        _create_filter_bank_extractor("mel", filter_bank.compute_mel_levels),
        _create_filter_bank_extractor("mfcc", filter_bank.compute_mfccs),
        BuiltInExtractor("chroma", lambda chunks: chroma.upsample_chromagram(chunks[0]), "audio", (), "chroma"),
    )
}


def get_frame_extractors(features: FeatureSelection) -> list[Extractor]:
    for name in (names := dict.fromkeys(split_feature_names(features))):
        if name not in _FRAME_EXTRACTORS:
            raise ParameterError(f"no frame feature {name!r}; choose from {', '.join(_FRAME_EXTRACTORS)}")
    return [_FRAME_EXTRACTORS[name] for name in names]


class FrameAnalysis:
    def __init__(
        self, extractors: Sequence[Extractor], power_gain: float, sample_rate: int, expected_length: int | None = None
    ) -> None:
        """`power_gain` is a gain factor applied to the song's power."""
        self._framer, self._extractors, self._power_gain = ChunkFramer(sample_rate), extractors, power_gain
        self.segmenter = self._framer.segmenter
        self._chunk_features: list[list[np.ndarray]] = []

    def feed(self, block: np.ndarray) -> None:
        for samples, _ in self._framer.feed(block):
            self._add_chunk(samples)

    def compute_result(self) -> AudioResult:
        """Call once, after the last block."""
        seconds = validate_duration(self.segmenter)
        for samples, _ in self._framer.finish():
            self._add_chunk(samples)
        arrays = [np.concatenate(rows) for rows in zip(*self._chunk_features, strict=True)]
        features = {
            extractor.name: np.ascontiguousarray(rows) for extractor, rows in zip(self._extractors, arrays, strict=True)
        }
        return AudioResult(features, seconds, (), (np.arange(len(arrays[0])) + 1) * FRAME_SECONDS)

    def _add_chunk(self, samples: np.ndarray) -> None:
        frame_size = self.segmenter.frame_size
        segment = Segment(samples, frame_size, self._extractors, samples, ANALYSIS_RATE * frame_size // 1024)
        segments = SegmentBatch([segment], self.segmenter.frame_gain, self._power_gain)
        self._chunk_features.append([segments.apply_extractor(extractor) for extractor in self._extractors])


def compute_normalization_gain(source: Any, sample_rate: Any) -> float:
    """Return the factor by which `normalize` multiplies a song's power."""
    return analyse_audio(
        source,
        sample_rate,
        [extractor.to_per_segment() for extractor in get_frame_extractors("sonogram")],
        Settings(skip=0, normalize=True),
    ).level


def analyse_frames(source: Any, sample_rate: Any, features: FeatureSelection, *, power_gain: float = 1) -> AudioResult:
    return analyse_with_sink(source, sample_rate, partial(FrameAnalysis, get_frame_extractors(features), power_gain))[0]
