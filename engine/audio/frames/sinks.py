"""Sample sinks that need no segments: `FrameSink` runs frame extractors, and `WaveformSink` collects samples."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ....kernels.pcm import get_full_scale
from ...extractor.frame_extractor import FrameExtractor
from ..analysis import AudioResult
from ..recording import concatenate_blocks
from ..segmenter import Segmenter
lazy from .pipeline import FramePipeline


class FrameSink:
    def __init__(
        self, extractors: Sequence[FrameExtractor], gain: float, rate: int, expected_length: int | None
    ) -> None:
        self.segmenter = Segmenter(rate, lambda index: True)  # only tracks the decoder's position
        self._pipeline = FramePipeline(extractors, rate, expected_length, gain=gain)

    def feed(self, block: np.ndarray) -> None:
        self.segmenter.invalid_count += self._pipeline.feed(block)
        self.segmenter.skip_to(self.segmenter.length + len(block))

    def compute_result(self) -> AudioResult:
        return AudioResult(self._pipeline.finish(), self.segmenter.length / self.segmenter.rate, ())


class WaveformSink:
    """A sink whose result has the features "samples", of shape `(n, channels)`, and "sample_rate"."""

    def __init__(self, rate: int, expected_length: int | None, *, mono: bool) -> None:
        self.segmenter = Segmenter(rate, lambda index: True)
        self._is_mono, self._blocks = mono, [np.zeros((0, 1), np.float32)]

    def feed(self, block: np.ndarray) -> None:
        samples = np.multiply(block, 1 / get_full_scale(block), dtype=np.float32)
        if self._is_mono and block.shape[1] > 1:
            samples = (reduce(np.add, samples.T) / block.shape[1])[:, None]  # much faster than `mean`
        self._blocks.append(samples if np.isfinite(samples).all() else np.nan_to_num(samples, posinf=0, neginf=0))
        self.segmenter.skip_to(self.segmenter.length + len(block))

    def compute_result(self) -> AudioResult:
        features = {"samples": concatenate_blocks(self._blocks), "sample_rate": np.array(self.segmenter.rate)}
        return AudioResult(features, self.segmenter.length / self.segmenter.rate, ())
